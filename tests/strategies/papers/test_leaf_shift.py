import pytest

from stream_app import Reprise
from tests.strategies.streams import accuracy, events, mail, run

SHIFT = mail((400, ["gas", "legal"]), (500, ["social", "hiring"]))
SMALL = {"strategy.training_size": 40, "strategy.patience": 100, "strategy.min_answers": 10}


class Desk:
    """Sends `SHIFT`'s instances, and answers requests only when told to."""

    def __init__(self, **settings):
        self.reprise = Reprise("leaf-shift", SMALL | {f"strategy.{key}": value for key, value in settings.items()})
        self.sent, self.open, self.changes, self.prediction = 0, [], [], None

    def send_until(self, stop):
        self._take({"id": at, "features": {"body": SHIFT[at]["body"]}} for at in range(self.sent, stop))
        self.sent = stop

    def send_until_asked(self):
        """Answer the first round, then go on to the requests of the second."""
        self.send_until(40)
        self.answer(self.open)
        self.send_until(400)
        while not self.open:
            self.send_until(self.sent + 1)

    def answer(self, numbers):
        self.open = [number for number in self.open if number not in numbers]
        self._take({"id": number, "label": SHIFT[number]["label"]} for number in numbers)

    def gauge(self, name):
        return self.reprise.statistics()["models"]["default"]["gauges"][name]

    def _take(self, messages):
        results = self.reprise.process(messages)
        self.open += [int(request["id"]) for request in results.label_requests]
        self.changes += [
            (event["kind"], event["position"]) for event in results.drift_events if event["evidence"] == "inputs"
        ]
        self.prediction = results.prediction or self.prediction


def test_it_requests_the_first_training_set_and_then_nothing_while_the_stream_is_steady():
    result = run(SHIFT[:400], "leaf-shift", "strategy.training_size=40", labels="requested")
    assert [int(request["id"]) for request in result.label_requests] == list(range(40))
    assert events(result) == []
    assert accuracy(result, SHIFT[:400], 40) > 0.9


def test_a_shift_is_found_without_labels_and_named():
    result = run(SHIFT, "leaf-shift", "strategy.training_size=40", labels="requested")
    warning, drift = events(result, "warning")[0], events(result)[0]
    assert 400 < warning["position"] < 450
    assert (drift["evidence"], drift["action"], drift["to_concept"]) == ("inputs", "new", 1)
    assert drift["began_position"] == warning["position"] - 30
    assert all(abs(moved["after"] - moved["before"]) > 0.3 for moved in drift["changed"])
    assert accuracy(result, SHIFT, 500) > 0.85


@pytest.mark.parametrize("delay_period", [0, 25])
def test_after_the_delay_period_it_requests_the_latest_instances(delay_period):
    desk = Desk(delay_period=delay_period)
    desk.send_until_asked()
    assert desk.changes == [("warning", desk.sent - delay_period)]
    assert desk.open == list(range(desk.sent - 40, desk.sent))


def test_the_old_tree_serves_until_the_last_answer_in_any_order():
    desk = Desk()
    desk.send_until_asked()
    desk.answer(desk.open[:0:-1])
    desk.send_until(desk.sent + 50)
    assert desk.prediction["concept"] == 0
    assert desk.prediction["label"] in ("gas", "legal")
    desk.answer(desk.open)
    desk.send_until(desk.sent + 1)
    assert desk.prediction["concept"] == 1
    assert desk.prediction["label"] in ("social", "hiring")


def test_it_trains_on_what_has_come_when_its_patience_ends_and_again_on_stragglers():
    desk = Desk()
    desk.send_until_asked()
    asked_at = desk.sent
    desk.answer(desk.open[-15:])
    desk.send_until(asked_at + 100)
    assert desk.changes[-1] == ("drift", asked_at + 100)
    assert desk.gauge("training_rows") == 15
    desk.answer(desk.open)
    assert (desk.gauge("training_rows"), desk.gauge("concept")) == (40, 1)


def test_with_too_few_answers_it_keeps_the_tree_and_asks_again():
    desk = Desk()
    desk.send_until_asked()
    asked_at = desk.sent
    desk.answer(desk.open[:3])
    desk.open = []
    desk.send_until(asked_at + 150)
    assert desk.prediction["concept"] == 0
    assert desk.open == list(range(asked_at + 100, asked_at + 137))
    desk.answer(desk.open[:7])
    assert (desk.gauge("training_rows"), desk.gauge("concept")) == (10, 1)


@pytest.mark.parametrize(("settings", "rows"), [({}, 80), ({"max_training_size": 60}, 60)])
def test_an_extending_set_keeps_earlier_labels_up_to_its_bound(settings, rows):
    desk = Desk(training_set="extending", **settings)
    desk.send_until_asked()
    desk.answer(desk.open)
    assert desk.gauge("training_rows") == rows


def test_labels_that_came_unasked_are_not_requested():
    result = run(SHIFT, "leaf-shift", "strategy.training_size=40")
    assert events(result)
    assert len(result.label_requests) <= 40 + len(events(result))


def test_under_a_cap_it_still_follows_the_shift():
    rows = mail((700, ["gas", "legal"]), (1000, ["social", "hiring"]))
    result = run(rows, "leaf-shift", "strategy.training_size=40", "labelling.budget=0.1", labels="requested")
    assert len(result.label_requests) <= 0.1 * len(rows) + 1
    assert accuracy(result, rows, 1100) > 0.8


def test_a_tree_of_one_leaf_can_see_no_drift_and_is_replaced_in_time():
    rows = mail((50, ["gas"]), (250, ["gas", "legal"]))
    result = run(rows, "leaf-shift", "strategy.training_size=40", "strategy.patience=100", labels="requested")
    assert [int(request["id"]) for request in result.label_requests] == [*range(40), *range(100, 140)]
    assert events(result) == []
    assert accuracy(result, rows, 140) == 1
