"""From the agent to the log: sessions, the spool, outages and HTTPS."""

import http.server
import ssl
import subprocess
import threading
import time
import urllib.request

import pytest
from agents import counting, points, read_journal, run_agent
from conftest import create_topics, kafka_script
from harness import SECOND, blob, eventually, fetch, free_ports, record, unavailable

pytestmark = pytest.mark.concurrent


def assert_same_samples(stored, sampled):
    assert [value for _, value in stored] == [value for _, value in sampled]
    # Each session ties boot time to wall time anew, with two readings that are microseconds apart.
    assert all(abs(ours - theirs) < 1e6 for (ours, _), (theirs, _) in zip(stored, sampled))


@pytest.fixture
def proxy(server):
    """Makes a relay to the server, which notes each request and can refuse or delay it."""

    class Relay(http.server.BaseHTTPRequestHandler):
        requests, refusing, delay = [], False, 0

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            Relay.requests.append((time.monotonic(), self.headers["Content-Encoding"], body))
            if not Relay.refusing:
                time.sleep(Relay.delay)
                urllib.request.urlopen(urllib.request.Request(server.url + self.path, body, self.headers)).close()
            self.send_response(503 if Relay.refusing else 200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    def serve(tls=None):
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever).start()
        Relay.url = f"{'https' if tls else 'http'}://127.0.0.1:{listener.server_port}"
        return Relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as listener:
        yield serve
        listener.shutdown()


def test_no_sample_is_lost_or_doubled_where_sessions_join(machine, server, start_agent, tmp_path):
    machine.process(7, "job")
    polled, batched = tmp_path / "polled", tmp_path / "batched"
    flags = [*counting("polled", journal=polled, interval="3ms"), *counting("batched", journal=batched, batch=37)]
    agent = start_agent("--url", server.url, *machine.flags, *flags, "--session-length", "500ms")
    eventually(lambda: len(server.sessions()) >= 5)
    agent.stop()
    assert_same_samples(points(server, "polled"), read_journal(polled))
    assert_same_samples(points(server, "batched"), read_journal(batched))
    for session in server.sessions():
        assert session["state"] == "closed" and session["gaps"] == [] and session["sources"]
        if "live_process" in session["rows"]:
            assert server.sql(session["id"], "SELECT pid, name FROM process_identity") == [(7, "job")]
    assert list((tmp_path / "spool").iterdir()) == []


def test_a_minute_without_the_server_or_kafka_and_a_kill_lose_nothing(machine, start, start_agent, tmp_path):
    kafka = [tmp_path / "kafka", "--port", free_ports(6)]
    started = kafka_script("start", *kafka)
    if started.returncode != 0:
        unavailable(f"Kafka did not start: {started.stderr}")
    try:
        topics = create_topics(started.stdout.splitlines()[-1], 2)
        servers = {
            "http": start("serve", "--data", tmp_path / "http", port=free_ports(1)),
            "kafka": start("serve", "--data", tmp_path / "worker", *topics),
        }
        ways = {"http": ["--url", servers["http"].url], "kafka": topics}

        def start_agents(life):
            return [
                start_agent(
                    *flags, *machine.flags, *counting(life, journal=tmp_path / f"{way}-{life}"), spool=way + "-s"
                )
                for way, flags in ways.items()
            ]

        first = start_agents("first")
        eventually(lambda: all(points(server, "first") for server in servers.values()))
        servers["http"].kill()
        assert kafka_script("stop", kafka[0]).returncode == 0
        time.sleep(30)
        killed = time.time_ns()
        for agent, way in zip(first, ways):
            agent.kill()
            with max((tmp_path / f"{way}-s").glob("*.spool")).open("ab") as file:
                file.write(b"a torn write")
        second = start_agents("second")
        time.sleep(30)
        servers["http"].start()
        assert kafka_script("start", *kafka).returncode == 0
        for agent, (way, server) in zip(second, servers.items()):
            eventually(lambda: any(session["losses"] for session in server.sessions_so_far()), 150)
            eventually(lambda: len(list((tmp_path / f"{way}-s").iterdir())) <= 1)
            agent.stop()
            eventually(lambda: server.get("/api/v1/sessions")["complete"])
            stored, sampled = points(server, "first"), read_journal(tmp_path / f"{way}-first")
            assert_same_samples(stored, sampled[: len(stored)])
            # A sample is spooled with the next record, and there is one each second.
            assert stored[-1][0] > killed - 5 * SECOND
            assert_same_samples(points(server, "second"), read_journal(tmp_path / f"{way}-second"))
            assert [each["losses"] for each in server.sessions() if each["losses"]] == [{"spool_dropped_records": 1}]
        servers["kafka"].stop()
    finally:
        assert kafka_script("stop", kafka[0], "--wipe").returncode == 0


