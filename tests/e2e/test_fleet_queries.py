"""Series, rankings, SQL and stacks over many sessions, alike on one node and on a cluster."""

import csv
import http.client
import io
import json
import os
import socket
import statistics
import urllib.parse
from collections import defaultdict
from pathlib import Path

import pytest
from cluster import Cluster
from conftest import create_topics
from harness import (
    BOOTED,
    ENVIRONMENT,
    MIB,
    blob,
    capture,
    eventually,
    fetch,
    gpu_load,
    gpu_memory,
    number,
    record,
    run,
    segment,
)
from leaky_fleet import INTERVAL, SAMPLES, LeakyFleet
from sanitizers import skip_the_rest_if_sanitized
from stacks import folded

pytestmark = pytest.mark.concurrent

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module", params=["serve", "kafka"])
def fleet(request, start_for_module, tmp_path_factory):
    fleet, directory = LeakyFleet(140, seed=3), tmp_path_factory.mktemp("fleet")
    if request.param == "serve":
        fleet.server = start_for_module("serve", "--data", directory)
        fleet.workers = [fleet.server]
    else:
        cluster = Cluster(start_for_module, create_topics(request.getfixturevalue("brokers"), 4), directory)
        fleet.server, fleet.workers = cluster.query, [cluster.add_worker(name) for name in "ab"]
        cluster.settle(2)
    fleet.send_to(fleet.server)
    return fleet


def samples_of(fleet):
    """By device and pid: the name, and (time, bytes) for each sample."""
    return {
        (device, pid): (name, [(fleet.time_of(i), size * MIB) for i, size in enumerate(sizes) if size is not None])
        for device, processes in fleet.processes.items()
        for pid, (name, sizes) in processes.items()
    }


FIGURES = {
    "last": lambda samples: samples[-1][1],
    "max": lambda samples: max(value for _, value in samples),
    "mean": lambda samples: statistics.mean(value for _, value in samples),
    "growth": lambda samples: samples[-1][1] - samples[0][1],
    "rate": lambda samples: (samples[-1][1] - samples[0][1]) / max(samples[-1][0] - samples[0][0], 1),
}


def ask(server, status=200, parameters="", **body):
    code, answer = fetch(f"{server.url}/api/v1/sql{parameters}", json.dumps({"each_session": True, **body}).encode())
    assert code == status, answer[-300:]
    return answer if "csv" in parameters else json.loads(answer)


