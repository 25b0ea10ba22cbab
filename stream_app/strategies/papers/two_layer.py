"""Gama and Kosina (2014): an incremental learner, a detector on its errors, and referees that wake old concepts.

Without reuse it is their baseline that relearns after each drift; without a detector, the one that never forgets.
"""

from typing import Any, ClassVar

import numpy as np

from stream_app.core.compiled import Record, grown
from stream_app.core.erasure import Erasure, erased
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    UNCHECKED,
    Count,
    Fields,
    Json,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.core.strategy import Change, Traits
from stream_app.settings.strategies.two_layer import TwoLayerSettings
from stream_app.strategies.papers.detectors.error_tracker import ErrorTracker
from stream_app.strategies.papers.detectors.interface import OUT_OF_CONTROL
from stream_app.strategies.papers.learners.interface import LEARNERS
from stream_app.strategies.papers.learners.naive_bayes import NaiveBayes
from stream_app.strategies.papers.referees import VERDICTS, Concept, elect
from stream_app.strategies.papers.two_layer_steps import SecondLayer, for_learner, run_steps, train_on
from stream_app.strategies.row_log import RowLog

LAYOUT = Fields(
    active=UNCHECKED,
    sleeping=Json(list[Any]),
    next_number=Json(Count),
    forgotten=Json(Count),
    tracker=ErrorTracker,
    recent=RowLog,
)


class TwoLayer:
    traits: ClassVar[Traits] = Traits()

    def __init__(self, settings: TwoLayerSettings, seed: int, max_bytes: int) -> None:
        self._settings, self._seed, self._max_bytes = settings, seed, max_bytes
        memory = 0 if settings.detector.kind == "none" else settings.memory
        self._reuses = settings.reuse and memory > 0
        self._shape = Shape()
        self._probabilities = np.zeros(VERDICTS)
        self._active = self._new_concept(0)
        self._sleeping: list[Concept] = []  # longest asleep first
        self._next_number = 1
        self._forgotten = 0
        self._tracker = ErrorTracker.create(settings.detector, RowLog.create(memory))
        self._recent = RowLog.create(memory if self._reuses else 0)

    def reserve(self, shape: Shape) -> None:
        self._shape = shape
        self._active = self._active.reserved(shape, self._reuses)
        self._probabilities = grown(self._probabilities, shape.classes)

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes = []
        while start < stop:
            number, learner, referee = self._active
            control = SecondLayer(number, referee, self._tracker, self._recent)
            run = for_learner(run_steps, learner)
            start, has_new_status = run(batch, start, stop, learner, control, self._probabilities)
            if has_new_status and self._tracker.status == OUT_OF_CONTROL:
                changes.append(self._change_concept(start - 1))
            elif has_new_status:
                changes.append(self._tracker.alert(start - 1, number))
            elif start < stop:
                self._make_room(batch.steps[start])
        return changes

    def _make_room(self, step: Record) -> None:
        if step["kind"] == PREDICT:
            self._recent = self._recent.with_room(step)
        else:
            self._tracker = self._tracker.with_room(step)

    def _change_concept(self, step: int) -> Change:
        """The out-of-control branch of Algorithm 2."""
        retired, tracker = self._active, self._tracker
        woken = self._vote() if self._reuses else None
        if woken is None:
            self._active = self._new_concept(self._next_number).reserved(self._shape, self._reuses)
            self._next_number += 1
            for_learner(train_on, self._active.learner)(
                self._active.learner, tracker.labelled, tracker.warning_window()
            )
        else:
            self._active = woken.reserved(self._shape, self._reuses)
        if self._reuses:
            self._sleeping = [
                other for other in (*self._sleeping, retired.trimmed()) if other.number != self._active.number
            ]
            self._forget_oldest()
        self._tracker = ErrorTracker.create(self._settings.detector, tracker.labelled)
        return tracker.drift(step, retired.number, self._active.number, is_reuse=woken is not None)

    def _vote(self) -> Concept | None:
        """Referees judge the warning zone's labelled instances and those that still wait for a label."""
        settings, recent = self._settings, self._recent.latest()
        samples = [
            (self._tracker.labelled, self._tracker.warning_window()),
            (self._recent, recent[recent["label"] == NO_CLASS]),
        ]
        candidates = [*self._sleeping, self._active] if settings.retired_may_win else self._sleeping
        threshold = settings.reuse_below or self._tracker.recent_error(settings.error_window)
        return elect(candidates, samples, threshold)

    def _new_concept(self, number: int) -> Concept:
        learner = LEARNERS[self._settings.learner.kind](self._settings.learner, self._seed)
        return Concept(number, learner, NaiveBayes.create(self._settings.referee_smoothing))

    def _forget_oldest(self) -> None:
        excess = max(0, 1 + len(self._sleeping) - self._settings.max_concepts)
        while sum(concept.term_bytes for concept in self._sleeping[excess:]) > self._max_bytes // 2:
            excess += 1
        self._sleeping, self._forgotten = self._sleeping[excess:], self._forgotten + excess

    def state(self) -> Tree:
        concepts = self._active.state(), [concept.state() for concept in self._sleeping]
        return LAYOUT.dump(
            (*concepts, self._next_number, self._forgotten, self._tracker.trimmed(), self._recent.trimmed())
        )

    def restore(self, state: Tree) -> None:
        loaded = LAYOUT.load(state, (None, None, None, None, self._tracker, self._recent))
        active, sleeping, self._next_number, self._forgotten, self._tracker, self._recent = loaded
        self._active, *self._sleeping = (self._new_concept(0).restored(concept) for concept in (active, *sleeping))
        self._sleeping = [concept.trimmed() for concept in self._sleeping]
        self._forget_oldest()

    def erase(self, erasure: Erasure) -> None:
        parts = self._tracker, self._recent, self._active, *self._sleeping
        self._tracker, self._recent, self._active, *self._sleeping = erased(parts, erasure)

    def gauges(self) -> dict[str, float]:
        return {
            "concept": self._active.number,
            "concepts": 1 + len(self._sleeping),
            "concepts_forgotten": self._forgotten,
        }
