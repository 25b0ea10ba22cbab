"""Alarms from the inputs alone. `default` and `monitor` share them, and most cases run the quicker `monitor`."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app import Reprise
from stream_app.events.features.calendar_names import is_calendar_name
from stream_app.settings.loading import load_topology
from tests.engine.test_guarantees import run as run_in_batches
from tests.messages import restored

HOUR, DAY = 3_600_000, 86_400_000
MONDAY = 1_772_409_600_000
WORDS = [f"w{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij"]
BEGINS = 3000


def order(random):
    return {
        "amount": random.lognormvariate(3, 1),
        "risk": random.gauss(0, 1),
        "score": random.random() if random.random() < 0.2 else 0.0,
        "channel": random.choice(["web", "app", "shop", "phone"]),
        "card": f"c{random.randrange(2000)}",
        "memo": " ".join(random.sample(WORDS, 12)),
    }


def instances(count, change, seed=0):
    """`change(random, features, position)` gives the features to replace."""
    random = Random(seed)
    rows = ((at, order(random)) for at in range(count))
    return [{"id": at, "features": row | change(random, row, at)} for at, row in rows]


def drifts(messages, per_day=86_400, topology="monitor", **settings):
    times = [MONDAY + at * DAY // per_day for at in range(len(messages))]
    events = Reprise(topology, settings).process(messages, times).drift_events
    assert {event["kind"] for event in events} <= {"drift"}
    return events


def between(first, stop, change):
    return lambda random, row, at: change(random, row) if first <= at < stop else {}


def sometimes(share, **values):
    return lambda random, row: values if random.random() < share else {}


FAULTS = {
    "null": (sometimes(1, risk=None), "risk", "missing", 0, 1),
    "often null": (sometimes(0.3, risk=None), "risk", "missing", 0, 0.3),
    "stuck at its mean": (sometimes(1, risk=0.0), "risk", "stuck", 0, 1),
    "mostly a default": (sometimes(0.8, risk=0.0), "risk", "stuck", 0, 0.64),
    "a sparse number sticks": (sometimes(1, score=0.0), "score", "stuck", 0.64, 1),
    "wider": (lambda _, row: {"risk": 2 * row["risk"]}, "risk", "spread", 1, 2),
    "narrower": (lambda _, row: {"risk": row["risk"] / 3}, "risk", "spread", 1, 0.33),
    "another unit about 0": (lambda _, row: {"risk": 1000 * row["risk"]}, "risk", "spread", 1, 1000),
    "cents": (lambda _, row: {"amount": 100 * row["amount"]}, "amount", "mean", 33, 3300),
    "an empty category": (sometimes(1, channel=""), "channel", "missing", 0, 1),
    "a stuck category": (sometimes(1, channel="web"), "channel", "stuck", 0.25, 1),
    "a stuck identifier": (sometimes(1, card="c7"), "card", "stuck", 0, 1),
    "a new value": (sometimes(0.05, channel="kiosk"), "channel=kiosk", "share", 0, 0.05),
    "a value is gone": (lambda r, _: {"channel": r.choice(["web", "app", "shop"])}, "channel=phone", "share", 0.25, 0),
    "new identifiers": (lambda random, _: {"card": f"h{random.random()}"}, "card", "share", 0.4, 1),
    "an empty text": (sometimes(1, memo=""), "memo", "missing", 0, 1),
    "a stuck text": (sometimes(1, memo="no memo was given"), "memo", "stuck", 0, 1),
    "a cut text": (lambda _, row: {"memo": row["memo"][:7]}, "memo", "mean", 12, 2),
    "a new word": (
        lambda r, row: {"memo": row["memo"] + " refund" * (r.random() < 0.05)},
        "memo:refund",
        "share",
        0,
        0.05,
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_one_drift_that_names_it_first(fault):
    change, feature, how, before, after = FAULTS[fault]
    [drift] = drifts(instances(5000, between(BEGINS, 5000, change)), **{"features.reveal": ["memo"]})
    assert BEGINS < drift["position"] < BEGINS + 800
    assert drift["began_position"] == pytest.approx(BEGINS, abs=200)
    moved = drift["changed"][0]
    assert (moved["feature"], moved["how"]) == (feature, how)
    assert [moved["before"], moved["after"]] == pytest.approx([before, after], rel=0.35, abs=0.03)


def test_the_default_has_the_same_alarms():
    messages = instances(4000, between(BEGINS, 4000, FAULTS["stuck at its mean"][0]))
    assert drifts(messages, topology="default") == drifts(messages) != []


def test_what_moved_most_comes_first():
    change = between(BEGINS, 4000, lambda random, row: {"risk": row["risk"] + 1, "wait": random.gauss(3, 1)})
    messages = instances(4000, lambda random, row, at: {"wait": random.gauss(0, 1)} | change(random, row, at))
    assert [moved["feature"] for moved in drifts(messages)[0]["changed"]] == ["wait", "risk"]


def test_each_outage_and_each_recovery_is_told():
    found = drifts(instances(9000, lambda random, row, at: {"risk": None} if at // 1000 in (2, 5, 7) else {}))
    assert [(it["position"] // 1000, round(it["changed"][0]["after"])) for it in found] == [
        *[(2, 1), (3, 0), (5, 1), (6, 0), (7, 1), (8, 0)]
    ]


def test_a_second_fault_is_told_though_it_follows_at_once():
    messages = instances(4000, lambda _, row, at: {"risk": None} if at >= BEGINS else {})
    for message in messages[BEGINS + 200 :]:
        message["features"]["channel"] = "web"
    assert [it["changed"][0]["feature"] for it in drifts(messages)] == ["risk", "channel"]


def test_a_brief_burst_is_no_drift():
    assert drifts(instances(5000, between(BEGINS, BEGINS + 60, sometimes(1, risk=9.0, channel="kiosk")))) == []


def test_a_stream_that_never_settles_falls_quiet_and_still_shows_a_fault():
    steps = Random(1)
    levels = [[steps.gauss(0, 1.5) for _ in range(4)] for _ in range(40)]

    def change(random, row, at):
        moving = {f"x{number}": random.gauss(level, 1) for number, level in enumerate(levels[at // 400])}
        return moving | ({"x0": None} if at >= 15_000 else {})

    *earlier, last = drifts(instances(16_000, change))
    assert len(earlier) <= 8
    assert (last["changed"][0]["feature"], last["changed"][0]["how"]) == ("x0", "missing")


def by_clock(days, per_day, pattern):
    """`pattern(random, days since a Monday's start)` gives the features."""
    random = Random(0)
    return [{"id": at, "features": pattern(random, at / per_day)} for at in range(days * per_day)]


def is_working(day):
    return 9.3 < day % 1 * 24 < 17.6 and day % 7 < 5


PATTERNS = {
    "office hours": lambda random, day: {"load": random.gauss(3 * is_working(day), 1)},
    "a wave": lambda random, day: {"load": random.gauss(8 * abs(day % 1 - 0.5), 1)},
    "missing at night": lambda random, day: {"load": random.gauss(0, 1) if is_working(day) else None},
    "a weekend's value": lambda random, day: {"desk": random.choice("abc" + "z" * (day % 7 >= 5))},
}


@pytest.mark.parametrize("per_day", [400, 2000])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_on_the_clock_stops_being_news(pattern, per_day):
    found = drifts(by_clock(24, per_day, PATTERNS[pattern]), per_day)
    assert [it["position"] / per_day for it in found if it["position"] > 9 * per_day] == []


def test_a_short_nightly_job_is_told_on_its_first_night_only():
    messages = by_clock(4, 15_000, lambda random, day: {"size": random.gauss(4 * (0.1 < day % 1 < 0.11), 1)})
    assert {it["position"] // 15_000 for it in drifts(messages, 15_000)} == {0}


@pytest.mark.parametrize("pattern", ["office hours", "a wave"])
@pytest.mark.parametrize(("begins", "shift"), [(16.1, 1.5), (16.5, -1.5), (19.4, 2)])
def test_a_shift_on_top_of_a_pattern_is_news(pattern, begins, shift):
    messages = by_clock(24, 1000, lambda r, day: {"load": PATTERNS[pattern](r, day)["load"] + shift * (day > begins)})
    [day] = [it["position"] / 1000 for it in drifts(messages, 1000) if it["position"] > 9000]
    assert begins < day < begins + 1


@pytest.mark.parametrize(
    "clock",
    [
        lambda at: {"created": 1_772_409_600 + 90 * at},
        lambda at: {"created": 1_772_409_600_000 + 90_000 * at + 10**9 * (at > 4000)},
        lambda at: {"booked": 20260325 + at // 900 + 69 * (at > 6299)},
        lambda at: {"fiscal": 2026 + at // 4000},
        lambda at: {"row": at if at < 4000 else 50 * at},
        lambda at: {"hour": at // 300 % 24, "DayOfWeek": ["mon", "tue", "wed"][at // 2700]},
    ],
)
def test_dates_times_and_counters_never_alarm(clock):
    assert drifts(instances(8000, lambda random, row, at: clock(at))) == []


def test_a_name_says_whether_a_field_is_of_the_calendar():
    times = ["hour", "DayofMonth", "day_of_week", "is_weekend", "txn.month", "arrival_date_week_number", "txHourOfDay"]
    measurements = [
        "spend_last_month",
        "days_since",
        "lead_time",
        "per_hour",
        "stays_in_weekend_nights",
        "update_time_ms",
    ]
    assert [name for name in times + measurements if is_calendar_name(name)] == times


@pytest.mark.parametrize("numbers", [(5512345555555559, 6011123456789012), (1234567, 7654321)])
def test_a_numeric_identifier_is_not_shown(numbers):
    found = drifts(instances(4000, lambda random, row, at: {"account": numbers[at >= BEGINS]}))
    assert found[0]["changed"][0]["feature"] == "account"
    assert not any(str(number)[:4] in json.dumps(found[0]["changed"]).replace(".", "") for number in numbers)


def test_batches_and_restores_change_nothing():
    def change(random, row, at):
        return {"risk": None} if 900 < at < 1200 else sometimes(0.1 * (at > 1500), channel="kiosk", late=1)(random, row)

    topology, stream = load_topology("monitor", {}), instances(2200, change)
    expected = run_in_batches(topology, stream)
    assert [event["changed"][0]["feature"] for event in expected[1]] == ["risk", "channel=kiosk"]

    @settings(max_examples=5)
    @given(st.lists(st.integers(0, len(stream)), max_size=20))
    def check(cuts):
        assert run_in_batches(topology, stream, cuts, lambda engine, *_: restored(engine)) == expected

    check()


@pytest.mark.parametrize(("field", "named"), [("month", []), ("region", ["region=jan"])])
def test_a_value_that_vanishes_is_still_known_by_its_field(field, named):
    def without_the_first(random, _, at):
        return {field: random.choices(["jan", "feb", "mar"], [8 * (at < 2000), 46, 46])[0]}

    assert [event["changed"][0]["feature"] for event in drifts(instances(4000, without_the_first))] == named
