"""Tells the shifts that are routine, and so no news: by the clock, for their feature, or for a restless stream."""

from typing import NamedTuple

from stream_app.core.durations import HOUR_MS
from stream_app.core.state.layout import Count, Json, stored
from stream_app.strategies.alarms.inputs.signals import PERIODS

REMEMBERED = 96
FORGET_AFTER, FORGET_AFTER_TIME = 50_000, 15 * 24 * HOUR_MS  # instances and time, of which both must pass
RETURNS = (*PERIODS, 2 * PERIODS[-1])  # hours. A pattern may slip past the tests one week.
SAME_HOUR = 1.25 * HOUR_MS  # clocks change in summer
LARGER = 1.5  # times an earlier shift, and this one is no repeat of it
# Earlier shifts as large, after which one is routine. Fewer are quieter, and hide a feature that keeps failing.
OF_A_WANDERER, OF_NEW_VALUES, OF_A_FAULT = 1, 3, 6
AFTERMATH = 4000  # instances after a fault, in which the feature's baselines are too new to judge a lesser shift by
RESTLESS_SHIFTS, RESTLESS_WITHIN = 4, 6000  # with this many in as many instances, a stream is restless


@stored(
    feature=Json(str),
    signal=Json(int),
    size=Json(float),
    position=Json(Count),
    time=Json(int),
    is_fault=Json(bool),
    is_on_clock=Json(bool),
)
class PastShift(NamedTuple):
    feature: str  # the column, or the field of a term
    signal: int  # or for a value, -1 less its term
    size: float  # signed, in the signal's units
    position: int
    time: int  # at which it began
    is_fault: bool  # the feature has gone missing, stuck, changed its unit or gained a value, or has recovered
    is_on_clock: bool = False


def is_routine(past: list[PastShift], shift: PastShift, is_wandering: bool, is_settled: bool, took: float) -> bool:
    """Adds the shift to `past`. `took` is the time that finding it took."""
    past[:] = [
        old
        for old in past[-REMEMBERED:]
        if shift.position - old.position < FORGET_AFTER or shift.time - old.time < FORGET_AFTER_TIME
    ]
    earlier = [old for old in past if old.position < shift.position]
    own = [old for old in earlier if old.feature == shift.feature]
    alike = [old for old in own if _covers(old, shift) and (old.is_fault or not shift.is_fault)]
    is_on_clock = any(_returns_on_clock(old, shift, SAME_HOUR + took) for old in alike)
    # So is the way back from a shift that was.
    if own and own[-1].is_on_clock and shift.time - own[-1].time < 3 * 24 * HOUR_MS:
        is_on_clock |= own[-1].signal == shift.signal and own[-1].size * shift.size < 0 and own[-1] in alike
    past.append(shift._replace(is_on_clock=is_on_clock))
    if is_on_clock:
        return True
    alike = [old for old in alike if not old.is_on_clock]
    if shift.signal < 0 and sum(not old.is_on_clock for old in own) >= OF_NEW_VALUES and alike:
        return True
    if shift.is_fault:
        return len(alike) >= (2 * OF_A_WANDERER if is_wandering else OF_A_FAULT)
    if any(old.is_fault and shift.position - old.position < AFTERMATH for old in own[-1:]):
        return True
    if is_wandering and len(alike) >= OF_A_WANDERER:
        return True
    lately = [old for old in earlier if shift.position - old.position < RESTLESS_WITHIN and not old.is_on_clock]
    is_restless = len({old.position for old in lately}) >= RESTLESS_SHIFTS
    return is_restless and not (is_settled and not own) and any(_covers(old, shift) for old in lately)


def _covers(old: PastShift, shift: PastShift) -> bool:
    return abs(shift.size) <= LARGER * abs(old.size)


def _returns_on_clock(old: PastShift, shift: PastShift, slack: float) -> bool:
    return (
        old.signal == shift.signal
        and old.size * shift.size > 0
        and any(abs(shift.time - old.time - hours * HOUR_MS) <= slack < hours * HOUR_MS / 4 for hours in RETURNS)
    )
