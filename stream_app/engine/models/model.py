"""One model: its schema and its strategy."""

from collections.abc import Sequence

from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    UNCHECKED,
    Fields,
    require,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import StepBatch
from stream_app.core.strategy import Change, PastRequest, Strategy
from stream_app.events.features.names import shape_of
from stream_app.events.features.schema import Schema, new_schema
from stream_app.events.features.spellings import erase_hidden, scrub
from stream_app.settings.topology import Topology
from stream_app.strategies import strategy_class

LAYOUT = Fields(schema=Schema, strategy=UNCHECKED)


class Model:
    def __init__(self, topology: Topology, state: Tree = None) -> None:
        self._topology = topology
        self._shape: Shape | None = None
        schema, strategy_state = (new_schema(), None) if state is None else LAYOUT.load(state)
        self.schema: Schema = schema
        self.was_scrubbed = scrub(schema, topology.features)
        require(state is None or strategy_state is not None, "has no strategy")
        self.strategy = new_strategy(topology, strategy_state)

    def run(self, step_batch: StepBatch, start: int, stop: int, classes: int) -> Sequence[Change | PastRequest]:
        shape = shape_of(self.schema, classes)
        if shape != self._shape:
            self.strategy.reserve(shape)
            self._shape = shape
        return self.strategy.run(step_batch, start, stop)

    def state(self) -> Tree:
        erase_hidden(self.schema)
        return LAYOUT.dump((self.schema, self.strategy.state()))

    def roll_back(self, strategy_state: Tree) -> None:
        """The schema stays: it only ever grows, and the waiting instances were encoded by it."""
        self.strategy, self._shape = new_strategy(self._topology, strategy_state), None


def new_strategy(topology: Topology, state: Tree = None) -> Strategy:
    max_bytes = topology.models.max_megabytes << 20
    strategy: Strategy = strategy_class(topology.strategy.kind)(topology.strategy, topology.seed, max_bytes)
    if state is not None:
        strategy.restore(state)
    return strategy
