"""The logits behind recent predictions, kept for their labels, so that the blend learns from what was served.

Asking the members again when a label comes would favour whichever had just learned its neighbours' labels. A place
stays taken for twice the usual delay, so however late labels are, a sample of them finds its logits here.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)

FEWEST_PLACES, MOST_PLACES = 32, 512  # memory for a larger sample of late labels
STEPS_PER_NAT = 30  # so that the widest gap fits a byte
NOT_KEPT = -1

PLACE = record(position=np.int64, classes=np.int16, is_requested=np.bool_)  # free if no classes
DELAY = record(mean=np.float64)


@stored(
    delay=RecordArray(DELAY, "mean", 1),
    places=RecordArray(PLACE, "position classes is_requested", "place"),
    logits=Values(np.uint8, "place", "blend input", None),
    trends=Values(np.int8, "place", "trend feature"),
)
class ServedLogits(NamedTuple):
    """An instance's place is its position modulo the number of places."""

    delay: Array
    places: Array
    logits: Array  # [place, member, class]: how far each logit lay below the highest
    trends: Array  # [place, trend feature]

    @classmethod
    def create(cls, inputs: int, trend_features: int) -> ServedLogits:
        arrays = np.zeros((FEWEST_PLACES, inputs, 0), np.uint8), np.zeros((FEWEST_PLACES, trend_features), np.int8)
        return cls(single(DELAY), np.zeros(FEWEST_PLACES, PLACE), *arrays)

    def is_consistent(self) -> bool:
        return len(self.places) > 0

    def with_inputs(self, inputs: int, old_places: list[int], places: list[int]) -> ServedLogits:
        logits = np.zeros((len(self.places), inputs, self.logits.shape[2]), np.uint8)
        logits[:, places] = self.logits[:, old_places]
        return self._replace(logits=logits)

    def with_room(self, classes: int, trend_features: int) -> ServedLogits:
        trends = resized(self.trends, len(self.places), trend_features)
        return ServedLogits(self.delay, self.places, grown(self.logits, 0, 0, classes), trends)

    def with_more_places(self) -> ServedLogits:
        """Twice as many."""
        places, logits, trends = (array[np.arange(2 * len(array)) % len(array)] for array in self[1:])
        places["classes"][places["position"] % len(places) != np.arange(len(places))] = 0
        return ServedLogits(self.delay, places, logits, trends)


@part
def lacks_places(served: ServedLogits) -> bool:
    return len(served.places) < min(MOST_PLACES, 2 * served.delay[0]["mean"])


@part
def keep_logits(served: ServedLogits, step: Record, logits: Array, trend: Array) -> None:
    at, is_requested = step.position % len(served.places), step.reason != 0
    place = served.places[at]
    is_awaited = place.classes > 0 and step.position - place.position < 2 * served.delay[0].mean
    if is_awaited and place.is_requested >= is_requested:
        return
    place.position, place.classes, place.is_requested = step.position, step.classes, is_requested
    for member in range(len(logits)):
        for label in range(step.classes):
            served.logits[at, member, label] = np.int32(
                np.float32(0.5) - logits[member, label] * np.float32(STEPS_PER_NAT)
            )
    for entry in range(len(trend)):
        served.trends[at, entry] = trend[entry]


@part
def take_logits(served: ServedLogits, step: Record, logits: Array) -> int:
    """Fills `logits` with those behind a label's prediction. Returns their place, or NOT_KEPT."""
    served.delay[0].mean += (step.seen - step.position - served.delay[0].mean) / min(step.version, 100)
    at = step.position % len(served.places)
    if served.places[at].position != step.position or served.places[at].classes == 0:
        return NOT_KEPT
    for member in range(len(logits)):
        for label in range(served.places[at].classes):
            logits[member, label] = np.float32(served.logits[at, member, label]) * np.float32(-1 / STEPS_PER_NAT)
    return at
