"""Renders the templates. Everything that goes into one is escaped."""

from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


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


def _plotly_js() -> bytes:
    return files("plotly").joinpath("package_data/plotly.min.js").read_bytes()


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("stream_app.monitoring.pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(percent=percent, number=number)
_templates.globals.update(change=change, plotly_script=lambda: Markup(_plotly_js().decode()))
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def page_pieces(template: str, **values: Any) -> list[bytes]:
    """A whole page, in UTF-8. The megabytes of plotly.js stay bytes: as text they would be most of the work."""
    page = render(template, plotly_script=lambda: "", **values).encode(errors="replace")
    head, _, tail = page.rpartition(b"<script></script>")
    return [head, b"<script>", _plotly_js(), b"</script>", tail]
