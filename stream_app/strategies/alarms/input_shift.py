"""Detects a shift in the inputs without labels.

Each number is a signal, and terms are folded into a few more. Every BLOCK instances, each signal's mean is compared
with its usual centre by a two-sided CUSUM. Evidence is scaled by the signal's long-run variance, so a feature that
wanders, or a clock, says little or nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, record, single
from stream_app.core.compiled.whole_program import part, whole
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    Values,
    stored,
)
from stream_app.core.steps import StepBatch, numbers_of, terms_of
from stream_app.core.strategy import Moved
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.row_log import RowLog, append, finds_room

BLOCK = 16  # instances: fewer find a shift sooner, for more CPU
KEPT_INSTANCES = 256
TERM_SIGNALS = 32
SHIFT = 0.7  # the shift looked for, in standard deviations; one of under half this is never announced
CLIP = 4.0  # deviations, so that an outlier is no shift
WARM_UP_BLOCKS = 12
REMEMBERED_BLOCKS = 256  # more find slower shifts, and take longer to accept a wandering feature
FEWEST_BLOCKS = 2.5  # that can make an alarm, so that a brief spike makes none

SIGNAL = record(
    centre=np.float64,
    spread=np.float64,  # 0 until it has varied
    blocks=np.int32,
    centre_blocks=np.int32,  # how many the centre rests on
    last_mean=np.float32,
    # Running means of squares, in units of the spread: of values and their steps, of block means and their steps.
    value_squares=np.float32,
    value_steps=np.float32,
    mean_squares=np.float32,
    mean_steps=np.float32,
    evidence=(np.float32, 2),  # of a fall and of a rise
    warning_blocks=(np.int32, 2),
)
SHIFT_TEST = record(
    live_signals=np.int64,
    seen=np.int64,
    evidence=np.float64,
    leader=np.int64,
    warning_blocks=np.int64,
)


class Shift(NamedTuple):
    began_position: int
    changed: list[Moved]


@stored(
    threshold=NOT_STORED,
    test=RecordArray(SHIFT_TEST, "live_signals seen evidence leader warning_blocks", 1),
    log=RowLog,
    signals=RecordArray(
        SIGNAL,
        "centre spread blocks centre_blocks last_mean value_squares value_steps mean_squares mean_steps evidence "
        "warning_blocks",
        "signal",
    ),
    values=Values(np.float32, "signal", BLOCK),
)
class InputShift(NamedTuple):
    """Call `with_room` when `finds_signals` is false, then `observe_instance`; on an alarm, `shifted`."""

    threshold: float
    test: Array
    log: RowLog
    signals: Array
    values: Array  # [signal, instance]: the current block

    @classmethod
    def create(cls, instances_between_false_alarms: float) -> "InputShift":
        threshold, signals = math.log(instances_between_false_alarms / BLOCK), np.zeros(0, SIGNAL)
        return cls(
            threshold, single(SHIFT_TEST), RowLog.create(KEPT_INSTANCES), signals, np.zeros((0, BLOCK), np.float32)
        )

    def with_room(self, step: Record) -> "InputShift":
        signals = TERM_SIGNALS + int(step["width"])
        return self._replace(
            log=self.log.with_room(step),
            signals=grown(self.signals, signals),
            values=grown(self.values, signals, fill=np.nan),
        )

    def trimmed(self) -> "InputShift":
        return self._replace(log=self.log.trimmed())

    def shifted(self) -> Shift:
        """Place the change, and take the inputs since then as the usual ones."""
        test = self.test[0]
        window = self.log.latest()[-BLOCK * (int(test["warning_blocks"]) + 1) :]
        values = np.zeros((len(self.signals), len(window)), np.float32)
        _signal_values(self.log, window, values)
        count = len(window) - _change_point(self.signals[test["leader"]], values[test["leader"]])
        _recentre(self.signals, np.sort(values[:, -count:]))
        test["evidence"] = 0
        return self.shift_of_last(count)

    def shift_of_last(self, instances: int) -> Shift:
        before, after = np.split(self.log.latest(), [-min(instances, KEPT_INSTANCES - BLOCK)])
        return Shift(int(after["position"][0]), moved_between(self.log, before, after))


@part
def finds_signals(inputs: InputShift, step: Record) -> bool:
    return finds_room(inputs.log, step) and TERM_SIGNALS + step.width <= len(inputs.signals)


@whole
def _signal_values(log: RowLog, entries: Array, values: Array) -> None:
    """Each signal's values for these instances. Terms' signals are NaN unless some instance has a term."""
    has_terms = entries[-1].terms_at + entries[-1].term_count > entries[0].terms_at
    for signal in range(len(values)):
        for at in range(len(entries)):
            values[signal, at] = 0 if has_terms and signal < TERM_SIGNALS else np.nan
    for at, entry in enumerate(entries):
        for column, value in enumerate(numbers_of(log, entry)):
            values[TERM_SIGNALS + column, at] = value
        for term in terms_of(log, entry):
            values[term.index % TERM_SIGNALS, at] += 1 - 2 * (term.index // TERM_SIGNALS & 1)


@part
def _deviation(signal: Record, value: float) -> float:
    return min(CLIP, max(-CLIP, (value - signal.centre) / signal.spread))


@part
def _long_run_variance(signal: Record) -> float:
    """The variance that a block's mean would need, were blocks independent, to add up as these do."""
    within = (4 * signal.value_squares / (signal.value_steps + 1e-9) - 1) / BLOCK
    between = signal.mean_squares * max(1.0, 4 * signal.mean_squares / (signal.mean_steps + 1e-9) - 1)
    return max(1 / BLOCK, within, between)


