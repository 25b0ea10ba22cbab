"""The default strategy: a blend of committees, one of which is chosen from a pool of concepts by weighed evidence."""

import math
from dataclasses import replace
from typing import ClassVar, get_args

from stream_app.core.compiled import Record, single
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.rows import Shape
from stream_app.core.state.tree import Tree, shaped_like, tree_of
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.core.strategy import Change
from stream_app.settings.strategies.adaptive import AdaptiveSettings, Member
from stream_app.strategies.adaptive.blend import new_blend
from stream_app.strategies.adaptive.concepts.pool import Pool
from stream_app.strategies.adaptive.concepts.vote import BALLOT, follow_scales
from stream_app.strategies.adaptive.ensembles import GENERALIST, Committees
from stream_app.strategies.adaptive.examples import KEPT_IN_FULL, Examples
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS, Context
from stream_app.strategies.adaptive.scratch import scratch_for
from stream_app.strategies.adaptive.served import Served, lacks_places
from stream_app.strategies.adaptive.steps import INPUTS_SHIFTED, NEEDS_ROOM, OPINIONS, VOTED, Model, advance
from stream_app.strategies.alarms.deduplication import Announced
from stream_app.strategies.alarms.error_cusum import (
    CLEARED,
    DRIFT,
    QUIET,
    WARNING,
    forget_suspicion,
    new_watch,
    rise_of,
)
from stream_app.strategies.alarms.input_shift import InputShift
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.labelling.uncertainty import CHOICE

# Each opinion's first weight, and the variance of that guess.
FIRST_BLEND = new_blend(
    *[(0.25, 0.06), (0.25, 0.06), (0.6, 0.1)],  # the generalist's linear model, network and forest
    *[(0.1, 0.06), (0.1, 0.06), (0.1, 0.06), (1.2, 0.3)],  # the concept's, and its naive Bayes
    *[(0.0, 0.01), (0.0, 0.01), (0.25, 0.01)],  # the trend, the last labels and the echo
)
SAME_CHANGE_LABELS = 30
COMPARED_EXAMPLES = 256
LEAST_RISE_EVIDENCE = 0.3  # of the threshold. With less, a better concept has woken though nothing got worse.


