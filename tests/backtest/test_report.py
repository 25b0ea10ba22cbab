import json
import random
import re
import tomllib

from selenium.webdriver import Keys

from load_tests.harness.waiting import wait_for
from stream_app.monitoring.pages.rendering import change
from tests.browser import MARKUP, as_phone, assert_fits_a_phone, assert_sound, chromium, click, shown_rows, texts
from tests.commands import read_lines, reprise, some_payments, write_csv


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
        headings |= {"Q statistic", "Classes over time", "Classes", "Labels spent", f"Model model {MARKUP}"}
        assert any("mean error" in tile for tile in texts(page, ".tile"))
        assert headings <= set(texts(page, "h2:not([hidden] *)"))
        assert {"leaf-shift", "referee", "default", "majority class", "last label"} <= set(texts(page, ".legendtext"))
        assert f"<b>fraud {MARKUP}" in texts(page, "td")
        assert any(tick.startswith("<b>fraud <b") for tick in texts(page, ".ytick"))

        page.get((tmp_path / "referee" / "report.html").as_uri())
        assert_sound(page)
        assert any(f"amount {MARKUP}" in cell for cell in texts(page, "td"))


def stores(count):
    """30 stores with 4% fraud, which the amount shows in all but store-27. Half-way, one card starts to dominate."""
    chance = random.Random(0)
    for row in range(count):
        store, is_fraud = f"store-{chance.choice([1, chance.randint(1, 30)]):02}", chance.random() < 0.04
        card = 4 * 10**15 + (7 if row > count / 2 and chance.random() < 0.5 else chance.randrange(900))
        features = {"amount": chance.gauss(4 * (is_fraud and store != "store-27"), 1), "card": f"card{card}"}
        yield {
            "model": store,
            "timestamp": 1_767_225_600 + 600 * row,
            **features,
            "label": ["legit", "fraud"][is_fraud],
        }


def test_a_rare_class_leads_and_its_threshold_gives_what_the_report_promised(tmp_path):
    rows = list(stores(24_000))
    file = write_csv(tmp_path / "stores.csv", rows)
    assert reprise("backtest", file, "--out", tmp_path).status == 0
    with chromium() as page:
        page.get((tmp_path / "report.html").as_uri())
        assert_sound(page)
        assert [tile.split("\n")[0][:6] for tile in texts(page, ".tile")[:2]] == ["Recall", "Precis"]
        assert {"Time (UTC)", "Recall", "False alarms"} == set(texts(page, ".xtitle"))
        assert shown_rows(page, "feature-table")[0] == "amount"
        first = texts(page, "#setting")
        page.find_element("id", "slider").send_keys(Keys.LEFT * 7)
        [setting], [option], [outcome] = (texts(page, name) for name in ("#setting", "#option", "#outcome"))
        assert [setting] != first
        assert option == f"--set decision.thresholds.fraud={tomllib.loads(setting)['decision']['thresholds']['fraud']}"

        pairs = list(zip(read_lines(tmp_path / "predictions.jsonl"), rows, strict=True))
        recalls = {
            name: sum(it["label"] == "fraud" for it in found) / len(found)
            for name in {row["model"] for row in rows}
            if (found := [it for it, row in pairs if (row["model"], row["label"]) == (name, "fraud") and it["label"]])
        }
        listed = shown_rows(page, "model-table")
        assert [recalls[name] for name in listed] == sorted(recalls.values())[:10] and "store-27" in listed
        assert texts(page, "#model") == [f"Model {listed[0]}"]
        assert "10 of 30 models shown" in texts(page, "#models .more")[0]
        click(page, "#models .more button")
        click(page, "#model-table th:first-child")
        assert shown_rows(page, "model-table") == [f"store-{number:02}" for number in range(1, 31)]
        for _ in range(2):
            click(page, "#model-table th:nth-child(2)")
        click(page, "#model-table a")
        wait_for(lambda: texts(page, "#model") == ["Model store-01"], "the largest model to open")
        assert re.search(r"card=#[0-9a-f]{6}", texts(page, "#drift-table")[0])
        assert all(words in texts(page, "#drifts")[0] for words in ("reprise digest VALUE", "features.reveal"))
        as_phone(page)
        assert_fits_a_phone(page)

    assert reprise("backtest", file, "--out", tmp_path, *option.split()).status == 0
    fraud = json.loads((tmp_path / "summary.json").read_text())["classes"]["fraud"]
    caught, positives, false_alarms = map(
        int, re.search(r"(\d+) of (\d+).*?(\d+) false", outcome.replace(",", "")).groups()
    )
    assert (fraud["recall"], fraud["predicted"]) == (caught / positives, caught + false_alarms)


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
    before, after = map(float, re.search(r">([\d.]+)% → ([\d.]+)%", page).groups())
    assert before < 10 and after > 20
    assert "<h2>Concepts" not in page


def test_a_small_move_gets_the_digits_that_show_it():
    assert (change(80.123, 108.4), change(0.90812, 0.90838)) == ("80.1 → 108", "0.9081 → 0.9084")
