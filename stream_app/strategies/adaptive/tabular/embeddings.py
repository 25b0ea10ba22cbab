"""A network with one hidden layer, in which each common value has a vector of its own (an entity embedding).

It is trained by SGD on the reservoir, and predicts twice: with its live weights, which know the latest labels, and
with their moving average (Polyak and Juditsky, 1992), which is steadier.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.compiled.hashing import ABSENT, HASH_TABLE_LAYOUT, enter, look_up, new_table, table_of
from stream_app.core.compiled.rng import uniform
from stream_app.core.compiled.simd import load, plus_scaled, store
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.core.values import MOST_VALUES
from stream_app.strategies.adaptive.arithmetic import NEGLIGIBLE, to_residuals
from stream_app.strategies.adaptive.inputs.quantising import scaled
from stream_app.strategies.adaptive.tabular.histories import (
    DEVIATION,
    HISTORY_LEVELS,
    MIDDLE,
    MISSING,
    SLOW_SHARE,
    TRACKED_NUMBERS,
    USUAL_GAP,
)
from stream_app.strategies.adaptive.tabular.reservoir import Reservoir, row_of_age
from stream_app.strategies.adaptive.tabular.rows import (
    FIRST_HISTORY,
    FIRST_NUMBER,
    MOST_NUMBERS,
    NO_NUMBER,
    NO_VALUE,
    TableRow,
)

UNITS = 64  # unit 0 is always 1, and gives each class its bias
LIVE, AVERAGED = range(2)
HIGHEST_UNIT = 20.0
MOST_VECTORS = 4096  # of inputs and values, at half a kilobyte each
FEWEST_LABELS = 3.0  # before a value gets a vector. A field that has many of them needs more.
CROWDED_FIELD = 128.0

RATE = 0.028  # higher follows a change sooner, and settles less
LOWEST_RATE = 0.35  # as a share of that
SLOWING_ROWS = 4000.0  # for each class
RARE_VALUE_GAIN = 20.0  # how much quicker a vector learns while its value has had few labels
LONGEST_CHANGE = 8.0  # in logits, so that no row can make the weights explode
WEIGHT_DECAY = 10.0  # a Gaussian prior's precision: higher overfits less, and underfits fine rules
AVERAGED_ROWS = 1300.0  # more give steadier weights, which follow a change later
RECENT_SHARE = 0.3  # of the replays, which go to the latest rows
RECENT_ROWS = 2048.0

# The levels that it reads, with their centres and gains. The others gained nothing here, and the trees have them.
TIME_SCALE = MIDDLE, 1 / 128
HISTORY_SCALES = {USUAL_GAP: (48, 1 / 48), SLOW_SHARE: (MIDDLE, 1 / 24)} | {
    DEVIATION + at: (MIDDLE, 1 / 96) for at in range(TRACKED_NUMBERS)
}

NETWORK_INPUT = record(column=np.int32, vector=np.uint32, centre=np.float32, gain=np.float32)
VECTOR = record(key=np.uint64, labels=np.float64)  # an input's has no key
TRAINING = record(
    rng_state=np.uint64,
    vectors=np.int64,
    rows=np.int64,  # these two since the last averaging
    total_rate=np.float64,
    by_field=(np.int32, MOST_VALUES),
)
MOST_ACTIVE = FIRST_NUMBER + MOST_NUMBERS + MOST_VALUES + 2


class Activations(NamedTuple):
    """Workspace for one row."""

    vectors: Array  # those that it adds up, and the factor of each
    factors: Array
    units: Array
    hidden_gradient: Array
    row: TableRow


_ACTIVATIONS = Activations(
    np.zeros(MOST_ACTIVE, np.uint32),
    np.zeros(MOST_ACTIVE, np.float32),
    np.zeros(UNITS, np.float32),
    np.zeros(UNITS, np.float32),
    TableRow.create(),
)


@stored(
    training=RecordArray(TRAINING, "rng_state vectors rows total_rate by_field", 1),
    inputs=RecordArray(NETWORK_INPUT, "column vector centre gain", None),
    table=HASH_TABLE_LAYOUT,
    vectors=RecordArray(VECTOR, "key labels", "vector"),
    hidden_weights=Values(np.float32, 2, "vector", UNITS),
    output_weights=Values(np.float32, 2, "table class", UNITS),
    activations=NOT_STORED,
)
class EmbeddingNetwork(NamedTuple):
    training: Array
    inputs: Array
    table: Array  # from a value's short key to its vector
    vectors: Array  # vector 0 is the hidden units' bias
    hidden_weights: Array  # [LIVE or AVERAGED, vector, unit]
    output_weights: Array  # [LIVE or AVERAGED, class, unit]
    activations: Activations

    @classmethod
    def create(cls, seed: int) -> EmbeddingNetwork:
        training, weights = single(TRAINING, rng_state=seed, vectors=1), np.zeros((2, 1, UNITS), np.float32)
        arrays = np.zeros(0, NETWORK_INPUT), new_table(), np.zeros(1, VECTOR), weights, weights[:, :0].copy()
        return cls(training, *arrays, _ACTIVATIONS)

    def is_consistent(self) -> bool:
        used, columns = self.training["vectors"][0], self.inputs["column"]
        vectors = np.append(self.inputs["vector"], self.table["number"])
        has_vectors = 0 < used <= len(self.vectors) and bool(((vectors >= 0) & (vectors < used)).all())
        has_columns = bool(((columns >= 0) & (columns < FIRST_NUMBER + MOST_NUMBERS)).all())
        return has_vectors and has_columns and len(set(columns.tolist())) == len(columns)

    def reserved(self, width: int, fields: int, classes: int) -> EmbeddingNetwork:
        """With an input for each column that it reads, and room for the vectors of one more row."""
        scales = dict.fromkeys(range(FIRST_HISTORY), TIME_SCALE)
        for field in range(fields):
            scales |= {FIRST_HISTORY + field * HISTORY_LEVELS + level: it for level, it in HISTORY_SCALES.items()}
        scales |= dict.fromkeys(range(FIRST_NUMBER, FIRST_NUMBER + width), (0, 0))
        used, known = int(self.training["vectors"][0]), set(self.inputs["column"].tolist())
        new = [(column, used + at, *scales[column]) for at, column in enumerate(sorted(scales.keys() - known))]
        self.training["vectors"] = total = used + len(new)
        room = len(self.vectors)
        if total + fields > room:
            room = total + fields + min(total * (fields > 0), max(0, MOST_VECTORS - total))
        hidden_weights, reach = resized(self.hidden_weights, 2, room), math.sqrt(3 / (2 + width + 4 * fields))
        if new:
            random = np.random.default_rng([self.training["rng_state"][0], used])
            hidden_weights[:, used:total] = random.uniform(-reach, reach, (len(new), UNITS))
        return self._replace(
            inputs=np.concatenate((self.inputs, np.array(new, NETWORK_INPUT)), dtype=NETWORK_INPUT),
            table=table_of(self.vectors["key"], room),
            vectors=resized(self.vectors, room),
            hidden_weights=hidden_weights,
            output_weights=resized(self.output_weights, 2, classes),
        )

    def follow_scaler(self, features: Array) -> None:
        """Numbers are on the scale that the other members have them on."""
        numbers, by_column = np.flatnonzero(self.inputs["column"] >= FIRST_NUMBER), features[features["column"] >= 0]
        for name in ("centre", "gain"):
            self.inputs[name][numbers[: len(by_column)]] = by_column[name][: len(numbers)]

    def without(self, short_keys: Array) -> EmbeddingNetwork:
        found = np.isin(self.vectors["key"], short_keys.astype(np.uint64) << np.uint64(32))
        self.vectors[found], self.hidden_weights[:, found] = 0, 0
        return self._replace(table=table_of(self.vectors["key"], len(self.vectors)))


@part
def lacks_vectors(network: EmbeddingNetwork, fields: int) -> bool:
    return len(network.vectors) < min(MOST_VECTORS, network.training[0].vectors + fields)


@part
def _table_key(short_key: int) -> int:
    return np.uint64(short_key) << np.uint64(32)  # type: ignore[return-value]


@part
def note_value(network: EmbeddingNetwork, field: int, short_key: int, labels: float) -> None:
    """A value has had another label."""
    training, key = network.training[0], _table_key(short_key)
    found, crowding = look_up(network.table, key), training.by_field[field] / CROWDED_FIELD
    if found != ABSENT:
        network.vectors[found].labels += 1
    elif labels + 0.5 >= FEWEST_LABELS + crowding * crowding and training.vectors < MOST_VECTORS:
        enter(network.table, key, training.vectors)
        network.vectors[training.vectors].key, network.vectors[training.vectors].labels = key, labels
        training.vectors += 1
        training.by_field[field] += 1


@part
def _activate(network: EmbeddingNetwork, row: TableRow, fields: int) -> tuple[int, int]:
    """Lists the row's vectors: first those of its inputs, then those of its values. Returns where each kind ends."""
    vectors, factors, count = network.activations.vectors, network.activations.factors, 1
    vectors[0], factors[0] = 0, 1
    for entry in network.inputs:
        value = row.columns[np.uint32(entry.column)]
        is_there = value != (np.float32(MISSING) if entry.column < FIRST_NUMBER else NO_NUMBER)
        vectors[count], factors[count] = entry.vector, scaled(entry, value if is_there else entry.centre)
        count += factors[count] != 0
    inputs = count
    for key in row.keys[:fields]:
        found = look_up(network.table, _table_key(key)) if key != NO_VALUE else ABSENT
        vectors[count], factors[count] = max(0, found), 1
        count += found != ABSENT
    return inputs, count


