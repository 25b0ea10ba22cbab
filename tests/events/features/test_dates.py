"""Fields of dates and times."""

import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.events.batch import EVENT
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.features.encoder import Encoder
from stream_app.events.features.names import feature_types
from stream_app.events.features.schema import new_schema
from stream_app.settings.loading import load_topology

NOW = datetime(2026, 3, 20, 12, tzinfo=UTC)
FRIDAY, NAN = 4, math.nan


def read(*values, name="x", **message):
    """The field's type, and each row's hour, weekday and age in hours."""
    topology = load_topology("static", message.pop("settings", {}))
    table = Decoder(topology).instance_documents([{"id": 1, "features": {name: it}} | message for it in values]).table
    encoder, events = Encoder(topology.features), np.zeros(len(values), EVENT)
    events["row"], events["time"] = (order := np.arange(len(values), dtype=np.int32)), NOW.timestamp() * 1000
    encoder.begin(table.cells, events, np.zeros(len(values), np.int32), table.times)
    kind, rows = feature_types(encoder.encode(new_schema(), order, 0, len(values)))[name], []
    for span in encoder.rows.spans:
        hour, weekday, age = [*encoder.rows.numbers[span["numbers_at"] :][: span["width"]].tolist(), NAN, NAN, NAN][:3]
        rows.append(pytest.approx((hour, weekday, math.copysign(2 ** abs(age) - 1, age)), rel=1e-4, nan_ok=True))
    return kind, rows


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-13T15:30:00", "2026-03-13 15:30", "2026-03-13T15:30:00.123456Z", "2026-03-13 15:30:00 UTC"),
        *("2026/03/13 15:30:00", "13/03/2026 15:30", "3/13/2026 3:30 PM", "3/13/26 3:30:00 pm", "13.03.2026, 15:30"),
        *("Fri, 13 Mar 2026 15:30:00 GMT", "Fri Mar 13 15:30:00 2026", "13/Mar/2026:15:30:00 +0000"),
        *("March 13th, 2026 at 3:30pm", "13-MAR-26 15:30", "2026-03-13 15:30:00,250"),
        datetime(2026, 3, 13, 15, 30),
        np.datetime64("2026-03-13T15:30"),
    ],
    ids=str,
)
def test_the_usual_spellings(text):
    assert read(text) == ("time", [(15.5, FRIDAY, 7 * 24 - 3.5)])


@settings(max_examples=50)
@given(st.datetimes(datetime(1900, 1, 2), datetime(2199, 1, 1)), st.integers(-24, 28))
def test_the_hour_and_the_weekday_are_as_written_and_the_age_heeds_the_zone(moment, half_hours):
    moment = moment.replace(second=0, microsecond=0, tzinfo=timezone(timedelta(minutes=30 * half_hours)))
    expected = moment.hour + moment.minute / 60, moment.weekday(), (NOW - moment) / timedelta(hours=1)
    assert read(moment.isoformat(), f"{moment:%a, %d %b %Y %H:%M:%S %z}") == ("time", [expected] * 2)


def test_a_date_has_no_hour_and_a_clock_has_no_day():
    assert read("2026-03-13") == ("time", [(NAN, FRIDAY, 7 * 24 + 12)])
    assert read("07:45:10", "12:15 am") == ("time", [(7.75, NAN, NAN), (0.25, NAN, NAN)])


def test_the_order_of_day_and_month_is_not_guessed_but_learned():
    sixth_of_march = NAN, FRIDAY, 14 * 24 + 12
    assert read("06/03/2026", "13/03/2026", "06/03/2026")[1][::2] == [(NAN, NAN, NAN), sixth_of_march]
    assert read("03/13/2026", "03/06/2026")[1][1] == sixth_of_march
    assert read("06.03.2026")[1] == [sixth_of_march]


@pytest.mark.parametrize("count", [1773415800, 1773415800_000, 1773415800_000_000, "1773415800"])
def test_a_count_since_1970_is_a_time_only_by_its_name_or_its_declaration(count):
    expected = "time", [(15.5, FRIDAY, 7 * 24 - 3.5)]
    assert read(count, name="created_at") == expected
    assert read(count, name="eventTime") == expected
    assert read(count, settings={"features.types.x": "time"}) == expected
    assert read(count, name="seat")[0] != "time"


@pytest.mark.parametrize(
    "value",
    ["1.2.10", "10.0.0.1", "555-123-4567", "12-34-56", "May", "mon", "3:1", "2026-13-45", "see you at 10:30", 250],
)
def test_what_is_no_time(value):
    assert read(value, name="time")[0] != "time"


def test_a_stray_value_is_missing_and_a_declared_type_stands():
    kind, rows = read("2026-03-13", "2026-03-13", "unknown", None, "2026-03-13")
    assert (kind, rows[2:4]) == ("time", [(NAN, NAN, NAN)] * 2)
    assert read("2026-03-13", settings={"features.types.x": "category"})[0] == "category"


def test_the_age_counts_from_the_time_that_the_instance_carries():
    assert read("2026-03-13 15:30", event_time_ms=1773415800_000 - 7_200_000)[1] == [(15.5, FRIDAY, -2)]


def test_a_carried_time_that_is_no_number_is_refused():
    documents = [{"id": 1, "features": {}, "event_time_ms": time} for time in (5, "noon", 1e300, True, None)]
    table, rejections = Decoder(load_topology("static")).instance_documents(documents)
    assert (list(rejections), table.times[0]) == ([1, 2, 3], 5)
