"""Referees and the pool of sleeping concepts (Gama and Kosina, 2014).

A referee is a naive Bayes model that says, from an instance alone, whether its learner will get that instance right.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    UNCHECKED,
    Count,
    Fields,
    Json,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import Rows, StepBatch, numbers_of, terms_of
from stream_app.strategies.papers.learners.interface import Learner
from stream_app.strategies.papers.learners.naive_bayes import NaiveBayes, likeliest
from stream_app.strategies.row_log import RowLog

RIGHT, WRONG = range(2)
VERDICTS = 2

CONCEPT_LAYOUT = Fields(number=Json(Count), learner=UNCHECKED, referee=NaiveBayes)


class Concept(NamedTuple):
    number: int
    learner: Learner
    referee: NaiveBayes

    def reserved(self, shape: Shape, has_referee: bool) -> Concept:
        referee_shape = shape._replace(classes=VERDICTS) if has_referee else Shape()
        return Concept(self.number, self.learner.reserved(shape), self.referee.reserved(referee_shape))

    def trimmed(self) -> Concept:
        """For its sleep: with no room for terms that it has not learned, so that its size is the same in every run."""
        learner = self.learner.trimmed() if isinstance(self.learner, NaiveBayes) else self.learner
        return Concept(self.number, learner, self.referee.trimmed())

    @property
    def term_bytes(self) -> int:
        return sum(it.term_counts.nbytes for it in (self.learner, self.referee) if isinstance(it, NaiveBayes))

    def state(self) -> Tree:
        return CONCEPT_LAYOUT.dump((self.number, self.learner.state(), self.referee))

    def restored(self, state: Tree) -> Concept:
        number, learner, referee = CONCEPT_LAYOUT.load(state, self)
        return Concept(number, self.learner.restored(learner), referee)


def elect(candidates: Sequence[Concept], samples: Sequence[tuple[RowLog, Array]], threshold: float) -> Concept | None:
    """The concept whose referee expects the lowest error on these logs' entries, if that is below `threshold`.

    Of equals, the last one wins.
    """
    scores = np.zeros(VERDICTS)
    winner, to_beat = None, threshold * sum(len(entries) for _, entries in samples)
    for concept in reversed(candidates):
        errors = 0
        for log, entries in samples:
            if errors < to_beat:
                errors += _count_predicted_errors(concept.referee, log, entries, to_beat - errors, scores)
        if errors < to_beat:
            winner, to_beat = concept, float(errors)
    return winner


@inline_kernel
def _predicts_right(referee: NaiveBayes, rows: Rows, row: Record, scores: Array) -> bool:
    """An untrained referee trusts its learner."""
    return likeliest(referee, numbers_of(rows, row), terms_of(rows, row), scores[:VERDICTS]) != WRONG


@inline_kernel
def train_referee(referee: NaiveBayes, batch: StepBatch, step: Record, was_right: bool, scores: Array) -> None:
    """A referee learns from its own mistakes alone, which keeps its two verdicts in balance."""
    if _predicts_right(referee, batch, step, scores) != was_right:
        referee.learn(batch, step, RIGHT if was_right else WRONG)


@kernel
def _count_predicted_errors(referee: NaiveBayes, rows: Rows, entries: Array, enough: float, scores: Array) -> int:
    errors = 0
    for entry in entries:
        errors += not _predicts_right(referee, rows, entry, scores)
        if errors >= enough:
            break
    return errors