@part
def _forward(network: EmbeddingNetwork, version: int, count: int, logits: Array) -> None:
    vectors, factors, units = network.activations.vectors, network.activations.factors, network.activations.units
    weights, output_weights = network.hidden_weights[version], network.output_weights[version]
    for unit in range(UNITS):
        units[unit] = 0
    sums = load(units, UNITS)
    for at in range(count):
        sums = plus_scaled(sums, load(weights[vectors[at]], UNITS), factors[at])
    store(sums, units)
    for unit in range(len(units)):
        units[unit] = min(max(units[unit], np.float32(0)), np.float32(HIGHEST_UNIT))
    units[0] = 1
    for label in range(len(logits)):
        total = np.float32(0)
        for unit in range(UNITS):
            total += output_weights[label, unit] * units[unit]
        logits[label] = total


@part
def network_logits(network: EmbeddingNetwork, row: TableRow, fields: int, live: Array, averaged: Array) -> None:
    count = _activate(network, row, fields)[1]
    for version in range(2):
        _forward(network, version, count, live if version == LIVE else averaged)


@part
def _backward(network: EmbeddingNetwork, inputs: int, count: int, residuals: Array, error: float, rate: float) -> None:
    vectors, factors, units, hidden_gradient, _ = network.activations
    weights, output_weights = network.hidden_weights[LIVE], network.output_weights[LIVE]
    squares = input_squares = gradient_squares = np.float32(0)
    for unit in range(UNITS):
        squares += units[unit] * units[unit]
        hidden_gradient[unit] = 0
    output_rate = np.float32(min(rate, LONGEST_CHANGE / float(error * squares)))
    gradient = load(hidden_gradient, UNITS)
    for label, residual in enumerate(residuals):
        if abs(residual) > 10 * NEGLIGIBLE * error:
            outputs = load(output_weights[label], UNITS)
            gradient = plus_scaled(gradient, outputs, residual)
            store(plus_scaled(outputs, load(units, UNITS), output_rate * residual), output_weights[label])
    store(gradient, hidden_gradient)
    units[0] = 0
    for unit in range(len(units)):
        hidden_gradient[unit] = hidden_gradient[unit] if units[unit] > 0 else np.float32(0)
        gradient_squares += hidden_gradient[unit] * hidden_gradient[unit]
    for at in range(inputs, count):
        factors[at] += RARE_VALUE_GAIN / math.sqrt(network.vectors[vectors[at]].labels)
    for at in range(count):
        input_squares += factors[at] * factors[at] if at < inputs else factors[at]
    hidden_rate = np.float32(min(rate, 4 * LONGEST_CHANGE * error / float(gradient_squares * input_squares + 1e-20)))
    gradient = load(hidden_gradient, UNITS)
    for at in range(count):
        vector = weights[vectors[at]]
        store(plus_scaled(load(vector, UNITS), gradient, hidden_rate * factors[at]), vector)