def test_steps_run_across_sessions(fleet):
    leak = fleet.leak
    buckets = defaultdict(list)
    for time, value in samples_of(fleet)[leak.device, leak.pid][1]:
        buckets[time // 420 * 420].append((time, value))
    chosen = {"device": leak.device, "pid": leak.pid, "name": "gpu.memory.process", "step": "7m"}

    def points(**more):
        (series,) = fleet.server.get("/api/v1/counters/series", **chosen, **more)["series"]
        return series["points"]

    values = {start: [value for _, value in samples] for start, samples in buckets.items()}
    assert points(agg="min,max,mean,sum,last,count") == [
        [start, min(each), max(each), pytest.approx(statistics.mean(each)), sum(each), each[-1], len(each)]
        for start, each in values.items()
    ]
    assert points() == [[start, max(each)] for start, each in values.items()]
    ends = [(start, *samples[-1]) for start, samples in buckets.items()]
    assert points(agg="slope") == [
        [start, pytest.approx((value - before[2]) / (time - before[1]))]
        for before, (start, time, value) in zip(ends, ends[1:])
    ]


def test_a_rate_takes_a_fall_for_a_reset(server):
    server.append(record("s", 0, [gpu_load(10 * n, value) for n, value in enumerate([0, 20, 60, 10, 40], 1)]))
    (series,) = server.get("/api/v1/counters/series", name="gpu.utilisation", step="10s", agg="rate,slope")["series"]
    assert [point[1:] for point in series["points"]] == [[2, 2], [4, 4], [1, -5], [3, 3]]
    # Here the reset lies inside one, which ends higher than the one before.
    server.append(record("t", 0, [gpu_load(10 * n, value) for n, value in enumerate([0, 90, 30], 1)], device="t"))
    (series,) = server.get("/api/v1/counters/series", device="t", name="gpu.utilisation", step="20s", agg="rate")[
        "series"
    ]
    assert series["points"] == [[BOOTED + 20, (90 + 30) / 20]]


def test_what_top_leaves_out_is_summed(fleet):
    device = fleet.leak.device
    answer = fleet.server.get("/api/v1/gpu/memory", device=device, top=1)
    totals = defaultdict(int)
    for series in answer["series"] + answer["other"]:
        for time, value in series["points"]:
            totals[time] += value
    assert len(answer["series"]) == 1
    assert list(totals.values()) == [
        sum(sizes[i] or 0 for _, sizes in fleet.processes[device].values()) * MIB for i in range(SAMPLES)
    ]


@pytest.mark.parametrize("rank", FIGURES)
def test_rankings(fleet, rank):
    expected = {key: FIGURES[rank](samples) for key, (_, samples) in samples_of(fleet).items()}
    top = fleet.server.get("/api/v1/top", rank=rank, limit=10_000, **{"from": "-2h"})["top"]
    assert {(each["device"], int(each["labels"]["pid"])): each["value"] for each in top} == pytest.approx(
        expected, rel=1e-9
    )
    if rank == "growth":
        assert (top[0]["device"], top[0]["labels"]["process"]) == (fleet.leak.device, fleet.leak.process)
    else:
        assert [each["value"] for each in top] == sorted((each["value"] for each in top), reverse=True)


@pytest.mark.parametrize("by", ["process", "device", "series"])
@pytest.mark.parametrize("rank", ["max", "last", "mean", "growth"])
def test_a_short_ranking_is_the_start_of_the_whole(fleet, rank, by):
    """It passes over the devices whose peaks are too low."""
    window = {"from": fleet.time_of(17), "to": fleet.time_of(101)}
    whole = fleet.server.get("/api/v1/top", rank=rank, by=by, limit=10_000, **window)["top"]
    for limit in (1, 3, 10):
        assert fleet.server.get("/api/v1/top", rank=rank, by=by, limit=limit, **window)["top"] == whole[:limit]


def test_a_process_on_two_gpus_leads_by_its_sum(server):
    split = {"a": (0, [(7, 300)]), "b": (0, [(7, 300)])}
    server.append(record("split", 0, [gpu_memory(1, split)], device="split"))
    server.append(record("whole", 0, [gpu_memory(1, {"a": (0, [(7, 500)])})], device="whole", close=True))
    for by, leader in ("process", ("split", 600)), ("series", ("whole", 500)):
        (top,) = server.get("/api/v1/top", by=by, limit=1)["top"]
        assert (top["device"], top["value"] / MIB) == leader


def test_a_small_leak_outranks_a_large_start_up_that_has_levelled_off(server):
    def sample(minute):
        held = [(1, 100 + 5 * minute)] + [(2, 1000 * min(minute - 46, 4))] * (minute > 46)
        return gpu_memory(60 * minute, {"g": (0, held)})

    server.append(record("s", 0, map(sample, range(1, 61))))
    top = server.get("/api/v1/top", rank="growth")["top"]
    assert [(each["labels"]["pid"], each["value"] / MIB) for each in top] == [("1", 5 * 59), ("2", 3000)]


def test_top_in_a_terminal(fleet):
    leak, where = fleet.leak, fleet.server.where
    header, first, *rest = run("top", "--rank", "growth", "--from", "-1h", "--limit", 3, *where).stdout.splitlines()
    assert header.split() == ["device", "pid", "process", "last", "max", "mean", "growth", "rate"]
    assert (first.split()[:3], len(rest)) == ([leak.device, str(leak.pid), leak.process], 2)

    flags = ["--by", "device", "--rank", "last", "--device", "gpu-001", "--device", "gpu-002", "--format", "csv"]
    rows = csv.DictReader(io.StringIO(run("top", *flags, *where).stdout))
    assert {row["device"]: float(row["last"]) / MIB for row in rows} == {
        device: 300 + sum(sizes[-1] or 0 for _, sizes in fleet.processes[device].values())
        for device in ("gpu-001", "gpu-002")
    }
    assert "nothing has samples of nonesuch" in run("top", "--name", "nonesuch", *where).stderr
    assert "use max, last, mean, growth, rate or now" in run("top", "--rank", "size", *where, code=2).stderr


def test_groups_compare_builds(fleet):
    peaks = defaultdict(list)
    for (device, _), (name, samples) in samples_of(fleet).items():
        peaks[fleet.labels_of(device)["build"], name].append(FIGURES["max"](samples))
    top = fleet.server.get("/api/v1/top", group="build", limit=100)["top"]
    assert {(each["labels"]["build"], each["labels"]["process"]): (each["members"], each["value"]) for each in top} == {
        key: (len(values), pytest.approx(statistics.mean(values))) for key, values in peaks.items()
    }


def test_a_device_that_is_upgraded_counts_for_both_builds(server):
    for second, build, size in (1, "old", 100), (2, "new", 300):
        server.append(record(build, 0, [gpu_memory(second, {"g": (size, [(7, size)])})], labels={"build": build}))
    top = server.get("/api/v1/top", group="build", by="device")["top"]
    assert [(each["labels"], each["value"] / MIB) for each in top] == [({"build": "new"}, 300), ({"build": "old"}, 100)]


def test_sql_over_many_sessions(fleet):
    first = fleet.time_of(45)
    query = "SELECT time, pid, process, bytes FROM gpu_memory"
    answer = ask(fleet.server, sql=query, label=["site=lima", "build=42"], **{"from": str(first)})
    assert answer["columns"] == ["session_id", "device", "time", "pid", "process", "bytes"]
    assert [row[0] for row in answer["rows"]] == sorted(row[0] for row in answer["rows"])
    assert sorted(answer["rows"]) == sorted(
        [f"{device}-{(time - fleet.start) // (30 * INTERVAL)}", device, time, pid, name, value]
        for (device, pid), (name, samples) in samples_of(fleet).items()
        for time, value in samples
        if time >= first and fleet.labels_of(device) == {"site": "lima", "build": "42"}
    )


def test_reduce(fleet):
    where = fleet.server.where
    query = "SELECT process, sum(bytes) AS bytes FROM gpu_memory GROUP BY 1"
    printed = run("sql", query, "--all", "--reduce", "SELECT process, sum(bytes) FROM results GROUP BY 1", *where)
    expected = defaultdict(int)
    for name, samples in samples_of(fleet).values():
        expected[name] += sum(value for _, value in samples)
    assert {name: int(total) for name, total in map(str.split, printed.stdout.splitlines()[1:])} == expected

    assert (
        "reduce: SQL: no such column: size"
        in run("sql", query, "--all", "--reduce", "SELECT size FROM results", *where, code=1).stderr
    )
    assert "read-only" in run("sql", query, "--all", "--reduce", "DELETE FROM results", *where, code=1).stderr
    assert "name is empty" in run("sql", query, "--device", "", *where, code=1).stderr
    assert "choose sessions" in run("sql", query, "--all", "--device", "gpu-001", *where, code=2).stderr
    twice = ask(
        fleet.server, sql="SELECT 1 AS device", device="gpu-001", reduce="SELECT DISTINCT * FROM results LIMIT 1"
    )
    assert twice["rows"] == [["gpu-001-0", "gpu-001", 1]]
    nothing = ask(fleet.server, sql=query, device="nobody", reduce="SELECT count(bytes) FROM results")
    assert nothing["rows"] == [[0]] and "nobody" in nothing["warnings"][-1]


def test_named_views(fleet):
    leak = fleet.leak
    at = fleet.time_of(leak.first_sample)
    chosen = {"device": leak.device, "from": str(at), "to": str(at)}
    lines = ask(fleet.server, sql="SELECT time, level, tag, message FROM log_line WHERE level = 'E'", **chosen)
    assert [row[2:] for row in lines["rows"]] == [[at, "E", "tiles", "eviction thread exited"]]
    query = f"SELECT time, name, value, unit, process, labels FROM counter WHERE pid = {leak.pid} AND unit = 'bytes'"
    size = fleet.processes[leak.device][leak.pid][1][leak.first_sample] * MIB
    assert [row[2:] for row in ask(fleet.server, sql=query, **chosen)["rows"]] == [
        [at, "gpu.memory.process", size, "bytes", leak.process, "gpu=0"]
    ]


def peak_memory(server):
    return int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def test_a_large_result_streams(fleet):
    before = [peak_memory(each) for each in (fleet.server, *fleet.workers)]
    body = {"session": "gpu-001-0", "sql": ENDLESS + "SELECT i, printf('%.1000c', 'x') FROM n LIMIT 300000"}
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(fleet.server.url).netloc, timeout=120)
    connection.request("POST", "/api/v1/sql?format=jsonl", json.dumps(body))
    reply = connection.getresponse()
    lines = 0
    while piece := reply.read(MIB):
        lines += piece.count(b"\n")
    assert lines == 300_002
    # The connection can be used again.
    connection.request("GET", "/healthz")
    assert connection.getresponse().read() == b"ok\n"
    connection.close()
    skip_the_rest_if_sanitized("peak memory")
    after = [peak_memory(each) for each in (fleet.server, *fleet.workers)]
    assert all(late - early < 100 * MIB for early, late in zip(before, after))


