"""Where the parts of an instance or a label are in a message. A path is field names joined by dots."""

from typing import Annotated

from stream_app.settings.section import DottedKeys, Section


class Identity(Section):
    id: str = "id"
    """The path of the id. If you set it, a record must have it. Otherwise the record's key may stand in."""
    model: str = "model"
    """The path of the model's name. Where there is none, an instance's is `default`, and a label joins by its id."""


class InstanceFields(Identity):
    features: str = "features"
    """The path of the features. `.` takes the whole message but for the id, the model and the prediction."""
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
    score_class: str | None = None
    """The class whose probability a carried bare score is. Without it, that is inferred from the labels beside it."""
    class_aliases: Annotated[dict[str, str], DottedKeys] = {}
    """Other spellings of classes, as in `messages.class_aliases.chargeback=fraud`."""
