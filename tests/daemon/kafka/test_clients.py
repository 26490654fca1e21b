"""TLS, mutual TLS, SASL and permissions, against a broker that insists on them."""

import shutil
import subprocess

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from tests.broker import Broker
from tests.daemon.pipeline import Pipeline, random_events, until
from tests.tools import missing_tool
from toprecs_daemon.checks import Verdict, run_checks
from toprecs_daemon.settings import load_settings

PASSWORD, KEY_PASSWORD, WRONG = "0123-sasl-secret", "key-secret", "wrong-secret"
LOGIN = "org.apache.kafka.common.security.{} required {};"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Self-signed certificates for the broker and for a client, whose key has a password."""
    if not shutil.which("openssl"):
        missing_tool("openssl is not installed")
    folder = tmp_path_factory.mktemp("keys")
    for name, locking in (("broker", "-nodes"), ("client", f"-passout pass:{KEY_PASSWORD}")):
        command = (
            f"openssl req -x509 -newkey rsa:2048 -days 2 -subj /CN={name} {locking} "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    both = (folder / "broker.key").read_text() + (folder / "broker.crt").read_text()
    (folder / "broker.pem").write_text(both)
    (folder / "password").write_text(PASSWORD + "\n")
    return folder


@pytest.fixture(scope="module")
def secure(kafka_available, keys, tmp_path_factory):
    scram = LOGIN.format("scram.ScramLoginModule", "")
    plain = LOGIN.format("plain.PlainLoginModule", f'user_app="{PASSWORD}" user_guest="{PASSWORD}"')
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "client.crt",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:app;User:CN=client",
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL"}
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=app,password={PASSWORD}]" for n in (256, 512)]
    folder = tmp_path_factory.mktemp("secure")
    with Broker(folder, properties, listeners=listeners, format_args=users) as running:
        yield running


@pytest.fixture
def pipeline(secure, keys, tmp_path):
    with Pipeline(
        secure.address, tmp_path, {"kafka.tls.ca_file": str(keys / "broker.crt")}
    ) as made:
        yield made


def login(secure, keys, mechanism, username="app"):
    return {
        "kafka.bootstrap_servers": secure.addresses["LOGIN"],
        "kafka.sasl.mechanism": mechanism,
        "kafka.sasl.username": username,
        "kafka.sasl.password_file": str(keys / "password"),
    }


def failures(pipeline, changes, **environment):
    pipeline.settings |= changes
    results = list(run_checks(load_settings(pipeline.config(), environment=environment)))
    assert "secret" not in str(results)
    return "\n".join(text for verdict, text in results if verdict is Verdict.FAIL)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_takes_the_right_password_and_names_a_wrong_one(secure, keys, pipeline, mechanism):
    assert not failures(pipeline, login(secure, keys, mechanism))

    no_file = {"kafka.sasl.password_file": None}
    assert not failures(pipeline, no_file, TOPRECS_KAFKA_SASL_PASSWORD=PASSWORD)
    assert "the password" in failures(
        pipeline, {"kafka.timeout": 1}, TOPRECS_KAFKA_SASL_PASSWORD=WRONG
    )


def test_tls_verifies_the_broker(secure, keys, pipeline):
    assert not failures(pipeline, {"kafka.bootstrap_servers": secure.addresses["TLS"]})

    stranger = {"kafka.tls.ca_file": str(keys / "client.crt"), "kafka.timeout": 1}
    assert "certificate verify failed" in failures(pipeline, stranger)


def test_mutual_tls_needs_the_certificate_and_its_password(secure, keys, pipeline):
    anonymous = {"kafka.bootstrap_servers": secure.addresses["MUTUAL"], "kafka.timeout": 1}
    assert "kafka.tls" in failures(pipeline, anonymous)

    known = {
        "kafka.tls.cert_file": str(keys / "client.crt"),
        "kafka.tls.key_file": str(keys / "client.key"),
        "kafka.timeout": 15,
    }
    assert "key password" in failures(pipeline, known)
    assert not failures(pipeline, {}, TOPRECS_KAFKA_TLS_KEY_PASSWORD=KEY_PASSWORD)


def test_the_permissions_that_check_asks_for_are_enough_and_no_secret_shows(secure, keys, pipeline):
    def grant(name, *operations, kind=ResourceType.TOPIC):
        resource = ResourcePattern(kind, name)
        allow = ACLPermissionType.ALLOW
        acls = [ACL("User:guest", "*", ACLOperation[each], allow, resource) for each in operations]
        pipeline.cluster.admin.create_acls(acls)

    pipeline.settings |= login(secure, keys, "PLAIN", "guest") | {"log.level": "debug"}
    said = pipeline.command("check", status=1)
    assert f"topic {pipeline.input}: grant DESCRIBE_CONFIGS, READ" in said
    assert f"topic {pipeline.output}: grant READ, WRITE" in said
    assert f"FAIL group {pipeline.name}: grant READ" in " ".join(said.split())
    assert "toprecs check" in pipeline.start().exited(1)

    grant(pipeline.input, "READ", "DESCRIBE_CONFIGS")
    grant(pipeline.output, "READ", "WRITE", "CREATE")
    grant(pipeline.letters, "WRITE", "CREATE")
    grant(pipeline.name, "READ", kind=ResourceType.GROUP)
    until(lambda: not failures(pipeline, {}), 20, lambda: failures(pipeline, {}))
    pipeline.send([b"broken", *random_events(200)])
    pipeline.start().converges()
    shown = pipeline.get("/metrics")[1]
    pipeline.stop()

    assert len(pipeline.read(pipeline.letters)) == 1
    saved = b"".join(path.read_bytes() for path in pipeline.state.iterdir()).decode("latin-1")
    assert PASSWORD not in said + shown + pipeline.log + saved
