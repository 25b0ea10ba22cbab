"""Builds a topology from, in rising order of force: what it extends, its file, `REPRISE_*` variables and `--set`."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from stream_app.errors import SettingsError
from stream_app.settings.section import Section
from stream_app.settings.strategies import STRATEGY_SETTINGS, settings_class
from stream_app.settings.topology import Topology

PACKAGE = Path(__file__).parent.parent
# A wheel carries the folder inside the package; a checkout has it beside the package.
SHIPPED = next(folder for folder in (PACKAGE / "topologies", PACKAGE.parent / "topologies") if folder.is_dir())
VARIABLE_PREFIX = "REPRISE_"
TOPOLOGY_VARIABLE = "REPRISE_TOPOLOGY"
CLIENT_TABLES = ("kafka", "registry")  # their keys have dots, and their values are passed on as they are

Table = dict[str, Any]


def shipped_topologies() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_topology(
    name_or_path: str | Path | None = None, overrides: Sequence[str] | Mapping[str, Any] = ()
) -> Topology:
    """`name_or_path` defaults to `REPRISE_TOPOLOGY`, then to `default`. `overrides` are `KEY=VALUE`, or a mapping."""
    table = _read(str(name_or_path or os.environ.get(TOPOLOGY_VARIABLE) or "default"), Path(), ())
    changes = overrides.items() if isinstance(overrides, Mapping) else map(_split, overrides)
    for key, value in [*_variables(os.environ), *changes]:
        table = _merged(table, _nested(key, value))
    try:
        return Topology.model_validate(table)
    except ValidationError as error:
        raise SettingsError("\n".join(_explain(problem, table) for problem in error.errors())) from None


def setting_fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every key under `section`."""
    for name, field in section.model_fields.items():
        inner: list[Any] = [kind for kind in (field.annotation, *get_args(field.annotation)) if _is_section(kind)]
        for kind in inner:
            yield from setting_fields(kind, f"{prefix}{name}.")
        if not inner:
            yield prefix + name, field


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _known_fields(kinds: Sequence[str]) -> dict[str, FieldInfo]:
    sections = [setting_fields(settings_class(kind), "strategy.") for kind in kinds if kind in STRATEGY_SETTINGS]
    return {key: field for fields in (setting_fields(Topology), *sections) for key, field in fields}


def _read(name: str, folder: Path, extended_by: tuple[Path, ...]) -> Table:
    path = (SHIPPED / f"{name}.toml" if name in shipped_topologies() else folder / name).resolve()
    if path in extended_by:
        raise SettingsError(f"The topology {name} extends itself.")
    if not path.is_file():
        names = shipped_topologies()
        raise SettingsError(f"{name!r} is no file and no topology.{_hint(name, names)} There are: {', '.join(names)}.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read the topology {name}: {error}") from None
    base = table.pop("extends", None if path.parent == SHIPPED.resolve() else "default")
    return table if base is None else _merged(_read(str(base), path.parent, (*extended_by, path)), table)


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    # One kind's settings mean nothing to another.
    if "kind" in base and changes.get("kind", base["kind"]) != base["kind"]:
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _split(override: str) -> tuple[str, str]:
    key, equals, value = override.partition("=")
    if not equals:
        raise SettingsError("Write each --set as KEY=VALUE.")
    return key.strip(), value


def _nested(key: str, value: Any) -> Table:
    if isinstance(value, str) and value.startswith(("[", "{")) and key.partition(".")[0] not in CLIENT_TABLES:
        try:
            value = tomllib.loads(f"value = {value}")["value"]
        except ValueError as error:
            raise SettingsError(f"The value of {key} is not a TOML list or table: {error}") from None
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


def _variables(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """`REPRISE_WEB_PORT` and `REPRISE_WEB__PORT` both set `web.port`."""
    names = sorted(name for name in environment if name.startswith(VARIABLE_PREFIX) and name != TOPOLOGY_VARIABLE)
    fields = _known_fields(list(STRATEGY_SETTINGS)) if names else {}
    keys = {key.replace(".", "_"): key for key in fields}
    tables = [spelling for spelling, key in keys.items() if get_origin(fields[key].annotation) is dict]
    for name in sorted(names, key=lambda name: not name.endswith("_KIND")):
        spelling = re.sub("_+", "_", name.removeprefix(VARIABLE_PREFIX).lower())
        table = next((table for table in tables if spelling.startswith(f"{table}_")), None)
        if spelling in keys:
            yield keys[spelling], environment[name]
        elif table:
            entry = spelling.removeprefix(f"{table}_")
            yield f"{keys[table]}.{entry.replace('_', '.') if table in CLIENT_TABLES else entry}", environment[name]
        else:
            known = [VARIABLE_PREFIX + spelling.upper() for spelling in keys]
            raise SettingsError(f"The variable {name} is no setting.{_hint(name, known)}")


def _explain(problem: Mapping[str, Any], table: Table) -> str:
    """Names the key and never the value, which may be a secret."""
    key = ".".join(_path(problem["loc"], table))
    if problem["type"] != "extra_forbidden":
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
    value = problem["input"]
    while isinstance(value, dict) and value:
        name, value = next(iter(value.items()))
        key += f".{name}"
    strategy = table.get("strategy")
    known = _known_fields([str(strategy.get("kind"))] if isinstance(strategy, dict) else [])
    return f"{key} is no setting.{_hint(key, list(known), cutoff=0.4)}"


def _path(location: Sequence[Any], table: Any) -> Iterator[str]:
    """Pydantic puts the `kind` that chose a section among the names."""
    for name in location:
        if isinstance(table, dict) and name not in table and table.get("kind") == name:
            continue
        table = table.get(name) if isinstance(table, dict) else None
        yield str(name)


def _hint(word: str, known: Sequence[str], cutoff: float = 0.6) -> str:
    return "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(word, known, 1, cutoff))
