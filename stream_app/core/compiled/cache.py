"""Where Numba keeps compiled kernels.

Numba notices a change to a kernel's own file only, and would go on running an old copy of a callee from
another file. So the folder is named after the text of the kernel's module and of every compiled module that
it imports, directly or not. A constant that a kernel uses must live in such a module, or in `core`.
"""

import fcntl
import functools
import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
import platformdirs
import xxhash
from numba.core.caching import UserWideCacheLocator

PACKAGE = Path(__file__).parents[2]
IMPORT = re.compile(r"^from stream_app\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
NUMBAS_LOCATORS = "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,IPythonCacheLocator,ZipCacheLocator"


@functools.cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@functools.cache
def _compiled_imports(path: Path) -> list[Path]:
    modules = []
    for module, names in IMPORT.findall(_source(path)):
        place = PACKAGE.joinpath(*module.split("."))
        found = [it for name in ["", *re.findall(r"\w+", names)] if (it := (place / name).with_suffix(".py")).is_file()]
        # A package's own names, such as a registry, may come from any of its modules.
        modules += found or sorted(place.glob("*.py"))
    return list(filter(_may_be_compiled, modules))


def _may_be_compiled(module: Path) -> bool:
    return "stream_app.core.compiled" in _source(module) or module.stem == "__init__" or module.parent.name == "core"


@functools.cache
def fingerprint(path: Path) -> str:
    modules = [*sorted(Path(__file__).parent.glob("*.py")), path]
    for module in modules:
        modules += [found for found in dict.fromkeys(_compiled_imports(module)) if found not in modules]
    checks_bounds = numba.config.BOUNDSCHECK  # type: ignore[attr-defined]
    return xxhash.xxh3_64_hexdigest("".join(map(_source, modules)).encode(), seed=bool(checks_bounds))


class SourceLocator(UserWideCacheLocator):
    def __init__(self, py_func: Any, py_file: str) -> None:
        super().__init__(py_func, py_file)
        self._fingerprint = fingerprint(Path(py_file))

    def get_cache_path(self) -> str:
        root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("reprise")
        return str(Path(root, self._fingerprint))

    def get_source_stamp(self) -> str:
        return self._fingerprint

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        return super().from_function(py_func, py_file) if Path(py_file).is_relative_to(PACKAGE) else None


def install() -> None:
    others = numba.config.CACHE_LOCATOR_CLASSES or NUMBAS_LOCATORS  # type: ignore[attr-defined]
    # Numba reads its environment again before it compiles, which would undo a change to its config alone.
    if __name__ not in others:
        os.environ["NUMBA_CACHE_LOCATOR_CLASSES"] = f"{__name__}.SourceLocator,{others}"
        numba.core.config.reload_config()


def enable(dispatcher: Any) -> None:
    """Of processes that miss the same kernel, one compiles it, and the others wait and then load it."""
    dispatcher.enable_caching()
    cache, load_or_compile = dispatcher._cache, dispatcher.compile

    def compile_once(signature: Any) -> Any:
        if cache._index_key(signature, dispatcher.targetctx.codegen()) in cache._cache_file._load_index():
            return load_or_compile(signature)
        cache._impl.locator.ensure_cache_path()
        with Path(cache.cache_path, f"{dispatcher.__name__}.lock").open("w") as lock, _without_collection():
            fcntl.flock(lock, fcntl.LOCK_EX)
            return load_or_compile(signature)

    dispatcher.compile = compile_once


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, which the collector would go through again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
