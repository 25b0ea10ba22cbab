import math
import random

import numpy as np
import pytest

from stream_app.core.rows import Column, Term
from stream_app.events.batch import EVENT
from stream_app.events.decoding.decoder import Decoder
from stream_app.events.features.encoder import Encoder
from stream_app.events.features.names import feature_name, feature_types
from stream_app.events.features.schema import new_schema
from stream_app.settings.loading import load_topology


class Encoded:
    """Rows as {feature name: value}, without what is missing."""

    def __init__(self, features, **settings):
        settings = {"reveal": "*"} | settings
        topology = load_topology("static", {f"features.{key}": value for key, value in settings.items()})
        table = Decoder(topology).instance_documents([{"id": 1, "features": one} for one in features]).table
        encoder, events = Encoder(topology.features), np.zeros(len(features), EVENT)
        events["row"] = order = np.arange(len(features), dtype=np.int32)
        encoder.begin(table.cells, events, np.zeros(len(features), np.int32))
        self.schema = encoder.encode(new_schema(), order, 0, len(features))
        self.types, self.tally, self.spans = feature_types(self.schema), encoder.state(), encoder.rows.spans
        self.rows = [self._named(encoder.rows, *span.item()[:4]) for span in self.spans]

    def _named(self, rows, numbers_at, terms_at, width, term_count):
        numbers, terms = rows.numbers[numbers_at:][:width].tolist(), rows.terms[terms_at:][:term_count]
        assert len(set(terms["index"])) == len(terms)
        named = {self._name(Column(at)): x for at, x in enumerate(numbers) if not math.isnan(x)}
        return named | {self._name(Term(term["index"])): term["value"] for term in terms}

    def _name(self, feature):
        return feature_name(self.schema, feature, len(self.spans))


def test_each_type_is_inferred():
    encoded = Encoded([{"amount": 42.5, "new": True, "shop": "Books", "memo": "Gift wrap, gift!", "zip": "02134"}])
    assert encoded.types == {"amount": "number", "new": "number", "shop": "category", "memo": "text", "zip": "category"}
    assert encoded.rows == [{"amount": 42.5, "new": 1, "shop=books": 1, "memo:gift": 2, "memo:wrap": 1, "zip=02134": 1}]


def test_a_quoted_number_is_the_number_and_other_text_is_missing_and_counted():
    encoded = Encoded([{"x": value} for value in (1, 2, "42.5", "7", "n/a", "oops", 3)])
    assert encoded.rows == [{"x": 1}, {"x": 2}, {"x": 42.5}, {"x": 7}, {}, {}, {"x": 3}]
    assert encoded.tally["unreadable"] == 2


def test_a_first_value_that_is_null_or_astray_does_not_fix_the_type():
    encoded = Encoded([{"x": "n/a", "y": "pending", "z": 1}] + [{"x": 1, "y": 2, "z": "red"}] * 3)
    assert encoded.rows[-1] == {"x": 1, "y": 2, "z=red": 1}


@pytest.mark.parametrize("value", [None, math.nan, math.inf, 1e200, 1e15])
def test_a_wild_number_is_missing(value):
    encoded = Encoded([{"x": 1.5}] * 40 + [{"x": value}, {"x": 2.5}])
    assert encoded.rows[-2:] == [{}, {"x": 2.5}]


def test_a_true_change_of_scale_is_soon_believed():
    assert Encoded([{"x": 1.5}] * 40 + [{"x": 2.0**30}] * 5).rows[-1] == {"x": 2.0**30}


def test_a_category_is_the_same_however_its_number_is_spelled():
    encoded = Encoded([{"c": value} for value in (7, 7.0, "7", "7.0", "07", -7)], types={"c": "category"})
    assert [list(row) for row in encoded.rows] == [["c=7"]] * 4 + [["c=07"], ["c=-7"]]


def test_declared_types_win():
    types = {"n": "number", "words": "bag", "t": "text"}
    encoded = Encoded([{"n": "12", "words": {"a": 2.5, "b": 0}, "t": "a-b"}], types=types)
    assert encoded.rows == [{"n": 12, "words.a": 2.5, "t:a": 1, "t:b": 1}]
    assert encoded.spans["width"].tolist() == [1]


