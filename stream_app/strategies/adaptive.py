"""The default strategy: a blend of committees, one of which is chosen from a pool of concepts by weighed evidence."""

from dataclasses import asdict
from typing import ClassVar, get_args

import numpy as np

from stream_app.compiled import Record, single
from stream_app.compiled.arrays import resized
from stream_app.concepts.timeline import Timeline
from stream_app.concepts.weighing import CONCEPT, LEDGER, VACANT, Concepts
from stream_app.detectors.error_rise import (
    CLEARED,
    DRIFT,
    ERROR_RISE,
    QUIET,
    WARNING,
    forget_suspicion,
    new_watch,
)
from stream_app.detectors.input_shift import InputShift
from stream_app.detectors.moved_rows import moved_between
from stream_app.features.rows import Shape
from stream_app.labelling.choice import CHOICE
from stream_app.learners.blend import new_blend
from stream_app.learners.committee import GENERALIST, MEMBERS, Committees
from stream_app.learners.context import TREND_PARTS, Context
from stream_app.learners.examples import KEPT_IN_FULL, Examples
from stream_app.learners.scratch import scratch_for
from stream_app.learners.served import Served
from stream_app.settings.adaptive import AdaptiveSettings, Member
from stream_app.state.tree import Tree, shaped_like, tree_of
from stream_app.strategies.adaptive_steps import INPUTS_SHIFTED, NEEDS_ROOM, OPINIONS, Model, advance
from stream_app.strategies.interface import Change
from stream_app.strategies.work import PREDICT, Work

NO_OWNER = -1
W_NEAR = 0.15
W_MEMBER = 0.15
W_CONCEPT = 0.3
W_BAYES = 0.6
LIKELY_FIT = 1.0
LIKELY_LEAD = 0.4
SAME_CHANGE_LABELS = 30
DUPLICATE_MARGIN = 0.02
V_MEMBER = 0.05
V_CONTEXT = 0.01
G_ABSENT = 0
REOPEN = 0.0


