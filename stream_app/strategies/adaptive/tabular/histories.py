"""A history for each value of a category: its pace, its labels, and its usual numbers.

Time is counted in instances, so a history means the same at any rate of traffic, and in a replay. A label is
positive unless it is of the model's first class. An instance reads its values' histories as levels of one byte,
and keeps them until its label comes: by then the history may hold that very label.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.compiled.hashing import ABSENT, HASH_TABLE_LAYOUT, enter, look_up, new_table, table_of
from stream_app.core.state.layout import NOT_STORED, RecordArray, stored
from stream_app.core.values import MOST_VALUES
from stream_app.strategies.adaptive.arithmetic import rough_log2

TRACKED_NUMBERS = 2  # each takes a byte for each value of each waiting instance
# A value's levels. DEVIATION is the first of one for each tracked number.
GAP, USUAL_GAP, PACE, SLOW_SHARE, QUICK_SHARE, RUN, DEVIATION = range(7)
HISTORY_LEVELS = DEVIATION + TRACKED_NUMBERS
MISSING, MIDDLE = 0, 128
NEVER = -1

# The newest observation's weight in each average: higher follows a change sooner, and is noisier.
USUAL_RATE = 0.03
PACE_RATE = 0.4
SLOW_RATE = 0.002
QUICK_RATE = 0.3
OVERALL_RATE = 1e-4
PRIOR_LABELS = 5.0  # at the overall share, added to each value's own: more trust a few labels less
SHORTEST_GAP = 16.0  # a value that usually comes more often is no individual, and its recent past is mostly noise
PRUNED_SHARE = 4  # a full table forgets the one value in this many that were seen longest ago

HISTORY = record(
    key=np.uint64,
    seen_at=np.int64,
    labelled_at=(np.int64, 2),  # the latest instance with a negative label, and with a positive one
    sightings=np.float32,
    usual_gap=np.float32,
    recent_log_gap=np.float32,
    labels=np.float32,  # these two fade
    positives=np.float32,
    quick_share=np.float32,
    counts=(np.float32, TRACKED_NUMBERS),
    means=(np.float32, TRACKED_NUMBERS),
    deviations=(np.float32, TRACKED_NUMBERS),
)
BYTES_PER_HISTORY = HISTORY.itemsize + 64  # with its share of the hash table
HISTORY_TOTALS = record(
    used=np.int64,
    forgotten=np.int64,
    labels=np.int64,
    share=np.float64,
    tracked=(np.int64, TRACKED_NUMBERS),  # columns
    tracked_from=(np.int64, TRACKED_NUMBERS),  # earlier instances kept the deviation of another column
)


@stored(
    capacity=NOT_STORED,
    totals=RecordArray(HISTORY_TOTALS, "used forgotten labels share tracked tracked_from", 1),
    table=HASH_TABLE_LAYOUT,
    entries=RecordArray(
        HISTORY,
        "key seen_at labelled_at sightings usual_gap recent_log_gap labels positives quick_share "
        "counts means deviations",
        None,
    ),
)
class Histories(NamedTuple):
    capacity: int
    totals: Array
    table: Array  # from a value's key to its entry
    entries: Array

    @classmethod
    def create(cls, max_bytes: int) -> Histories:
        capacity = max(2 * PRUNED_SHARE * MOST_VALUES, max_bytes // BYTES_PER_HISTORY)
        return cls(capacity, single(HISTORY_TOTALS, tracked=range(TRACKED_NUMBERS)), new_table(), np.zeros(0, HISTORY))

    def is_consistent(self) -> bool:
        used, numbers = self.totals["used"][0], self.table["number"][self.table["hash"] != 0]
        has_entries = len(numbers) == used <= len(self.entries) and bool(((numbers >= 0) & (numbers < used)).all())
        return has_entries and 2 * len(self.entries) <= len(self.table) and self.totals["tracked"].min() >= 0

    @property
    def used(self) -> Array:
        return self.entries[: self.totals["used"][0]]

    def with_room(self) -> Histories:
        """For the values of one more instance."""
        entries = self.used
        if len(entries) + MOST_VALUES > self.capacity:
            latest = np.argsort(entries["seen_at"], kind="stable")[self.capacity // PRUNED_SHARE - self.capacity :]
            self.totals["forgotten"] += len(entries) - len(latest)
            entries = entries[np.sort(latest)]
        return self._holding(entries, min(self.capacity, 2 * (len(entries) + MOST_VALUES)))

    def without(self, keys: Array, column: int, number: float) -> Histories:
        """Without these values, and without any average that is this number."""
        for at in np.flatnonzero(self.totals["tracked"][0] == column).tolist():
            self._reset_averages(self.entries["means"][:, at] == number, at)
        return self._holding(self.used[~np.isin(self.used["key"], keys)], len(self.entries))

    def track(self, at: int, column: int, position: int) -> None:
        self.totals["tracked"][0, at], self.totals["tracked_from"][0, at] = column, position
        self._reset_averages(slice(None), at)

    def _reset_averages(self, entries: Array | slice, at: int) -> None:
        for name in ("counts", "means", "deviations"):
            self.entries[name][entries, at] = 0

    def _holding(self, entries: Array, room: int) -> Histories:
        self.totals["used"] = len(entries)
        return self._replace(table=table_of(entries["key"], room), entries=resized(entries, room))


@part
def lacks_histories(histories: Histories) -> bool:
    return histories.totals[0].used + MOST_VALUES > min(histories.capacity, len(histories.entries))


@part
def _level(value: float) -> int:
    return int(min(255.0, max(1.0, value + 0.5)))


@part
def _log_odds(share: float) -> float:
    return rough_log2((share + 1e-3) / (1.001 - share))


@part
def _observe_gap(history: Record, position: int, levels: Array) -> None:
    if history.sightings > 0:
        gap = max(1, position - history.seen_at)
        history.usual_gap += (gap - history.usual_gap) * max(USUAL_RATE, 1 / history.sightings)
        history.recent_log_gap += (rough_log2(gap) - history.recent_log_gap) * max(PACE_RATE, 1 / history.sightings)
        levels[USUAL_GAP] = _level(1 + 8 * rough_log2(history.usual_gap))
        if _is_individual(history):
            levels[GAP] = _level(1 + 8 * rough_log2(gap))
            levels[PACE] = _level(MIDDLE + 8 * (rough_log2(history.usual_gap) - history.recent_log_gap))
    history.sightings, history.seen_at = history.sightings + 1, position


@part
def _is_individual(history: Record) -> bool:
    """A burst of a new value does not make it a common one."""
    return history.usual_gap >= SHORTEST_GAP or history.sightings * USUAL_RATE < 3


@part
def _read_labels(history: Record, overall: float, position: int, levels: Array) -> None:
    share = (history.positives + PRIOR_LABELS * overall) / (history.labels + PRIOR_LABELS)
    levels[SLOW_SHARE] = _level(MIDDLE + 11 * (_log_odds(share) - _log_odds(overall)))
    if history.labels > 0 and _is_individual(history):
        levels[QUICK_SHARE] = _level(1 + 250 * history.quick_share)
        # How long its labels have been of one kind: positive ones above the middle, and negative ones below.
        negative_at, positive_at = history.labelled_at[0], history.labelled_at[1]
        other_at = min(negative_at, positive_at)
        length = MIDDLE if other_at == NEVER else 7 * rough_log2(1 + max(0, position - other_at) / 16)
        levels[RUN] = _level(MIDDLE + length if positive_at > negative_at else MIDDLE - length)


@part
def _observe_number(history: Record, at: int, number: float, levels: Array) -> None:
    distance, count = number - history.means[at], history.counts[at]
    if count > 1:
        levels[DEVIATION + at] = _level(MIDDLE + 127 * distance / (2 * history.deviations[at] + abs(distance) + 1e-30))
    if count > 0:
        history.deviations[at] += (abs(distance) - history.deviations[at]) * max(USUAL_RATE, 1 / count)
    history.means[at] += distance * max(USUAL_RATE, 1 / (count + 1))
    history.counts[at] = count + 1


@part
def observe_value(histories: Histories, key: int, position: int, numbers: Array, levels: Array) -> None:
    """Adds an instance to its value's history, and writes its `levels`, which start as MISSING."""
    totals, found = histories.totals[0], look_up(histories.table, key)
    if found == ABSENT:
        found, totals.used = totals.used, totals.used + 1
        enter(histories.table, key, found)
        histories.entries[found].key = key
        histories.entries[found].labelled_at[0] = histories.entries[found].labelled_at[1] = NEVER
    history = histories.entries[found]
    _observe_gap(history, position, levels)
    _read_labels(history, totals.share, position, levels)
    for at in range(TRACKED_NUMBERS):
        if totals.tracked[at] < len(numbers) and not math.isnan(numbers[totals.tracked[at]]):
            _observe_number(history, at, numbers[totals.tracked[at]], levels)


