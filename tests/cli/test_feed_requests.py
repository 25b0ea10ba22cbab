import orjson

from tests.commands import reprise
from tests.strategies.streams import mail


def test_mail_is_filed_through_a_shift_with_requested_labels_alone(application, tmp_path):
    app = application("strategy.training_size=40", topology="leaf-shift")
    rows = mail((400, ["gas", "legal"]), (400, ["social", "hiring"]))
    file = tmp_path / "mail.jsonl"
    file.write_bytes(b"\n".join(map(orjson.dumps, rows)))
    app.start_worker()
    result = reprise("feed", file, "--labels", "requested", *app.arguments)
    assert result.status == 0, result.err

    served = {int(prediction["id"]): prediction["label"] for prediction in app.read("predictions", at_least=800)}
    requested = sorted(int(request["id"]) for request in app.read("label-requests"))
    assert sorted(int(label["id"]) for label in app.read("labels")) == requested
    assert requested[:40] == list(range(40))
    assert len(requested) == 80
    assert requested[40] > 380
    (drift,) = (event for event in app.read("drift-events") if event["kind"] == "drift")
    assert (drift["evidence"], drift["to_concept"]) == ("inputs", 1)
    assert all(served[number] == rows[number]["label"] for number in range(600, 800))
