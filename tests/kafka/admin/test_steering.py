import json

from load_tests.harness.waiting import wait_for
from tests.commands import reprise, write_csv
from tests.kafka.operating import command, failures
from tests.schemas import assert_valid

MODEL = "eu\x1b[2J"


class Stream:
    """Instances for one model whose class is `high` above 5, or for bad labels the other way round."""

    def __init__(self, app):
        self.app, self.count = app, 0

    def send(self, rows, labels=None):
        """Returns their predictions, once their labels are in too."""
        ids = range(self.count, self.count + rows)
        self.count += rows
        self.app.send("instances", ({"id": row, "model": MODEL, "features": {"x": row % 10 + 0.5}} for row in ids))
        predictions = self.app.read("predictions", self.count)[-rows:]
        if labels:
            scored = self.shown()["served"]["labelled"] + rows
            self.app.send("labels", ({"id": row, "model": MODEL, "label": labels[row % 10 >= 5]} for row in ids))
            wait_for(lambda: self.shown()["served"]["labelled"] == scored, "the labels to be scored")
        return predictions

    def probe(self):
        predictions = self.send(10)
        return predictions[0]["label"], predictions[-1]["label"], predictions[0]["version"]

    def shown(self):
        return json.loads(command(self.app, "models", "show", MODEL, "--json").out)


def test_warm_start_freeze_and_rollback_hold_across_restarts(application, tmp_path):
    same_member = "kafka.group.instance.id=one"  # so that a restart need not wait out a killed worker's session
    app = application("shards=2", "worker.partitions=1", "models.checkpoint_every=500", same_member, topology="static")
    stream, good, bad = Stream(app), ("low", "high"), ("high", "low")
    history = [{"x": row % 10 + 0.5, "label": good[row % 10 >= 5]} for row in range(400)]
    saved, file = tmp_path / "history.model", write_csv(tmp_path / "history.csv", history)
    assert reprise("backtest", file, "--out", tmp_path / "out", "--save", saved, "--topology", "static").status == 0

    # A warm start: the very first prediction is the saved model's.
    assert command(app, "models", "import", saved, "--model", MODEL, "--wait", 0).status == 0
    worker = app.start_worker()
    assert stream.probe() == (*good, 400)

    # Bad labels turn it round. Frozen, it scores good ones and does not learn them.
    stream.send(100, good)
    stream.send(490, bad)
    frozen = command(app, "models", "freeze", MODEL)
    assert (frozen.status, "\x1b" in frozen.out, "learns nothing" in frozen.out) == (0, False, True)
    worker.kill()
    worker = app.start_worker()
    stream.send(100, good)
    assert (stream.probe()[2], stream.shown()["mode"]) == (990, "frozen")

    refused = command(app, "models", "rollback", MODEL, "--to", 123)
    assert (refused.status, "It can go back to version 500" in refused.err) == (1, True)
    assert "back at version 500" in command(app, "models", "rollback", MODEL).out
    assert worker.stop() == 0

    # With no worker a command waits in Kafka, and the state can still be read.
    unanswered = command(app, "models", "unfreeze", MODEL, "--wait", 0.2)
    assert (unanswered.status, "will be applied once" in unanswered.err) == (1, True)
    assert command(app, "models", "export", MODEL, tmp_path / "exported.model").status == 0
    assert "strategy.kind" in failures(command(app, "check", overrides=["strategy.kind=retraining"]))[0]
    app.start_worker()
    assert stream.probe() == (*good, 500)
    stream.send(10, good)
    assert stream.probe() == (*good, 510)

    assert "version 500" in command(app, "models", "import", tmp_path / "exported.model", "--model", "copy").out
    listed = [line.split() for line in command(app, "models", "list").out.splitlines()[1:]]
    assert {row[0]: (row[2], row[4]) for row in listed} == {
        "eu\\x1b[2J": ("running", "510"),
        "copy": ("running", "500"),
    }
    assert "rolls back to       500, 0\n" in command(app, "models", "show", MODEL).out

    events = [event for event in app.read("drift_events") if event["kind"] == "control"]
    assert_valid("drift-events", events)
    assert [(event["command"], event["applied"]) for event in events] == [
        ("import", True),
        ("freeze", True),
        ("rollback", False),
        ("rollback", True),
        ("unfreeze", True),
        ("import", True),
    ]


def test_a_wrong_name_or_file_is_refused_before_anything_is_sent(application, tmp_path):
    app = application(topology="static")
    (tmp_path / "notes").write_text("not a model")
    assert "not a model from" in command(app, "models", "import", tmp_path / "notes").err
    assert f"no application named {app.topology.name}" in command(app, "models", "freeze", "default").err
    assert not app.partitions("control")