def test_limits_end_a_runaway_query(fleet):
    server = fleet.server
    error = ask(server, 504, sql=ENDLESS + "SELECT count(*) FROM n", all=True, timeout="300ms")["error"]
    assert "ran for over 0.3 s" in error["message"]
    cut = ask(server, sql=ENDLESS + "SELECT i FROM n", session="gpu-001-0", max_rows=100_000)
    assert (cut["rows"], cut["complete"]) == ([[i + 1] for i in range(100_000)], False)
    assert "over 100000 rows" in cut["error"]["message"]
    flags = ["--session", "gpu-001-0", "--max-rows", 2, "--format", "csv", *server.where]
    printed = run("sql", ENDLESS + "SELECT i FROM n", *flags, code=1)
    assert printed.stdout == "i\r\n1\r\n2\r\n" and "over 2 rows" in printed.stderr
    # Each subquery keeps its 60 MB.
    hungry = "SELECT " + " + ".join(f"length((SELECT zeroblob(60e6) || {n}))" for n in range(20))
    assert "of memory" in ask(server, 413, sql=hungry, session="gpu-001-0")["error"]["message"]
    assert ask(server, sql="SELECT 1", session="gpu-001-0")["rows"] == [[1]]


def running_threads(servers):
    tasks = [task for server in servers for task in Path(f"/proc/{server.process.pid}/task").iterdir()]
    count = 0
    for task in tasks:
        try:
            count += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
        except (FileNotFoundError, ProcessLookupError):
            pass
    return count


