import pytest

from stream_app.errors import SettingsError
from stream_app.settings.engine import Budget
from stream_app.settings.loading import load_topology
from stream_app.settings.topology import Topology


def test_set_beats_a_variable_which_beats_the_file_which_beats_what_it_extends(tmp_path, monkeypatch):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "relearn"\nname = "file"\nseed = 1\nshards = 2\n[kafka]\nlinger.ms = 5')
    monkeypatch.setenv("REPRISE_SEED", "2")
    monkeypatch.setenv("REPRISE_NAME", "variable")
    topology = load_topology(path, ["name=set"])
    assert (topology.name, topology.seed, topology.shards) == ("set", 2, 2)
    assert topology.strategy == load_topology("relearn").strategy
    assert topology.client_settings() == {"linger.ms": "5"}


def test_a_file_extends_the_default_unless_it_names_another_kind(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('name = "mine"')
    assert load_topology(path).strategy == load_topology().strategy
    path.write_text('[strategy]\nkind = "two-layer"\nreuse = false')
    assert load_topology(path).strategy == load_topology("relearn").strategy


def test_variables_reach_every_kind_of_key(monkeypatch):
    monkeypatch.setenv("REPRISE_TOPOLOGY", "referee")
    monkeypatch.setenv("REPRISE_WEB__PORT", "7000")
    monkeypatch.setenv("REPRISE_MEMORY_MAX_WAITING", "5")
    monkeypatch.setenv("REPRISE_STRATEGY_MAX_CONCEPTS", "3")
    monkeypatch.setenv("REPRISE_KAFKA_SASL_PASSWORD", "[hunter2")
    topology = load_topology()
    assert (topology.web.port, topology.memory.max_waiting, topology.strategy.max_concepts) == (7000, 5, 3)
    assert topology.client_settings() == {"sasl.password": "[hunter2"}
    assert "hunter2" not in repr(topology) + topology.model_dump_json()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("web.prot=1", "web.prot is no setting. Did you mean web.port?"),
        ("topic.prefix=x", "topic.prefix is no setting. Did you mean topics.prefix?"),
        ("strategy.reuze=true", "Did you mean strategy.reuse?"),
        ("strategy.kind=magic", "kind must be one of"),
        ("shards=0", "shards: Input should be greater than or equal to 1"),
        ("labelling.budget=5", "not a share from 0 to 1"),
        ("memory.waiting_age=30", "not a duration"),
        ("labelling.silence_means=ok", "together"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(SettingsError) as caught:
        load_topology("referee", [override])
    assert message in str(caught.value)


def test_a_wrong_variable_or_topology_suggests_the_nearest(monkeypatch):
    with pytest.raises(SettingsError, match="Did you mean referee"):
        load_topology("referree")
    monkeypatch.setenv("REPRISE_WEB_PROT", "1")
    with pytest.raises(SettingsError, match="Did you mean REPRISE_WEB_PORT"):
        load_topology()


@pytest.mark.parametrize(
    ("text", "budget"),
    [
        ("0.1", Budget(0.1)),
        ("5%", Budget(0.05)),
        ("200/day", Budget(0, 200, 86_400_000)),
        ("3/10m", Budget(0, 3, 600_000)),
    ],
)
def test_a_budget_is_a_share_or_a_rate_and_survives_being_written_down(text, budget):
    topology = load_topology(None, {"labelling.budget": text, "memory.waiting_age": "2d"})
    assert topology.labelling.budget == budget
    assert Topology.model_validate(topology.model_dump(mode="json")) == topology
