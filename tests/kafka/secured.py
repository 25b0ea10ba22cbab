"""A broker with TLS, SASL and ACLs, and the ACLs that docs/security.md asks for."""

import re
import subprocess
from concurrent.futures import wait
from pathlib import Path

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from load_tests.harness.brokers import LocalBroker, free_port
from load_tests.harness.waiting import wait_for

USER, PASSWORD, KEY_PASSWORD = "reprise", "kafka-s3cret", "key-s3cret"
PAGE = Path(__file__).parents[2] / "docs" / "security.md"
LOGIN = "org.apache.kafka.common.security"


def documented_acls():
    """A worker's, and those that steering adds. Each is a resource's type, its name and one operation."""
    tables = re.findall(r"\| Resource \| Name \| Operations \|\n.*\n((?:\|.*\n)+)", PAGE.read_text())
    rows = (re.findall(r"\| (\w+) \| `(.+)` \| (.+) \|", table) for table in tables)
    return [[(kind, name, one) for kind, name, several in table for one in several.split(", ")] for table in rows]


def _member(enum, camel_case):
    return enum[re.sub("(?<=[a-z])(?=[A-Z])", "_", camel_case).upper()]


def _fields(acl):
    return acl.restype, acl.name, acl.resource_pattern_type, acl.principal, acl.host, acl.operation, acl.permission_type


def _certificate(folder, name, *options):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj"
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    subprocess.run([*command.split(), f"/CN={name}", *files, *options], check=True, capture_output=True)


class SecuredBroker(LocalBroker):
    """`servers` is a plain listener on which everyone is an administrator."""

    def __init__(self, folder):
        _certificate(folder, "broker", "-nodes", "-addext", "subjectAltName=IP:127.0.0.1")
        _certificate(folder, USER, "-passout", f"pass:{KEY_PASSWORD}")
        (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
        port = free_port(5)
        listeners = ("PLAINTEXT", "CONTROLLER", "SASL_SSL", "SSL", "SASL_PLAINTEXT")
        properties = {
            "listeners": ",".join(f"{name}://127.0.0.1:{port + at}" for at, name in enumerate(listeners)),
            "listener.security.protocol.map": ",".join(f"{name}:{name}" for name in listeners).replace(
                ":CONTROLLER", ":PLAINTEXT"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / f"{USER}.pem",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{LOGIN}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{LOGIN}.scram.ScramLoginModule required;",
        }
        for key in [key for key in properties if ".sasl_ssl." in key]:
            properties[key.replace("sasl_ssl", "sasl_plaintext")] = properties[key]
        super().__init__(folder, port, properties=[f"{key}={value}" for key, value in properties.items()])
        trust = {"ssl.ca.location": folder / "broker.pem"}
        sasl = {"bootstrap.servers": f"127.0.0.1:{port + 2}", "security.protocol": "SASL_SSL", **trust}
        sasl |= {"sasl.username": USER, "sasl.password": PASSWORD}
        self.without_tls = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
        self.without_tls |= {
            "bootstrap.servers": f"127.0.0.1:{port + 4}",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }
        self._logins = {
            "PLAIN": {**sasl, "sasl.mechanism": "PLAIN"},
            "SCRAM": {**sasl, "sasl.mechanism": "SCRAM-SHA-512"},
            "certificate": {
                "bootstrap.servers": f"127.0.0.1:{port + 3}",
                "security.protocol": "SSL",
                "ssl.certificate.location": folder / f"{USER}.pem",
                "ssl.key.location": folder / f"{USER}.key",
                "ssl.key.password": KEY_PASSWORD,
                **trust,
            },
        }
        self.other_authority = folder / f"{USER}.pem"

    def wait_until_up(self):
        super().wait_until_up()
        self._admin = AdminClient({"bootstrap.servers": self.servers, "log_level": 0})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion(USER, scram, PASSWORD.encode())
        self._admin.alter_user_scram_credentials([user])[USER].result()

    def login(self, way="PLAIN"):
        return [f"kafka.{key}={value}" for key, value in self._logins[way].items()]

    def allow_only(self, topology, acls):
        bindings = []
        for kind, name, operation in acls:
            pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
            name = name.replace("NAME", topology.name).replace("PREFIX", topology.topics.prefix).rstrip("*")
            rule = f"User:{USER}", "*", _member(AclOperation, operation), AclPermissionType.ALLOW
            bindings.append(AclBinding(_member(ResourceType, kind), name, pattern, *rule))
        every = AclBindingFilter("any", None, "any", None, None, "any", "any")
        # Only the difference, so that a running worker never lacks what it keeps.
        present = set(self._admin.describe_acls(every).result())
        if unwanted := [AclBindingFilter(*_fields(acl)) for acl in present - set(bindings)]:
            wait(self._admin.delete_acls(unwanted).values())
        if missing := list(set(bindings) - present):
            wait(self._admin.create_acls(missing).values())
        wait_for(lambda: set(self._admin.describe_acls(every).result()) == set(bindings), "the ACLs")
