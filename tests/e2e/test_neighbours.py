"""One device, token or query against the rest."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
from agents import STANDINS
from capped import capped
from conftest import Route
from disks import PowerSupply, noisy, size_of
from guarded import Tokens, batch, manage_guarded, message_of
from harness import (
    BOOTED,
    LONG_GAUGES,
    MIB,
    PRESENT,
    blob,
    eventually,
    fetch,
    gpu_load,
    gpu_memory,
    number,
    record,
    run,
    segment,
)
from sanitizers import unsanitized
from smartperf import Comparison
from stacks import folded

guarded = pytest.fixture(manage_guarded, name="guarded")

LONG = "n" * 400_000


def huge_gpu_name():
    contexts = b"".join(blob(3, number(2, pid) + number(4, 4096)) for pid in range(1, 20_001))
    return segment("memory-plugin", blob(7, blob(1, "g" * 500_000) + number(2, MIB) + contexts), PRESENT)


def tiny_sessions(count):
    return [record(f"tiny{n}", 0, [gpu_load(1, 1)], close=True, device="bad") for n in range(count)]


def impossible_values():
    """Three segments with one such value each, between two good samples."""

    def sized(second, size):
        return segment("memory-plugin", blob(7, blob(1, "g") + blob(3, number(2, 7) + number(4, size))), second)

    late = segment("memory-plugin", blob(7, blob(1, "g") + number(2, MIB)), 2**63 - BOOTED)
    logged = segment("hilog-plugin", blob(1, blob(1, number(1, 2**63)) + blob(2, "text")), 3)
    return [sized(1, 100), sized(2, 2**64 - 2), late, logged, sized(4, 200)]


def losses(server, session):
    return server.get(f"/api/v1/sessions/{session}", wait=30)["losses"]


def test_a_huge_name_is_cut_and_costs_little_at_every_start_and_in_delete(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", *LONG_GAUGES)
    for is_restart in (False, True):
        with capped(server, mib=300, seconds=60):
            if not is_restart:
                server.append(record("huge", 0, [huge_gpu_name()]))
            assert losses(server, "huge") == {"names_cut": 1}
            assert server.sql("huge", "SELECT gpu, count(*) FROM gpu_memory GROUP BY 1") == [("g" * 256, 20_000)]
            assert server.metrics()[f'fleetprof_gpu_memory_used_bytes{{device="phone",gpu="{"g" * 256}"}}'] == MIB
        server.kill()
        server.start()
    with capped(server, mib=300, seconds=60):
        run("delete", "--session", "huge", *server.where)


def many(count, entry):
    return b"".join(entry(n) for n in range(1, count + 1))


def sampled_often():
    ids = blob(4, bytes([1]) * 100_000) + blob(5, bytes([2]) * 100_000) + blob(6, bytes([2]) * 100_000)
    return number(1, 7) + blob(2, number(1, 1) + blob(2, LONG[:300_000]) + blob(3, LONG[:300_000])) + ids


AMPLIFIERS = {
    "a window": lambda: ("memory-plugin", blob(8, blob(1, LONG) + blob(3, many(20_000, lambda n: blob(2, b""))))),
    "a process": lambda: (
        "memory-plugin",
        blob(1, number(1, 7) + blob(2, LONG))
        + many(15_000, lambda n: blob(7, blob(1, str(n)) + blob(3, number(2, 7) + number(4, 1)))),
    ),
    "a counter": lambda: ("fleetprof.app", sampled_often()),
    "many processes": lambda: ("memory-plugin", many(60_000, lambda n: blob(1, number(1, n) + blob(2, "p")))),
    "empty GPUs": lambda: ("fleetprof.gpu", blob(1, b"") * 480_000),
    "empty events": lambda: ("ftrace-plugin", blob(2, blob(2, b"") * 480_000)),
    "empty lines": lambda: ("hilog-plugin", blob(1, b"") * 480_000),
}


@pytest.mark.parametrize("kind", AMPLIFIERS)
def test_no_record_costs_much_more_than_its_size(start, tmp_path, kind):
    server = start("serve", "--data", tmp_path / "d", *LONG_GAUGES, "--export-counter", "*")
    with capped(server, mib=300, seconds=60):
        server.append(record("s", 0, [segment(*AMPLIFIERS[kind](), PRESENT)], close=True))
        if kind != "empty lines":
            assert {"names_cut", "segments_over_limit"} & set(losses(server, "s"))
        for path in ("/api/v1/sessions?wait=30", "/api/v1/devices", "/api/v1/top?from=0", "/metrics"):
            code, body = fetch(server.url + path)
            assert code == 200 and len(body) < 20 * MIB
    assert size_of(tmp_path / "d") < 10 * MIB


@unsanitized
def test_a_record_that_kills_the_server_is_set_aside_at_the_next_start(start, tmp_path, monkeypatch):
    monkeypatch.setitem(harness.ENVIRONMENT, "LD_PRELOAD", str(STANDINS / "poison.so"))
    server = start("serve", "--data", tmp_path / "d")
    server.append(record("good", 0, [gpu_load(1, 5)]))
    fatal = record("bad", 0, [gpu_memory(1, {"poison": (1, [])})])
    with ThreadPoolExecutor() as pool:
        # It may die before it answers.
        pool.submit(server.append, fatal)
        assert server.process.wait(60) < 0
    for value in (6, 7):
        server.start()
        server.append(record("good", value - 5, [gpu_load(value, value)]))
        assert server.sql("good", "SELECT max(value) FROM gpu_utilisation") == [(value,)]
        (rejected,) = server.get("/api/v1/rejected")["rejected"]
        assert "died" in rejected["reason"] and fetch(f"{server.url}/api/v1/rejected/0/1") == (200, fatal)
        server.kill()


def test_tiny_sessions_share_their_syncs(start, tmp_path, monkeypatch):
    power = PowerSupply(tmp_path / "journal")
    for name, value in power.environment.items():
        monkeypatch.setitem(harness.ENVIRONMENT, name, value)
    server = start("serve", "--data", tmp_path / "d")
    with capped(server, mib=300, seconds=30):
        server.append(*tiny_sessions(3000), record("other", 0, [gpu_load(1, 5)], close=True))
        assert server.sql("other", "SELECT value FROM gpu_utilisation") == [(5,)]
    server.stop()
    assert 0 < len(power.journal.read_text().splitlines()) < 300


def one_process_devices(count, sequence):
    sample = gpu_memory(PRESENT + sequence, {"g": (2, [(7, 1)])}, {7: "job"})
    return [record(f"s{n}", sequence, [sample], device=f"d{n}") for n in range(count)]


@pytest.mark.alone
def test_20000_small_devices_fit_the_default_memory(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", *LONG_GAUGES, "--max-series", 20_000)
    with capped(server, mib=900, seconds=150):
        for sequence in range(3):
            server.append(*one_process_devices(20_000, sequence))
        assert server.get("/api/v1/devices", wait=120)["complete"]
        metrics = server.metrics()
    assert (metrics["fleetprof_open_sessions"], metrics["fleetprof_deferred_sessions"]) == (20_000, 0)
    assert [value for name, value in metrics.items() if "gpu_process_memory" in name] == [MIB] * 20_000


def test_devices_says_that_it_lacks_the_gauges_of_deferred_sessions(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", "--memory-mb", 4)
    server.append(*one_process_devices(1000, 0))
    answer = server.get("/api/v1/devices", wait=30)
    deferred = int(server.metrics()["fleetprof_deferred_sessions"])
    assert deferred > 0 and not answer["complete"] and f"{deferred} open sessions" in answer["missing"][0]["message"]


NESTED = "WITH c0(x) AS (SELECT 1), " + ", ".join(
    f"c{n + 1}(x) AS NOT MATERIALIZED (SELECT a.x FROM c{n} a, c{n} b)" for n in range(29)
)
HAYSTACK, NEEDLE = "printf('%.*c', 8000000, 'a')", "printf('%.*c', 4000000, 'a') || 'b'"
ENDLESS = {
    "instr": f"SELECT instr({HAYSTACK}, {NEEDLE})",
    "replace": f"SELECT replace({HAYSTACK}, {NEEDLE}, '')",
    "trim": f"SELECT trim({HAYSTACK}, printf('%.*c', 100000, 'b') || 'a')",
    "like": f"SELECT {HAYSTACK} LIKE '%' || printf('%.*c', 40000, 'a') || 'b'",
    "nested": f"{NESTED} SELECT * FROM c29",
    "many calls": "SELECT " + ", ".join(f"length(hex(randomblob({9_000_000 + n})))" for n in range(1500)),
    "loop": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
}


def ask_sql(server, query, timeout):
    return fetch(f"{server.url}/api/v1/sql", json.dumps({"session": "s", "sql": query, "timeout": timeout}).encode())


@pytest.mark.parametrize("kind", ENDLESS)
def test_no_query_outlives_its_timeout(server, kind):
    server.append(record("s", 0, [gpu_load(1, 5)], close=True))
    with capped(server, mib=1300, seconds=20):
        code, body = ask_sql(server, ENDLESS[kind], "1s")
        assert code in (400, 413, 504), body
        assert server.sql("s", "SELECT instr('abc', 'c'), 'abc' LIKE 'A%', trim('xax', 'x')") == [(3, 1, "a")]


def test_other_answers_go_on_while_sql_has_every_thread_and_readyz_says_when_it_waits(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", "--request-timeout", "2s")
    server.append(record("s", 0, [gpu_load(1, 5)], close=True))
    with capped(server, mib=500, seconds=90), ThreadPoolExecutor(28) as pool:
        answers = [pool.submit(ask_sql, server, ENDLESS["loop"], "8s") for _ in range(28)]
        eventually(lambda: fetch(f"{server.url}/readyz")[0] == 503, 7)
        assert [each["id"] for each in server.sessions()] == ["s"] and not any(each.done() for each in answers)
        assert {each.result()[0] for each in answers} <= {429, 504}
        eventually(lambda: fetch(f"{server.url}/readyz")[0] == 200)


def test_impossible_sizes_and_times_are_counted_and_are_no_samples(server):
    with capped(server, mib=300, seconds=30):
        server.append(record("s", 0, impossible_values(), close=True))
        session = server.get("/api/v1/sessions/s", wait=30)
    assert session["losses"] == {"invalid_samples": 3}
    assert (session["start"], session["end"]) == (BOOTED + 1, BOOTED + 4)
    assert server.sql("s", "SELECT bytes FROM gpu_memory") == [(100,), (200,)]
    assert server.sql("s", "SELECT used_gpu_size FROM memory_process_gpu") == [(100,), (None,), (200,)]


def test_impossible_counts_break_nobodys_profile(server, tmp_path):
    (tmp_path / "bad").write_text(f"a;b {2**63 - 1}\n" * 2 + "a;c 2\n")
    (tmp_path / "good").write_text("a;b 3\n")
    with capped(server, mib=300, seconds=30):
        run("publish", tmp_path / "bad", tmp_path / "good", "--wait", *server.where)
        assert folded(server, "--all") == {("a", "b"): 3, ("a", "c"): 2}
    assert losses(server, "bad") == {"invalid_samples": 2}


def test_a_token_is_held_to_its_rate_and_others_go_on(guarded, tmp_path):
    tokens = Tokens(tmp_path)
    server = guarded("serve", "--data", tmp_path / "d", "--tokens", tokens.file)
    # Resent records are dropped, so the store stays small.
    body, sent, began = batch(*noisy("s", records=1, kib=400, close=False, device="a") * 16), 0, time.monotonic()
    while (reply := server.ask("/api/v1/records", tokens["a"], body)).status == 200:
        sent += len(body)
        assert sent <= 8 * MIB * (60 + time.monotonic() - began) + len(body)
    assert sent >= 8 * MIB * 60 and reply.status == 429 and "--ingest-rate-mb" in message_of(reply)
    assert server.ask("/api/v1/records", tokens["b"], batch(record("s", 0, [], device="b"))).status == 200
    assert server.refusals("rate", tokens["read"]) == 1
    eventually(lambda: server.ask("/api/v1/records", tokens["a"], body).status == 200, 10)


@pytest.mark.alone
@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_a_real_capture_is_right_while_another_device_does_its_worst(log, start, request, tmp_path):
    if log == "kafka":
        cluster = request.getfixturevalue("make_cluster")(1)
        server, worker = cluster.query, cluster.add_worker("w")
        cluster.settle(1)
    else:
        server = worker = start("serve", "--data", tmp_path / "d")

    def misbehave():
        for n in range(3):
            server.append(record(f"huge{n}", 0, [huge_gpu_name()], device="bad"))
            server.append(record(f"odd{n}", 0, impossible_values(), device="bad"))
            server.append(*tiny_sessions(3000)[n * 1000:][:1000])

    with capped(server, worker, mib=500, seconds=60), ThreadPoolExecutor() as pool:
        misbehaving = pool.submit(misbehave)
        eventually(server.sessions_so_far)
        route = Route(server, "publish", "--device", "good", "--wait", *server.where)
        both = Comparison(route, "scheduler.htrace", "scheduler")
        query = "SELECT s.ts, s.dur, s.cpu, tid, priority FROM sched_slice s JOIN thread t ON t.id = s.itid"
        assert both.differences(query) == ([], []) and len(both.ours(query)) > 1000
        misbehaving.result()
        assert len(server.sessions()) == 3007
