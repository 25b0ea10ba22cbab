"""The default strategy: a blend of ensembles, one of which is chosen from a pool of concepts."""

from typing import Any, ClassVar

from stream_app.core.compiled import Record
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.compiled.references import Unboxed
from stream_app.core.erasure import Erasure
from stream_app.core.rows import Shape
from stream_app.core.state.layout import Fields, Json
from stream_app.core.state.packing import Tree
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.core.strategy import Report, Traits
from stream_app.core.values import Extras
from stream_app.settings.strategies.adaptive import AdaptiveSettings
from stream_app.strategies.adaptive.concept_changes import ConceptChanges, with_new_concept
from stream_app.strategies.adaptive.concepts.vote import follow_scaler
from stream_app.strategies.adaptive.members import MEMBERS
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.adaptive.reasons import effects_of
from stream_app.strategies.adaptive.scopes import BLEND_INPUTS, BLEND_PRIORS
from stream_app.strategies.adaptive.scratch import scratch_for
from stream_app.strategies.adaptive.served import lacks_places
from stream_app.strategies.adaptive.steps import HAS_EFFECTS, NEEDS_ROOM, NEEDS_SLOTS, TABULAR_NEEDS, advance
from stream_app.strategies.adaptive.tabular.histories import HISTORY_LEVELS
from stream_app.strategies.adaptive.tabular.rows import HEAD_BYTES
from stream_app.strategies.adaptive.tabular.upkeep import provided
from stream_app.strategies.alarms.error_cusum import QUIET
from stream_app.strategies.alarms.reporter import REPORTER_LAYOUT, Reporter

LAYOUT = Fields(model=AdaptiveModel, blend_inputs=Json(list[str]), reported=REPORTER_LAYOUT)


class Adaptive:
    traits: ClassVar[Traits] = Traits(reads_text_vectors=True, extras=Extras(HEAD_BYTES // 2, HISTORY_LEVELS // 2))

    def __init__(self, settings: AdaptiveSettings, seed: int, max_bytes: int) -> None:
        self._settings, self._seed, self._shape, self._reporter = settings, seed, Shape(), Reporter()
        self._model, first = with_new_concept(
            AdaptiveModel.create(settings, seed, max_bytes), settings.max_concepts, seed
        )
        self._model.pool.state["active"] = self._model.pool.state["serving"] = first

    @property
    def _model(self) -> AdaptiveModel:
        return self._unboxed.value

    @_model.setter
    def _model(self, model: AdaptiveModel) -> None:
        self._unboxed = Unboxed(model)

    def reserve(self, shape: Shape) -> None:
        self._model, self._shape = self._model.reserved(shape), shape
        self._scratch = Unboxed(scratch_for(BLEND_INPUTS, len(self._model.examples.features), shape))

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Report]:
        changes: list[Report] = []
        while start < stop:
            start, event = unchecked(advance)(self._unboxed.argument, self._scratch.argument, batch, start, stop)
            model = self._model
            if event >= HAS_EFFECTS:
                changes.append(effects_of(start - 1, batch.steps[start - 1], self._scratch.value.trials))
                event -= HAS_EFFECTS
            if event > TABULAR_NEEDS:
                tabular = provided(model.tabular, event - TABULAR_NEEDS, batch, start, model.examples.features)
                if tabular is not model.tabular:
                    self._model = model._replace(tabular=tabular)
            elif event == NEEDS_ROOM:
                self._make_room(batch.steps[start])
            elif event == NEEDS_SLOTS:
                self._make_slots(batch, batch.steps[start])
            elif event != QUIET:
                follower = ConceptChanges(model, self._reporter, self._shape, self._settings.max_concepts, self._seed)
                changes += follower.follow(event, start - 1, batch.steps[start - 1])
                self._model = follower.model
        return changes

    def state(self) -> Tree:
        return LAYOUT.dump((self._model.trimmed(), list(BLEND_PRIORS), self._reporter))

    def restore(self, state: Tree) -> None:
        model, blend_inputs, self._reporter = LAYOUT.load(state, (self._model, None, None))
        self._model = model.with_present_members(blend_inputs)
        learned, examples = model.ensembles.progress["learned"], model.examples.total
        self._model.pool.forget_beyond(self._settings.max_concepts, learned, examples, spare_active=True)

    def erase(self, erasure: Erasure) -> None:
        self._model = self._model.reserved(self._shape).erased(erasure)
        self.reserve(self._shape)

    def gauges(self) -> dict[str, float]:
        pool, histories = self._model.pool, self._model.tabular.histories.totals[0]
        return {
            "concept": pool.id_of("serving"),
            "concepts": sum(map(bool, pool.concepts["id"].tolist())),
            "concepts_forgotten": int(pool.state["forgotten"][0]),
            "word_table": self._member("word-vectors").table,
            "terms_pruned": int(self._model.examples.term_slots.use["pruned"][0] + histories["forgotten"]),
            "histories": int(histories["used"]),
        }

    def _member(self, name: str) -> Any:
        return self._model.ensembles.members[list(MEMBERS).index(name)]

    def _make_slots(self, batch: StepBatch, step: Record) -> None:
        model, terms = self._model, batch.terms[step["terms_at"] :][: step["term_count"]]
        weights = int(step["classes"]) * len(model.ensembles.progress)
        self._model = model.with_slots(*model.examples.term_slots.with_room(terms, weights))
        self.reserve(self._shape)

    def _make_room(self, step: Record) -> None:
        model, shape = self._model, self._shape
        if model.examples.is_refit_due:
            examples, rescalings = model.examples.refitted()
            ensembles = model.ensembles.fitted_to(examples, rescalings, shape)
            self._model = model._replace(examples=examples, ensembles=ensembles)
            self.reserve(shape)
            follow_scaler(self._model.pool.profiles, rescalings)
            model.tabular.network.follow_scaler(examples.features)
        elif lacks_places(model.served):
            self._model = model._replace(served=model.served.with_more_places())
        elif step["kind"] == PREDICT:
            self._model = model._replace(inputs=model.inputs.with_room(step))
        else:
            self._model = model._replace(examples=model.examples._replace(log=model.examples.log.with_room(step)))
