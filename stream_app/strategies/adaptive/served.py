"""The opinions behind recent predictions, kept for their labels, so that the blend learns from what was served.

Asking the members again when a label comes would favour whichever had just learned its neighbours' labels. A place
stays taken for twice the usual delay, so however late labels are, a sample of them finds its opinions here.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.compiled.whole_program import part

FEWEST_PLACES, MOST_PLACES = 32, 512
STEPS_PER_NAT = 30
NOT_KEPT = -1

PLACE = record(position=np.int64, classes=np.int16, is_requested=np.bool_)  # free if no classes
DELAY = record(usual=np.float64)


class Served(NamedTuple):
    """An instance's place is its position modulo the number of places."""

    delay: Array
    places: Array
    opinions: Array  # [place, opinion, class]: how far each score lay below the best
    movements: Array  # [place, part]: the trend's input

    @classmethod
    def create(cls, opinions: int) -> "Served":
        arrays = np.zeros((FEWEST_PLACES, opinions, 0), np.uint8), np.zeros((FEWEST_PLACES, 0), np.int8)
        return cls(single(DELAY), np.zeros(FEWEST_PLACES, PLACE), *arrays)

    def with_room(self, classes: int, parts: int) -> "Served":
        movements = resized(self.movements, len(self.places), parts)
        return Served(self.delay, self.places, grown(self.opinions, 0, 0, classes), movements)

    def with_more_places(self) -> "Served":
        """Twice as many."""
        places, opinions, movements = (array[np.arange(2 * len(array)) % len(array)] for array in self[1:])
        places["classes"][places["position"] % len(places) != np.arange(len(places))] = 0
        return Served(self.delay, places, opinions, movements)


@part
def lacks_places(served: Served) -> bool:
    return len(served.places) < min(MOST_PLACES, 2 * served.delay[0]["usual"])


@part
def keep_opinions(served: Served, step: Record, opinions: Array, movement: Array) -> None:
    at, is_requested = step.position % len(served.places), step.reason != 0
    place = served.places[at]
    is_awaited = place.classes > 0 and step.position - place.position < 2 * served.delay[0].usual
    if is_awaited and place.is_requested >= is_requested:
        return
    place.position, place.classes, place.is_requested = step.position, step.classes, is_requested
    for opinion in range(len(opinions)):
        for label in range(step.classes):
            served.opinions[at, opinion, label] = np.int32(
                np.float32(0.5) - opinions[opinion, label] * np.float32(STEPS_PER_NAT)
            )
    for entry in range(len(movement)):
        served.movements[at, entry] = movement[entry]


@part
def take_opinions(served: Served, step: Record, opinions: Array) -> int:
    """Fills `opinions` with those behind a label's prediction. Returns their place, or NOT_KEPT."""
    served.delay[0].usual += (step.seen - step.position - served.delay[0].usual) / min(step.version, 100)
    at = step.position % len(served.places)
    if served.places[at].position != step.position or served.places[at].classes == 0:
        return NOT_KEPT
    for opinion in range(len(opinions)):
        for label in range(served.places[at].classes):
            opinions[opinion, label] = np.float32(served.opinions[at, opinion, label]) * np.float32(-1 / STEPS_PER_NAT)
    return at