def test_a_full_spool_drops_its_oldest_and_says_so(machine, server, start_agent, proxy, tmp_path):
    relay, journal = proxy(), tmp_path / "journal"
    relay.refusing = True
    flags = ["--url", relay.url, *machine.flags, *counting("count", journal=journal, padding=20_000), "--spool-mb", 1]
    agent = start_agent(*flags)
    eventually(lambda: len(read_journal(journal)) > 100)
    assert sum(file.stat().st_size for file in (tmp_path / "spool").iterdir() if file.exists()) < 1.01 * 2**20
    # The pauses are at least half of 0.5, 1, 2 and 4 s.
    times = [at for at, _, _ in relay.requests]
    assert len(times) >= 4 and all(times[i + 1] - times[i] > 0.24 * 2**i for i in range(len(times) - 1))
    relay.refusing = False
    eventually(lambda: any(session["losses"] for session in server.sessions_so_far()))
    agent.stop()
    stored, sampled = points(server, "count"), read_journal(journal)
    assert 30 < len(stored) < len(sampled) - 30
    assert_same_samples(stored, sampled[-len(stored):])
    sessions = server.sessions_so_far()
    missing = sum(last - first + 1 for session in sessions for first, last in session["gaps"])
    assert sum(session["losses"].get("spool_dropped_records", 0) for session in sessions) == missing > 0


def test_current_data_overtakes_a_backlog_in_a_new_session(machine, server, start_agent, proxy, tmp_path):
    relay, journal = proxy(), tmp_path / "journal"
    relay.refusing = True
    flags = ["--url", relay.url, *machine.flags, *counting("count", journal=journal)]
    flood = machine.write("fault", "")
    agent = start_agent(*flags, *counting("flood", padding=300_000, fault=flood))
    eventually(lambda: len(read_journal(journal)) > 50)
    machine.write("fault", "throw")
    relay.refusing, relay.delay = False, 0.5
    eventually(lambda: len(server.sessions_so_far()) == 2)
    old, new = sorted(server.sessions_so_far(), key=lambda session: session["start"])
    assert old["state"] == "open" and new["start"] - old["end"] > 1
    relay.delay = 0
    eventually(lambda: "closed" in [session["state"] for session in server.sessions_so_far()])
    agent.stop()
    assert_same_samples(points(server, "count"), read_journal(journal))


def test_https_is_verified_and_bodies_are_compressed(machine, server, proxy, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    relay = proxy(tls)
    for pid in range(1, 100):
        machine.process(pid, "job")
    flags = ["--url", relay.url, "--spool", tmp_path / "spool", "--duration", "1s", *machine.flags]
    said = run_agent(*flags).stderr
    assert "certificate" in said and "records stay in the spool" in said and relay.requests == []
    run_agent(*flags, "--ca-file", certificate)
    assert [session["state"] for session in server.sessions()] == ["closed", "closed"]
    assert {encoding for _, encoding, _ in relay.requests} == {"zstd"}
    bodies = b"".join(body for _, _, body in relay.requests)
    assert len(subprocess.check_output(["zstd", "-d"], input=bodies)) > 5 * len(bodies)


@pytest.mark.parametrize(
    "encoding, size, status, message",
    [("zstd", 100, 200, b"accepted"), ("zstd", 17 << 20, 413, b"unpacks to over"), ("br", 100, 400, b"use zstd")],
)
def test_the_server_bounds_what_a_body_unpacks_to(server, encoding, size, status, message):
    body = subprocess.check_output(["zstd"], input=blob(1, record("s", 0, [bytes(size)])))
    request = urllib.request.Request(f"{server.url}/api/v1/records", body, {"Content-Encoding": encoding})
    code, answer = fetch(request)
    assert code == status and message in answer