class Adaptive:
    asks_about_past: ClassVar[bool] = False

    def __init__(self, settings: AdaptiveSettings, seed: int) -> None:
        self._settings, self._seed, self._shape, self._timeline = settings, seed, Shape(), Timeline()
        self._absent = sum(1 << get_args(Member).index(member) for member in set(settings.without))
        pool = Concepts(
            single(LEDGER),
            np.zeros(1, CONCEPT),
            np.zeros(1, ERROR_RISE),
            np.zeros((1, MEMBERS + 4, MEMBERS), np.float32),
        )
        self._model = Model(
            Examples.create(),
            Committees.create(2).with_fresh(GENERALIST, seed, self._absent & ~12 | 8 | G_ABSENT),
            Context.create(),
            Served.create(OPINIONS),
            new_blend(
                [W_MEMBER, W_MEMBER, W_NEAR, W_MEMBER, W_MEMBER, W_MEMBER, W_BAYES, 0, 0, 0, 0],
                [V_MEMBER] * 7 + [V_CONTEXT] * 4,
            ),
            pool,
            InputShift.create(settings.false_alarm_every),
            single(CHOICE, chance=seed ^ 0x5555),
        )
        pool.ledger["active"] = pool.ledger["serving"] = self._start_concept()
        self.reserve(self._shape)

    def reserve(self, shape: Shape) -> None:
        model, axes = self._model, len(self._model.examples.axes)
        self._shape, self._scratch = shape, scratch_for(axes, shape)
        self._model = model._replace(
            committees=model.committees.with_room(shape),
            context=model.context.with_room(axes, shape.classes),
            served=model.served.with_room(-1, shape.classes, TREND_PARTS * axes),
        )

    def run(self, work: Work, start: int, stop: int) -> list[Change]:
        changes: list[Change] = []
        while start < stop:
            start, event = advance(self._model, self._scratch, work, start, stop)
            if event == QUIET:
                break
            if event == NEEDS_ROOM:
                self._make_room(work.steps[start])
            elif event == INPUTS_SHIFTED:
                changes += self._follow_inputs(start - 1)
            elif event in (WARNING, CLEARED):
                concept = self._id("serving")
                self._model.choice["is_bursting"] = event == WARNING
                changes.append(
                    Change(start - 1, "warning" if event == WARNING else "cleared", "labels", concept, concept)
                )
            else:
                changes += self._follow_labels(start - 1, work.steps[start - 1], event)
        return changes

    def state(self) -> Tree:
        model = self._model
        model = model._replace(
            examples=model.examples._replace(log=model.examples.log.trimmed()),
            inputs=model.inputs._replace(log=model.inputs.log.trimmed()),
        )
        return {"model": tree_of(model), "timeline": asdict(self._timeline)}

    def restore(self, state: Tree) -> None:
        self._model, self._timeline = shaped_like(self._model, state["model"]), Timeline(**state["timeline"])
        self.reserve(self._shape)

    def gauges(self) -> dict[str, float]:
        return {"concept": self._id("serving"), "concepts": int(np.count_nonzero(self._model.pool.concepts["id"]))}

    def _id(self, role: str) -> int:
        return int(self._model.pool.concepts["id"][self._model.pool.ledger[role][0]])

    def _make_room(self, step: Record) -> None:
        model = self._model
        count, survey_at, *_ = model.examples.tally.item()
        if count >= survey_at:
            examples, axes_changed = model.examples.surveyed()
            self._model = model._replace(
                examples=examples, committees=model.committees.fitted_to(examples, axes_changed)
            )
            self.reserve(self._shape)
        elif step["kind"] == PREDICT:
            served = model.served.with_room(int(step["position"]), 0, model.served.movements.shape[1])
            self._model = model._replace(inputs=model.inputs.with_room(step), served=served)
        else:
            self._model = model._replace(examples=model.examples._replace(log=model.examples.log.with_room(step)))

    def _start_concept(self) -> int:
        model = self._model
        pool = model.pool
        held = [seat for seat in range(1, len(pool.concepts)) if pool.concepts["id"][seat] != VACANT]
        if len(held) >= self._settings.max_concepts:
            now, learned = model.examples.tally["count"][0], model.committees.progress["learned"]
            self._vacate(
                min(held, key=lambda seat: learned[seat] / (now - pool.concepts["left_at"][seat] + 1000)), NO_OWNER
            )
        seat = 1 + [*pool.concepts["id"][1:].tolist(), VACANT].index(VACANT)
        pool = Concepts(pool.ledger, *(resized(array, max(len(array), seat + 1)) for array in pool[1:]))
        pool.ledger["concepts_made"] += 1
        number = int(pool.ledger["concepts_made"][0])
        pool.concepts[seat] = single(CONCEPT, id=number)[0]
        watch = new_watch(self._settings.false_alarm_every)
        for name in ("residual_squares", "residual_products"):
            watch[name] = pool.watches[name][pool.ledger["active"][0]]
        pool.watches[seat] = watch[0]
        pool.blends[seat] = new_blend([W_CONCEPT] * MEMBERS, [V_MEMBER] * MEMBERS)
        committees = model.committees.with_fresh(seat, (self._seed + number * 0x1234567) % 2**64, self._absent)
        self._model = model._replace(pool=pool, committees=committees)
        return seat

    def _vacate(self, seat: int, heir: int) -> None:
        ids = self._model.pool.concepts["id"]
        if heir != NO_OWNER:
            self._timeline.rename(int(ids[seat]), int(ids[heir]))
        ids[seat] = VACANT
        ledger = self._model.pool.ledger[0]
        if ledger["serving"] == seat:
            ledger["serving"] = ledger["active"] if heir == NO_OWNER else heir

    def _merge_duplicate(self, seat: int) -> None:
        concepts, learned = self._model.pool.concepts, self._model.committees.progress["learned"]
        slack = DUPLICATE_MARGIN * concepts["trials"]
        bar = np.minimum(concepts["trial_usual_errors"], concepts["trial_active_errors"] + 4 * slack) + slack
        for other in np.flatnonzero(
            (concepts["id"] != VACANT) & (concepts["trials"] >= 32) & (concepts["trial_errors"] <= bar)
        )[:1]:
            lesser, greater = sorted((seat, int(other)), key=lambda at: learned[at])
            concepts["id"][[greater, lesser]] = np.sort(concepts["id"][[seat, other]])
            concepts["left_at"][greater] = concepts["left_at"][seat]
            self._vacate(lesser, greater)

    def _follow_labels(self, index: int, step: Record, verdict: int) -> list[Change]:
        model, timeline = self._model, self._timeline
        pool, examples = model.pool, model.examples
        ledger, count = pool.ledger[0], int(examples.tally["count"][0])
        old, old_id, served_id = int(ledger["active"]), self._id("active"), self._id("serving")
        watch = pool.watches[old].copy()
        rise = int(watch["evidence"][1] >= watch["evidence"][0])
        concepts = pool.concepts
        fits = (
            (concepts["id"] != VACANT)
            & (concepts["fit"] >= LIKELY_FIT)
            & (concepts["lead"] >= LIKELY_LEAD * watch["threshold"])
        )
        woken = int(np.where(fits, concepts["lead"] + concepts["fit"], 0).argmax())
        stayed = count - int(concepts["left_at"].max())
        span = int(watch["labels"][rise] if verdict == DRIFT else concepts["lead_labels"][woken])
        first = count - min(span, KEPT_IN_FULL // 2, max(1, stayed))
        has_risen = verdict == DRIFT or watch["evidence"][rise] >= 0.3 * watch["threshold"]
        after, before = examples.entries(first, count), examples.entries(first - 256, first)
        began = int(after["position"].min())
        forget_suspicion(pool.watches[old])
        concepts["lead"] = concepts["fit"] = concepts["lead_labels"] = 0

        if (
            woken
            and not has_risen
            and concepts["left_at"][old] == 0
            and model.committees.progress["learned"][old] <= model.committees.progress["learned"][woken]
        ):
            ledger["active"] = woken
            self._vacate(old, woken)
            seat = woken
        else:
            concepts["left_at"][old], concepts["trials"][woken] = first, 0
            self._merge_duplicate(old)
            seat = woken or self._start_concept()
            timeline.begin_stay(began, int(self._model.pool.concepts["id"][seat]))
        for name in ("trials", "trial_errors", "trial_usual_errors", "trial_active_errors"):
            self._model.pool.concepts[name] = 0
        if ledger["serving"] == old or ledger["serving"] == seat or step["position"] >= ledger["voted_at"]:
            ledger["serving"] = seat
        ledger["active"], ledger["taught"] = seat, first
        ledger["from_position"] = after["position"][0]
        for member in range(OPINIONS):
            model.blend[member, member] += REOPEN

        if not has_risen or (stayed - (count - first) < SAME_CHANGE_LABELS and stayed < count):
            return []
        model.choice["is_bursting"] = True
        earliest = int(before["position"][-SAME_CHANGE_LABELS:].min(initial=began)) - 32
        is_news = timeline.is_news("labels", began, earliest, int(step["position"]))
        if not is_news and served_id == self._id("active"):
            return []
        labels = max(1, int(watch["labels"][rise]))
        return [
            Change(
                index,
                "drift" if is_news else "warning",
                "labels",
                old_id,
                self._id("active"),
                "reuse" if woken else "new",
                began,
                float(watch["expected_errors"][rise]) / labels,
                int(watch["errors"][rise]) / labels,
                moved_between(examples.log, before, after),
            )
        ]

    def _follow_inputs(self, index: int) -> list[Change]:
        inputs, shift = self._model.inputs.shifted()
        self._model = self._model._replace(inputs=inputs)
        pool, timeline, began = self._model.pool, self._timeline, shift.began_position
        ledger, before = pool.ledger[0], self._id("serving")
        is_sequel = began - timeline.visits[-1][0] < 128
        timeline.begin_visit(began, shift.regime)
        concept = timeline.concept_of(shift.regime, int(ledger["latest_position"]))
        is_news = not is_sequel and timeline.is_news("inputs", began, began - 64, began + 256)
        if (
            self._settings.label_free_vote
            and concept in pool.concepts["id"].tolist()
            and timeline.stays[-1][0] < began - 64
        ):
            ledger["serving"] = pool.concepts["id"].tolist().index(concept)
            ledger["voted_at"], ledger["dissent"] = began, 0
        self._model.choice["is_bursting"] = True
        after = self._id("serving")
        if not is_news:
            return []
        return [
            Change(
                index,
                "drift",
                "inputs",
                before,
                after,
                "reuse" if after != before else "none",
                began,
                changed=shift.changed,
            )
        ]