def test_ingest_goes_on_beside_runaway_queries_and_closing_cancels_them(fleet):
    body = json.dumps({"session": "gpu-001-0", "sql": ENDLESS + "SELECT count(*) FROM n", "timeout": "30m"})
    address = urllib.parse.urlsplit(fleet.server.url)
    # More than the server runs at once.
    clients = [socket.create_connection((address.hostname, address.port)) for _ in range(26)]
    try:
        for client in clients:
            client.sendall(f"POST /api/v1/sql HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: running_threads([fleet.server]) >= 24)
        fleet.server.append(record("meanwhile", 0, [segment("unknown", b"x")], device="late"))
        eventually(lambda: 'fleetprof_device_up{device="late"}' in fleet.server.metrics())
    finally:
        for client in clients:
            client.close()
    eventually(lambda: running_threads([fleet.server]) == 0)


def test_readers_that_pause_hold_up_nothing_else_and_are_cut_off_at_their_timeout(fleet):
    def pause(timeout):
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(fleet.server.url).netloc, timeout=120)
        body = {"each_session": True, "sql": ENDLESS + "SELECT hex(zeroblob(50000)) FROM n", "timeout": timeout}
        connection.request("POST", "/api/v1/sql", json.dumps(body))
        return connection, connection.getresponse()

    paused = [pause("30m") for _ in range(8)] + [pause("3s")]
    try:
        assert fleet.server.get("/api/v1/top", limit=1)["complete"]
        assert ask(fleet.server, sql="SELECT 1", device="gpu-001")["complete"]
        # The server's end of the connection is no longer established, though nothing was read.
        ours = f":{paused[-1][0].sock.getsockname()[1]:04X} 01 "
        eventually(lambda: ours not in Path("/proc/net/tcp").read_text())
    finally:
        for connection, reply in paused:
            reply.close()
            connection.close()


def test_a_shorter_instance_does_not_hide_a_longer_one(server, tmp_path):
    for seconds in 9, 2:
        (tmp_path / "run").write_bytes(capture([gpu_load(second, 1) for second in range(1, seconds + 1)]))
        run("publish", tmp_path / "run", "--wait", *server.where)
    answer = ask(server, sql="SELECT count(*) FROM gpu_utilisation", all=True)
    assert [row[2] for row in answer["rows"]] == [9] and answer["complete"]


def test_csv_is_safe_for_a_spreadsheet(server):
    names = ["=cmd|' /C calc'!A0", "+1", "-2", "@SUM(A1)", " =1", "\t=1", 'a,"b"\n', "a;=1", "plain"]
    contexts = [(pid, 1) for pid, _ in enumerate(names, 1)]
    server.append(record("s", 0, [gpu_memory(1, {"g": (1, contexts)}, dict(enumerate(names, 1)))]))
    query = "SELECT process AS '=name', -pid FROM gpu_memory ORDER BY pid"
    text = ask(server, parameters="?format=csv", sql=query, session="s").decode("utf-8-sig")
    stored = [name for (name,) in server.sql("s", "SELECT process FROM gpu_memory ORDER BY pid")]
    assert list(csv.reader(io.StringIO(text, newline=""))) == [["'=name", "'-pid"]] + [
        ["'" * (pid <= 6) + name, str(-pid)] for pid, name in enumerate(stored, 1)
    ]
    assert '"a;=1"' in text