class Adaptive:
    asks_about_past: ClassVar[bool] = False

    def __init__(self, settings: AdaptiveSettings, seed: int) -> None:
        self._settings, self._seed, self._shape, self._announced = settings, seed, Shape(), Announced()
        self._absent = sum(1 << get_args(Member).index(member) for member in set(settings.without))
        every = settings.false_alarm_every
        self._model = Model(
            Examples.create(),
            Committees.create(2).with_fresh(GENERALIST, seed, self._absent),
            Context.create(),
            Served.create(OPINIONS),
            FIRST_BLEND.copy(),
            Pool.create(new_watch(every), math.log(every / BALLOT) if settings.label_free_vote else math.inf),
            InputShift.create(every),
            single(CHOICE, chance=seed ^ 0x5555),
        )
        ledger = self._model.pool.ledger
        ledger["active"] = ledger["serving"] = self._start_concept()

    def reserve(self, shape: Shape) -> None:
        model, axes = self._model, len(self._model.examples.axes)
        self._shape, self._scratch = shape, scratch_for(axes, shape)
        self._model = model._replace(
            committees=model.committees.with_room(shape),
            surroundings=model.surroundings.with_room(axes, shape.classes),
            served=model.served.with_room(shape.classes, TREND_PARTS * axes),
            pool=model.pool._replace(profiles=model.pool.profiles.with_room(axes, shape.terms)),
        )

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes: list[Change] = []
        while start < stop:
            start, event = unchecked(advance)(self._model, self._scratch, batch, start, stop)
            if event == NEEDS_ROOM:
                self._make_room(batch.steps[start])
            elif event in (INPUTS_SHIFTED, VOTED):
                changes += self._follow_inputs(start - 1, event)
            elif event in (WARNING, CLEARED):
                self._model.choice["is_bursting"] = event == WARNING
                kind, concept = "warning" if event == WARNING else "cleared", self._model.pool.id_of("serving")
                changes.append(Change(start - 1, kind, "labels", concept, concept))  # type: ignore[arg-type]
            elif event != QUIET:
                changes += self._follow_labels(start - 1, batch.steps[start - 1], event)
        return changes

    def state(self) -> Tree:
        model = self._model._replace(examples=self._model.examples.trimmed(), inputs=self._model.inputs.trimmed())
        return {"model": tree_of(model), "announced": vars(self._announced)}

    def restore(self, state: Tree) -> None:
        self._model, self._announced = shaped_like(self._model, state["model"]), Announced(**state["announced"])

    def gauges(self) -> dict[str, float]:
        pool = self._model.pool
        return {
            "concept": pool.id_of("serving"),
            "concepts": sum(map(bool, pool.concepts["id"].tolist())),
            "concepts_forgotten": int(pool.ledger["forgotten"][0]),
        }

    def _make_room(self, step: Record) -> None:
        model = self._model
        if model.examples.is_survey_due:
            examples, rescalings = model.examples.surveyed()
            committees = model.committees.fitted_to(examples, rescalings)
            self._model = model._replace(examples=examples, committees=committees)
            self.reserve(self._shape)
            follow_scales(self._model.pool.profiles, rescalings)
        elif lacks_places(model.served):
            self._model = model._replace(served=model.served.with_more_places())
        elif step["kind"] == PREDICT:
            self._model = model._replace(inputs=model.inputs.with_room(step))
        else:
            self._model = model._replace(examples=model.examples._replace(log=model.examples.log.with_room(step)))

    def _start_concept(self) -> int:
        model, most = self._model, self._settings.max_concepts
        pool, seat = model.pool.with_new_concept(model.committees.progress["learned"], model.examples.total, most)
        seed = (self._seed + int(pool.ledger["made"][0]) * 0x1234567) % 2**64
        committees = model.committees.with_fresh(seat, seed, self._absent)
        self._model = model._replace(pool=pool, committees=committees)
        return seat

    def _follow_labels(self, index: int, step: Record, verdict: int) -> list[Change]:
        """The active concept's errors have risen, or a sleeping one has outdone it."""
        pool, examples, learned = self._model.pool, self._model.examples, self._model.committees.progress["learned"]
        old, old_id, served_id = int(pool.ledger["active"][0]), pool.id_of("active"), pool.id_of("serving")
        rise, woken = rise_of(pool.watches[old]), pool.fittest_sleeper()
        has_risen = verdict == DRIFT or rise.evidence >= LEAST_RISE_EVIDENCE * pool.watches["threshold"][old]
        stay = examples.total - int(pool.concepts["left_at"].max())
        suspects = rise.labels if verdict == DRIFT else int(pool.concepts["lead_labels"][woken])
        suspects = min(suspects, KEPT_IN_FULL // 2, max(1, stay))
        first = examples.total - suspects
        before, after = examples.entries(first - COMPARED_EXAMPLES, first), examples.entries(first, examples.total)

        forget_suspicion(pool.watches[old])
        if woken and not has_risen and pool.concepts["left_at"][old] == 0 and learned[old] <= learned[woken]:
            pool.vacate(old, woken)  # a young concept has turned out to be an old one
        else:
            pool.put_to_sleep(old, first, learned, woken)
        seat = woken or self._start_concept()
        pool = self._model.pool
        pool.activate(seat, first, int(after["position"][0]), step)

        if not has_risen or (stay < examples.total and stay - suspects < SAME_CHANGE_LABELS):
            return []
        self._model.choice["is_bursting"] = True
        began = int(after["position"].min())
        is_news = self._announced.is_news_from_labels(before, after)
        if not is_news and served_id == pool.id_of("active"):
            return []
        change = Change(index, "drift", "labels", old_id, pool.id_of("active"), "reuse" if woken else "new", began)
        changed = moved_between(examples.log, before, after)
        change = replace(change, error_before=rise.before, error_after=rise.after, changed=changed)
        return [change if is_news else replace(change, kind="warning")]

    def _follow_inputs(self, index: int, event: int) -> list[Change]:
        """The inputs have shifted, or have voted for another concept."""
        pool, inputs = self._model.pool, self._model.inputs
        ledger, serving = pool.ledger[0], pool.id_of("serving")
        self._model.choice["is_bursting"] = True
        if event == VOTED:
            shift = inputs.shift_of_last(BALLOT * int(pool.profiles.tallies["held"][ledger["serving"], 0]))
            ledger["voted_at"], ledger["dissent"] = shift.began_position, 0
            change = Change(index, "drift", "inputs", int(ledger["polled"]), serving, "reuse")
        else:
            shift, change = inputs.shifted(), Change(index, "drift", "inputs", serving, serving)
        change = replace(change, began_position=shift.began_position, changed=shift.changed)
        if self._announced.is_news_from_inputs(shift.began_position):
            return [change]
        return [replace(change, kind="warning")] if event == VOTED else []
