"""Runs the commands of docs/recipes in a shell, changing only the broker, the port and the application's names."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from load_tests.harness.brokers import free_port
from load_tests.harness.processes import Process
from load_tests.harness.waiting import PATIENCE_SECONDS

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture
def app(application, monkeypatch):
    app = application()
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("REPRISE_NAME", app.topology.name)
    monkeypatch.setenv("REPRISE_TOPICS_PREFIX", app.topology.topics.prefix)
    monkeypatch.setenv("REPRISE_WEB_PORT", str(free_port()))
    return app


@pytest.fixture
def follow(app, servers, tmp_path):
    def follow(recipe):
        """Returns what the commands printed."""
        page = (DOCS / "recipes" / recipe).read_text().replace("localhost:9092", servers)
        [(file, topology)] = re.findall(r"```toml\n# (\S+)\n(.*?)```", page, re.DOTALL)
        (tmp_path / file).write_text(topology)
        (tmp_path / "docs").symlink_to(DOCS)
        prefix = re.search(r'topics.prefix = "(.*)"', topology)[1]
        script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("|\n", "|")
        printed = ""
        for line in script.replace(f"-t {prefix}", f"-t {app.topology.topics.prefix}").splitlines():
            if line.endswith("&"):
                app.workers.append(Process(["bash", "-c", f"cd {tmp_path} && exec {line[:-1]}"], tmp_path / "log"))
                app.workers[-1].wait_for_log("is serving")  # a cold compile may outlast the next command's patience
                continue
            shell = ["bash", "-o", "pipefail", "-c", line]
            done = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
            printed += done.stdout
        print(printed)
        return printed

    return follow


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def test_late_fraud_labels(follow, tmp_path):
    printed = follow("late-fraud-labels.md")
    summary = summary_in(tmp_path / "results")
    [chosen] = [row for row in summary["thresholds"] if row["threshold"] == 0.2]
    assert chosen["recall"] > max(0.6, summary["classes"]["fraud"]["recall"]) and chosen["precision"] > 0.35
    assert set(list(summary["feature_importances"])[:2]) == {"amount", "customer"}
    passed, declined = sorted(map(json.loads, re.findall(r'\{"id":.*', printed)), key=lambda it: it["id"])
    assert (passed["label"], "reasons" in passed, passed["version"] > 30_000) == ("legit", False, True)
    assert (declined["label"], declined["probabilities"]["fraud"] >= 0.2) == ("fraud", True)
    assert declined["reasons"][0]["feature"] in ("amount", "customer")
    assert "Features: 'amount', 'channel', 'customer', 'terminal'." in printed
    assert "join: 1 of 1 labels" in printed


def test_ticket_routing(follow, app, tmp_path):
    printed = follow("ticket-routing.md")
    on_budget, with_all = summary_in(tmp_path / "on-budget"), summary_in(tmp_path / "all-labels")
    assert (200 < on_budget["labels_used"] <= 300, with_all["labels_used"]) == (True, 3000)
    assert on_budget["accuracy"] > 0.8
    requests, labels = app.read("label_requests"), app.read("labels")
    assert 200 < len(requests) <= 300
    assert {label["id"] for label in labels} == {request["id"] for request in requests}
    assert all(request["expires_at"] for request in requests)
    assert re.search(r"^subject +text$", printed, re.MULTILINE)


def test_monitoring_a_model(follow, app, tmp_path):
    printed = follow("monitor-a-model.md")
    assert "6,000 carry a prediction" in printed
    assert re.search(r"^ +served +carried$", printed, re.MULTILINE)
    [drift] = [event for event in app.read("drift_events") if event["kind"] == "drift"]
    assert (drift["evidence"], 3200 < drift["position"] < 3500) == ("labels", True)
    challenge = summary_in(tmp_path / "challenge")
    assert challenge["accuracy"] > challenge["floors"]["your model"]
