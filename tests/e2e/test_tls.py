"""HTTPS on a server's own port."""

import json
import socket
import ssl
import subprocess

import pytest
from guarded import Authority, exchange, manage_guarded
from harness import MIB, capture, eventually, gpu_load, run

pytestmark = pytest.mark.concurrent

guarded = pytest.fixture(manage_guarded, name="guarded")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def secure(guarded, authority, tmp_path):
    return guarded("serve", "--data", tmp_path / "data", *authority.server_flags(), authority=authority)


def test_large_bodies_pass_both_ways(secure, generated):
    path, _ = generated("sched")
    assert secure.url.startswith("https://127.0.0.1:")
    run("publish", path, "--session", "s", "--wait", *secure.where)
    uploaded = secure.ask("/api/v1/captures?session=s", body=path.read_bytes())
    assert "already stored" in json.loads(uploaded.body)["warnings"][0]
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100) SELECT hex(zeroblob(1e5)) FROM n"
    printed = run("sql", rows, "--session", "s", "--format", "csv", *secure.where).stdout
    assert len(printed) > 19 * MIB and printed.split()[1:] == ["00" * 100_000] * 100


def test_an_address_with_an_authority_means_https(secure, authority, tmp_path):
    (tmp_path / "run").write_bytes(capture([gpu_load(1, 5)]))
    where = ["--url", f"127.0.0.1:{secure.port}", "--ca-file", authority.file]
    run("publish", tmp_path / "run", "--wait", *where)
    assert "run" in run("sessions", *where).stdout


def test_a_client_says_why_it_does_not_trust_a_server(secure, guarded, authority, tmp_path):
    assert "--ca-file" in run("sessions", "--url", secure.url, code=1).stderr
    other = Authority(tmp_path, "other")
    assert "not trusted" in run("sessions", "--url", secure.url, "--ca-file", other.file, code=1).stderr
    misnamed = guarded(
        "serve", "--data", tmp_path / "misnamed", *authority.server_flags("m", hosts="DNS:other.example")
    )
    assert "subject name" in run("sessions", *misnamed.where, "--ca-file", authority.file, code=1).stderr
    assert "absent.pem" in run("sessions", "--url", secure.url, "--ca-file", tmp_path / "absent.pem", code=2).stderr
    plain = guarded("serve", "--data", tmp_path / "plain")
    assert "speak HTTPS?" in run("sessions", "--url", plain.url.replace("http", "https"), code=1).stderr


def test_plain_http_and_old_tls_are_turned_away(secure, tmp_path):
    (tmp_path / "run").write_bytes(capture([gpu_load(1, 5)]))
    for command, code in (["sessions"], 2), (["publish", tmp_path / "run"], 1):
        assert "starts with https://" in run(*command, "--url", f"127.0.0.1:{secure.port}", code=code).stderr
    assert secure.sessions() == {}
    for version, works in ("-tls1_1", False), ("-tls1_2", True), ("-tls1_3", True):
        client = [
            "openssl",
            "s_client",
            version,
            "-cipher",
            "DEFAULT@SECLEVEL=0",
            "-connect",
            f"127.0.0.1:{secure.port}",
        ]
        done = subprocess.run(client, input=b"", capture_output=True, timeout=60)
        assert (done.returncode == 0, b"alert protocol version" in done.stderr) == (works, not works)
    with socket.create_connection(("127.0.0.1", secure.port), timeout=60) as garbled:
        garbled.sendall(b"\x16" + bytes(4))
        garbled.makefile("rb").read()
    assert secure.refusals("tls") == 5


def test_a_renewed_certificate_is_used_without_a_restart(secure, authority, tmp_path):
    with secure.connect() as kept:
        (tmp_path / "server.key").write_bytes(authority.key.read_bytes())
        eventually(lambda: "keeping the old certificate" in secure.log.read_text())
        assert secure.ask("/healthz").status == 200
        renewer = Authority(tmp_path, "renewer")
        renewer.issue("server")
        eventually(lambda: secure.log.read_text().count("read the certificate") == 2)
        assert exchange(kept, "/healthz").status == 200
    with pytest.raises(ssl.SSLCertVerificationError):
        secure.connect()
    run("sessions", "--url", secure.url, "--ca-file", renewer.file)
    run("sessions", "--data", tmp_path / "data")


def test_unusable_files_stop_the_start(authority, tmp_path):
    certificate, key = authority.issue("server")
    locked = tmp_path / "locked.key"
    subprocess.run(["openssl", "pkey", "-in", key, "-out", locked, "-aes128", "-passout", "pass:word"], check=True)
    for flags, cause in [
        (["--tls-cert", certificate], "give both"),
        (["--tls-cert", key, "--tls-key", certificate], "not a usable certificate"),
        (["--tls-cert", certificate, "--tls-key", authority.key], "not the certificate's key"),
        (["--tls-cert", certificate, "--tls-key", locked], "without a passphrase"),
        (["--tls-cert", certificate, "--tls-key", tmp_path / "absent"], "No such file"),
    ]:
        assert cause in run("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", *flags, code=2).stderr
