import re
import time
from collections import Counter
from pathlib import Path

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from stream_app import Reprise
from stream_app.kafka.observer import Commit
from stream_app.kafka.reporting import reported_statistics
from stream_app.monitoring.metrics.catalogue import CATALOGUE, PREFIX
from stream_app.monitoring.metrics.observer import Metrics

DOCS = Path(__file__).parents[3] / "docs"


class Scrape:
    def __init__(self, metrics):
        families = text_string_to_metric_families(generate_latest(metrics.registry).decode())
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, by=None, **labels):
        found = [it for it in self.samples if it.name == PREFIX + name and labels.items() <= it.labels.items()]
        if by:
            return {it.labels[by]: it.value for it in found}
        [only] = found
        return only.value


def scrape(reprise):
    metrics = Metrics(reprise.engine.topology)
    metrics.statistics(0, reported_statistics(reprise.engine))
    return Scrape(metrics)


def instance(id, model="default", **more):
    return {"id": id, "model": model, "features": {"x": 1.0}, **more}


def label(id, name, model="default"):
    return {"id": id, "model": model, "label": name}


def test_both_sums_account_for_every_event():
    reprise = Reprise("static", {"memory.max_early": 1})
    instances = [instance(1), instance(2), instance(3), instance(1), {"features": {}}, None]
    labels = [label(1, "a"), label(2, "a"), label(1, "a"), label(2, "b"), label(8, "a"), label(9, "a"), label(3, None)]
    reprise.process(instances + labels)
    read = scrape(reprise)
    assert read("instances_total", "fate") == {
        "predicted": 3,
        "history": 0,
        "duplicate": 1,
        "rejected": 1,
        "skipped": 1,
    }
    assert read("instances_in_total") == len(instances)
    fates = {"joined": 2, "duplicate": 1, "corrected": 1, "withdrawn": 0, "unmatched": 1, "rejected": 1, "skipped": 0}
    assert read("labels_total", "fate") == fates
    assert (read("labels_waiting"), read("labels_in_total")) == (1, len(labels))
    assert read("bound_hits_total", setting="memory.max_early") == 1
    assert read("label_delay_seconds_bucket", le="+Inf") == read("label_delay_seconds_count") == 2


def test_a_carried_model_is_scored_beside_the_served_one():
    reprise = Reprise("static")
    reprise.process(instance(row, prediction={"label": "a"}) for row in range(100))
    reprise.process(label(row, "a" if row else "b") for row in range(10))
    read = scrape(reprise)
    assert read("model_accuracy_ratio", "source") == {"served": 0, "carried": pytest.approx(0.9)}
    assert read("model_labelled", "source") == {"served": 10, "carried": 10}
    assert read("model_coverage_ratio") == pytest.approx(0.1)
    assert read("class_recall_ratio", "class", source="carried") == {"a": 1, "b": 0}
    assert read("class_precision_ratio", "class", source="carried") == {"a": pytest.approx(0.9)}


def test_label_values_are_bounded_and_the_bound_is_counted():
    reprise = Reprise("static", {"metrics.max_models": 2, "metrics.max_classes": 3, "metrics.models": "m7,m0,absent"})
    reprise.process(instance(row, f"m{row % 10}") for row in range(50))
    reprise.process(label(row, f"c{row}", "m0") for row in range(0, 50, 10))
    read = scrape(reprise)
    assert {it.labels["model"] for it in read.samples if "model" in it.labels} == {"m0", "m1", "m7"}
    assert {it.labels["class"] for it in read.samples if "class" in it.labels} == {"c0", "c10", "c20"}
    assert read("predictions_total") == 50
    for setting, figures in {"metrics.max_models": [2, 2, 7], "metrics.max_classes": [3, 3, 2]}.items():
        assert [read(f"bound_{name}", setting=setting) for name in ("used", "limit", "hits_total")] == figures


def test_names_stay_text():
    name = '<b>"} 1\nreprise_ready{x="\\n\\é'
    reprise = Reprise("static")
    reprise.process([instance(1, name), label(1, name, name)])
    read = scrape(reprise)
    assert read("class_labelled", "class", model=name) == {name: 1}
    assert read("ready") == 1


def test_a_shard_is_reported_from_its_recovery_until_its_release():
    metrics = Metrics(Reprise("static").engine.topology, why_unready=lambda: ["recovering"])
    metrics.recovering(3, 0.25)
    read = Scrape(metrics)
    assert (read("shard_serving", shard="3"), read("recovery_ratio"), read("ready"), read("healthy")) == (0, 0.25, 0, 1)
    metrics.recovered(3, 1.5)
    metrics.lag(3, Counter(labels=7, instances=0))
    metrics.committed(3, Commit(None, None, [{"topic": "labels", "reason": "missing_field"}] * 2, 0.025))
    read = Scrape(metrics)
    assert (read("shard_serving"), read("recovery_seconds")) == (1, 1.5)
    assert read("lag_records", "topic") == {"labels": 7, "instances": 0}
    assert read("dead_letters_total", topic="labels", reason="missing_field") == 2
    assert [read("commit_seconds_bucket", le=edge) for edge in ("0.01", "0.025", "+Inf")] == [0, 1, 1]
    metrics.released(3)
    assert not [it for it in Scrape(metrics).samples if "shard" in it.labels]


def test_latency_runs_from_the_timestamp_and_is_never_negative():
    reprise, heard = Reprise("static"), []
    process = reprise.engine.process
    reprise.engine.process = lambda batch: heard.append(process(batch)) or heard[-1]
    now = round(time.time() * 1000)
    reprise.process([instance(1), instance(2)], [now - 1_000_000, now + 10_000_000])
    metrics = Metrics(reprise.engine.topology)
    metrics.committed(0, Commit(None, heard[0], [], 0))
    read = Scrape(metrics)
    assert [read("prediction_latency_seconds_bucket", le=edge) for edge in ("0.01", "600.0", "3600.0")] == [1, 1, 2]
    assert 1000 <= read("prediction_latency_seconds_sum") < 3600


def test_the_reference_lists_every_metric_as_it_is():
    def row(metric):
        return f"| `{PREFIX}{metric.name}` | {metric.type} | {', '.join(metric.labels)} | {metric.help} |"

    wanted = [line for question, metrics in CATALOGUE.items() for line in (f"## {question}", *map(row, metrics))]
    assert re.findall(rf"^(?:## .*\?|\| `{PREFIX}.*)$", (DOCS / "metrics.md").read_text(), re.MULTILINE) == wanted


def test_the_docs_name_no_metric_that_does_not_exist():
    known = {PREFIX + metric.name for metrics in CATALOGUE.values() for metric in metrics}
    named = {name for page in DOCS.rglob("*.md") for name in re.findall(rf"\b{PREFIX}\w+", page.read_text())}
    assert {re.sub("_(bucket|sum|count)$", "", name) for name in named} == known
