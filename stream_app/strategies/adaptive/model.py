"""Every array of one model under the default strategy."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.arrays import resized
from stream_app.core.erasure import Erasure, erased_parts
from stream_app.core.rows import Shape
from stream_app.core.state.layout import OrFresh, Values, require, stored
from stream_app.settings.strategies.adaptive import AdaptiveSettings
from stream_app.strategies.adaptive.blend import EXTRA_ROWS, carried_over, new_blend
from stream_app.strategies.adaptive.concepts.pool import FIRST_CONCEPT_BLEND, Pool
from stream_app.strategies.adaptive.concepts.vote import VOTE_BLOCK
from stream_app.strategies.adaptive.ensembles import Ensembles
from stream_app.strategies.adaptive.examples import Examples
from stream_app.strategies.adaptive.inputs.term_slots import NO_SLOT, TermSlots
from stream_app.strategies.adaptive.inputs.trend import AVERAGE_RATES, TREND_PARTS
from stream_app.strategies.adaptive.label_delays import LabelDelays
from stream_app.strategies.adaptive.member import GENERALIST
from stream_app.strategies.adaptive.members import MEMBERS
from stream_app.strategies.adaptive.scopes import BLEND_INPUTS, BLEND_PRIORS, absent_bits
from stream_app.strategies.adaptive.served import ServedLogits
from stream_app.strategies.adaptive.tabular.stage import TABULAR_PARTS, Tabular
from stream_app.strategies.alarms.error_cusum import threshold_for
from stream_app.strategies.alarms.inputs.input_test import InputTest
from stream_app.strategies.alarms.served_errors import ServedErrors
from stream_app.strategies.labelling.near_copies import RecentRequests
from stream_app.strategies.labelling.uncertainty import SAMPLER_LAYOUT, new_sampler

FIRST_BLEND = new_blend(*BLEND_PRIORS.values())


@stored(
    examples=Examples,
    ensembles=Ensembles,
    averages=Values(np.float32, "feature", len(AVERAGE_RATES)),
    served=ServedLogits,
    blend=Values(np.float32, None, "blend input"),
    tabular=OrFresh(Tabular),
    delays=OrFresh(LabelDelays),
    pool=Pool,
    inputs=OrFresh(InputTest),
    errors=OrFresh(ServedErrors),
    sampler=SAMPLER_LAYOUT,
    requests=OrFresh(RecentRequests),
)
class AdaptiveModel(NamedTuple):
    examples: Examples
    ensembles: Ensembles
    averages: Array  # for the trend features
    served: ServedLogits
    blend: Array
    tabular: Tabular
    delays: LabelDelays
    pool: Pool
    inputs: InputTest
    errors: ServedErrors
    sampler: Array  # chooses the labels to request
    requests: RecentRequests

    @classmethod
    def create(cls, settings: AdaptiveSettings, seed: int, max_bytes: int) -> AdaptiveModel:
        """With a generalist, and no concept yet."""
        every = settings.false_alarm_every
        return cls(
            Examples.create(max_bytes // 2),
            Ensembles.create(absent_bits(settings.without, TABULAR_PARTS)).with_new_ensemble(GENERALIST, seed),
            np.zeros((1, len(AVERAGE_RATES)), np.float32),
            ServedLogits.create(BLEND_INPUTS, TREND_PARTS),
            FIRST_BLEND.copy(),
            Tabular.create(settings, seed, max_bytes),
            LabelDelays.create(),
            Pool.create(threshold_for(every), math.log(every / VOTE_BLOCK) if settings.label_free_vote else math.inf),
            InputTest.create(every),
            ServedErrors.create(every),
            new_sampler(seed ^ 0x5555),
            RecentRequests.create(),
        )

    def is_consistent(self) -> bool:
        return self.served.trends.shape[1] == TREND_PARTS * len(self.averages)

    def reserved(self, shape: Shape) -> AdaptiveModel:
        features, term_slots = len(self.examples.features), self.examples.term_slots.reserved(shape.terms)
        return self._replace(
            examples=self.examples._replace(term_slots=term_slots),
            ensembles=self.ensembles.reserved(shape, len(term_slots.slots)),
            averages=resized(self.averages, features),
            errors=self.errors.with_room(shape.classes),
            served=self.served.with_room(shape.classes, TREND_PARTS * features),
            delays=self.delays.reserved(shape.classes),
            pool=self.pool._replace(profiles=self.pool.profiles.with_room(features, shape.terms)),
            requests=self.requests.reserved(shape),
        )

    def with_slots(self, term_slots: TermSlots, kept: Array | None) -> AdaptiveModel:
        """`kept` holds the old slot of each new one, if they have moved."""
        ensembles = self.ensembles if kept is None else self.ensembles.keeping_slots(kept)
        return self._replace(examples=self.examples._replace(term_slots=term_slots), ensembles=ensembles)

    def erased(self, erasure: Erasure) -> AdaptiveModel:
        examples, ensembles, term_slots = self.examples, self.ensembles, self.examples.term_slots
        flagged = erasure.terms[erasure.terms < len(examples.feature_of_term)]
        flags = np.setdiff1d(examples.feature_of_term[flagged], 0).astype(np.int64)
        examples.feature_of_term[flagged] = 0
        is_holding = examples.log.holding(erasure)
        numbers = examples.total - len(is_holding) + np.flatnonzero(is_holding)
        ensembles.quantised[np.isin(ensembles.numbers, numbers) | ensembles.quantised[:, :, flags].any(2), 1:] = 0
        terms = term_slots.slots["term"][1 : term_slots.use["used"][0]]
        kept = np.append(NO_SLOT, 1 + np.flatnonzero(~np.isin(terms, erasure.terms)))
        return erased_parts(self.with_slots(term_slots.keeping(kept), kept), erasure._replace(features=flags))

    def trimmed(self) -> AdaptiveModel:
        return self._replace(examples=self.examples.trimmed(), inputs=self.inputs.trimmed())

    def with_present_members(self, stored_inputs: list[str]) -> AdaptiveModel:
        """After a load. A member that has been registered since starts empty, at its prior weight."""
        stored_in_concept, in_concept = (
            [name for name in names if name.startswith("concept.")] for names in (stored_inputs, BLEND_PRIORS)
        )
        for blend, names in ((self.blend, stored_inputs), (self.pool.blends, stored_in_concept)):
            require(blend.shape[-2:] == (len(names) + EXTRA_ROWS, len(names)), "has a blend of the wrong length")
        members = dict(zip(MEMBERS, self.ensembles.members, strict=True))
        lost = [name for name in stored_inputs if name in BLEND_PRIORS and members[name.partition(".")[2]] is None]
        require(not lost, f"lacks the members {lost}")
        model = self._replace(ensembles=self.ensembles.with_new_members())
        if stored_inputs == list(BLEND_PRIORS):
            return model
        places, concept_places = _places(stored_inputs, list(BLEND_PRIORS)), _places(stored_in_concept, in_concept)
        blends = np.array([carried_over(blend, FIRST_CONCEPT_BLEND, *concept_places) for blend in self.pool.blends])
        return model._replace(
            served=self.served.with_inputs(BLEND_INPUTS, *places),
            blend=carried_over(self.blend, FIRST_BLEND, *places),
            pool=self.pool._replace(blends=blends),
        )


def _places(old_names: list[str], new_names: list[str]) -> tuple[list[int], list[int]]:
    """Where the names that both have are in each."""
    shared = [name for name in new_names if name in old_names]
    return list(map(old_names.index, shared)), list(map(new_names.index, shared))