TRACE = """# tracer: nop
 app-7 (7) [000] .... 10.000000: tracing_mark_write: B|7|frame
 app-7 (7) [000] .... 11.000000: tracing_mark_write: B|7|draw
 app-7 (7) [000] .... 14.000000: tracing_mark_write: E|7
 app-7 (7) [000] .... 14.000000: tracing_mark_write: B|7|swap;now
 app-7 (7) [000] .... 16.000000: tracing_mark_write: E|7
 app-7 (7) [000] .... 20.000000: tracing_mark_write: E|7
"""


def test_slices_as_stacks(server, tmp_path):
    (tmp_path / "trace").write_text(TRACE)
    for device in "ab":
        run("publish", tmp_path / "trace", "--session", device, "--device", device, "--wait", *server.where)
    own = {("app", "frame"): 5, ("app", "frame", "draw"): 3, ("app", "frame", "swap:now"): 2}
    assert folded(server, "--all", value_type="slices") == {stack: 2 * 10**9 * each for stack, each in own.items()}

    start = server.get("/api/v1/sessions/a")["unix_offset_ns"] + 13 * 10**9
    window = [f"{ns // 10**9}.{ns % 10**9:09}" for ns in (start, start + 4 * 10**9)]
    cut = folded(server, "--session", "a", "--from", window[0], "--to", window[1], value_type="slices")
    assert list(cut.values()) == [10**9, 10**9, 2 * 10**9]

    lines = run("profile", "--device", "a", *server.where).stdout.splitlines()
    assert (lines[0], lines[3].split()) == (
        "slices: 10.000 s",
        ["frame", "5.000", "s", "50.0%", "10.000", "s", "100.0%"],
    )
    assert "have the types slices" in run("profile", "--all", "--type", "cpu", *server.where).stderr


def test_stacks_merge_across_workers(make_cluster, tmp_path):
    cluster = make_cluster(4)
    for name in "ab":
        cluster.add_worker(name)
    cluster.settle(2)
    for n in range(1, 9):
        (tmp_path / f"p{n}").write_text(f"main;shared {n}\nmain;own{n} 100\n")
        cluster.run("publish", tmp_path / f"p{n}", "--label", f"even={n % 2 == 0}")
    assert folded(cluster.query, "--label", "even=True", "--catch-up", "1m") == {("main", "shared"): 20} | {
        ("main", f"own{n}"): 100 for n in (2, 4, 6, 8)
    }


def test_native_statistics_as_stacks(server):
    def totals(second, allocated, released):
        entry = number(1, 10) + number(2, 1) + number(4, 1) + number(6, allocated) + number(7, released)
        return blob(1, number(1, second) + blob(15, entry))

    hooks = segment("nativehook", totals(5, 100, 0) + totals(6, 700, 200))
    server.append(record("heap", 0, [segment("nativehook_config", blob(23, "boot")), hooks], close=True))
    assert server.sql("heap", "SELECT apply_size, release_size FROM native_hook_statistic") == [(100, 0), (700, 200)]

    def total(kind, *flags):
        return sum(folded(server, "--session", "heap", *flags, value_type=f"native_{kind}").values())

    assert (total("allocated"), total("live")) == (700, 500)
    assert (total("allocated", "--from", BOOTED + 6), total("live", "--to", BOOTED + 5)) == (600, 100)


def test_an_upload_is_imported_and_leaves_no_file(start, generated, tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "TMPDIR", str(tmp_path / "tmp"))
    (tmp_path / "tmp").mkdir()
    server = start("serve", "--data", tmp_path / "data")
    path, truth = generated("log")
    # Over the limit of other bodies.
    code, body = fetch(f"{server.url}/api/v1/captures?file=phone.htrace&device=d", path.read_bytes() * 7)
    assert (code, json.loads(body)["segments"]) == (200, 7 * truth["segments"])
    assert server.sql("phone", "SELECT count(*) FROM log") == [(7 * truth["log_lines"],)]
    again = json.loads(fetch(f"{server.url}/api/v1/captures?file=phone.htrace&device=e", path.read_bytes() * 7)[1])
    assert again["device"] == "e" and "already stored" in again["warnings"][0]
    code, body = fetch(f"{server.url}/api/v1/captures?file=notes.txt", b"hello")
    assert code == 400 and json.loads(body)["error"]["message"].startswith("notes.txt: not ")
    assert fetch(f"{server.url}/api/v1/captures", b"")[0] == 400
    eventually(lambda: os.listdir(tmp_path / "tmp") == [])
