"""From Protobuf schemas as a registry gives them to descriptors.

The text is compiled here because the descriptors that Karapace makes of it lose maps, `optional` and references.
"""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import confluent_kafka.schema_registry.protobuf  # noqa: F401  (it loads the well-known types)
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

WELL_KNOWN = ("google/protobuf/", "google/type/", "confluent/")  # a registry stores no reference for these
IMPORT = re.compile(r"""\bimport\s*(?:public|weak)?\s*["']([^"']+)["']""")
BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
LOG_LINE = re.compile(r"^(WARNING: |W\d{4} ).*", re.MULTILINE)
COMPILE_SECONDS = 60


def compiled(sources: Mapping[str, str], root: str) -> list[FileDescriptorProto]:
    """`root` and all that it imports, each after its own imports. `sources` are by file name."""
    own = {name: text for name, text in sources.items() if not name.startswith(WELL_KNOWN)}
    # confluent-kafka's serializer registers a descriptor, which a registry may hand back as it came.
    given = [_descriptor(name, own.pop(name)) for name in list(own) if BASE64.fullmatch(own[name])]
    imports = [*IMPORT.findall("\n".join(own.values())), *(name for file in given for name in file.dependency)]
    known = {file.name: file for file in (*_well_known(imports), *given)}
    with tempfile.TemporaryDirectory() as scratch:
        folder, inputs, outputs = (Path(scratch).resolve() / name for name in ("sources", "given", "compiled"))
        folder.mkdir()
        for name, text in own.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder):
                raise ValueError(f"it imports {name!r}, which is no relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        inputs.write_bytes(FileDescriptorSet(file=known.values()).SerializeToString())
        options = f"-I{folder}", f"--descriptor_set_in={inputs}", f"--descriptor_set_out={outputs}", "--include_imports"
        command = [sys.executable, "-m", "grpc_tools.protoc", *options, root]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=COMPILE_SECONDS)
        if done.returncode:
            words = LOG_LINE.sub("", done.stderr).replace(f"{folder}/", "").split()
            raise ValueError(f"protoc says: {' '.join(words)}")
        return list(FileDescriptorSet.FromString(outputs.read_bytes()).file)


def _descriptor(name: str, text: str) -> FileDescriptorProto:
    file = FileDescriptorProto.FromString(base64.b64decode(text))
    file.name = name
    return file


def _well_known(names: Iterable[str]) -> Iterator[FileDescriptorProto]:
    for name in names:
        if name.startswith(WELL_KNOWN):
            try:
                file = FileDescriptorProto.FromString(descriptor_pool.Default().FindFileByName(name).serialized_pb)
            except KeyError:  # protoc knows more of them, and says what is missing
                continue
            yield from _well_known(file.dependency)
            yield file
