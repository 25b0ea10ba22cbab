from load_tests.harness.waiting import wait_for
from tests.kafka.operating import command

CARD, OTHER = "4111111111111111", "5500005555555559"


def live_state(app):
    """What compaction leaves."""
    return b"".join(filter(None, {(it.partition(), it.key()): it.value() for it in app.records("state")}.values()))


def test_a_value_leaves_every_shard_and_the_state_topic_and_dead_letters_lack_what_is_ignored(application):
    settings = "shards=2", "worker.partitions=1", "features.reveal=card", "features.ignore=holder"
    app = application(*settings, "messages.instances.id=txn", topology="static")
    app.create_topics()
    app.send("instances", [{"features": {"card": OTHER, "holder": "A. Buyer"}}], key=OTHER)
    payments = [
        {"txn": row, "model": f"m{row % 6}", "features": {"card": [CARD, OTHER][row >= 30]}} for row in range(60)
    ]
    app.send("instances", payments)
    app.start_worker()
    app.read("predictions", 60)
    [letter] = app.read("dead_letters", 1)
    assert (letter["reason"], letter["payload"]) == ("missing_field", f'{{"features":{{"card":"{OTHER}"}}}}')
    assert CARD.encode() in live_state(app)

    result = command(app, "models", "forget", f"card={CARD}")
    assert (result.status, len(result.out.splitlines()), CARD in result.out) == (0, 2, False)
    wait_for(lambda: CARD.encode() not in live_state(app), "the value to leave the state topic")
    assert OTHER.encode() in live_state(app)
    assert not any(CARD.encode() in record.value() for record in app.records("control"))


def test_a_value_without_a_field_is_refused(application):
    result = command(application(), "models", "forget", CARD)
    assert (result.status, "card.pan=" in result.err) == (1, True)
