import re
import signal

import pytest

from load_tests.harness.brokers import free_port
from load_tests.harness.processes import Process
from load_tests.harness.waiting import wait_for
from load_tests.harness.workers import REPRISE
from stream_app.backtest import backtest
from stream_app.demo.payments import SEASON_ROWS
from stream_app.settings.loading import load_topology
from tests.browser import MARKUP, assert_sound, chromium, texts
from tests.commands import some_payments, write_csv


@pytest.fixture
def demo(tmp_path):
    started = []

    def start(*arguments):
        command = [*REPRISE, "demo", *map(str, arguments), "--set", f"web.port={free_port()}"]
        started.append(Process(command, tmp_path / "demo.log"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def drifts_in(seasons, name):
    result = backtest(some_payments(seasons * SEASON_ROWS), load_topology(name), label_delay=250)
    return [(event["action"], event["to_concept"]) for event in result.drift_events if event["kind"] == "drift"]


def test_the_generated_stream_has_a_drift_and_then_a_reuse():
    assert drifts_in(3, "default") == [("new", 1), ("reuse", 0)]
    first, *later = (action for action, _ in drifts_in(6, "referee"))
    assert first == "new" and "reuse" in later


def test_the_demo_shows_a_drift_and_a_reuse_and_stops_on_ctrl_c(demo):
    running = demo("--rate", 4000)
    running.wait_for_log("reuse of concept")
    running.process.send_signal(signal.SIGINT)
    assert running.wait() == 0
    assert re.search(r"keeps nothing.*kcat -C -b 127\.0\.0\.1:\d+.*new concept.*reuse of", running.log, re.DOTALL)


def test_the_demo_stops_by_itself(demo):
    running = demo("--seconds", 1, "--topology", "static")
    assert running.wait() == 0
    assert re.search(r"\d+ predictions", running.log)


def test_the_page_follows_the_worker_and_keeps_users_text_as_text(demo, tmp_path):
    rows = [
        {"model": MARKUP, f"amount {MARKUP}": row.pop("amount"), **row, "label": row["label"] + MARKUP}
        for row in some_payments(3200)
    ]
    rows[-1]["model"] = "second"
    with chromium() as page:
        running = demo(write_csv(tmp_path / "rows.csv", rows), "--rate", 1000, "--topology", "referee")
        running.wait_for_log("The worker is serving")
        page.get(re.search(r"http://\S+", running.log)[0])
        wait_for(lambda: "3,199" in texts(page, ".tile b"), "the page to refresh itself")
        assert_sound(page)
        assert texts(page, "nav a") == [MARKUP, "second"]
        assert any(f"amount {MARKUP}" in cell for cell in texts(page, "td"))
        assert texts(page, ".columns th")[:4] == ["Instances in", "3,200", "Labels in", "3,200"]
        assert texts(page, ".ytick")[-2:] == ["concept 0", "concept 1"]

        page.get(page.execute_script("return document.querySelector('nav a:last-child').href"))
        assert texts(page, "h1") == ["reprise: second"]
        assert running.stop() == 0
        wait_for(lambda: texts(page, "body.offline h1"), "the page to say that the worker has gone")
