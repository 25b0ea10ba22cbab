import json

import pytest

from stream_app import Reprise
from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.redaction import UNREADABLE, redacted
from stream_app.settings.loading import load_topology
from tests.commands import reprise

FEATURES = {"amount": 3, "card": {"holder": "A. Buyer", "country": "NL"}}
FILTERS = [{"features.ignore": "card.holder"}, {"features.allow": ["amount", "card.country"]}]
KEPT = {"amount": 3, "card": {"country": "NL"}}


def shown(settings, record, kind=INSTANCE):
    payload = record if isinstance(record, bytes) else json.dumps(record).encode()
    return redacted(load_topology("static", settings), kind, payload)


@pytest.mark.parametrize("settings", FILTERS)
class TestEachFilter:
    def test_the_other_features_stay(self, settings):
        assert json.loads(shown(settings, {"id": 7, "features": FEATURES})) == {"id": 7, "features": KEPT}

    def test_so_they_do_where_the_whole_message_is_the_features(self, settings):
        mapped = settings | {"messages.instances.features": ".", "messages.instances.id": "txn.id"}
        assert json.loads(shown(mapped, {"txn": {"id": 7}} | FEATURES)) == {"txn": {"id": 7}} | KEPT

    @pytest.mark.parametrize(
        "record",
        [
            FEATURES,
            {"feature": FEATURES},
            {"features": json.dumps(FEATURES)},
            {"id": FEATURES},
            {"prediction": FEATURES},
        ],
    )
    def test_features_in_the_wrong_place_are_withheld_and_the_places_are_named(self, settings, record):
        for kind in (INSTANCE, LABEL):
            assert b"Buyer" not in shown(settings, record, kind)
            assert json.loads(shown(settings, record, kind)).keys() == record.keys()

    @pytest.mark.parametrize(
        "record", [b'{"features": {"card": {"holder": "A. Buyer"', b"\0\0\0\0\1A. Buyer", b'["A. Buyer"]']
    )
    def test_what_cannot_be_parsed_is_withheld(self, settings, record):
        assert shown(settings, record) == UNREADABLE

    def test_the_python_api_withholds_them(self, settings):
        [letter] = Reprise("static", settings).process([{"features": FEATURES}]).dead_letters
        assert json.loads(letter["payload"]) == {"features": KEPT}


def test_lists_keep_their_places():
    record = {"features": {"v": [1, 2, 3], "tags": ["a", "b"], "items": [{"name": "x", "price": 1}]}}
    kept = json.loads(shown({"features.ignore": ["v.1", "tags", "*.name"]}, record))
    assert kept == {"features": {"v": [1, None, 3], "items": [{"price": 1}]}}


def test_without_a_filter_the_record_is_as_it_came():
    assert shown({}, b"A. Buyer") == b"A. Buyer"


@pytest.mark.parametrize("option", [["--set", "features.ignore=holder"], ["--ignore", "holder"]])
def test_a_backtest_withholds_them(tmp_path, option):
    rows = ["1,A. Buyer,3,x"] * 50 + ["2,A. Buyer,3,x,surplus", f"{'9' * 2000}x,A. Buyer,3,x"]
    (tmp_path / "rows.csv").write_text("\n".join(["id,holder,amount,label", *rows]))
    reprise("backtest", tmp_path / "rows.csv", "--topology", "static", "--out", tmp_path / "out", *option)
    letters = (tmp_path / "out" / "dead-letters.jsonl").read_text()
    assert len(letters.splitlines()) >= 2 and "Buyer" not in letters
