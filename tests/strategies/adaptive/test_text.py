"""Free text under the default strategy: word vectors, other tables, other scripts, and near-copies."""

import json
import subprocess
import sys
import unicodedata
from itertools import product
from random import Random

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models

from stream_app import Reprise
from stream_app.core.state.packing import pack, unpack
from stream_app.engine.engine import Engine
from stream_app.engine.models.admission import Admission
from stream_app.errors import SettingsError
from stream_app.events.features import embedding
from stream_app.settings.loading import load_topology
from tests.messages import batch_of
from tests.strategies.streams import accuracy, gauges_after, mail, messages, run

SEEN = {
    "billing": "invoice payment refund charged",
    "travel": "flight airport luggage hotel",
    "health": "doctor fever hospital medicine",
}
UNSEEN = {
    "billing": "bill paid money fee",
    "travel": "plane trip airline vacation",
    "health": "nurse illness clinic drug",
}
NO_VECTORS = {"features.word_vectors": "none"}


def tickets(topics, count, seed=0):
    random = Random(seed)
    queues = random.choices(list(topics), k=count)
    return [
        {"text": " ".join(["i need some help with", *random.sample(topics[it].split(), 2)]), "label": it}
        for it in queues
    ]


def taught(settings, topics=SEEN):
    reprise = Reprise("default", settings)
    reprise.process(messages(tickets(topics, 40)))
    return reprise


def share_right(reprise, topics, name="q"):
    rows = tickets(topics, 60, seed=1)
    asked = [{"id": f"{name}{at}", "features": {"text": row["text"]}} for at, row in enumerate(rows)]
    return np.mean(
        [it["label"] == row["label"] for it, row in zip(reprise.process(asked).predictions, rows, strict=True)]
    )


def table_in(folder, *languages):
    """The words of one queue lie close together, whatever their language."""
    random, vocabulary = np.random.default_rng(0), {"[UNK]": 0}
    centres, vectors = {queue: random.normal(size=24) for queue in SEEN}, [np.zeros(24)]
    for language, queue in product(languages, SEEN):
        for word in language[queue].split():
            vocabulary[word] = len(vocabulary)
            vectors.append(centres[queue] + random.normal(0, 0.3, 24))
    Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]")).save(str(folder / "tokenizer.json"))
    save_file({"embeddings": np.array(vectors, np.float32)}, folder / "model.safetensors")
    return {"features.word_vectors": str(folder)}


def test_words_that_no_label_had_are_understood():
    assert share_right(taught({}), UNSEEN) > 0.9
    assert share_right(taught(NO_VECTORS), UNSEEN) < 0.5


def test_another_table_carries_what_was_learned_into_another_language(tmp_path):
    finnish = {"billing": "lasku maksu hyvitys", "travel": "lento matka laukku", "health": "kuume sairaala lääke"}
    assert share_right(taught(table_in(tmp_path, SEEN, finnish)), finnish) == 1
    assert share_right(taught({}), finnish) < 0.7


def test_a_model_records_its_table_and_relearns_under_another(tmp_path):
    def after(engine, settings, events):
        topology = load_topology("default", settings)
        engine = (
            Engine.restore(topology, ((part.name, part.read()) for part in engine.parts()))
            if engine
            else Engine(topology)
        )
        outputs = engine.process(batch_of(topology, events, range(len(events))))
        return engine, outputs.predictions.messages(), engine.model_statistics("default")["gauges"]["word_table"]

    def named(prefix, rows):
        return [message | {"id": f"{prefix}{message['id']}"} for message in messages(rows)]

    other, waiting, unseen = table_in(tmp_path, SEEN, UNSEEN), named("w", tickets(SEEN, 30)), tickets(UNSEEN, 30)
    engine, _, first = after(None, {}, named("a", tickets(SEEN, 60)) + waiting[::2])
    engine, _, kept = after(engine, other, named("b", tickets(SEEN, 1))[:1] + waiting[1::2])
    engine, served, second = after(engine, other, named("c", tickets(SEEN, 60)) + named("d", unseen)[::2])
    assert 0 < first == kept != second > 0
    assert [json.loads(it)["label"] for it in served[60:]] == [row["label"] for row in unseen]


@pytest.mark.parametrize("damage", ["tokenizer.json", "model.safetensors", None])
def test_a_table_that_cannot_be_read_is_refused_at_the_start(tmp_path, damage):
    if damage:
        table_in(tmp_path, SEEN)
        (tmp_path / damage).write_text("version https://git-lfs")
    with pytest.raises(SettingsError, match=r"features\.word_vectors: .*(cannot be read|must be a folder)"):
        Reprise("default", {"features.word_vectors": str(tmp_path)})


