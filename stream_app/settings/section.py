"""The base of every group of settings, and the value types that they share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from stream_app.core.normalisation import composed

MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}


class Section(BaseModel):
    """A setting's docstring is its line in the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def parse_duration(text: Any) -> int:
    """`250ms`, `30s`, `5m`, `2h`, `2d` or `1w` in milliseconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(ms|s|m|h|d|w)", str(text).strip())
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 250ms, 30s, 5m, 2h or 2d")
    return round(float(match[1]) * MILLISECONDS[match[2]])


Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(lambda value: f"{value}ms")]


def _as_dotted_texts(table: Any) -> Any:
    """TOML nests a key with dots in it, which these tables take as one name."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in _as_dotted_texts(value).items()}
        else:
            flat[key] = str(value).lower() if isinstance(value, bool | int | float) else value
    return flat


DottedKeys = BeforeValidator(_as_dotted_texts)

ClassName = Annotated[str, AfterValidator(composed)]

# A list, which a command line or a variable may spell with commas.
CommaSeparated = BeforeValidator(
    lambda value: re.findall(r"[^,\s][^,]*(?<!\s)", value) if isinstance(value, str) else value
)
TextList = Annotated[tuple[str, ...], CommaSeparated]
