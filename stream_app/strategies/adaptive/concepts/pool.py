"""The bounded pool of concepts: its arrays, and the rare events that change who is in it."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, record, single
from stream_app.core.compiled.arrays import with_blank_row
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    Values,
    stored,
)
from stream_app.strategies.adaptive.blend import new_blend
from stream_app.strategies.adaptive.concepts.vote import Profiles
from stream_app.strategies.adaptive.scopes import CONCEPT_INPUTS
from stream_app.strategies.alarms.error_cusum import ERROR_CUSUM, cusum_layout, reset_baseline

VACANT = 0
FIRST_CONCEPT_BLEND = new_blend(*[(0.3, 0.05)] * CONCEPT_INPUTS)
LIKELY_FIT, LIKELY_RATIO = 1.0, 0.4  # once a change is sure, this much evidence wakes a concept
FEWEST_SAMPLES, DUPLICATE_MARGIN = 32, 0.02  # a wider margin of error merges more concepts, some wrongly
SLEEP_GRACE = (
    1000  # examples added to each concept's time asleep, so that a small recent one does not outrank a large one
)

CONCEPT = record(
    id=np.int32,  # VACANT if the ensemble is free
    log_ratio_labels=np.int32,  # how many labels the log_ratio was gathered over
    log_ratio=np.float32,  # a CUSUM of its log-likelihood ratio against the active concept
    fit=np.float32,  # the same against something new, which is to say against its own errors having risen
    # A sample of the labels that fitted the active concept shows whether this one is its duplicate.
    samples=np.int32,
    sample_errors=np.int32,
    sample_baseline_errors=np.float32,
    sample_active_errors=np.int32,
    left_at=np.int64,  # the number of examples when it last went to sleep; 0 if it never has
)
POOL_STATE = record(
    active=np.int64,  # the ensemble of the concept that the arriving labels belong to
    serving=np.int64,  # the ensemble of the one that predicts, which the inputs may have put ahead of the labels
    from_position=np.int64,  # labels of earlier instances are not the active concept's
    learned_until=np.int64,  # it has learned its examples before this one; the rest are in a warning window
    voted_at=np.int64,  # the position from which the inputs chose the serving concept
    contrary_labels=np.int64,  # labels since then that have fitted the active one
    voted_against=np.int64,  # the id of the concept that the votes so far were cast against
    created=np.int64,
    forgotten=np.int64,  # to stay within the bound
)


@stored(
    error_threshold=NOT_STORED,
    vote_threshold=NOT_STORED,
    state=RecordArray(
        POOL_STATE,
        "active serving from_position learned_until voted_at contrary_labels voted_against created forgotten",
        1,
    ),
    concepts=RecordArray(
        CONCEPT,
        "id log_ratio_labels log_ratio fit samples sample_errors sample_baseline_errors sample_active_errors left_at",
        "ensemble",
    ),
    cusums=cusum_layout("ensemble"),
    blends=Values(np.float32, "ensemble", None, None),
    profiles=Profiles,
)
class Pool(NamedTuple):
    """The arrays after `state` go by ensemble index. Index 0 is the generalist's, and stays vacant here."""

    error_threshold: float
    vote_threshold: float
    state: Array
    concepts: Array
    cusums: Array
    blends: Array
    profiles: Profiles

    @classmethod
    def create(cls, error_threshold: float, vote_threshold: float) -> Pool:
        arrays = np.zeros(1, CONCEPT), np.zeros(1, ERROR_CUSUM), FIRST_CONCEPT_BLEND[None].copy()
        return cls(error_threshold, vote_threshold, single(POOL_STATE), *arrays, Profiles.create())

    def is_consistent(self) -> bool:
        return all(0 < self.state[role][0] < len(self.concepts) for role in ("active", "serving"))

    def id_of(self, role: str) -> int:
        """Of the `active` or the `serving` concept."""
        return int(self.concepts["id"][self.state[role][0]])

    def forget_beyond(self, most: int, learned: Array, examples: int, spare_active: bool) -> None:
        """Those go first that know least and have slept longest."""
        active = int(self.state["active"][0])
        while len(kept := np.flatnonzero(self.concepts["id"])) > most:
            kept = kept[kept != active] if spare_active else kept
            worth = learned[kept] / (examples - self.concepts["left_at"][kept] + SLEEP_GRACE)
            self.vacate(int(kept[worth.argmin()]), active)
            self.state["forgotten"] += 1

    def with_new_concept(self, learned: Array, examples: int, most: int) -> tuple[Pool, int]:
        """Also returns its ensemble index."""
        self.forget_beyond(most - 1, learned, examples, spare_active=False)
        ensemble = [*self.concepts["id"].tolist(), VACANT].index(VACANT, 1)
        cusum = self.cusums[self.state["active"]]
        reset_baseline(cusum)
        concepts, cusums, blends = (with_blank_row(it, ensemble) for it in (self.concepts, self.cusums, self.blends))
        self.state["created"] += 1
        concepts["id"][ensemble], cusums[ensemble] = self.state["created"][0], cusum[0]
        blends[ensemble] = FIRST_CONCEPT_BLEND
        profiles = Profiles(*(with_blank_row(array, ensemble) for array in self.profiles))
        return self._replace(concepts=concepts, cusums=cusums, blends=blends, profiles=profiles), ensemble

    def fittest_sleeper(self) -> int:
        """The ensemble of the concept that the latest labels point to, or 0 if none fits them."""
        concepts, least_ratio = self.concepts, LIKELY_RATIO * self.error_threshold
        fits = (concepts["id"] != VACANT) & (concepts["fit"] >= LIKELY_FIT) & (concepts["log_ratio"] >= least_ratio)
        if self.state["serving"] != self.state["active"]:
            voted = int(self.state["serving"][0])
            fits[voted] = concepts["log_ratio"][voted] >= least_ratio / 2  # the inputs vouch for it too
        return int(np.where(fits, concepts["log_ratio"] + concepts["fit"], 0).argmax())

    def put_to_sleep(self, ensemble: int, examples: int, learned: Array, woken: int) -> None:
        """A sleeper that did as well during its stay is the same concept, and the two become one."""
        concepts = self.concepts
        concepts["left_at"][ensemble], concepts["samples"][woken] = examples, 0
        slack = DUPLICATE_MARGIN * concepts["samples"]
        bar = np.minimum(concepts["sample_baseline_errors"], concepts["sample_active_errors"] + 4 * slack) + slack
        is_same = (
            (concepts["id"] != VACANT) & (concepts["samples"] >= FEWEST_SAMPLES) & (concepts["sample_errors"] <= bar)
        )
        if is_same.any():
            lesser, greater = sorted((ensemble, int(is_same.argmax())), key=lambda at: learned[at])
            concepts["id"][greater], concepts["left_at"][greater] = concepts["id"][[lesser, greater]].min(), examples
            self.vacate(lesser, greater)

    def activate(self, ensemble: int, first_example: int, first_position: int, step: Record) -> None:
        """The inputs' choice goes on serving if it is about later instances than these labels are."""
        state = self.state[0]
        if state["serving"] == state["active"] or step["position"] >= state["voted_at"]:
            state["serving"] = ensemble
        state["active"], state["learned_until"], state["from_position"] = ensemble, first_example, first_position
        for name in CONCEPT.names or ():
            if name not in ("id", "left_at"):
                self.concepts[name] = 0

    def vacate(self, ensemble: int, successor: int) -> None:
        """If it was serving, `successor` takes over."""
        self.concepts["id"][ensemble], self.profiles.votes["examples"][ensemble] = VACANT, 0
        if self.state["serving"][0] == ensemble:
            self.state["serving"] = successor