@part
def count_label(histories: Histories, step: Record) -> None:
    totals = histories.totals[0]
    totals.labels += not step.is_correction
    change = (step.label != 0) - (np.float64(step.replaced != 0) if step.is_correction else totals.share)
    totals.share = min(1.0, max(0.0, totals.share + change * max(OVERALL_RATE, 1 / max(1, totals.labels))))


@part
def label_value(histories: Histories, key: int, step: Record) -> float:
    """Returns how many labels the value has had lately."""
    found, positive = look_up(histories.table, key), np.int64(step.label != 0)
    if found == ABSENT:
        return 0.0
    history = histories.entries[found]
    if not step.is_correction:
        history.labels = history.labels * (1 - SLOW_RATE) + 1
        history.positives = history.positives * (1 - SLOW_RATE) + positive
        history.quick_share += (positive - history.quick_share) * max(QUICK_RATE, 1 / history.labels)
    elif (step.replaced != 0) != positive and history.labels > 0:
        change = 2 * positive - 1
        history.positives = min(history.labels, max(0.0, history.positives + change))
        history.quick_share = min(1.0, max(0.0, history.quick_share + change * max(QUICK_RATE, 1 / history.labels)))
        if history.labelled_at[1 - positive] == step.position:
            # The one before it was not kept, so this guesses: the value's previous instance, or none.
            was_only = (history.labels - history.positives if positive else history.positives) < 0.5
            history.labelled_at[1 - positive] = NEVER if was_only else max(0, step.position - int(history.usual_gap))
    history.labelled_at[positive] = max(history.labelled_at[positive], step.position)
    return history.labels
