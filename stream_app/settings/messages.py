"""Where the parts of an instance or a label are in a message. A path is field names joined by dots."""

import re
from typing import Annotated

from pydantic import AfterValidator

from stream_app.settings.section import ClassName, DottedKeys, Section, TextList


def _function_name(name: str | None) -> str | None:
    if name and not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError("Write it as module:function")
    return name or None


class Identity(Section):
    id: str = "id"
    """The path of the id. If you set it, a record must have it. Otherwise the record's key may stand in."""
    model: str = "model"
    """The path of the model's name. Where there is none, an instance's is `default`, and a label joins by its id."""
    transform: Annotated[str | None, AfterValidator(_function_name)] = None
    """`module:function`, given each parsed record. It returns a message for the paths to read, or None to skip it."""


class InstanceFields(Identity):
    features: str = "features"
    """The path of the features. `.` takes the whole message but for the id, the model, the time and the prediction."""
    time: str = "event_time_ms"
    """The path of the time to learn from, in milliseconds since 1970. Where there is none, the record's is used."""
    predicted_label: str = "prediction.label"
    """The path of the class that your own model predicted."""
    predicted_probabilities: str = "prediction.probabilities"
    """The path of its probabilities by class, or of a bare score."""


class LabelFields(Identity):
    label: str = "label"
    """The path of the class."""
    withdraw: str = "withdraw"
    """The path of a flag that is true where the instance has no true label, and is never to be learned."""


class Messages(Section):
    instances: InstanceFields = InstanceFields()
    labels: LabelFields = LabelFields()
    headers: TextList = ()
    """Headers to copy from an instance to its prediction, such as `traceparent`."""
    score_class: ClassName | None = None
    """The class whose probability a carried bare score is. Without it, that is inferred from the labels beside it."""
    class_aliases: Annotated[dict[ClassName, ClassName], DottedKeys] = {}
    """Other spellings of classes, as in `messages.class_aliases.chargeback=fraud`."""