@part
def _observe_block(signal: Record, values: Array, threshold: float, is_steady: bool) -> None:
    count, total, squares, steps, last = 0, 0.0, 0.0, 0.0, 0.0
    for value in values:
        if not math.isnan(value):
            if signal.spread == 0:
                signal.centre = value if signal.blocks + count == 0 else signal.centre
                signal.spread = abs(value - signal.centre) / 2
            deviation = _deviation(signal, value) if signal.spread > 0 else 0.0
            steps += (deviation - last) ** 2 * (count > 0)
            count, total, squares, last = count + 1, total + deviation, squares + deviation * deviation, deviation
    if count < 2:
        return
    mean = total / count
    if signal.blocks >= WARM_UP_BLOCKS:
        variance = max(_long_run_variance(signal), 1 / count)
        margin = SHIFT / 2 + math.sqrt(variance / (signal.centre_blocks + 1))
        for side in range(2):
            evidence = SHIFT * ((2 * side - 1) * mean - margin) / variance
            signal.evidence[side] = max(0.0, signal.evidence[side] + min(evidence, threshold / FEWEST_BLOCKS))
            signal.warning_blocks[side] = signal.warning_blocks[side] + 1 if signal.evidence[side] > 0 else 0
    if signal.blocks < WARM_UP_BLOCKS or (is_steady and max(signal.evidence[0], signal.evidence[1]) < threshold / 4):
        signal.blocks = min(signal.blocks + 1, REMEMBERED_BLOCKS)
        signal.centre_blocks = min(signal.centre_blocks + 1, REMEMBERED_BLOCKS)
        rate = 2 / (signal.blocks + 1)
        signal.value_squares += rate * (squares / count - signal.value_squares)
        signal.value_steps += rate * (steps / (count - 1) - signal.value_steps)
        if signal.blocks > 3:
            rate = 2 / (signal.blocks - 2)
            signal.mean_squares += rate * (mean * mean - signal.mean_squares)
            signal.mean_steps += rate * ((mean - signal.last_mean) ** 2 - signal.mean_steps)
        signal.centre += signal.spread * mean * 2 / (signal.centre_blocks + 1)
        if signal.spread > 1e-7 * abs(signal.centre) + 1e-30:
            signal.spread *= math.sqrt(
                1
                + 2
                / (signal.blocks + 1)
                * (max(0.05, squares / count - (mean * mean if signal.blocks == 1 else 0)) - 1)
            )
    signal.last_mean = mean


@part
def _observe_blocks(inputs: InputShift) -> bool:
    test, used = inputs.test[0], inputs.log.used[0].entries
    _signal_values(inputs.log, inputs.log.entries[used - BLOCK : used], inputs.values)
    threshold = inputs.threshold + math.log(2 * max(1, test.live_signals))
    is_steady, test.evidence, test.live_signals = test.evidence < threshold / 2, 0.0, 0
    for at, signal in enumerate(inputs.signals):
        if at >= TERM_SIGNALS or not math.isnan(inputs.values[at, 0]):
            _observe_block(signal, inputs.values[at], threshold, is_steady)
        test.live_signals += signal.blocks > 0
        for side in range(2):
            if signal.evidence[side] > test.evidence:
                test.evidence, test.leader, test.warning_blocks = (
                    signal.evidence[side],
                    at,
                    signal.warning_blocks[side],
                )
    return test.evidence >= threshold


@part
def observe_instance(inputs: InputShift, batch: StepBatch, step: Record) -> bool:
    """Returns whether the inputs have shifted."""
    append(inputs.log, batch, step, False)
    inputs.test[0].seen += 1
    return inputs.test[0].seen % BLOCK == 0 and _observe_blocks(inputs)


@whole
def _change_point(signal: Record, values: Array) -> int:
    """Where the shifted end of `values` most likely starts. It is at least a block long."""
    best, start, total = -1.0, 0, 0.0
    for at in range(len(values) - 1, -1, -1):
        if not math.isnan(values[at]):
            total += _deviation(signal, values[at])
        if len(values) - at >= BLOCK and total * total / (len(values) - at) > best:
            best, start = total * total / (len(values) - at), at
    return start


@whole
def _recentre(signals: Array, ordered: Array) -> None:
    """`ordered` holds each signal's sorted values since a change."""
    for at, signal in enumerate(signals):
        count = ordered.shape[1]
        while count > 0 and math.isnan(ordered[at, count - 1]):
            count -= 1
        if count > 2 and signal.blocks > 0:
            inner, centre, squares = ordered[at, 1 : count - 1], 0.0, 0.0
            for value in inner:
                centre += np.float64(value) / len(inner)
            for value in inner:
                squares += (value - centre) ** 2 / len(inner)
            signal.centre, signal.centre_blocks = centre, count // BLOCK
            if squares >= 4 * signal.spread**2:
                signal.spread = math.sqrt(squares)
        signal.last_mean = 0
        for side in range(2):
            signal.evidence[side] = signal.warning_blocks[side] = 0
