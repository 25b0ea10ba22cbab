"""The contract of a member of the default strategy. `members/` holds one file for each."""

from typing import Any, NamedTuple, Protocol, Self

from stream_app.core.compiled import Array, Record
from stream_app.core.erasure import Erasure
from stream_app.core.rows import Shape
from stream_app.strategies.adaptive.examples import Examples
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.replay import ReplayBuffer
from stream_app.strategies.adaptive.scratch import Scratch

GENERALIST = 0  # the ensemble that learns every label. Each other ensemble index is a concept's.


HYPOTHETICAL = -1.0  # in place of a novelty: the instance is only tried, to give a reason


class Prior(NamedTuple):
    """A member's first weight in the blend, and the variance of that guess."""

    weight: float
    variance: float


class Priors(NamedTuple):
    """A member runs in each scope for which it has a prior."""

    generalist: Prior | None = None  # it learns every label, and no drift resets it
    concept: Prior | None = None  # it has a copy for each concept, which learns that concept's labels
    context: Prior | None = None  # it predicts each instance once, in order, and is told of no correction


class Sizes(NamedTuple):
    """Classes and term slots may run ahead of the events, so they must never change a result. The others are exact."""

    classes: int
    term_slots: int
    features: int
    replay_rows: int
    shape: Shape  # of the model's rows. It may run ahead too.


class Query(NamedTuple):
    """An instance to predict."""

    ensemble: int
    row: Row
    trend: Array  # for the context: the instance's trend features
    novelty: float  # for the context: see `inputs.trend`. With HYPOTHETICAL, a member must change no state.
    blend: Array  # what the logits go into
    logits: Array  # [blend input, class]: those of the members so far, and zeros for the others
    scratch: Scratch


class Update(NamedTuple):
    """A label to learn. In an ensemble, it is already the newest row of `replay`."""

    ensemble: int
    row: Row
    trend: Array  # for the context: the trend features as served, or none if they were not kept
    label: int
    classes: int
    rate: float  # falls from 1 as the ensemble learns
    replay: ReplayBuffer
    examples: Examples
    scratch: Scratch


class Member(Protocol):
    """A `@stored` named tuple of arrays, whose `predict_logits` and `learn` are `@part`s and change no row."""

    @staticmethod
    def priors() -> Priors: ...

    @classmethod
    def create(cls) -> Self:
        """With no room and no ensemble."""

    def reserved(self, sizes: Sizes) -> Self: ...

    def predict_logits(self, query: Query, logits: Array) -> None:
        """`logits` has a zero for each class."""

    def learn(self, update: Update) -> None: ...


class EnsembleMember(Member, Protocol):
    """A member that runs in concepts needs the first of these. Any member may have any."""

    def with_new_ensemble(self, ensemble: int, rng: Record) -> Self:
        """With a copy that knows nothing at this index, which may be past the last."""

    def follow_scaler(self, rescalings: Array, known_features: int, rngs: Any) -> None:
        """Called once features have been added or rescaled. `rngs` holds each ensemble's generator."""

    def keeping_slots(self, kept: Array) -> Self:
        """For weights by term slot: with only these slots, in this order."""

    def erased(self, erasure: Erasure) -> Self:
        """Without what else it keeps of a value, such as the weights of `erasure.features`."""
