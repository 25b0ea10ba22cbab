import re
import shutil
import signal
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from hatchling.builders.wheel import WheelBuilder

from load_tests.harness.brokers import free_port
from load_tests.harness.processes import ROOT, Process
from load_tests.harness.waiting import PATIENCE_SECONDS, wait_for
from load_tests.harness.workers import REPRISE
from stream_app.backtest import backtest
from stream_app.cli.commands.demo import GENERATED_DELAY, RATE
from stream_app.cli.demo.payments import SEASON_ROWS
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


def kcat(*words, input=None):
    return subprocess.run(["kcat", *words], input=input, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize("name", ["default", "referee"])
def test_the_first_minute_has_a_drift_and_then_a_reuse(name):
    result = backtest(some_payments(50 * RATE), load_topology(name), label_delay=GENERATED_DELAY)
    first, *later = (event for event in result.drift_events if event["kind"] == "drift")
    assert SEASON_ROWS < first["position"] < 1.2 * SEASON_ROWS
    assert first["action"] != "reuse"
    assert "reuse" in [event["action"] for event in later]


def test_the_demo_shows_a_drift_and_a_reuse_lets_kcat_in_and_stops_on_ctrl_c(demo):
    running = demo("--rate", 3000)
    running.wait_for_log("The worker is serving")
    reading = re.search(r"kcat (-C -b (\S+) -t \S+)", running.log)
    kcat("-P", "-b", reading[2], "-t", "instances", input=b'{"id": "mine", "features": {"amount": 99}}')
    wait_for(lambda: b'"mine"' in kcat(*reading[1].split(), "-c", "5000", "-e"), "a prediction for kcat's instance")
    running.wait_for_log("reuse of concept")
    running.process.send_signal(signal.SIGINT)
    assert running.wait() == 0
    assert re.search(r"keeps nothing.*Drift at.*new concept.*reuse of", running.log, re.DOTALL)


def test_the_demo_runs_from_a_wheel_and_stops_by_itself(tmp_path):
    """The wheel's own files come first on the path. Its dependencies are those of the tests."""
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    shutil.unpack_archive(wheel, tmp_path / "installed", "zip")
    program = "import stream_app.cli as cli; print(cli.__file__); cli.main()"
    arguments = "demo", "--seconds", "1", "--topology", "static", "--set", f"web.port={free_port()}"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path / "installed", text=True, timeout=PATIENCE_SECONDS
    )
    assert printed.startswith(str(tmp_path / "installed"))
    assert re.search(r"\d+ predictions", printed)


def test_the_page_follows_the_worker_and_keeps_users_text_as_text(demo, tmp_path):
    rows = [
        {"model": MARKUP, f"amount {MARKUP}": row.pop("amount"), **row, "label": row["label"] + MARKUP}
        for row in some_payments(3200)
    ]
    rows[-1]["model"] = "second"
    with chromium() as page:
        running = demo(write_csv(tmp_path / "rows.csv", rows), "--rate", 2000)
        running.wait_for_log("The worker is serving")
        page.get(re.search(r"http://\S+", running.log)[0] + "?model=" + quote(MARKUP))
        all_in = ["Instances in", "3,200", "Labels in", "3,200"]
        wait_for(lambda: texts(page, ".columns th")[:4] == all_in, "the page to refresh itself")
        wait_for(lambda: "3,199" in texts(page, ".tile b"), "the model's figures")
        assert_sound(page)
        assert texts(page, "#model-table a") == [MARKUP, "second"]
        assert any(f"amount {MARKUP}" in cell for cell in texts(page, "td"))
        assert f"fraud{MARKUP}" in texts(page, "td")
        assert not texts(page, "body.offline")
        assert len(texts(page, "#model-concepts .ytick")) >= 2

        page.get(page.execute_script("return document.querySelector('#row-second a').href"))
        assert texts(page, "#model h2") == ["Model second"]
        assert running.stop() == 0
        wait_for(lambda: texts(page, "body.offline h1"), "the page to say that the worker has gone")


def test_the_demo_goes_on_at_its_rate_after_a_pause(demo):
    def predictions():
        counts = re.findall(r"([\d,]+) predictions", running.log) or ["0"]
        return running.check_running() or int(counts[-1].replace(",", ""))

    running = demo("--rate", 10_000, "--topology", "static")
    wait_for(lambda: predictions() > 60_000, "more state than the embedded broker keeps")
    running.freeze()
    before = predictions()
    time.sleep(10)  # longer than a session, and than a commit may hang
    running.thaw()
    wait_for(lambda: predictions() > before + 100_000, "more predictions")
    assert "drop" not in running.log and "deleted unread" not in running.log
