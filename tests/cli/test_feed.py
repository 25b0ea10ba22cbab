import time

from confluent_kafka import KafkaError, KafkaException

from stream_app.cli.feed.consumer import FeedConsumer
from tests.commands import read_lines, reprise, some_payments, write_csv


def test_fed_topics_give_the_backtests_predictions(application, tmp_path):
    app = application("messages.instances.features=body.values", "messages.labels.id=of.id", topology="referee")
    app.create_topic("instances", 6)
    app.create_topic("labels", 3)
    rows = [row | {"timestamp": n, "label_timestamp": n + n * 7919 % 300} for n, row in enumerate(some_payments(3000))]
    file = write_csv(tmp_path / "rows.csv", rows)
    file.write_text(file.read_text() + "a short row\n")

    first, again = (reprise("feed", file, *app.arguments) for _ in range(2))
    assert (first.status, again.status) == (0, 0), first.err + again.err
    assert "3,000 records" in first.out and "already has ids" in again.err
    stamps = [record.timestamp()[1] for record in app.records("instances")]
    assert len(set(stamps)) == 6000 and max(stamps) <= time.time() * 1000

    other = write_csv(tmp_path / "other.csv", some_payments(10, seed=1))
    refused = reprise("feed", other, *app.arguments)
    assert refused.status == 1 and "--id-prefix" in refused.err
    assert reprise("feed", other, "--id-prefix", "other-", *app.arguments).status == 0

    app.start_worker()
    reprise("backtest", file, "--out", tmp_path, *app.arguments)
    served = {prediction["id"]: prediction for prediction in app.read("predictions", at_least=3010)}
    assert [served.pop(str(number)) for number in range(3000)] == read_lines(tmp_path / "predictions.jsonl")
    assert sorted(served) == [f"other-{number}" for number in range(10)]
    assert [letter["payload"] for letter in app.read("dead-letters")] == ["a short row"] * 2


def test_it_answers_requests_and_sends_no_other_label(application, tmp_path):
    app, rows = application(topology="leaf-shift"), some_payments(800)
    app.start_worker()
    result = reprise("feed", write_csv(tmp_path / "rows.csv", rows), "--labels", "requested", *app.arguments)
    assert result.status == 0, result.err

    answers = {label["id"]: label["label"] for label in app.read("labels")}
    assert 0 < len(answers) < len(rows)
    assert answers == {request["id"]: rows[int(request["id"])]["label"] for request in app.read("label-requests")}
    late = [prediction for prediction in app.read("predictions", at_least=800) if int(prediction["id"]) >= 400]
    assert sum(prediction["label"] == rows[int(prediction["id"])]["label"] for prediction in late) > 300


def test_it_waits_for_a_new_topics_leader(application, tmp_path, monkeypatch):
    ask, refusals = FeedConsumer._ask_watermarks, [KafkaException(KafkaError(KafkaError.NOT_LEADER_FOR_PARTITION))] * 2

    def leaderless_at_first(watch, topic):
        if refusals:
            raise refusals.pop()
        return ask(watch, topic)

    monkeypatch.setattr(FeedConsumer, "_ask_watermarks", leaderless_at_first)
    app = application()
    result = reprise("feed", write_csv(tmp_path / "rows.csv", some_payments(10)), *app.arguments)
    assert (result.status, refusals) == (0, []), result.err
    assert len(app.read("labels", at_least=10)) == 10


def test_a_worker_learns_from_the_files_times_as_the_backtest_does(application, tmp_path):
    app, hours = application(), [n * 5 + n * n % 3 for n in range(1500)]
    rows = [{"timestamp": 1_500_000_000 + 3600 * hour, "x": 1.5, "label": hour // 12 % 2} for hour in hours]
    file = write_csv(tmp_path / "rows.csv", rows)
    assert reprise("feed", file, *app.arguments).status == 0
    assert min(record.timestamp()[1] for record in app.records("instances")) > (time.time() - 3600) * 1000

    app.start_worker()
    reprise("backtest", file, "--out", tmp_path, *app.arguments)
    served = sorted(app.read("predictions", at_least=len(rows)), key=lambda prediction: int(prediction["id"]))
    assert served == read_lines(tmp_path / "predictions.jsonl")
    assert sum(one["label"] == str(row["label"]) for one, row in zip(served[1000:], rows[1000:], strict=True)) > 450
