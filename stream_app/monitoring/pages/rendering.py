"""Renders the templates. Everything that goes into one is escaped."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import orjson
from markupsafe import Markup

UNITS = ((86_400, "days"), (3600, "h"), (60, "min"))
DIGEST = re.compile(r"[=:]#[0-9a-f]{6}$")


def percent(share: float | None) -> str:
    """With a digit more near the ends, where a rare class lives."""
    if share is None:
        return "n/a"
    return f"{share:.2%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.1%}"


def decimals(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}" if 0 < value < 0.1 else f"{value:.3f}"


def moment(milliseconds: float) -> str:
    """Empty outside the calendar."""
    with suppress(OverflowError):
        return f"{datetime(1970, 1, 1) + timedelta(milliseconds=milliseconds):%Y-%m-%d %H:%M}"
    return ""


def duration(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in UNITS if seconds >= 2 * size), (1, "s"))
    return f"{seconds / size:,.0f} {unit}"


def breakable(name: str) -> Markup:
    """So that a long name wraps between its parts."""
    return Markup('<span class="name">%s</span>') % Markup("<wbr>").join(re.split(r"(?<=[_./@])(?=\w)", name))


def has_digest(events: Iterable[dict[str, Any]]) -> bool:
    return any(DIGEST.search(moved["feature"]) for event in events for moved in event["changed"])


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if isinstance(value, int) or 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def change(before: float | None, after: float | None) -> str:
    """With as many digits as it takes to tell the two apart."""
    if before is None or after is None or number(before) != number(after):
        return f"{number(before)} → {number(after)}"
    digits = next((digits for digits in range(4, 10) if f"{before:.{digits}g}" != f"{after:.{digits}g}"), 3)
    return f"{before:,.{digits}g} → {after:,.{digits}g}"


def plotly_js() -> bytes:
    return files("plotly").joinpath("package_data/plotly.min.js").read_bytes()


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("stream_app.monitoring.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(percent=percent, number=number, decimals=decimals, moment=moment, duration=duration)
_templates.filters.update(has_digest=has_digest, breakable=breakable)
_templates.globals.update(change=change, plotly_version=version("plotly"))
_templates.policies["json.dumps_function"] = lambda it, **_: orjson.dumps(
    it, option=orjson.OPT_SERIALIZE_NUMPY
).decode()


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page_pieces(template: str, **values: Any) -> list[bytes]:
    """A whole page, in UTF-8. The megabytes of plotly.js stay bytes: as text they would be most of the work."""
    page = render(template, **values).encode(errors="replace")
    head, _, tail = page.rpartition(b"<script></script>")
    return [head, b"<script>", plotly_js(), b"</script>", tail]
