"""What the Engine asks of a strategy, and what a strategy reports back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Protocol

from stream_app.core.compiled import Array
from stream_app.core.erasure import Erasure
from stream_app.core.rows import Column, Shape, Term, TermField
from stream_app.core.state.packing import Tree
from stream_app.core.steps import StepBatch
from stream_app.core.values import NO_EXTRAS, Extras

Evidence = Literal["labels", "inputs"]
Action = Literal["new", "reuse", "none"]
How = Literal["mean", "spread", "missing", "stuck", "share"]


class Moved(NamedTuple):
    """A feature's mean, standard deviation or share of the instances, on each side of a drift."""

    feature: Column | Term | TermField
    how: How
    before: float
    after: float
    label: int | None = None  # the class within which it moved, unless it moved overall


@dataclass(frozen=True)
class Change:
    """Becomes a drift event. The Engine adds the names, the position and the `new_class` events."""

    step: int
    kind: Literal["warning", "cleared", "drift"]
    evidence: Evidence
    from_concept: int
    to_concept: int
    action: Action = "none"
    began_position: int | None = None
    error_before: float | None = None
    error_after: float | None = None
    changed: Sequence[Moved] = ()
    label: int | None = None  # the class whose recall fell; the errors are then those of that class
    overturns: bool = False  # the last reuse was wrong


class Effects(NamedTuple):
    """What each feature added to the log-odds of the class that a step served."""

    step: int
    effects: list[tuple[Column | Term | TermField, float]]
    is_sample: bool  # one of the few that importances are taken from


class PastRequest(NamedTuple):
    """A request for an earlier instance's label, which `ask_about` has granted."""

    step: int
    slot: int


class AsksAboutPast(Protocol):
    """The Engine gives such a strategy the means to find earlier instances, which may lie on disk."""

    # From a model and rising positions to their slots in this batch. Negative for some that wait no more.
    slots_by_position: Callable[[int, Array], Array]


Report = Change | Effects | PastRequest


class Traits(NamedTuple):
    """What the Engine and its callers must know of a kind of strategy."""

    asks_about_past: bool = False  # it is an `AsksAboutPast`, and makes `PastRequest`s
    serves_carried: bool = False  # its predictions are those that the instances carry
    reads_text_vectors: bool = False
    indicators: tuple[str, ...] = ()  # the names of what it writes to `step.indicators`
    extras: Extras = NO_EXTRAS


class Strategy(Protocol):
    """The two layers of one model, made as `Strategy(settings, seed, max_bytes)`.

    Outputs depend on the steps alone: not on where `run` starts or stops, on when `reserve` is called or with
    how much, or on a trip through `state` and `restore`.
    """

    traits: ClassVar[Traits]

    def reserve(self, shape: Shape) -> None:
        """Make room. Called before `run` whenever the shape has grown, and after `restore`."""

    def run(self, batch: StepBatch, start: int, stop: int) -> Sequence[Report]:
        """Serve each PREDICT step and learn from each LEARN step of `batch.steps[start:stop]`."""

    def state(self) -> Tree:
        """Everything needed to go on. The arrays are packed at once, so they need not be copies."""

    def restore(self, state: Tree) -> None:
        """Go on from `state`, whose arrays are now its own, under its present settings. Raises StateError."""

    def erase(self, erasure: Erasure) -> None:
        """Forget a value: its weights, its history, and the features of the kept instances that hold it."""

    def gauges(self) -> dict[str, float]:
        """At least `concept` (the one in use) and `concepts` (how many are kept)."""
