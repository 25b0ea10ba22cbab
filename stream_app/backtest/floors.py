"""Two guesses that use no features: a model's commonest class so far, and its last label."""

import numpy as np

from stream_app.core.compiled import Array, grown, kernel, record
from stream_app.core.instance_records import NO_CLASS
from stream_app.engine.outputs import Predictions

FLOOR = record(majority=np.int64, votes=np.int64, last=np.int64)


class Floors:
    """They see each label when the model does, presumed ones too."""

    def __init__(self) -> None:
        self._floors = np.zeros(0, FLOOR)  # by model
        self._votes = np.zeros(0, np.int64)  # by code

    def follow(self, predictions: Predictions, joined: Array) -> Array:
        """The FLOOR at each prediction, as codes. `joined` has the event, the model and the code of each label."""
        names, guesses = predictions.vocabulary, np.zeros(len(predictions), FLOOR)
        self._floors = grown(self._floors, len(names.models), fill=(NO_CLASS, 0, NO_CLASS))
        self._votes = grown(self._votes, len(names.classes))
        _follow(self._floors, self._votes, predictions.table, joined, guesses)
        return guesses


@kernel
def _follow(floors: Array, votes: Array, served: Array, joined: Array, guesses: Array) -> None:
    at = 0
    for row in range(len(served) + 1):
        while at < len(joined) and (row == len(served) or joined[at, 0] <= served[row].event):
            floor, code = floors[joined[at, 1]], joined[at, 2]
            floor.last = code
            votes[code] += 1
            if votes[code] > floor.votes:
                floor.majority, floor.votes = code, votes[code]
            at += 1
        if row < len(served):
            guesses[row] = floors[served[row].model]