def test_addresses_are_single_terms_and_fields_keep_their_words_apart():
    row = {"to": "Ann.Lee@example.org, <bo+x@mail.example.org>.", "body": "ann\u2019s Café 東京 @bo 3.5", "s": "ann"}
    assert list(Encoded([row]).rows[0]) == [
        *["to:ann.lee@example.org", "to:bo+x@mail.example.org"],
        *["body:ann", "body:s", "body:café", "body:東", "body:京", "body:bo", "body:3", "body:5", "s=ann"],
    ]


def test_an_absent_number_is_missing_but_a_bags_keys_are_terms():
    rng = random.Random(0)
    rows = [{"amount": row + 0.5, "words": {f"w.{rng.randrange(500)}": 2 for _ in range(5)}} for row in range(50)]
    encoded = Encoded([*rows, {"words": {"w.new": 3}}])
    assert encoded.rows[-1] == {"words.w.new": 3}
    assert encoded.spans["width"][-2:].tolist() == [1, 0]
    assert {kind for name, kind in encoded.types.items() if name != "amount"} == {"bag"}


def test_a_measurement_among_a_bags_keys_stays_a_number():
    rows = [{"amount": row + 0.5} | {f"w{5 * row + key}": 1 for key in range(5)} for row in range(50)]
    assert [name for name, kind in Encoded(rows).types.items() if kind == "number"] == ["amount"]


def test_a_wide_table_of_flags_is_a_bag_and_one_of_measurements_is_not():
    assert set(Encoded([{f"w{key}": int(key == 3) for key in range(100)}]).types.values()) == {"bag"}
    rows = [{f"s{key}": row * (key + 0.5) for key in range(100)} for row in range(5)]
    assert set(Encoded(rows).types.values()) == {"number"}


def test_the_schema_stops_growing_at_its_bounds():
    def sizes(rows):
        features = [{"text": f"order n{row}", "bag": {f"k{row}": 1}} for row in range(rows)]
        encoded = Encoded(features, max_terms=64)
        assert encoded.tally["over_max_terms"] > 0
        assert encoded.spans["term_count"][-1] >= 2
        return [array.nbytes for array in encoded.schema]

    assert sizes(300) == sizes(3000)


def test_numbers_past_the_bound_on_columns_become_terms():
    encoded = Encoded([{"a": 1.5, "b": 2.5}], max_columns=1)
    assert (encoded.rows, encoded.spans["width"][0], encoded.tally["over_max_columns"]) == (
        [{"a": 1.5, "b": 2.5}],
        1,
        1,
    )


@pytest.mark.parametrize(
    "spelling",
    ["Cafe\u0301 ﬁle 12", "ＣＡＦÉ\u3000ｆｉｌｅ １２", "ca\xadfé\xa0file\u200b 12", " " * 250 + "cafe\u0301 file 12"],  # noqa: RUF001
)
def test_every_unicode_spelling_gives_the_same_words(spelling):
    assert Encoded([{"memo": spelling}]).rows == [{"memo:café": 1, "memo:file": 1, "memo:12": 1}]


def test_a_megabyte_of_combining_marks_is_not_quadratic():
    assert Encoded([{"memo": "a" + "\u0301\u0316" * 250_000}]).types == {"memo": "category"}


def test_a_run_of_thai_gives_its_trigrams_and_ends_where_the_script_does():
    (row,) = Encoded([{"memo": "ขอคืนrefundค่ะ ok"}]).rows
    assert {name.removeprefix("memo:") for name in row} == {"ขอคืน", "ขอค", "อคื", "คืน", "refund", "ค่ะ", "ok"}


def test_a_short_thai_value_is_a_category_and_hindi_and_georgian_words_stay_whole():
    encoded = Encoded([{"town": "เชียงใหม่", "memo": "नमस्ते გამარჯობა"}])
    assert encoded.rows == [{"town=เชียงใหม่": 1, "memo:नमस्ते": 1, "memo:გამარჯობა": 1}]


def test_a_field_is_never_taken_for_an_object_with_a_similar_name():
    row = {f"x{at}": at + 0.5 for at in range(9)} | {
        "v": [1.5, [2.5]],
        "ab1": 3.5,
        "ab2": {"c": 4.5},
        "ab0": {"c": 5.5},
    }
    [encoded] = Encoded([row]).rows
    assert list(encoded.items())[9:] == [("v.0", 1.5), ("v.1.0", 2.5), ("ab1", 3.5), ("ab2.c", 4.5), ("ab0.c", 5.5)]
    assert Encoded([row]).schema.counts["groups"] == 5
