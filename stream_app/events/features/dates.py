"""Reads a date, a time of day or both from a field's text, which is in lower case, or from a count since 1970.

It takes ISO 8601, dates with dots or slashes, English names of months and days as in mail headers and web logs, and
clocks of 12 or 24 hours. The hour and the weekday are those that are written, in whatever zone.
"""

import math
import re

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.durations import DAY_MS, HOUR_MS

UNKNOWN_ORDER, DAY_FIRST, MONTH_FIRST = range(3)
TIME_COLUMNS = 3  # the hour, the weekday, and how long before the record's own time it lies
SHORTEST, LONGEST = 4, 64  # bytes
EARLIEST_COUNT, LATEST_COUNT = 1e8, 4.2e9  # seconds: the years 1973 to 2103

# A number is a time only under a name like these, as an id or an amount may be as large.
TIME_NAME = re.compile(
    r"(?i:(^|[\W_])(date|time|datetime|timestamp|ts|at|epoch)(_?[mun]?s)?)$|[a-z](Date|Time|At|Timestamp)$"
)

MOMENT = record(
    parts=(np.int64, 3),  # the date's numbers, as written
    digits=(np.int64, 3),
    count=np.int64,
    month=np.int64,  # if it is named
    separator=np.uint8,
    hours=np.float64,  # these two are NaN where they are not known
    days=np.float64,  # since 1970
    zone=np.float64,  # hours ahead of UTC
    order=np.int8,  # what this date proves of its field's
)

MONTHS = "january february march april may june july august september october november december"
OTHER_WORDS = "am pm t z utc gmt st nd rd th at monday tuesday wednesday thursday friday saturday sunday"
WORDS = np.array([list(word.encode().ljust(10)) for word in f"{MONTHS} {OTHER_WORDS}".split()], np.uint8)
NO_WORD, AM, PM = -1, 12, 13
COLON, PLUS, DASH, SLASH, DOT, COMMA, SPACE, ZERO, NINE, FIRST_LETTER, LAST_LETTER = b":+-/., 09az"


@inline_kernel
def _byte(text: Array, at: int) -> int:
    return int(text[at]) if at < len(text) else 0


@kernel
def _read_number(text: Array, at: int) -> tuple[int, int]:
    """It and its end."""
    number = 0
    while ZERO <= _byte(text, at) <= NINE:
        number, at = min(10**12, 10 * number + text[at] - ZERO), at + 1
    return number, at


@kernel
def _read_word(text: Array, start: int) -> tuple[int, int]:
    """Its index in WORDS, of which three letters are enough, and its end."""
    end = start
    while FIRST_LETTER <= _byte(text, end) <= LAST_LETTER:
        end += 1
    for word in range(len(WORDS) if end - start < WORDS.shape[1] else 0):
        same = 0
        while start + same < end and text[start + same] == WORDS[word, same]:
            same += 1
        if same == end - start and (same >= 3 or WORDS[word, same] == SPACE):
            return word, end
    return NO_WORD, end


@kernel
def _read_clock(text: Array, hour: int, colon: int, moment: Record) -> int:
    """Returns its end, or -1."""
    minute, end = _read_number(text, colon + 1)
    if hour > 24 or minute > 59 or end - colon != 3:
        return -1
    moment.hours = hour + minute / 60
    for separator in (COLON, DOT):
        if _byte(text, end) == separator or (separator == DOT and _byte(text, end) == COMMA):
            end = _read_number(text, end + 1)[1]
    return end


@kernel
def _read_zone(text: Array, sign: int, moment: Record) -> int:
    """Returns its end, or -1."""
    hours, end = _read_number(text, sign + 1)
    minutes = 0
    if end - sign == 5:
        hours, minutes = hours // 100, hours % 100
    elif _byte(text, end) == COLON:
        minutes, end = _read_number(text, end + 1)
    moment.zone = (hours + minutes / 60) * (1 if text[sign] == PLUS else -1)
    return end if hours <= 14 and minutes < 60 and end > sign + 1 else -1


