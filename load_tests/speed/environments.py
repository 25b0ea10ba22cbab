"""An environment for each peer, set up once in the user's cache. Each function gives the command that runs a job."""

import os
import subprocess
import sys
from pathlib import Path

import platformdirs

CACHE = platformdirs.user_cache_path("reprise") / "peers"
JAVA_SOURCES = Path(__file__).parent / "peers" / "kafka_streams"
RIVER = "river==0.28.0"
JVM_OPTIONS = [
    "-Xmx2g",
    "-XX:+UseSerialGC",  # the collector that takes the least CPU
    "-XX:-UseDynamicNumberOfCompilerThreads",  # they stay alive, so their time can be left out
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


def floor() -> list[str]:
    """It shares Reprise's confluent-kafka and orjson."""
    return [sys.executable, "-m", "load_tests.speed.peers.floor"]


def quix() -> list[str]:
    return _python("quix_river", "quixstreams==3.28.2", RIVER)


def faust() -> list[str]:
    return _python("faust_river", "faust-streaming==0.15.6", "aiokafka<0.15", "orjson", "uvloop", RIVER)


def kafka_streams() -> list[str]:
    folder = CACHE / "kafka_streams"
    jars = folder / "classpath"
    if not jars.exists() or jars.stat().st_mtime < max(path.stat().st_mtime for path in JAVA_SOURCES.iterdir()):
        folder.mkdir(parents=True, exist_ok=True)
        found = jars.with_suffix(".new")
        resolve = ["dependency:build-classpath", f"-Dmdep.outputFile={found}"]
        _set_up("mvn", "--batch-mode", "--quiet", "--file", JAVA_SOURCES / "pom.xml", *resolve)
        _set_up("javac", "--release", "25", "-cp", found.read_text(), "-d", folder, *JAVA_SOURCES.glob("*.java"))
        found.replace(jars)
    return ["java", *JVM_OPTIONS, "-cp", f"{folder}{os.pathsep}{jars.read_text()}", "StreamsMoa"]


def _python(module: str, *requirements: str) -> list[str]:
    folder, wanted = CACHE / module, "\n".join(requirements)
    python, installed = folder / "bin" / "python", folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted:
        _set_up(sys.executable, "-m", "venv", "--clear", folder)
        _set_up(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)
        installed.write_text(wanted)
    return [str(python), "-m", f"load_tests.speed.peers.{module}"]


def _set_up(*command: str | Path) -> None:
    print(f"Setting up a peer with {Path(command[0]).name}", file=sys.stderr)
    subprocess.run(command, check=True, stdout=sys.stderr)
