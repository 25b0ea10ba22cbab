import pytest

from stream_app.backtest.files.source import FileError
from tests.commands import read

FEBRUARY_1, FEBRUARY_13 = 1_706_745_600_000, 1_707_782_400_000


def times(tmp_path, *values, **options):
    return read(tmp_path / "rows.csv", "timestamp;x;label\n" + "".join(f"{value};1;a\n" for value in values), **options)


@pytest.mark.parametrize(
    "values",
    [
        ("2024-02-01", "2024-02-13T00:00:00Z"),
        ("2024-02-01 05:30:00+05:30", "2024-02-12T19:00:00-0500"),
        ("1706745600", "1707782400.0"),
        ("1706745600000", "1707782400000000"),
        ("20240201", "20240213000000"),
        ("01/02/2024", "13/02/2024 00:00"),
        ("2/1/2024 12:00 AM", "2/13/2024"),
        ("01.02.2024", "13.02.2024"),
        ("2024/02/01", "2024/02/13"),
        ("1 Feb 2024", "13 Feb 2024"),
    ],
)
def test_every_spelling_gives_the_same_instants(tmp_path, values):
    assert times(tmp_path, *values).times == [FEBRUARY_1, FEBRUARY_13]


@pytest.mark.parametrize(
    ("value", "cause", "spelling"),
    [
        ("01/02/2024", "day or the month", "%d/%m/%Y"),
        ("45323", "days", "excel"),
        ("Feb/1/24", "Cannot read", "%b/%d/%y"),
    ],
)
def test_a_doubtful_spelling_needs_the_option(tmp_path, value, cause, spelling):
    with pytest.raises(FileError, match=f"{cause}.*--time-format"):
        times(tmp_path, value)
    assert times(tmp_path, value, time_format=spelling).times == [FEBRUARY_1]


def test_time_never_goes_back_and_a_bad_one_is_a_dead_letter(tmp_path):
    found = times(tmp_path, "", 5, 3, "", "soon", 9)
    assert found.times == [5000, 5000, 5000, 5000, 9000]
    assert [(letter["offset"], letter["reason"]) for letter in found.dead_letters] == [(4, "bad_time")]
    assert "1 rows are dated before" in found.notes
