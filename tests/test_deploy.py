"""What can be known of deploy/ without a container engine."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from stream_app.settings.loading import load_topology

ROOT = Path(__file__).parent.parent
DEPLOY = ROOT / "deploy"


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


@pytest.mark.parametrize("words", ["check rules rules.yml", "test rules rules_test.yml", "check config prometheus.yml"])
def test_promtool_passes(words):
    assert shutil.which("promtool"), "Install promtool: Debian's prometheus."
    done = subprocess.run(["promtool", *words.split()], cwd=DEPLOY / "prometheus", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_seen_to_fire_and_has_a_runbook_entry():
    rules = [rule for group in read("prometheus/rules.yml")["groups"] for rule in group["rules"]]
    cases = [case for test in read("prometheus/rules_test.yml")["tests"] for case in test["alert_rule_test"]]
    names = [rule["alert"] for rule in rules]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == set(names)
    assert re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE) == names
    assert [rule["annotations"]["runbook"] for rule in rules] == [f"docs/runbook.md#{name.lower()}" for name in names]


def test_compose_agrees_with_the_image_the_settings_and_prometheus(monkeypatch):
    services = read("compose.yml")["services"]
    image = dict(re.findall(r"\b(REPRISE_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    for name, value in (image | services["worker"]["environment"]).items():
        monkeypatch.setenv(name, value)
    topology = load_topology(None)
    assert topology.web.host == "0.0.0.0"
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INSIDE://{topology.client_settings()['bootstrap.servers']}" in listeners
    [job] = read("prometheus/prometheus.yml")["scrape_configs"]
    assert [(target["names"], target["port"]) for target in job["dns_sd_configs"]] == [(["worker"], topology.web.port)]
    mounted = [volume.split(":")[0] for service in services.values() for volume in service.get("volumes", ())]
    assert [path for path in mounted if path.startswith(".") and not (DEPLOY / path).is_dir()] == []


def test_kubernetes_agrees_with_the_image_and_its_topology():
    deployment, topology = read("kubernetes/deployment.yml")["spec"], load_topology(DEPLOY / "kubernetes/topology.toml")
    pod = deployment["template"]["spec"]
    assert deployment["replicas"] > topology.shards
    assert pod["containers"][0]["ports"] == [{"name": "web", "containerPort": topology.web.port}]
    assert f"\nUSER {pod['securityContext']['runAsUser']}\n" in (DEPLOY / "Dockerfile").read_text()
    for container in pod["initContainers"] + pod["containers"]:
        assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
        assert "memory" in container["resources"]["limits"]
    [worker], volumes = pod["containers"], {volume["name"]: volume for volume in pod["volumes"]}
    [folder] = [variable["value"] for variable in worker["env"] if variable["name"] == "REPRISE_WORKER_STATE_DIR"]
    [volume] = [volumes[mount["name"]] for mount in worker["volumeMounts"] if mount["mountPath"] == folder]
    storage = volume["ephemeral"]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"]
    assert int(storage.removesuffix("Gi")) >= 1.5 * topology.shards * topology.memory.max_gigabytes
    kinds = {read(f"kubernetes/{name}")["kind"] for name in read("kubernetes/kustomization.yml")["resources"]}
    assert kinds == {"Deployment", "Service", "PodDisruptionBudget"}
