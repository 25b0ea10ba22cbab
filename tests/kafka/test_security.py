import pytest

from load_tests.harness.proxy import SASL_AUTHENTICATE, SASL_HANDSHAKE, Proxy
from load_tests.harness.traffic import fill, traffic
from stream_app.errors import BrokerError, UnavailableError
from stream_app.kafka.topics import Cluster
from tests.kafka.operating import assert_discreet, assert_stops, command, failures
from tests.kafka.secured import PASSWORD, SecuredBroker, documented_acls
from tests.kafka.shards import topology_of

WORKERS_ACLS, STEERING_ACLS = documented_acls()
WRONG_PASSWORD = "wrong-s3cret"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    broker = SecuredBroker(tmp_path_factory.mktemp("secured"))
    try:
        broker.wait_until_up()
        yield broker
    finally:
        broker.kill()


@pytest.fixture
def app(application, broker):
    """Its topics are made and filled by an administrator."""
    app = application(topology="static", servers=broker.servers)
    app.create_topics()
    fill(app, traffic(200))
    broker.allow_only(app.topology, WORKERS_ACLS)
    return app


def test_a_worker_runs_over_sasl_ssl_with_the_documented_acls(app, broker):
    app.send("instances", [b'{"card": "4111-private"'])
    login = broker.login("SCRAM")
    worker = app.start_worker(*login)
    assert len(app.read("predictions", 200)) == 200
    assert "4111-private" in app.read("dead_letters", 1)[0]["payload"]
    assert "m0" in command(app, "models", "list", overrides=login).out

    refused = command(app, "models", "freeze", "m0", overrides=login)
    assert refused.status == 1
    assert f"may not write to the topic {app.topic('control')}" in refused.err
    broker.allow_only(app.topology, WORKERS_ACLS + STEERING_ACLS)
    assert command(app, "models", "freeze", "m0", overrides=login).status == 0

    pages = "".join(worker.get(path)[1] for path in ("/", "/metrics", "/readyz"))
    assert worker.stop() == 0
    assert_discreet(worker.log + pages + refused.err)
    assert "4111-private" not in worker.log + pages
    assert not any(PASSWORD.encode() in (record.value() or b"") for record in app.records("state"))


def test_a_client_certificate_logs_in(app, broker):
    result = command(app, "check", overrides=broker.login("certificate"))
    assert (result.status, failures(result)) == (0, [])
    assert "200 of the newest 200 decode" in result.out
    assert_discreet(result.out + result.err)


def test_a_wrong_password_stops_a_worker(app, broker):
    assert_stops(app.start_worker(*broker.login(), f"kafka.sasl.password={WRONG_PASSWORD}"), "refused the login")


@pytest.mark.parametrize("step", [SASL_HANDSHAKE, SASL_AUTHENTICATE])
def test_a_connection_cut_during_the_login_is_an_outage_and_no_refusal(app, broker, step):
    with Proxy(broker.without_tls["bootstrap.servers"], **broker.without_tls) as proxy:
        login = broker.without_tls | {"bootstrap.servers": proxy.servers}
        proxy.cuts_reply = lambda api: api == step
        cluster = Cluster(topology_of(app, *(f"kafka.{key}={value}" for key, value in login.items())))
        with pytest.raises(UnavailableError, match="does not answer"):
            cluster.partitions(app.topic("labels"))
        proxy.restore()
        assert cluster.partitions(app.topic("labels")) == 1


def test_an_unknown_mechanism_is_a_refusal(app, broker):
    with pytest.raises(BrokerError, match="refused the login"):
        Cluster(topology_of(app, *broker.login(), "kafka.sasl.mechanism=SCRAM-SHA-256")).partitions("any")


def test_check_names_what_is_wrong_with_a_login(app, broker):
    for fault, words in {
        f"kafka.sasl.password={WRONG_PASSWORD}": "refused the login",
        f"kafka.ssl.ca.location={broker.other_authority}": "TLS handshake",
        f"kafka.sasl.pasword={WRONG_PASSWORD}": "sasl.pasword",
    }.items():
        result = command(app, "check", overrides=[*broker.login("SCRAM"), fault])
        assert result.status == 1
        assert words in result.err
        assert_discreet(result.out + result.err)


def test_a_missing_acl_stops_a_worker_and_nothing_is_lost(app, broker):
    describe = ("Topic", "PREFIXpredictions", "Describe")
    broker.allow_only(app.topology, [describe if acl[1] == describe[1] else acl for acl in WORKERS_ACLS])
    assert_stops(app.start_worker(*broker.login()), "Missing permission", app.topic("predictions"))
    broker.allow_only(app.topology, WORKERS_ACLS)
    app.start_worker(*broker.login())
    assert [prediction["id"] for prediction in app.read("predictions", 200)] == list(map(str, range(200)))


def test_check_names_each_missing_acl(app, broker):
    for kind, name, operation in WORKERS_ACLS:
        others = [acl for acl in WORKERS_ACLS if acl != (kind, name, operation)]
        broker.allow_only(app.topology, [*others, (kind, name, "Describe")])
        result = command(app, "check", "--sample", 1, overrides=broker.login())
        [failure] = failures(result)
        resource = name.replace("NAME", app.topology.name).replace("PREFIX", app.topology.topics.prefix).rstrip("*")
        assert all(word in failure for word in ("Missing permission", resource, operation)), failure


def test_a_missing_topic_that_may_not_be_created_is_named(application, broker):
    app = application(topology="static", servers=broker.servers)
    broker.allow_only(app.topology, WORKERS_ACLS)
    assert (
        f"may not create the missing topic {app.topic('instances')}"
        in command(app, "check", overrides=broker.login()).err
    )
