"""Which `kafka.*` settings reach librdkafka."""

import ast
from pathlib import Path

import pytest

import stream_app
from stream_app.errors import SettingsError
from stream_app.kafka import clients
from stream_app.settings.kafka import RESERVED
from stream_app.settings.loading import load_topology

PROBES = {"transaction.timeout.ms"}  # `check` sends one that no broker takes, and checks the user's apart


@pytest.mark.parametrize("key", ["auto.offset.reset", "topic.auto.offset.reset", "group.id", "isolation.level"])
def test_a_key_that_would_be_ignored_is_refused(key):
    with pytest.raises(SettingsError, match=f"Remove kafka.{key}, which would be ignored"):
        load_topology("static", [f"kafka.{key}=latest"])


def test_a_variable_is_refused_too(monkeypatch):
    monkeypatch.setenv("REPRISE_KAFKA_AUTO_OFFSET_RESET", "latest")
    with pytest.raises(SettingsError, match=r"worker\.history"):
        load_topology("static")


def test_every_rule_of_every_client_is_reserved():
    rules = set()
    for path in Path(stream_app.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if "clients." in path.read_text() else ():
            target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
            if isinstance(target, ast.Name) and target.id.lower().endswith("rules") and hasattr(node, "value"):
                tables = (it for it in ast.walk(node.value) if isinstance(it, ast.Dict))
                rules |= {key.value for table in tables for key in table.keys if key}

    assert {"transactional.id", "auto.offset.reset", "partition.assignment.strategy"} <= rules
    assert (rules | {*clients.RULES, *clients.CONSUMER_RULES}) - PROBES <= RESERVED.keys()