def test_batches_restores_and_a_full_cache_change_nothing(monkeypatch):
    random = Random(0)
    rows = [
        row | {"more": " ".join("".join(random.choices("aeioklnst", k=5)) for _ in range(40))}
        for row in mail((200, ["gas", "legal"]))
    ]
    events = list(messages(rows, delay=20))
    whole = Reprise().process(events)
    monkeypatch.setattr(embedding, "CACHED_WORDS", 16 * embedding.MOST_WORDS)
    reprise, parts = Reprise(), []
    for start in range(0, len(events), 23):
        parts.append(reprise.process(events[start : start + 23]))
        reprise = Reprise.load(reprise.save()) if start % 4 == 0 else reprise
    assert [it for part in parts for it in part.predictions] == whole.predictions
    assert [it for part in parts for it in part.label_requests] == whole.label_requests


def test_names_numbers_and_addresses_leave_no_trace_in_a_vector():
    def has_vectors(value):
        return gauges_after([{"value": value, "label": at % 2} for at in range(20)], "default", {})["word_table"] > 0

    assert has_vectors("please close my old account")
    assert not has_vectors("Ada King Lovelace")
    assert not has_vectors("4111 1111 1111 1111 12")

    def vector(text):
        source = embedding.FreeTexts(np.arange(2), np.ones(1, bool), np.zeros(1, np.int32), embedding.Texts.of([text]))
        return embedding.Embedder("english").embed(source, np.zeros(1, np.int64)).tolist()

    assert vector("close 4111 1111 of ada.king@example.com xq7f3a zbigniewkrzyszczak now") == vector("close of now")
    assert vector("close it now") != vector("close of now")


def test_a_worker_without_free_text_loads_no_table():
    code = """if True:
        import sys
        from stream_app.agents.warm_up import load_topology, warm_up
        warm_up(load_topology("default"))
        sys.exit("tokenizers" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "letters",
    [(0x0E01, 0x0E2F), (0x0E99, 0x0EA3), (0x1780, 0x17A3), (0x1000, 0x1021)],
    ids=["thai", "lao", "khmer", "burmese"],
)
def test_scripts_without_spaces_are_learned(letters):
    random, alphabet = Random(0), list(map(chr, range(*letters)))
    shared, *own = (["".join(random.choices(alphabet, k=random.randint(3, 6))) for _ in range(15)] for _ in range(4))
    queues = random.choices(range(3), k=400)
    rows = [{"text": "".join(random.sample(own[it], 3) + random.sample(shared, 4)), "label": str(it)} for it in queues]
    assert accuracy(run(rows, "default"), rows, 200) > 0.95


def test_classes_are_one_whatever_their_unicode_form():
    name = "Rückgabe"
    decomposed = unicodedata.normalize("NFD", name)
    rows = [{"x": at % 2, "label": (name, "other", decomposed, "other")[at % 4]} for at in range(100)]
    result = run(rows, "default", f"decision.thresholds.{decomposed}=0.6")
    assert result.summary["classes"].keys() == {name, "other"}
    assert result.summary["accuracy"] > 0.9


@pytest.mark.parametrize("kind", ["text", "embedding"])
def test_requests_do_not_pile_onto_near_copies_of_one_message(kind):
    """A third of the stream is one message that no queue fits, and so is always the most uncertain."""
    random, rows, queues = np.random.default_rng(0), [], ["gas", "legal", "social"]
    centres = dict(zip([*queues, "copy"], random.normal(0, 0.15, (4, 256)), strict=True))
    for at, row in enumerate(mail((3000, queues))):
        is_copy, vector = at > 300 and random.random() < 0.33, centres[row["label"]] + random.normal(size=256)
        if is_copy:
            row = {"body": f"the site is down again, case {at}", "label": random.choice(queues)}
            vector = centres["copy"] + random.normal(0, 0.02, 256)
        rows.append((is_copy, row if kind == "text" else {"v": vector.tolist(), "label": row["label"]}))
    requests = run(
        [row for _, row in rows], "default", "labelling.budget=0.1", delay=50, labels="requested"
    ).label_requests
    chosen, audits = (
        [rows[int(it["id"])][0] for it in requests if (it["reason"] == "audit") == want] for want in (False, True)
    )
    assert np.mean(chosen) < 0.2 < np.mean(audits)
    assert len(requests) > 240


def test_a_template_that_every_message_shares_holds_no_request_back():
    def distances(note):
        values = np.random.default_rng(0).normal(size=3000).tolist()
        rows = [{"x": x, "note": note, "label": str(x > 0)} for x in values]
        requests = run(rows, "default", "labelling.budget=0.1", labels="requested").label_requests
        return [abs(values[int(it["id"])]) for it in requests if it["reason"] == "uncertain"]

    templated, plain = distances("alert from sensor"), distances("alert")
    assert len(templated) > 0.9 * len(plain) > 150
    assert np.median(templated) < 1.5 * np.median(plain) < 0.6


def test_a_stored_class_in_decomposed_form_takes_the_labels_of_its_composed_one():
    topology = load_topology("default")
    before, after = Admission(topology), Admission(topology)
    code = before.code(before.model("default"), "Ru\u0308ckgabe")
    after.restore(unpack(pack(before.state())))
    assert (after.code(0, "Rückgabe"), after.class_names) == (code, ["Ru\u0308ckgabe"])
