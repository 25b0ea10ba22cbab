"""One model: its schema and its strategy."""

from collections.abc import Sequence

from stream_app.core.rows import Shape
from stream_app.core.state.tree import Tree, shaped_like, tree_of
from stream_app.core.steps import StepBatch
from stream_app.core.strategy import Change, PastRequest, Strategy
from stream_app.events.features.names import shape_of
from stream_app.events.features.schema import new_schema
from stream_app.settings.topology import Topology
from stream_app.strategies import strategy_class


class Model:
    def __init__(self, topology: Topology, state: Tree = None) -> None:
        self.schema = new_schema()
        self._topology = topology
        self._shape: Shape | None = None
        self._start_strategy(state and state["strategy"])
        if state is not None:
            self.schema = shaped_like(self.schema, state["schema"])

    def run(self, step_batch: StepBatch, start: int, stop: int, classes: int) -> Sequence[Change | PastRequest]:
        shape = shape_of(self.schema, classes)
        if shape != self._shape:
            self.strategy.reserve(shape)
            self._shape = shape
        return self.strategy.run(step_batch, start, stop)

    def state(self) -> Tree:
        return {"schema": tree_of(self.schema), "strategy": self.strategy.state()}

    def roll_back(self, strategy_state: Tree) -> None:
        """The schema stays: it only ever grows, and the waiting instances were encoded by it."""
        self._start_strategy(strategy_state)

    def _start_strategy(self, state: Tree) -> None:
        settings = self._topology.strategy
        self.strategy: Strategy = strategy_class(settings.kind)(settings, self._topology.seed)
        if state is not None:
            self.strategy.restore(state)
        self._shape = None
