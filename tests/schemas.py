"""Holds messages against docs/schemas."""

import functools
import json
from pathlib import Path

from jsonschema import Draft202012Validator

FOLDER = Path(__file__).parent.parent / "docs" / "schemas"


@functools.cache
def validator(topic):
    """`topic` is a default name, as in `drift-events`."""
    schema = json.loads((FOLDER / f"{topic.removesuffix('s')}.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def assert_valid(topic, messages):
    """The schemas leave room for later fields, but must name all of today's."""
    for message in messages:
        validator(topic).validate(message)
        assert message.keys() <= validator(topic).schema["properties"].keys()
