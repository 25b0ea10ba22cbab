"""Layer 1: the members, and a replay buffer for each ensemble of them. Index 0 is the generalist."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, grown, view_kernel
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    NOT_STORED,
    Layout,
    Lengths,
    RecordArray,
    Values,
    checked_part,
    dump,
    layout_of,
    require,
    stored,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import numbers_of, terms_of
from stream_app.strategies.adaptive.examples import Examples, entry_of, oldest_in_full
from stream_app.strategies.adaptive.inputs.quantising import quantise
from stream_app.strategies.adaptive.inputs.scaler import requantised
from stream_app.strategies.adaptive.member import GENERALIST, Sizes
from stream_app.strategies.adaptive.members import MEMBERS
from stream_app.strategies.adaptive.replay import PROGRESS, REPLAY_ROWS, ReplayBuffer

LOG_PRIOR, SHARE = range(2)


class _MembersByName(Layout):
    """A member that has been registered since loads as None."""

    def dump(self, value: Any) -> Tree:
        return dict(zip(MEMBERS, map(dump, value), strict=True))

    def checked(self, tree: Tree, template: Any, lengths: Lengths) -> Any:
        require(isinstance(tree, dict) and tree.keys() <= MEMBERS.keys(), "is not a mapping of known members")
        return tuple(
            checked_part(name, layout_of(kind), tree[name], fresh, lengths) if name in tree else None
            for (name, kind), fresh in zip(MEMBERS.items(), template, strict=True)
        )


@stored(
    progress=RecordArray(PROGRESS, "rng_state learned", "ensemble"),
    quantised=Values(np.int8, "ensemble", "replay row", "feature"),
    labels=Values(np.uint16, "ensemble", "replay row"),
    numbers=Values(np.int64, "ensemble", "replay row"),
    class_priors=Values(np.float32, "ensemble", 2, None),
    members=_MembersByName(),
    absent=NOT_STORED,
)
class Ensembles(NamedTuple):
    """The first axis of each array is the ensemble."""

    progress: Array
    quantised: Array
    labels: Array
    numbers: Array
    class_priors: Array  # [LOG_PRIOR or SHARE, class]
    members: tuple[Any, ...]  # in the order of MEMBERS
    absent: int  # a bit for each member that is left out

    @classmethod
    def create(cls, absent: int) -> Ensembles:
        """With no ensemble yet."""
        rows = 2  # the examples before the scaler's first fit
        buffers = np.zeros((0, rows, 1), np.int8), np.zeros((0, rows), np.uint16), np.zeros((0, rows), np.int64)
        members = tuple(kind.create() for kind in MEMBERS.values())
        return cls(np.zeros(0, PROGRESS), *buffers, np.zeros((0, 2, 0), np.float32), members, absent).reserved(
            Shape(), 1
        )

    def reserved(self, shape: Shape, term_slots: int) -> Ensembles:
        sizes = self._sizes(shape, term_slots)
        members = tuple([member.reserved(sizes) for member in self.members])
        return self._replace(class_priors=grown(self.class_priors, 0, 0, shape.classes), members=members)

    def fitted_to(self, examples: Examples, rescalings: Array, shape: Shape) -> Ensembles:
        """With the examples' features, and with room for all that can come before the scaler's next fit."""
        count, rows, known_features = self.quantised.shape
        features, rows = len(examples.features), min(REPLAY_ROWS, max(rows, int(examples.counts["refit_at"][0])))
        fitted = self._replace(
            quantised=resized(self.quantised, count, rows, features),
            labels=resized(self.labels, count, rows),
            numbers=resized(self.numbers, count, rows),
        ).reserved(shape, len(examples.term_slots.slots))
        if features > known_features or rescalings["is_changed"].any():
            _requantise_buffers(fitted.progress, fitted.quantised, fitted.numbers, examples, rescalings)
            for member in fitted.members:
                if hasattr(member, "follow_scaler"):
                    member.follow_scaler(rescalings, known_features, fitted.progress)
        return fitted

    def with_new_ensemble(self, ensemble: int, seed: int) -> Ensembles:
        """With one that knows nothing at this index, which may be one past the last."""
        progress, quantised, labels, numbers, priors = (with_blank_row(array, ensemble) for array in self[:-2])
        progress["rng_state"][ensemble] = seed
        members = tuple(_started(member, ensemble, progress) for member in self.members)
        return Ensembles(progress, quantised, labels, numbers, priors, members, self.absent)

    def keeping_slots(self, kept: Array) -> Ensembles:
        members = tuple(it.keeping_slots(kept) if hasattr(it, "keeping_slots") else it for it in self.members)
        return self._replace(members=members)

    def with_new_members(self) -> Ensembles:
        """Starts the members that stored state did not have."""
        members = list(self.members)
        for index, kind in enumerate(MEMBERS.values()):
            if members[index] is None:
                members[index] = kind.create().reserved(self._sizes(Shape(), 1))
                for ensemble in range(len(self.progress)):
                    members[index] = _started(members[index], ensemble, self.progress)
        return self._replace(members=tuple(members))

    def _sizes(self, shape: Shape, term_slots: int) -> Sizes:
        _, rows, features = self.quantised.shape
        return Sizes(shape.classes, term_slots, features, rows, shape)


def _started(member: Any, ensemble: int, rngs: Array) -> Any:
    runs_there = member.priors().generalist if ensemble == GENERALIST else member.priors().concept
    if runs_there and hasattr(member, "with_new_ensemble"):
        return member.with_new_ensemble(ensemble, rngs[ensemble])
    return member


@view_kernel
def replay_buffer(ensembles: Ensembles, at: int) -> ReplayBuffer:
    log_priors = ensembles.class_priors[at, LOG_PRIOR]
    return ReplayBuffer(
        ensembles.progress[at], ensembles.quantised[at], ensembles.labels[at], ensembles.numbers[at], log_priors
    )


@fast_kernel
def _requantise_buffers(
    progress: Array, quantised: Array, numbers: Array, examples: Examples, rescalings: Array
) -> None:
    """Exactly where the example is still kept in full, and otherwise from its old levels."""
    for ensemble in range(len(progress)):
        for row in range(min(progress[ensemble].learned, REPLAY_ROWS)):
            levels = quantised[ensemble, row]
            if numbers[ensemble, row] >= oldest_in_full(examples):
                entry = entry_of(examples, numbers[ensemble, row])
                values, terms = numbers_of(examples.log, entry), terms_of(examples.log, entry)
                quantise(examples.features, examples.feature_of_term, values, terms, levels)
            else:
                for feature, rescaling in enumerate(rescalings):
                    if rescaling.is_changed:
                        levels[feature] = requantised(rescaling, levels[feature])