@part
def _recall(network: EmbeddingNetwork, reservoir: Reservoir, at: int) -> None:
    row = network.activations.row
    for entry in network.inputs:
        column = np.uint32(entry.column)
        if column < FIRST_NUMBER:
            row.columns[column] = reservoir.levels[column, np.uint32(at)]
        else:
            row.columns[column] = reservoir.numbers[np.uint32(column - FIRST_NUMBER), np.uint32(at)]
    for field in range(len(reservoir.keys)):
        row.keys[field] = reservoir.keys[field, np.uint32(at)]


@part
def _decay_and_average(weights: Array, used: int, decay: np.float32, share: np.float32) -> None:
    """The tiny addition keeps unused weights from becoming denormal."""
    for vector in range(used):
        live, averaged = weights[LIVE, vector], weights[AVERAGED, vector]
        for unit in range(len(live)):
            live[unit] = decay * live[unit] + np.float32(1e-12)
            averaged[unit] += share * (live[unit] - averaged[unit])


@part
def _replayed_age(training: Record, size: int) -> int:
    span = min(size, RECENT_ROWS) if uniform(training) < RECENT_SHARE else size
    return int(uniform(training) * span)


@part
def train_network(network: EmbeddingNetwork, reservoir: Reservoir, steps: float, residuals: Array) -> None:
    """On the newest row and on older ones, for `steps` rows on average."""
    training, ring = network.training[0], reservoir.ring[0]
    rate = RATE * max(LOWEST_RATE, 1 / math.sqrt(1 + ring.admitted / (SLOWING_ROWS * len(residuals))))
    for turn in range(int(steps + uniform(training))):
        at = row_of_age(ring, _replayed_age(training, ring.size) if turn else 0)
        _recall(network, reservoir, at)
        inputs, count = _activate(network, network.activations.row, len(reservoir.keys))
        _forward(network, LIVE, count, residuals)
        to_residuals(residuals, reservoir.labels[at])
        error = residuals[reservoir.labels[at]]
        if error * reservoir.weights[at] > NEGLIGIBLE:
            _backward(network, inputs, count, residuals, error, rate * reservoir.weights[at])
        training.total_rate += rate
    training.rows += 1
    # This touches every weight, so it waits for more rows where there are more of them.
    if training.rows * 16 >= min(ring.admitted, max(256, training.vectors + len(residuals))):
        decay = np.float32(math.exp(-WEIGHT_DECAY * training.total_rate / (ring.size + 500)))
        share = np.float32(min(1.0, training.rows / min(AVERAGED_ROWS, ring.admitted / 8)))
        _decay_and_average(network.hidden_weights, training.vectors, decay, share)
        _decay_and_average(network.output_weights, len(residuals), decay, share)
        training.rows = training.total_rate = 0
