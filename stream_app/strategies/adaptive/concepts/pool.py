"""The bounded pool of concepts: its arrays, and the rare events that change who is in it."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, record, single
from stream_app.core.compiled.arrays import with_blank_row
from stream_app.strategies.adaptive.blend import new_blend
from stream_app.strategies.adaptive.concepts.vote import Profiles
from stream_app.strategies.adaptive.ensembles import MEMBERS
from stream_app.strategies.alarms.error_cusum import renew

VACANT = 0
FIRST_BLEND = new_blend(*[(0.3, 0.05)] * MEMBERS)
LIKELY_FIT, LIKELY_LEAD = 1.0, 0.4  # once a change is sure, this much evidence wakes a concept
FEWEST_TRIALS, DUPLICATE_MARGIN = 32, 0.02
SLEEP_GRACE = 1000  # examples

CONCEPT = record(
    id=np.int32,  # VACANT if the seat is free
    lead_labels=np.int32,  # how many labels the lead was gathered over
    lead=np.float32,  # a CUSUM of its log-likelihood ratio against the active concept
    fit=np.float32,  # the same against something new, which is to say against its own errors having risen
    # A sample of the calm labels in the active concept's stay shows whether this one is its duplicate.
    trials=np.int32,
    trial_errors=np.int32,
    trial_usual_errors=np.float32,
    trial_active_errors=np.int32,
    left_at=np.int64,  # the number of examples when it last went to sleep; 0 if it never has
)
LEDGER = record(
    active=np.int64,  # the seat of the concept that the arriving labels belong to
    serving=np.int64,  # the seat of the one that predicts, which the inputs may have put ahead of the labels
    from_position=np.int64,  # labels of earlier instances are not the active concept's
    taught=np.int64,  # it has learned its examples before this one; the rest are under suspicion
    voted_at=np.int64,  # the position from which the inputs chose the serving concept
    dissent=np.int64,  # calm labels since then that have stayed with the active one
    polled=np.int64,  # the id of the concept that the votes so far were cast against
    vote_threshold=np.float64,
    made=np.int64,
    forgotten=np.int64,  # to stay within the bound
)


class Pool(NamedTuple):
    """The arrays after `ledger` go by seat, as the committees do. Seat 0 is the generalist's, and stays vacant here."""

    ledger: Array
    concepts: Array
    watches: Array  # ERROR_RISE
    blends: Array
    profiles: Profiles

    @classmethod
    def create(cls, watch: Array, vote_threshold: float) -> "Pool":
        ledger = single(LEDGER, vote_threshold=vote_threshold)
        return cls(ledger, np.zeros(1, CONCEPT), watch, FIRST_BLEND[None].copy(), Profiles.create())

    def id_of(self, role: str) -> int:
        """Of the `active` or the `serving` concept."""
        return int(self.concepts["id"][self.ledger[role][0]])

    def with_new_concept(self, learned: Array, examples: int, most: int) -> tuple["Pool", int]:
        """Also returns its seat. In a full pool, it replaces the concept that knows least and has slept longest."""
        held = np.flatnonzero(self.concepts["id"])
        if len(held) >= most:
            worth = learned[held] / (examples - self.concepts["left_at"][held] + SLEEP_GRACE)
            self.vacate(int(held[worth.argmin()]), int(self.ledger["active"][0]))
            self.ledger["forgotten"] += 1
        seat = [*self.concepts["id"].tolist(), VACANT].index(VACANT, 1)
        watch = self.watches[self.ledger["active"]]
        renew(watch)
        concepts, watches, blends = (with_blank_row(array, seat) for array in self[1:-1])
        self.ledger["made"] += 1
        concepts["id"][seat], watches[seat], blends[seat] = self.ledger["made"][0], watch[0], FIRST_BLEND
        profiles = Profiles(*(with_blank_row(array, seat) for array in self.profiles))
        return Pool(self.ledger, concepts, watches, blends, profiles), seat

    def fittest_sleeper(self) -> int:
        """The seat of the concept that the latest labels point to, or 0 if none fits them."""
        concepts, least_lead = self.concepts, LIKELY_LEAD * self.watches["threshold"][0]
        fits = (concepts["id"] != VACANT) & (concepts["fit"] >= LIKELY_FIT) & (concepts["lead"] >= least_lead)
        if self.ledger["serving"] != self.ledger["active"]:
            voted = int(self.ledger["serving"][0])
            fits[voted] = concepts["lead"][voted] >= least_lead / 2  # the inputs vouch for it too
        return int(np.where(fits, concepts["lead"] + concepts["fit"], 0).argmax())

    def put_to_sleep(self, seat: int, examples: int, learned: Array, woken: int) -> None:
        """A sleeper that did as well during its stay is the same concept, and the two become one."""
        concepts = self.concepts
        concepts["left_at"][seat], concepts["trials"][woken] = examples, 0
        slack = DUPLICATE_MARGIN * concepts["trials"]
        bar = np.minimum(concepts["trial_usual_errors"], concepts["trial_active_errors"] + 4 * slack) + slack
        is_same = (concepts["id"] != VACANT) & (concepts["trials"] >= FEWEST_TRIALS) & (concepts["trial_errors"] <= bar)
        if is_same.any():
            lesser, greater = sorted((seat, int(is_same.argmax())), key=lambda at: learned[at])
            concepts["id"][greater], concepts["left_at"][greater] = concepts["id"][[lesser, greater]].min(), examples
            self.vacate(lesser, greater)

    def activate(self, seat: int, first_example: int, first_position: int, step: Record) -> None:
        """The inputs' choice goes on serving if it is about later instances than these labels are."""
        ledger = self.ledger[0]
        if ledger["serving"] == ledger["active"] or step["position"] >= ledger["voted_at"]:
            ledger["serving"] = seat
        ledger["active"], ledger["taught"], ledger["from_position"] = seat, first_example, first_position
        for name in CONCEPT.names or ():
            if name not in ("id", "left_at"):
                self.concepts[name] = 0

    def vacate(self, seat: int, heir: int) -> None:
        """If it was serving, `heir` takes over."""
        self.concepts["id"][seat], self.profiles.tallies["examples"][seat] = VACANT, 0
        if self.ledger["serving"][0] == seat:
            self.ledger["serving"] = heir
