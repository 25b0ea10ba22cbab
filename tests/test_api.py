import pytest

from stream_app import Reprise
from stream_app.errors import RepriseError
from tests.messages import eventful_stream


def test_one_event_at_a_time_gives_what_one_batch_does_across_a_save():
    messages = [
        {name: part for name, part in one.items() if name != "prediction"} for one in eventful_stream(2, rows=150)
    ]
    reprise, predictions = Reprise(settings={"seed": 7}), []
    for at, message in enumerate(messages):
        reprise = Reprise.load(reprise.save()) if at == 100 else reprise
        predictions += (reprise.learn if "label" in message else reprise.predict)(**message).predictions
    assert predictions == Reprise(settings={"seed": 7}).process(messages).predictions
    assert predictions[-1]["label"] is not None


def test_bad_input_is_a_dead_letter():
    results = Reprise().process([{"id": 1, "features": {}}, {"label": "a"}, 42])
    assert results.prediction["id"] == "1"
    assert sorted(
        (letter["offset"], letter["topic"], letter["reason"], letter["payload"]) for letter in results.dead_letters
    ) == [
        (1, "labels", "missing_field", '{"label":"a"}'),
        (2, "instances", "not_an_object", "42"),
    ]


def test_saved_state_holds_no_kafka_secret_and_junk_is_refused():
    assert b"hunter2" not in Reprise(settings={"kafka.sasl.password": "hunter2"}).save()
    with pytest.raises(RepriseError):
        Reprise.load(b"junk")


@pytest.mark.parametrize("time", [1_700_000_000_000_000, 10**30, float("nan")])
def test_a_time_that_is_not_in_milliseconds_is_refused(time):
    with pytest.raises(RepriseError, match="milliseconds"):
        Reprise().predict(1, {"x": 1}, time=time)
