import json
import math
import re
import urllib.parse
import urllib.request
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest

from load_tests.harness.brokers import free_port
from load_tests.harness.processes import Process
from load_tests.harness.traffic import traffic
from load_tests.harness.waiting import wait_for
from tests.schemas import assert_valid

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "reprise.json").read_text())
ALL_MODELS = DASHBOARD["templating"]["list"][-1]["allValue"]
AWKWARD = '<b>"}\\n\n\r\0é'


class Prometheus(Process):
    def __init__(self, folder, target):
        self.port, config = free_port(), folder / "prometheus.yml"
        jobs = [{"job_name": "reprise", "static_configs": [{"targets": [target]}]}]
        rules = [str(DEPLOY / "prometheus" / "rules.yml")]
        intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config.write_text(json.dumps({"global": intervals, "rule_files": rules, "scrape_configs": jobs}))
        options = (
            f"--config.file={config}",
            f"--storage.tsdb.path={folder}",
            f"--web.listen-address=127.0.0.1:{self.port}",
        )
        super().__init__(["prometheus", *options], folder / "log")

    def ask(self, path, **parameters):
        self.check_running()
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=30) as response:
            return json.load(response)["data"]

    def series(self, query):
        """Those with a number."""
        return [it for it in self.ask("query", query=query)["result"] if math.isfinite(float(it["value"][1]))]

    def is_scraping(self):
        with suppress(OSError):
            return self.series("up == 1")


@pytest.fixture
def watched(application, tmp_path_factory):
    app = application(topology="referee")
    app.create_topics()
    worker = app.start_worker()
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{worker.port}")
    try:
        worker.wait_until_ready()
        wait_for(prometheus.is_scraping, "Prometheus to scrape")
        yield app, worker, prometheus
    finally:
        prometheus.kill()


def test_every_query_gets_data_from_a_prometheus_that_scrapes_a_worker(watched):
    app, worker, prometheus = watched
    events = traffic(10**6, concept_length=600)

    def filled_in(query):
        variables = {"application": app.topology.name, "model": ALL_MODELS, "__rate_interval": "1m"}
        return re.sub(r"\$(\w+)", lambda match: variables[match[1]], query)

    def send_more():
        some = list(islice(events, 1000))
        for role in ("instances", "labels"):
            documents = [{**document, "model": AWKWARD} for of, document in some if of == role]
            app.send(
                role, [*({**it, "prediction": {"label": "low", "probabilities": 0.7}} for it in documents), b"not JSON"]
            )

    empty = {filled_in(target["expr"]) for panel in DASHBOARD["panels"] for target in panel.get("targets", ())}
    assert len(empty) > 30

    def all_have_data():
        send_more()
        empty.difference_update([query for query in empty if prometheus.series(query)])
        return not empty

    with suppress(TimeoutError):
        wait_for(all_have_data, "data", 90)
    assert empty == set()

    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled_in(variable["query"])).groups()
        wanted = {"application": app.topology.name, "model": AWKWARD}[variable["name"]]
        assert prometheus.ask(f"label/{label}/values", **{"match[]": selector}) == [wanted]

    sums = re.search(
        r"is 0 on every scrape.*?```promql\n(.*?)```", (DEPLOY.parent / "docs/metrics.md").read_text(), re.S
    )
    assert [it["value"][1] for query in sums[1].splitlines() for it in prometheus.series(query)] == ["0", "0"]

    rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    names = {name for rule in rules for name in re.findall(r"reprise_\w+", rule["query"])}
    # This worker is not stalled, and that metric has a series only for a stall.
    assert {name for name in names if not prometheus.series(name)} == {"reprise_stalled"}

    assert worker.stop() == 0
    for topic in ("predictions", "drift-events", "label-requests", "dead-letters"):
        assert_valid(topic, app.read(topic, 1)[:200])