@kernel
def _read_parts(text: Array, moment: Record) -> bool:
    at = 0
    while 0 <= at < len(text):
        byte, has_clock = text[at], not math.isnan(moment.hours)
        if ZERO <= byte <= NINE:
            number, end = _read_number(text, at)
            if _byte(text, end) == COLON and end - at <= 2 and not has_clock:
                end = _read_clock(text, number, end, moment)
            elif moment.count < 3 and end - at <= 4:
                moment.parts[moment.count], moment.digits[moment.count] = number, end - at
                moment.separator = moment.separator if moment.count else _byte(text, end)
                moment.count += 1
            else:
                return False
            at = end
        elif FIRST_LETTER <= byte <= LAST_LETTER:
            word, end = _read_word(text, at)
            is_zone = has_clock and 3 <= end - at <= 4 and text[end - 1] == ord("t")  # such as CEST
            if 0 <= word < AM and moment.month == 0:
                moment.month = word + 1
            elif word in (AM, PM) and has_clock:
                moment.hours = moment.hours % 12 + 12 * (word == PM)
            elif word <= PM and not is_zone:
                return False
            at = end
        elif byte in (PLUS, DASH) and has_clock and (moment.count > 0 or byte == PLUS) and moment.zone == 0:
            at = _read_zone(text, at, moment)
        elif byte in (COLON, DASH, SLASH, DOT, COMMA, SPACE):
            at += 1
        else:
            return False
    return at == len(text)


@kernel
def _days(year: int, month: int, day: int) -> float:
    """Since 1970, or NaN. A year that starts in March has its leap day last."""
    if not (1900 <= year <= 2200 and 1 <= month <= 12 and 1 <= day <= 31):
        return math.nan
    year -= month <= 2
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469


@kernel
def _read_date(order: int, moment: Record) -> bool:
    """Where the day and the month could be either way round, and the field has not shown which, `days` stays NaN."""
    parts, digits, last = moment.parts, moment.digits, moment.count - 1
    if moment.count + (moment.month > 0) != 3:
        return False
    year = parts[last] if digits[last] == 4 else parts[last] + (2000 if parts[last] < 70 else 1900)
    if digits[0] == 4:
        moment.days = _days(parts[0], moment.month if moment.month else parts[1], parts[last])
        return not math.isnan(moment.days)
    if moment.month > 0:
        moment.days = _days(year, moment.month, parts[0])
        return digits[last] % 2 == 0 and not math.isnan(moment.days)
    # `1.2.10` is more often a version.
    is_short_year = digits[last] == 2 and (moment.separator == SLASH or not math.isnan(moment.hours))
    by_day, by_month = _days(year, parts[1], parts[0]), _days(year, parts[0], parts[1])
    if not (digits[last] == 4 or is_short_year) or (math.isnan(by_day) and math.isnan(by_month)):
        return False
    moment.order = MONTH_FIRST if math.isnan(by_day) else DAY_FIRST if math.isnan(by_month) else UNKNOWN_ORDER
    order = moment.order if moment.order else order if order else DAY_FIRST * (moment.separator == DOT)
    moment.days = by_month if order == MONTH_FIRST else by_day if order or by_day == by_month else math.nan
    return True


@kernel
def _read_count(number: float, moment: Record) -> bool:
    """Such as 20260302, or seconds since 1970, or thousandths of the unit before."""
    if 19_000_000 < number < 22_000_000 and number == math.floor(number):
        moment.days = _days(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100)
        return not math.isnan(moment.days)
    for _ in range(3):
        number = number / 1000 if number > LATEST_COUNT else number
    if not EARLIEST_COUNT <= number <= LATEST_COUNT:
        return False
    moment.days, moment.hours = number // 86_400, number % 86_400 // 60 / 60
    return True


@kernel
def read_moment(text: Array, number: float, field: Record, moment: Record) -> bool:
    """`number` is NaN unless the cell spells one."""
    moment.count = moment.month = moment.order = 0
    moment.hours, moment.days, moment.zone = math.nan, math.nan, 0.0
    if not math.isnan(number):
        return field.may_count_time and _read_count(number, moment)
    if not (SHORTEST <= len(text) <= LONGEST and _read_parts(text, moment)):
        return False
    if moment.count == moment.month == 0:
        return not math.isnan(moment.hours)
    return _read_date(field.date_order, moment)


@inline_kernel
def write_moment(moment: Record, now: int, columns: Array) -> None:
    """Its age is the logarithm of its hours, with their sign: an account opened today stands out."""
    hours = (now - moment.days * DAY_MS) / HOUR_MS - (0 if math.isnan(moment.hours) else moment.hours) + moment.zone
    columns[0], columns[1], columns[2] = (
        moment.hours,
        (moment.days + 3) % 7,
        math.copysign(math.log2(1 + abs(hours)), hours),
    )
