"""What the two-layer strategy asks of layer 1, and the learners that can serve as it."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol, Self

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.methods import compiled_method
from stream_app.core.rows import Shape
from stream_app.core.state.packing import Tree
from stream_app.core.steps import Rows
from stream_app.strategies.papers.learners.naive_bayes import NaiveBayes


class Learner(Protocol):
    """A named tuple of arrays has its `predict` and `learn` compiled. Any other object runs in Python."""

    @compiled_method
    def predict(self, rows: Rows, row: Record, classes: int, probabilities: Array) -> int:
        """Fill in the first `classes` probabilities and return the likeliest class, or NO_CLASS if untrained."""

    @compiled_method
    def learn(self, rows: Rows, row: Record, label: int) -> None: ...

    def reserved(self, shape: Shape) -> Self: ...

    def state(self) -> Tree: ...

    def restored(self, state: Tree) -> Self: ...


# By `strategy.learner.kind`; each is given those settings and the seed. scikit-learn is slow to import.
LEARNERS: dict[str, Callable[[Any, int], Learner]] = {
    "naive-bayes": lambda settings, seed: NaiveBayes.create(settings.smoothing),
    "scikit-learn": lambda settings, seed: resolve_name("stream_app.strategies.papers.learners.plug_in:PlugIn")(
        settings, seed
    ),
}
