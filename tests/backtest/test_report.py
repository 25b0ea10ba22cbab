import re

from stream_app.monitoring.pages.rendering import change
from tests.browser import MARKUP, assert_sound, chromium, texts
from tests.commands import reprise, some_payments, write_csv


def test_the_report_opens_offline_and_keeps_users_text_as_text(tmp_path):
    rows = [
        {"model": f"model {MARKUP}" if number > 20 else "few", f"amount {MARKUP}": row.pop("amount"), **row}
        | {"label": f"<b>{row['label']} {MARKUP}"}
        for number, row in enumerate(some_payments(3200))
    ]
    file = write_csv(tmp_path / "<i class=pwned>.csv", rows)
    result = reprise(
        "backtest", file, "--out", tmp_path, "--label-delay", 50, "--compare", "leaf-shift,referee,default"
    )
    assert result.status == 0, result.err
    assert reprise("backtest", file, "--out", tmp_path / "referee", "--topology", "referee").status == 0

    with chromium() as page:
        page.get((tmp_path / "report.html").as_uri())
        assert_sound(page)
        assert texts(page, "h1") == [file.name]
        headings = {"Accuracy over time", "Concepts", "Error of each concept", "Leaf distance", "Side by side"}
        headings |= {
            "Q statistic",
            "Classes over time",
            "Precision and recall",
            "Labels spent",
            f"Model model {MARKUP}",
        }
        assert texts(page, "h2")[0] == "Side by side"
        assert "mean error" in texts(page, ".tile")[1]
        assert headings <= set(texts(page, "h2"))
        assert {"leaf-shift", "referee", "default", "majority class", "last label"} <= set(texts(page, ".legendtext"))
        assert f"<b>fraud {MARKUP}" in texts(page, "td")
        assert any(tick.startswith("<b>fraud <b") for tick in texts(page, ".ytick"))

        page.get((tmp_path / "referee" / "report.html").as_uri())
        assert_sound(page)
        assert any(f"amount {MARKUP}" in cell for cell in texts(page, "td"))


def test_a_file_with_no_labels_has_a_report_too(tmp_path):
    file = write_csv(tmp_path / "rows.csv", [{"x": number} for number in range(20)])
    result = reprise("backtest", file, "--out", tmp_path, "--label-column", "none", "--compare", "static,referee")
    assert result.status == 0, result.err
    assert "no row has a label" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_monitors_report_shows_the_errors_that_confirm_a_drift(tmp_path):
    rows = [row | {"guess": "fraud" if row["amount"] > 84 else "legit"} for row in some_payments(4000)]
    options = "--topology", "monitor", "--prediction-column", "guess", "--label-delay", 250
    assert reprise("backtest", write_csv(tmp_path / "rows.csv", rows), "--out", tmp_path, *options).status == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    before, after = map(float, re.search(r"<td>([\d.]+)% → ([\d.]+)%", page).groups())
    assert before < 10 and after > 20
    assert "<h2>Concepts" not in page


def test_a_small_move_gets_the_digits_that_show_it():
    assert (change(80.123, 108.4), change(0.90812, 0.90838)) == ("80.1 → 108", "0.9081 → 0.9084")
