"""One model: its schema and its strategy."""

from collections.abc import Sequence

from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    UNCHECKED,
    Count,
    Fields,
    Json,
    require,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import StepBatch
from stream_app.core.strategy import Report, Strategy
from stream_app.engine.models.sizes import ByteCount, size_of
from stream_app.events.features.names import column_owners, shape_of, time_features
from stream_app.events.features.schema import Schema, new_schema
from stream_app.events.features.spellings import erase_hidden, scrub
from stream_app.settings.topology import Topology
from stream_app.strategies import strategy_class

LAYOUT = Fields(schema=Schema, strategy=UNCHECKED, classes=Json(Count))
# Measuring costs as much as twenty steps, so it waits until the steps or the shape have grown by one part in GROWTH.
GROWTH, MOST_STEPS_UNMEASURED = 3, 2048


class Model:
    def __init__(self, topology: Topology, state: Tree = None) -> None:
        self._topology = topology
        self._shape: Shape | None = None
        self.classes: int
        schema, strategy_state, self.classes = (new_schema(), None, 0) if state is None else LAYOUT.load(state)
        self.schema: Schema = schema
        self.was_scrubbed = scrub(schema, topology.features)
        require(state is None or strategy_state is not None, "has no strategy")
        self.strategy = new_strategy(topology, strategy_state)
        self.size = 0  # in bytes, as last measured
        self.total = ByteCount()  # of its cache, which its growth is added to
        self._steps = 0
        self.measure()

    @property
    def has_hidden_spellings(self) -> bool:
        """`state` erases them, though an earlier event of the batch may yet name one."""
        return bool(self.schema.counts["has_hidden_text"][0])

    def reserve(self, classes: int) -> None:
        shape = shape_of(self.schema, classes)
        if shape != self._shape:
            if self._shape is None or (shape.columns, shape.fields) != (self._shape.columns, self._shape.fields):
                self._times, self._owners = time_features(self.schema), column_owners(self.schema)
            self.strategy.reserve(shape._replace(times=self._times, owners=self._owners))
            self._shape, self.classes = shape, classes
            sizes = zip(shape.sizes, self._measured_shape.sizes, strict=True)
            if any(now > then + then // GROWTH for now, then in sizes):
                self._measure_at = 0

    def run(self, step_batch: StepBatch, start: int, stop: int, classes: int) -> Sequence[Report]:
        self.reserve(classes)
        reports = self.strategy.run(step_batch, start, stop)
        self._steps += stop - start
        if self._steps >= self._measure_at:
            self.measure()
        return reports

    def state(self) -> Tree:
        erase_hidden(self.schema)
        return LAYOUT.dump((self.schema, self.strategy.state(), self.classes))

    def roll_back(self, strategy_state: Tree) -> None:
        """The schema stays: it only ever grows, and the waiting instances were encoded by it."""
        self.strategy, self._shape = new_strategy(self._topology, strategy_state), None
        self.measure()

    def measure(self) -> None:
        size, self._measured_shape = size_of((self.schema, self.strategy)), self._shape or Shape()
        self.total.bytes += size - self.size
        self.size, self._measure_at = size, self._steps + min(MOST_STEPS_UNMEASURED, 32 + self._steps // GROWTH)


def new_strategy(topology: Topology, state: Tree = None) -> Strategy:
    max_bytes = topology.models.max_megabytes << 20
    strategy: Strategy = strategy_class(topology.strategy.kind)(topology.strategy, topology.seed, max_bytes)
    if state is not None:
        strategy.restore(state)
    return strategy
