"""Each signal's mean in each hour of the last eight days, and from those its levels a day and a week ago."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record, single
from stream_app.core.durations import HOUR_MS
from stream_app.core.state.layout import RecordArray, Values, stored
from stream_app.strategies.alarms.inputs.signals import PERIODS

HOURS = 8 * 24
POOLED_BLOCKS = 4  # hours are pooled until they hold this many: more are less noisy, and blur a short pattern
MOST_POOLED_HOURS = 12

CLOCK = record(hour=np.int64)


@stored(
    clock=RecordArray(CLOCK, "hour", 1),
    blocks=Values(np.int32, HOURS),
    levels=Values(np.float32, HOURS, "signal"),
)
class Seasons(NamedTuple):
    """An hour's row is its number modulo HOURS."""

    clock: Array
    blocks: Array
    levels: Array  # NaN where unknown

    @classmethod
    def create(cls) -> Seasons:
        return cls(single(CLOCK), np.zeros(HOURS, np.int32), np.zeros((HOURS, 0), np.float32))

    def time_for(self, blocks: int) -> float:
        """How long so many blocks take, by the last day's traffic."""
        last_day = self.blocks[(self.clock["hour"][0] - np.arange(24)) % HOURS]
        return blocks * 24 * HOUR_MS / max(1, int(last_day.sum()))


@part
def _pool(seasons: Seasons, signals: Array, period: int, start: int, back: int, forth: int) -> None:
    """Widens each signal's past range to its mean over some hours, which reach `back` and `forth` from `start`."""
    first, last, blocks = start, start, seasons.blocks[start % HOURS]
    while blocks < POOLED_BLOCKS and last - first < MOST_POOLED_HOURS:
        first, last = first - back, last + forth
        blocks += back * seasons.blocks[first % HOURS] + forth * seasons.blocks[last % HOURS]
    if blocks == 0:
        return
    for at, signal in enumerate(signals):
        total, weight = 0.0, 0
        for hour in range(first, last + 1):
            row = hour % HOURS
            if not math.isnan(seasons.levels[row, at]):
                total, weight = total + seasons.blocks[row] * seasons.levels[row, at], weight + seasons.blocks[row]
        if weight > 0:
            level = total / weight
            if math.isnan(signal.past_level[period]):
                signal.past_low[period] = signal.past_level[period] = signal.past_high[period] = level
            signal.past_low[period] = min(signal.past_low[period], level)
            signal.past_high[period] = max(signal.past_high[period], level)


@part
def follow_clock(seasons: Seasons, signals: Array, time: int) -> None:
    """The hours on either side count too, as a pattern may start within an hour, and clocks change in summer."""
    clock, hour = seasons.clock[0], time // HOUR_MS
    if clock.hour - 24 < hour <= clock.hour:  # a record may be a little late; one a day late restarts the clock
        return
    for passed in range(min(HOURS, hour - clock.hour) if hour > clock.hour else HOURS):
        row = (hour - passed) % HOURS
        seasons.blocks[row] = 0
        for at in range(len(signals)):
            seasons.levels[row, at] = np.nan
    clock.hour = hour
    for period, hours in enumerate(PERIODS):
        since = 0
        for passed in range(hours):
            since += seasons.blocks[(hour - passed) % HOURS]
        for signal in signals:
            signal.past_level[period] = np.nan
        for side in (0, -1, 1):
            _pool(seasons, signals, period, hour - hours + side, int(side <= 0), int(side >= 0))
        for signal in signals:
            # On a slow stream, a change that is still being weighed would soon be its own precedent.
            if signal.pending + 2 * POOLED_BLOCKS > since:
                signal.past_level[period] = np.nan


@part
def note_levels(seasons: Seasons, measurements: Array) -> None:
    row = seasons.clock[0].hour % HOURS
    seasons.blocks[row] += 1
    levels, rate = seasons.levels[row], np.float32(1 / seasons.blocks[row])
    for at, measurement in enumerate(measurements):
        if math.isnan(levels[at]):
            levels[at] = measurement.level
        elif not math.isnan(measurement.level):
            levels[at] += rate * (measurement.level - levels[at])
