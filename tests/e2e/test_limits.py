"""What a server does with too much, too many and too slow."""

import contextlib
import http.server
import json
import re
import resource
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from guarded import Authority, Tokens, batch, exchange, head_of, manage_guarded, message_of, read_reply
from harness import MIB, ROOT, capture, eventually, gpu_load, record, run, unavailable
from sanitizers import skip_the_rest_if_sanitized

pytestmark = pytest.mark.concurrent

guarded = pytest.fixture(manage_guarded, name="guarded")

RECORDS = "/api/v1/records"
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
ENDLESS_ROWS = json.dumps(
    {"session": "s", "sql": COUNTING + "SELECT hex(zeroblob(5000)) FROM n", "timeout": "10m"}
).encode()


@pytest.fixture
def serve(guarded, tmp_path):
    return lambda *flags, **options: guarded("serve", "--data", tmp_path / "data", *flags, **options)


@pytest.fixture
def keep():
    """Closes what it is given at the end of the test."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 4096:
        unavailable(f"ulimit -n is only {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def begin(connection, data):
    """The server may have refused it before all is sent."""
    with contextlib.suppress(OSError):
        connection.sendall(data)
    return connection


def has_answer(connection):
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))


def assert_overloaded(reply, cause):
    assert (reply.status, reply.headers["Retry-After"]) == (429, "1") and cause in message_of(reply)


def test_what_is_too_large_is_refused_before_it_is_sent(serve, keep):
    server = serve()
    chunked = head_of(RECORDS, method="POST", headers={"Transfer-Encoding": "chunked"})
    for data, status, cause in [
        (head_of(RECORDS, length=16 * MIB + 1), 413, "16 MiB"),
        (head_of("/api/v1/captures", length=4096 * MIB + 1), 413, "4 GiB"),
        (chunked + (b"100000\r\n" + bytes(MIB) + b"\r\n") * 17, 413, "16 MiB"),
        (b"GET /" + b"a" * 33000, 431, "32 KiB"),
        (head_of("/" + "a" * 20000, headers={"Padding": "a" * 20000}), 431, "32 KiB"),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 6000, 431, "32 KiB"),
        (chunked + b"1;" + b"a" * 33000, 431, "32 KiB"),
        (head_of(RECORDS, length=3, headers={"Transfer-Encoding": "chunked"}), 400, "not valid HTTP"),
        (b"\0\r\n\r\n", 400, "not valid HTTP"),
    ]:
        reply = read_reply(begin(keep(server.connect()), data))
        assert reply.status == status and cause in message_of(reply), data[:60]
    assert [server.refusals(each) for each in ("body_too_large", "headers_too_large", "malformed")] == [3, 4, 2]
    assert server.ask("/healthz", headers={"Padding": "a" * 32000}).status == 200
    for labels, status in (
        ({f"k{n}": "v" for n in range(64)}, 200),
        ({f"k{n}": "v" for n in range(65)}, 400),
        ({"k": "v" * 201}, 400),
    ):
        assert server.ask(RECORDS, body=batch(record("s", 0, [], labels=labels))).status == status


def test_a_batch_may_have_only_so_many_records(serve):
    server, one = serve(), batch(record("s", 0, []))
    reply = server.ask(RECORDS, body=one * 65_537)
    assert reply.status == 413 and "65536 records" in message_of(reply)
    assert json.loads(server.ask(RECORDS, body=one * 65_536).body) == {"accepted": 65_536}


def test_a_request_may_come_in_chunks_byte_by_byte_or_after_a_continue(serve, keep):
    server = serve()
    connection, body = keep(server.connect()), batch(record("s", 0, [gpu_load(1, 5)]))
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(each), each) for each in (body[:9], body[9:], b""))
    for byte in head_of(RECORDS, method="POST", headers={"Transfer-Encoding": "chunked"}) + chunks:
        connection.sendall(bytes([byte]))
        time.sleep(0.001)
    assert read_reply(connection).status == 200
    connection.sendall(head_of(RECORDS, length=len(body), headers={"Expect": "100-continue"}))
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert read_reply(begin(connection, body)).status == 200


def test_slow_requests_time_out_and_idle_connections_stay(serve, keep):
    server = serve("--request-timeout", "1s")
    idle, silent = keep(server.connect()), keep(server.connect())
    assert exchange(idle, "/healthz").status == 200
    stalled = begin(keep(server.connect()), head_of("/api/v1/captures", length=MIB) + bytes(100_000))
    for start in b"GET / HTTP/1.1\r\nSlow: ", head_of(RECORDS, length=MIB):
        trickling = begin(keep(server.connect()), start)
        eventually(lambda: has_answer(begin(trickling, b"a")), 20)
        assert read_reply(trickling).status == 408
    assert read_reply(stalled).status == 408 and silent.recv(1) == b""
    assert exchange(idle, "/healthz").status == 200 and server.refusals("slow_request") == 4


def test_a_full_server_says_so_and_strangers_cannot_fill_it(serve, keep, tmp_path):
    tokens = Tokens(tmp_path)
    server = serve("--max-connections", 2, "--tokens", tokens.file)
    first = keep(server.connect())
    assert exchange(first, "/api/v1", tokens["read"]).status == 200
    strangers = [begin(keep(server.connect()), b"GET /") for _ in range(300)]
    second = keep(server.connect())
    assert exchange(second, "/api/v1", tokens["read"]).status == 200
    assert sum(map(has_answer, strangers)) == 300 - 128
    assert_overloaded(server.ask("/api/v1", tokens["read"]), "too many connections")
    assert server.ask("/healthz").status == 200 and exchange(first, "/api/v1", tokens["read"]).status == 200
    second.close()
    eventually(lambda: server.ask("/api/v1", tokens["read"]).status == 200)


def test_a_device_may_have_only_so_many_sessions_open(serve):
    server = serve("--max-open-sessions", 2)

    def send(*records):
        return server.ask(RECORDS, body=batch(*records))

    assert_overloaded(send(*(record(name, 0, []) for name in "xyz")), "the device 'phone' may have 2 sessions open")
    assert send(record("a", 0, []), record("b", 0, []), record("whole", 0, [], close=True)).status == 200
    assert send(record("c", 0, [])).status == 429
    assert send(record("a", 1, []), record("other", 0, [], device="tablet")).status == 200
    assert send(record("a", 2, [], close=True)).status == send(record("c", 0, [])).status == 200
    assert set(server.sessions()) == {"a", "b", "c", "whole", "other"} and server.refusals("open_sessions") == 2


def test_a_silent_session_gives_up_its_place(serve):
    server = serve("--max-open-sessions", 1, "--seal-after", "300ms")
    assert server.ask(RECORDS, body=batch(record("a", 0, []))).status == 200
    eventually(lambda: server.ask(RECORDS, body=batch(record("b", 0, []))).status == 200, 20)


def test_stalled_bodies_and_uploads_hold_only_their_share(serve, keep):
    server = serve("--max-in-flight-mb", 32, "--request-timeout", "10m")
    held = 'in_flight_bytes{kind="request"}'
    stalled = [begin(keep(server.connect()), head_of(RECORDS, length=16 * MIB) + bytes(15 * MIB)) for _ in range(2)]
    eventually(lambda: 30 * MIB <= server.metric(held) <= 32 * MIB)
    assert server.ask(RECORDS, body=batch(record("small", 0, []))).status == 200
    large = batch(*(record("large", n, [bytes(900_000)]) for n in range(3)))
    eventually(lambda: server.ask(RECORDS, body=large).status == 200)
    assert_overloaded(read_reply(stalled[0]), "no memory")
    stalled[1].close()
    eventually(lambda: server.metric(held) == 0)

    waiting = head_of("/api/v1/captures", length=MIB, headers={"Expect": "100-continue"})
    uploads = [begin(keep(server.connect()), waiting) for _ in range(16)]
    assert {each.recv(12) for each in uploads} == {b"HTTP/1.1 100"}
    assert_overloaded(server.ask("/api/v1/captures", body=b"x"), "16 uploads")
    uploads[0].close()
    eventually(lambda: server.ask("/api/v1/captures", body=capture([gpu_load(1, 5)])).status == 200)


def test_an_upload_without_room_may_be_tried_again(serve, tmp_path):
    server = serve(env={"TMPDIR": tmp_path / "later"})
    refused = server.ask("/api/v1/captures", body=capture([gpu_load(1, 5)]))
    assert (refused.status, refused.headers["Retry-After"], server.refusals("upload_space")) == (503, "1", 1)
    (tmp_path / "later").mkdir()
    assert server.ask("/api/v1/captures", body=capture([gpu_load(1, 5)])).status == 200


def test_the_manual_names_every_reason_for_a_refusal(serve):
    reasons = re.findall(r'refusals_total\{reason="(\w+)"', serve().ask("/metrics").body.decode())
    manual = (ROOT / "docs/security.md").read_text().partition("### Refusals")[2]
    assert sorted(reasons) == sorted(re.findall(r"`(\w+)`", manual.partition("|---|")[2].replace("`TMPDIR`", "")))


def test_replies_that_nobody_reads_hold_only_their_share(serve, keep):
    server = serve("--max-in-flight-mb", 32)
    labels = {f"k{n}": "v" * 200 for n in range(64)}
    assert (
        server.ask(RECORDS, body=batch(*(record(f"s{n}", 0, [], True, labels=labels) for n in range(900)))).status
        == 200
    )
    target = "/api/v1/sessions?limit=1000&wait=60"
    assert 11 * MIB < len(server.ask(target).body) < 16 * MIB

    def is_one_cut_off():
        assert begin(keep(server.connect(receive_buffer=4096)), head_of(target)).recv(12) == b"HTTP/1.1 200"
        time.sleep(0.5)
        return server.refusals("slow_reader")

    eventually(is_one_cut_off, 20)


def test_too_many_queries_are_refused_while_ingest_goes_on(serve, keep):
    server = serve()
    server.ask(RECORDS, body=batch(record("s", 0, [gpu_load(1, 5)])))
    endless = json.dumps({"session": "s", "sql": COUNTING + "SELECT count(*) FROM n"}).encode()
    asking = [keep(server.connect()) for _ in range(24 + 256 + 5)]
    for connection in asking:
        begin(connection, head_of("/api/v1/sql?wait=30", length=len(endless)) + endless)
    eventually(lambda: sum(map(has_answer, asking)) == 5)
    assert_overloaded(read_reply(next(filter(has_answer, asking))), "too many requests")
    assert server.ask(RECORDS, body=batch(record("s", 1, []))).status == server.ask("/healthz").status == 200
    for connection in asking:
        connection.close()
    assert "phone" in run("sessions", *server.where).stdout


@pytest.mark.parametrize("client, status", [("agent", 503), ("publish", 429), ("sessions", 429)])
def test_clients_wait_for_as_long_as_they_are_told(client, status, machine, start_agent, tmp_path):
    times = []

    class Busy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            if "receipt" not in self.path:
                times.append(time.monotonic())
            self.send_response(status if len(times) == 1 else 200)
            self.send_header("Retry-After", "2")
            self.end_headers()
            answer = {"sessions": [], "next": None, "complete": True, "missing": [], "warnings": []}
            self.wfile.write(json.dumps(answer if times else {}).encode())

        do_POST = do_GET

    (tmp_path / "run").write_bytes(capture([gpu_load(1, 5)]))
    with http.server.HTTPServer(("127.0.0.1", 0), Busy) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        where = ["--url", f"127.0.0.1:{listener.server_port}"]
        if client == "agent":
            agent = start_agent(*where, *machine.flags)
            eventually(lambda: len(times) >= 2)
            agent.stop()
        else:
            run(client, *[tmp_path / "run"] * (client == "publish"), *where)
        listener.shutdown()
    assert times[1] - times[0] >= 2


def resident_mib(server):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024


@pytest.mark.alone
def test_2000_agents_beside_slow_and_stalled_clients_leave_queries_answering_and_memory_flat(serve, keep, tmp_path):
    authority, tokens = Authority(tmp_path), Tokens(tmp_path, **{f"d{n}": f"ingest device=d{n}" for n in range(2000)})
    # No time limit comes to the server's help.
    flags = ["--max-in-flight-mb", 32, "--request-timeout", "30m", "--tokens", tokens.file, *authority.server_flags()]
    server = serve(*flags, authority=authority)
    ingest, read = tokens["ingest"], tokens["read"]
    server.ask(RECORDS, ingest, batch(record("s", 0, [gpu_load(1, 5)], close=True)))
    with ThreadPoolExecutor(8) as pool:
        agents = list(map(keep, pool.map(lambda _: server.connect(), range(2000))))
    trickling = [begin(keep(server.connect()), b"GET / HTTP/1.1\r\nSlow: ") for _ in range(100)]
    trickling += [begin(keep(server.connect()), head_of(RECORDS, ingest, 16 * MIB)) for _ in range(100)]
    sizes, waits = [], []
    for turn in range(6):
        # Each turn would add 80 MiB if the server kept it, and more stalled readers than there are threads.
        for _ in range(20):
            begin(keep(server.connect()), head_of(RECORDS, ingest, 16 * MIB) + bytes(4 * MIB))
        for _ in range(26):
            begin(
                keep(server.connect(receive_buffer=4096)),
                head_of("/api/v1/sql?wait=60", read, len(ENDLESS_ROWS)) + ENDLESS_ROWS,
            )
        for connection in trickling:
            begin(connection, b"a")
        for n, agent in enumerate(agents):
            body = batch(record("run", turn, [gpu_load(turn + 1, 1)], device=f"d{n}"))
            agent.sendall(head_of(RECORDS, tokens[f"d{n}"], len(body)) + body)
        asked = time.monotonic()
        assert server.get("/api/v1/sessions/s?wait=60", read)["state"] == "closed"
        waits.append(time.monotonic() - asked)
        assert {read_reply(agent).status for agent in agents} == {200}
        sizes.append(resident_mib(server))
    print(f"resident MiB: {sizes}; a query took, in seconds: {waits}")
    assert (
        server.metric("connections", read) > 2200 and server.metric('in_flight_bytes{kind="request"}', read) <= 32 * MIB
    )
    assert server.refusals("memory", read) > 100
    # Each must first get a thread, and stall it for a while.
    eventually(lambda: server.refusals("slow_reader", read) > 100)
    counters = server.get("/api/v1/counters?name=gpu.utilisation&limit=10000&wait=60", read)["counters"]
    assert [each["count"] for each in counters if each["device"] != "phone"] == [6] * 2000
    skip_the_rest_if_sanitized("memory")
    assert max(sizes[3:]) - max(sizes[:3]) < 60
