"""TLS, mTLS and SASL, on a real broker."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import run_agent
from conftest import kafka_script
from guarded import Authority, manage_guarded
from harness import capture, eventually, free_ports, gpu_load, run, unavailable

guarded = pytest.fixture(manage_guarded, name="guarded")

PASSWORD = "s3cret-of-alice"
LOGIN = "org.apache.kafka.common.security"


class SecureKafka:
    def __init__(self, directory):
        self.directory, self.authority = directory, Authority(directory)
        self.first_port = free_ports(9)
        self.ports = {name: self.first_port + 6 + n for n, name in enumerate(["TLS", "MTLS", "SASL"])}
        self.client = self.authority.issue("client")

    def start(self):
        store, settings = self.directory / "store.pem", self.directory / "secure.properties"
        store.write_bytes(b"".join(path.read_bytes() for path in self.authority.issue("broker")))
        settings.write_text(
            f"""listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MTLS:SSL,SASL:SASL_SSL
            ssl.keystore.type=PEM
            ssl.keystore.location={store}
            ssl.truststore.type=PEM
            ssl.truststore.location={self.authority.file}
            listener.name.mtls.ssl.client.auth=required
            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
            listener.name.sasl.plain.sasl.jaas.config={LOGIN}.plain.PlainLoginModule required user_alice="{PASSWORD}";
            listener.name.sasl.scram-sha-256.sasl.jaas.config={LOGIN}.scram.ScramLoginModule required;
            """
        )
        flags = [part for name, port in self.ports.items() for part in ("--listener", f"{name}:{port}")]
        flags += ["--properties", settings, "--add-scram", f"SCRAM-SHA-256=[name=alice,password={PASSWORD}]"]
        return kafka_script("start", self.directory / "kafka", "--port", self.first_port, *flags)

    def flags(self, way, **changes):
        """`changes` have underscores for dots; None leaves a property out."""
        properties = dict(security_protocol="ssl", ssl_ca_location=self.authority.file)
        if way == "MTLS":
            properties.update(ssl_certificate_location=self.client[0], ssl_key_location=self.client[1])
        elif way != "TLS":
            properties.update(
                security_protocol="sasl_ssl", sasl_mechanism=way, sasl_username="alice", sasl_password=PASSWORD
            )
        pairs = [f"{key.replace('_', '.')}={value}" for key, value in {**properties, **changes}.items() if value]
        brokers = f"127.0.0.1:{self.ports.get(way, self.ports['SASL'])}"
        return [
            "--brokers",
            brokers,
            "--topic-prefix",
            uuid.uuid4().hex,
            *(part for pair in pairs for part in ("-X", pair)),
        ]


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    secure = SecureKafka(tmp_path_factory.mktemp("secure-kafka"))
    if (started := secure.start()).returncode != 0:
        unavailable(f"Kafka did not start: {started.stderr}")
    yield secure
    assert kafka_script("stop", secure.directory / "kafka", "--wipe").returncode == 0


@pytest.mark.parametrize("way", ["TLS", "MTLS", "PLAIN", "SCRAM-SHA-256"])
def test_a_capture_and_an_agents_session_get_through(way, kafka, guarded, machine, tmp_path):
    flags = kafka.flags(way, debug="security,conf")
    (tmp_path / "run").write_bytes(capture([gpu_load(1, 5), gpu_load(2, 6)]))
    said = run("topics", "create", "--partitions", 1, *flags).stderr
    server = guarded("serve", "--data", tmp_path / "data", *flags)
    said += run("publish", tmp_path / "run", "--wait", *flags).stderr
    said += run_agent("--spool", tmp_path / "spool", "--duration", "200ms", *machine.flags, *flags).stderr
    assert run(
        "sql", "SELECT sum(value) AS v FROM gpu_utilisation", "--session", "run", *server.where
    ).stdout.split() == ["v", "11"]
    eventually(lambda: sorted(each["device"] for each in server.sessions().values()) == ["box", "unknown"])
    said += server.log.read_text() + server.ask("/metrics").body.decode()
    assert "security.protocol" in said and PASSWORD not in said


def test_a_refusal_says_what_to_check(kafka, tmp_path):
    other = Authority(tmp_path, "other")
    certificate, key = other.issue("stranger")
    # The same address, under a name that its certificate lacks.
    by_name = [str(each).replace("127.0.0.1", "127.1") for each in kafka.flags("TLS")]
    cases = [
        (kafka.flags("PLAIN", sasl_password=PASSWORD + "x"), "check -X sasl.username and sasl.password"),
        (kafka.flags("SCRAM-SHA-256", sasl_password=PASSWORD + "x"), "check -X sasl.username and sasl.password"),
        (kafka.flags("TLS", ssl_ca_location=other.file), "the broker's certificate is not trusted"),
        (by_name, "the broker's certificate is not trusted"),
        (kafka.flags("MTLS", ssl_certificate_location=None, ssl_key_location=None), "wants a client certificate"),
        (kafka.flags("MTLS", ssl_certificate_location=certificate, ssl_key_location=key), "wants a client certificate"),
        (kafka.flags("TLS", security_protocol="plaintext"), "check that -X security.protocol"),
        (kafka.flags("PLAIN", security_protocol="ssl"), "check that -X security.protocol"),
    ]
    # Each waits for its time limit.
    with ThreadPoolExecutor(len(cases)) as pool:
        said = list(pool.map(lambda case: run("topics", "create", *case[0], code=1).stderr, cases))
    print("".join(said))
    assert [text for (_, advice), text in zip(cases, said) if advice not in text or PASSWORD in text] == []
