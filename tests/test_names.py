"""What a reader and an installer rely on."""

import re
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE = "\n".join(path.read_text() for path in ROOT.glob("stream_app/**/*.py"))


def test_no_two_classes_or_records_share_a_name():
    names = Counter(
        re.findall(r"^class (\w+)", SOURCE, re.MULTILINE) + re.findall(r"^(\w+) = record\(", SOURCE, re.MULTILINE)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_all_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {
        re.match(r"[\w-]+", it)[0] for it in project["dependencies"] + project["optional-dependencies"]["registry"]
    }
    imported = set(
        re.findall(r"^\s*(?:import (\w+)[\w.]*(?: as \w+)?$|from (\w+)[\w.]* import )", SOURCE, re.MULTILINE)
    )
    modules = {first or second for first, second in imported} - sys.stdlib_module_names - {"stream_app"}
    providers = packages_distributions()
    assert [it for it in modules if not declared & {name.lower().replace("_", "-") for name in providers[it]}] == []
