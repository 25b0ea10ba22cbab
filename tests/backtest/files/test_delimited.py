import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.backtest.files import source
from stream_app.backtest.files.source import FileError
from tests.commands import read

CLEAN = "amount,shop,gift,label\n1234.5,café,true,fraud\n-2.25,toys,false,legit\n,books,true,\n"
ROWS = [
    {"id": "0", "features": {"amount": 1234.5, "shop": "café", "gift": True}, "label": "fraud"},
    {"id": "1", "features": {"amount": -2.25, "shop": "toys", "gift": False}, "label": "legit"},
    {"id": "2", "features": {"amount": None, "shop": "books", "gift": True}, "label": None},
]
SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "clean": CLEAN,
    "gzipped": gzip.compress(CLEAN.encode(), mtime=0),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("fraud\n", "fraud\n\n  \n,,,\n") + "\n",
    "letter case": CLEAN.replace("label", "Label").replace("true", "TRUE"),
    "spaces": CLEAN.replace(",", " , "),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces after quotes": CLEAN.replace("toys,", '"toys" ,'),
    "title": "Payments\nSorted by:,date\n\n" + CLEAN,
    "header again": CLEAN.replace("legit\n", "legit\namount,shop,gift,label\n"),
    "pandas index": ",amount,shop,gift,label\n0,1234.5,café,True,fraud\n1,-2.25,toys,False,legit\n2,,books,True,\n",
    "R row names": "amount,shop,gift,label\n1,1234.5,café,TRUE,fraud\n2,-2.25,toys,FALSE,legit\n3,NA,books,TRUE,\n",
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands point": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands space": SEMICOLONS.replace(".", ",").replace("1234", "1\N{NO-BREAK SPACE}234"),
    "thousands comma": CLEAN.replace("1234.5", '"1,234.5"'),
    "accountant's minus": CLEAN.replace("-2.25", "(2.25)"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "currency before": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2.25", "($2.25)"),
    "currency after": SEMICOLONS.replace("1234.5", "1.234,50\N{NO-BREAK SPACE}€").replace("-2.25", "-2,25 €"),
    "unit": CLEAN.replace("1234.5", "1234.5 kg").replace("-2.25", "-2.25 kg"),
    "spreadsheet error": CLEAN.replace("\n,books", "\n#DIV/0!,books"),
    "separate accent": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.csv"


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(path, form):
    found = read(path, SAVED_AS[form])
    assert (found.rows, found.dead_letters) == (ROWS, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,class\n1,a\n", "no column 'label'.*'x', 'class'.*--label-column"),
        ("x,x,label\n1,2,a\n", "more than one column named 'x'"),
        ("x,label\n1,5,a\n1,7,b\n", "header .* is short"),
        ("x;label\n1,234;a\n5;b\n", "'1,234' in column 'x'.*--decimal"),
        (CLEAN.encode("cp1252"), "Line 2 .* not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04....", "workbook"),
    ],
)
def test_what_cannot_be_read_without_guessing_is_refused_by_its_cause(path, content, cause):
    with pytest.raises(FileError, match=cause):
        read(path, content)


def test_options_settle_what_is_ambiguous(path):
    assert read(path, "x;label\n1,234;a\n", decimal=",").column("x") == [1.234]
    assert read(path, "x;label\n1,234;a\n", decimal=".").column("x") == [1234]
    assert read(path, CLEAN.encode("cp1252"), encoding="cp1252").rows == ROWS
    assert read(path, CLEAN.replace(",", ":"), separator=":").rows == ROWS
    for content in (CLEAN, CLEAN.partition("\n")[2]):
        assert read(path, content, columns=["amount", "shop", "gift", "label"]).rows == ROWS


def test_codes_keep_their_spelling(path):
    found = read(path, "id,code,label\n1.0,01,1.0\n1.10,12345678901234567,01\n1e3,7,1.50\n")
    assert [(row["id"], row["label"]) for row in found.rows] == [("1", "1"), ("1.10", "01"), ("1e3", "1.50")]
    assert found.column("code") == ["01", "12345678901234567", "7"]


def test_one_code_in_a_column_of_digits_makes_codes_of_them_all(path):
    found = read(path, "postcode,count,label\n10115,0,a\n01234,10,b\nNA,7,a\n")
    assert (found.column("postcode"), found.column("count")) == (["10115", "01234", None], [0, 10, 7])
    assert "'postcode' was read as codes, because of '01234'" in found.notes


@pytest.mark.parametrize("name", ["Label Timestamp", "labelTimestamp", "label-timestamp"])
def test_a_role_is_found_however_its_words_are_joined(path, name):
    (row,) = read(path, f"_id,timestamp,{name},label\n5,2024-01-01,2024-01-02,a\n").rows
    assert row == {"id": "0", "features": {"_id": 5}, "label": "a"}


def test_na_is_missing_among_numbers_and_a_category_among_words(path):
    found = read(path, "x,region,label\nNA,NA,a\n2,EU,b\n")
    assert (found.column("x"), found.column("region")) == ([None, 2], ["NA", "EU"])


def test_cells_that_do_not_fit_their_column_are_noted(path):
    notes = read(path, "x,price,share,label\n1,$5,1%,a\nabout 2,€6.50,2%,a\n3,$7,,b\n").notes
    assert "'about 2' on line 3" in notes
    assert "'price' was read as text" in notes
    assert "'share' was read without its unit, '%'" in notes


def test_a_bad_row_is_a_dead_letter_and_keeps_its_number(path):
    found = read(path, f"x,y,label\n1,1,a\n2,b\n3,3,c,d\n4,{'4' * 2**20},a\n5,5,b\nTotal,9,\n")
    assert [row["id"] for row in found.rows] == ["0", "4"]
    assert [(letter["offset"], letter["reason"], letter["detail"][:7]) for letter in found.dead_letters] == [
        (1, "bad_row", "Line 3:"),
        (2, "bad_row", "Line 4:"),
        (3, "too_large", "Line 5:"),
        (5, "bad_row", "Line 7:"),
    ]
    assert found.dead_letters[0]["payload"] == "2,b"


def test_stray_quotes_swallow_no_rows(path):
    texts = ['"open', "plain", 'closed"', '"Hi" she said', '"never closed', "last"]
    content = "".join(f"ham\t{text}\n" for text in texts)
    assert read(path, content, columns=["label", "text"]).column("text") == texts
    assert read(path, 'text,label\n"open,a\nplain,b\n"a, b",c\n').column("text") == ['"open', "plain", "a, b"]


CELLS = st.sampled_from(
    ["1", "2.5", "-0", "1e3", "1e999", "01", "", " 7", "NA", "n/a", "true", "x", "1 2", "[1]", "9" * 16]
)
TEXTS = st.text('ab ,"\n', max_size=6).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(CELLS, TEXTS), min_size=1, max_size=12), st.integers(1, 40))
def test_chunk_boundaries_change_nothing(tmp_path, monkeypatch, rows, size):
    content = io.StringIO()
    csv.writer(content, lineterminator="\n").writerows([("x", "text", "label"), *((*row, "a") for row in rows)])
    whole = read(tmp_path / "rows.csv", content.getvalue())
    with monkeypatch.context() as patch:
        patch.setattr(source, "CHUNK_CHARACTERS", size)
        assert read(tmp_path / "rows.csv") == whole
    assert whole.column("text") == [text for _, text in rows]
