"""`python -m load_tests.upgrade [--commit 5704a5c]`. It needs a clone with that commit."""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from load_tests.harness.application import Application
from load_tests.harness.brokers import any_broker
from load_tests.harness.processes import ROOT
from load_tests.harness.waiting import wait_for

MODELS, ROWS = 6, 3000  # rows of each model, of which the last third still waits at the kill
SETTINGS = ("models.max_in_memory=2", "models.checkpoint_every=500")


def released_program(commit: str, folder: Path) -> list[str]:
    archive = subprocess.check_output(["git", "archive", commit, "stream_app", "topologies"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    code = f"import sys; sys.path.insert(0, {str(folder)!r}); import stream_app.cli as cli; print(cli.__file__); "
    return [sys.executable, "-u", "-c", code + "cli.main()"]


def rows_of(model: int, numbers: range) -> list[tuple[dict, dict]]:
    rng, rows = random.Random(f"{model}/{numbers}"), []
    for number in numbers:
        x, shop, key = rng.gauss(0, 1), rng.choice("pqrs"), {"id": f"{model}-{number}", "model": f"model{model}"}
        features = {"x": x, "shop": shop, "memo": f"paid at shop {shop}"}
        rows.append((key | {"features": features}, key | {"label": str((x > 0) ^ (shop == "p") ^ (model % 2 == 0))}))
    return rows


def upgrade(app: Application, program: list[str]) -> None:
    def send(numbers: range, instances: bool = True, labels: bool = True) -> list[tuple[dict, dict]]:
        rows = [row for model in range(MODELS) for row in rows_of(model, numbers)]
        app.send("instances", [instance for instance, _ in rows if instances])
        app.send("labels", [label for _, label in rows if labels])
        return rows

    def joined() -> float:
        return app.workers[-1].metric("reprise_labels_total", fate="joined")

    app.create_topics()
    early, waiting, later = range(ROWS * 2 // 3), range(ROWS * 2 // 3, ROWS), range(ROWS, ROWS + 200)
    send(early)
    send(waiting[:500], labels=False)
    old = app.start_worker(program=program)
    wait_for(lambda: joined() == MODELS * len(early), "the released worker to learn", seconds=600)
    old.stop()  # leaves a snapshot with idle models and checkpoints, for the next to add a journal to
    old = app.start_worker(program=program)
    send(waiting[500:], labels=False)
    app.read("predictions", MODELS * ROWS)
    old.kill()

    app.start_worker()
    truths = {label["id"]: label["label"] for _, label in send(later, labels=False)}
    predictions = app.read("predictions", MODELS * (ROWS + len(later)))
    for part in (waiting[:500], waiting[500:]):
        send(part, instances=False)
    wait_for(lambda: joined() == MODELS * ROWS, "every waiting label to join", seconds=600)
    accuracy = sum(truths[it["id"]] == it["label"] for it in predictions if it["id"] in truths) / len(truths)
    repeats = len(predictions) - len(Counter(it["id"] for it in predictions))
    dead_letters = len(app.read("dead-letters"))
    print(f"Released code: {old.log.splitlines()[0]}")
    print(f"{joined():,.0f} labels joined, {repeats} repeats, {dead_letters} dead letters, accuracy {accuracy:.1%}")
    if repeats or dead_letters or accuracy < 0.95:
        sys.exit("The upgrade lost something.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="5704a5c")
    with (
        any_broker() as servers,
        tempfile.TemporaryDirectory() as name,
        Application(servers, Path(name), *SETTINGS, has_state_dir=False) as application,
    ):
        upgrade(application, released_program(parser.parse_args().commit, Path(name)))
