"""Two guesses that use no features: a model's commonest class so far, and its last label."""

import numpy as np

from stream_app.core.compiled import Array, grown, kernel, record

NO_GUESS = -1
FLOOR = record(majority=np.int64, votes=np.int64, last=np.int64)


class Floors:
    def __init__(self) -> None:
        self.floors = np.zeros(0, FLOOR)  # by model
        self.pairs: dict[int, int] = {}  # numbers each pair of a model and a class
        self.votes = np.zeros(0, np.int64)  # by pair

    def follow(self, models: Array, classes: Array) -> Array:
        """The FLOOR at each event. An event that is no label has a negative class."""
        is_label = classes >= 0
        keys, places = np.unique((models << 32 | classes)[is_label], return_inverse=True)
        pairs = np.zeros(len(models), np.int64)
        pairs[is_label] = np.array([self.pairs.setdefault(key, len(self.pairs)) for key in keys.tolist()])[places]
        self.floors = grown(self.floors, models.max(initial=0) + 1, fill=(NO_GUESS, 0, NO_GUESS))
        self.votes = grown(self.votes, len(self.pairs))
        guesses = np.zeros(len(models), FLOOR)
        _follow(self.floors, self.votes, models, classes, pairs, guesses)
        return guesses


@kernel
def _follow(floors: Array, votes: Array, models: Array, classes: Array, pairs: Array, guesses: Array) -> None:
    for event in range(len(models)):
        floor = floors[models[event]]
        if classes[event] >= 0:
            floor.last = classes[event]
            votes[pairs[event]] += 1
            if votes[pairs[event]] > floor.votes:
                floor.majority, floor.votes = classes[event], votes[pairs[event]]
        guesses[event] = floor
