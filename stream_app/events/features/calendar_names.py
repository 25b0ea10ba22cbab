"""Tells by its name that a field is part of a date or a time, as `day_of_week` and `arrival_date_month` are."""

import functools
import re

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
PARTS = "hour|minute|day|weekday|weekend|dow|week|month|quarter|year|night|date|time|timestamp"
FILLERS = "of|the|is|local|utc|number|name"
# Nothing but those words, or those after `date`. A name such as `spend_last_month` is a measurement.
CALENDAR_NAME = re.compile(rf"(?:(?:{FILLERS})*(?:{PARTS}))+(?:{FILLERS})*")
AFTER_DATE = re.compile(rf"date(?:{PARTS}|{FILLERS})+|(?:hour|day|week|month)of(?:the)?(?:day|week|month|year)")
LONGEST = 64


@functools.lru_cache(maxsize=4096)
def is_calendar_name(name: str) -> bool:
    words = [word.lower() for word in WORD.findall(name.rpartition(".")[2][-LONGEST:])]
    endings = ("".join(words[start:]) for start in range(len(words)))
    return bool(CALENDAR_NAME.fullmatch("".join(words))) or any(map(AFTER_DATE.fullmatch, endings))
