"""Rewrites the reference in settings.md from the settings' own definitions: `make docs`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from stream_app.settings.loading import setting_fields
from stream_app.settings.strategies import STRATEGY_SETTINGS, settings_class
from stream_app.settings.topology import Topology

PAGE = Path(__file__).with_name("settings.md")
MARK = "<!-- `make docs` writes the rest. -->"


def _default(field: FieldInfo) -> str:
    value: Any = None if field.is_required() else field.get_default(call_default_factory=True)
    if value in (None, (), {}, ""):
        return ""
    is_duration = "parse_duration" in str(field.metadata)
    return f"`{value / 1000:g}s`" if is_duration else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _table(title: str, fields: Iterable[tuple[str, FieldInfo]]) -> str:
    rows = [f"| `{key}` | {_default(field)} | {' '.join(field.description.split())} |" for key, field in fields]
    return "\n".join([f"## {title}", "", "| Key | Default | Meaning |", "| --- | --- | --- |", *rows])


def page() -> str:
    general = [(key, field) for key, field in setting_fields(Topology) if key != "strategy"]
    strategies = [
        _table(f"Strategy `{kind}`", setting_fields(settings_class(kind), "strategy.")) for kind in STRATEGY_SETTINGS
    ]
    introduction = PAGE.read_text().partition(MARK)[0]
    return "\n\n".join([introduction + MARK, _table("Every topology", general), *strategies]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
