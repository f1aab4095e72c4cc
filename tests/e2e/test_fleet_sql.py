"""One query over the fleet tables, against what a script computes from the generator's values."""

import json
import re
import socket
import statistics
import threading
import time
import urllib.parse
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from cluster import Cluster
from conftest import create_topics
from harness import BOOTED, MIB, ROOT, eventually, fetch, gpu_load, gpu_memory, record, reference, run
from leaky_fleet import INTERVAL, SAMPLES, SESSIONS, LeakyFleet, log_lines

P95 = "SELECT process, labels['build'], quantile_cont(bytes, 0.95) FROM gpu_memory GROUP BY ALL"
ENDLESS = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"
EXAMPLES = dict(re.findall(r"title: '(.*)',\s+sql: `([^`]*)`", (ROOT / "query/web/sql_examples.js").read_text()))


def post(server, sql, **body):
    code, answer = fetch(
        f"{server.url}/api/v1/sql?wait={body.pop('wait', 30)}", json.dumps({"sql": sql, **body}).encode()
    )
    return code, json.loads(answer)


def rows(server, sql, **body):
    code, answer = post(server, sql, **body)
    assert code == 200 and answer["complete"], answer
    return [tuple(row) for row in answer["rows"]]


def samples_of(fleet):
    return [
        (device, fleet.labels_of(device)["build"], fleet.time_of(i), pid, name, size * MIB)
        for device, processes in fleet.processes.items()
        for pid, (name, sizes) in processes.items()
        for i, size in enumerate(sizes)
        if size is not None
    ]


def p95_of(fleet):
    sizes = defaultdict(list)
    for _, build, _, _, name, size in samples_of(fleet):
        sizes[name, build].append(size)
    return {key: statistics.quantiles(each, n=20, method="inclusive")[-1] for key, each in sizes.items()}


@pytest.fixture(scope="module", params=["serve", "kafka"])
def fleet(request, start_for_module, tmp_path_factory):
    fleet, directory = LeakyFleet(140, seed=4), tmp_path_factory.mktemp("fleet")
    if request.param == "serve":
        fleet.server = start_for_module("serve", "--data", directory)
    else:
        cluster = Cluster(start_for_module, create_topics(request.getfixturevalue("brokers"), 6), directory)
        fleet.server = cluster.query
        for name in "abc":
            cluster.add_worker(name)
        cluster.settle(3)
    fleet.send_to(fleet.server)
    return fleet


def test_p95_by_program_and_build(fleet):
    printed = json.loads(run("sql", P95, "--catch-up", "30s", "--format", "json", *fleet.server.where).stdout)
    assert {(name, build): value for name, build, value in printed["rows"]} == pytest.approx(p95_of(fleet))


def test_while_a_worker_is_killed_it_is_right_or_says_so(make_cluster):
    cluster, fleet = make_cluster(6), LeakyFleet(140, seed=4)
    workers = [cluster.add_worker(name) for name in "abc"]
    cluster.settle(3)
    fleet.send_to(cluster.query)
    expected, outcomes = pytest.approx(p95_of(fleet)), Counter()

    def ask(wait):
        code, answer = post(cluster.query, P95, wait=wait)
        assert code == 200, answer
        assert not answer["complete"] or {(name, build): value for name, build, value in answer["rows"]} == expected
        outcomes[answer["complete"]] += 1
        return answer["complete"]

    assert ask(30)
    killer = threading.Timer(0.1, workers[1].kill)
    killer.start()
    eventually(lambda: not ask(0))
    killer.join()
    workers[1].start()
    eventually(lambda: ask(1))


def test_every_sample_is_a_row(fleet):
    query = "SELECT device, labels['build'], time, pid, process, bytes FROM gpu_memory"
    assert sorted(rows(fleet.server, query)) == sorted(samples_of(fleet))
    query = "SELECT DISTINCT epoch(utc) - time, held, gpu, program = process FROM gpu_memory"
    assert rows(fleet.server, query) == [(0, INTERVAL, "0", 1)]


CONDITIONS = {
    "device = 'gpu-007'": lambda device, build, at, pid, name: device == "gpu-007",
    "device LIKE 'gpu-_1%' AND labels['build'] = '42'": lambda device, build, at, pid, name: (
        device[5] == "1" and build == "42"
    ),
    "device = 'gpu-007' OR process = 'jupyter'": lambda device, build, at, pid, name: (
        device == "gpu-007" or name == "jupyter"
    ),
    "process IN ('a', 'b', 'c', 'd', 'e', 'f', 'embedder', 'ocr-*')": lambda device, build, at, pid, name: (
        name == "embedder"
    ),
    "process NOT LIKE '%er' AND NOT (time < {middle})": lambda device, build, at, pid, name: (
        not name.endswith("er") and at >= 0
    ),
    "time > {middle} AND time <= {middle} + 60": lambda device, build, at, pid, name: 0 < at <= 60,
    "utc = to_timestamp({middle}) AND pid = 4242": lambda device, build, at, pid, name: at == 0 and pid == 4242,
    "{middle} > time AND time > 'NaN'::DOUBLE": lambda device, build, at, pid, name: False,
    "utc < now() + INTERVAL 1 HOUR AND upper(device) = 'GPU-001'": lambda device, build, at, pid, name: (
        device == "gpu-001"
    ),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_conditions_that_skip_lose_no_row(fleet, condition):
    middle = fleet.time_of(59)
    kept = [
        size
        for device, build, at, pid, name, size in samples_of(fleet)
        if CONDITIONS[condition](device, build, at - middle, pid, name)
    ]
    where = condition.format(middle=middle)
    expected = [(len(kept), sum(kept))]
    assert rows(fleet.server, f"SELECT count(*), coalesce(sum(bytes), 0) FROM gpu_memory WHERE {where}") == expected
    # A second scan of the table must get its own rows.
    both = f"SELECT (SELECT count(*) FROM gpu_memory WHERE {where}), (SELECT count(*) FROM gpu_memory WHERE pid = 4242)"
    assert rows(fleet.server, both) == [(len(kept), SAMPLES)]


def test_flags_choose_too(fleet):
    times = {"from": str(fleet.time_of(29)), "to": str(fleet.time_of(31))}
    query = "SELECT device, count(DISTINCT session_id), list(DISTINCT time::BIGINT ORDER BY 1) FROM counter GROUP BY 1"
    query = query.replace("ORDER BY 1", "ORDER BY time::BIGINT")
    assert rows(fleet.server, query, device="gpu-003", **times) == [
        ("gpu-003", 2, json.dumps([fleet.time_of(i) for i in (29, 30, 31)], separators=(",", ":")))
    ]


def test_a_condition_spares_the_sessions_that_it_rules_out(server):
    server.append(record("whole", 0, [gpu_load(1, 5)], close=True, device="a", labels={"build": "1"}))
    server.append(record("gapped", 3, [gpu_load(900, 7)], close=True, device="b", labels={"build": "2"}))
    assert not post(server, "SELECT sum(value) FROM counter")[1]["complete"]
    for condition in "device = 'a'", "labels['build'] = '1'", f"time < {BOOTED + 10}":
        assert rows(server, f"SELECT sum(value) FROM counter WHERE {condition}") == [(5,)]


def test_listings(fleet):
    query = """SELECT d.labels['site'], count(DISTINCT d.name), count(*) FROM device d JOIN session s USING (device)
               WHERE s.start <= s."end" GROUP BY 1"""
    sites = Counter(fleet.labels_of(device)["site"] for device in fleet.processes)
    assert sorted(rows(fleet.server, query)) == sorted((site, n, SESSIONS * n) for site, n in sites.items())
    query = "SELECT DISTINCT device, pid, process FROM process"
    assert set(rows(fleet.server, query)) == {(each[0], each[3], each[4]) for each in samples_of(fleet)}


SAME_AS_SESSIONS = {
    "SELECT ts, dur, name, depth, pid, process, tid, thread, track FROM slice": None,
    "SELECT round(time, 4), level, tag, pid, tid, message FROM log_line": None,
    "SELECT name, value, unit, pid, track_labels FROM counter": "SELECT name, value, nullif(unit, NULL), pid, labels "
    "FROM counter",
    "SELECT ts, dur, cpu, tid, thread, pid, end_state, priority FROM sched": "SELECT ts, dur, cpu, tid, t.name, p.pid, "
    "end_state, priority FROM sched_slice JOIN thread t USING (itid) LEFT JOIN process p ON p.id = t.ipid",
    "SELECT count(*), sum(value), sum(len(stack)) FROM stack_sample": "SELECT count(*), sum(heap_size), sum((SELECT "
    "count(*) FROM native_hook_frame f WHERE f.callchain_id = h.callchain_id)) FROM native_hook h WHERE event_type "
    "IN ('AllocEvent', 'MmapEvent')",
}


@pytest.mark.parametrize("capture", ["scheduler", "Mmap", "hiprofiler_data_ability", "sched", "log"])
def test_the_rows_of_a_capture_are_those_of_its_session(capture, generated, server):
    path = generated(capture)[0] if capture in ("sched", "log") else reference(f"openharmony/{capture}.htrace")
    run("publish", path, "--session", "s", "--wait", *server.where)
    found = 0
    for query, of_session in SAME_AS_SESSIONS.items():
        query, of_session = (re.sub(r"round\((time), 4\)", r"floor(\1)", each) for each in (query, of_session or query))
        ours = rows(server, query)
        assert Counter(ours) == Counter(server.sql("s", of_session.replace("floor(time)", "CAST(time AS INT)"))), query
        found += len(ours)
    assert found > 50


def test_stacks_are_lists(server, tmp_path):
    (tmp_path / "folded").write_text("main;parse;read 3\nmain;draw 4\n")
    run("publish", tmp_path / "folded", "--wait", *server.where)
    query = "SELECT stack, stack[-1], type, value FROM stack_sample ORDER BY value"
    assert rows(server, query) == [
        ('["main","parse","read"]', "read", "samples", 3),
        ('["main","draw"]', "draw", "samples", 4),
    ]


def test_values_of_every_type_come_out(server):
    server.append(record("s", 0, [gpu_memory(1, {"g": (1, [(7, 1)])}, {7: b"a\xff'; --"})]))
    query = """SELECT true, 9007199254740993, 2::HUGEINT ** 70, sum(bytes), 1.5, any_value(utc), any_value(labels),
               any_value(process), NULL, '\\xAB'::BLOB, DATE '2026-01-02', {'a': [1]} FROM gpu_memory; -- the end"""
    assert rows(server, query) == [
        (
            1,
            9007199254740993,
            2.0**70,
            MIB,
            1.5,
            "2023-11-14T22:13:21Z",
            "{}",
            "a\ufffd'; --",
            None,
            "ab",
            "2026-01-02",
            '{"a":[1]}',
        )
    ]
    assert rows(server, "SELECT range FROM range(300000) ORDER BY 1 DESC") == [(n,) for n in reversed(range(300000))]
    assert post(server, "SELECT 1 AS a, 2 AS a WHERE false")[1]["columns"] == ["a", "a"]
    assert ("bytes", "BIGINT") in [row[:2] for row in rows(server, "DESCRIBE gpu_memory")]


def test_a_table_that_only_sessions_have_says_so(server):
    said = run("sql", "SELECT * FROM sched_slice", "--all", *server.where, code=1).stderr
    assert "only sessions have the table sched_slice" in said and "--each-session" in said
    assert "gpu_memory" in post(server, "SELECT * FROM gpu_memroy")[1]["error"]["message"]
    assert rows(server, "WITH thread AS (SELECT 1) FROM thread") == [(1,)]


def test_only_one_select_runs_and_reaches_nothing(server, tmp_path):
    (tmp_path / "secret.csv").write_text("word\nhidden\n")
    for statement in [
        f"SELECT * FROM '{tmp_path}/secret.csv'",
        f"SELECT * FROM read_text('{tmp_path}/secret.csv')",
        f"SELECT * FROM query('FROM read_csv(''{tmp_path}/secret.csv'')')",
        f"SELECT * FROM glob('{tmp_path}/*')",
        f"SELECT * FROM '{server.url}/healthz.csv'",
        f"COPY (SELECT 1) TO '{tmp_path}/written'",
        f"ATTACH '{tmp_path}/written'",
        "SELECT 1; SELECT 2",
        "CREATE TABLE t AS SELECT 1",
        "DROP VIEW counter",
        "INSTALL httpfs",
        "SET enable_external_access = true",
        "PRAGMA version",
        "SELECT current_setting('temp_directory')",
        "SELECT * FROM duckdb_settings()",
        "SELECT ?",
        "",
    ]:
        code, answer = post(server, statement)
        assert code == 400 and "hidden" not in str(answer), statement
    assert not (tmp_path / "written").exists()


def engines_of(server):
    """Those that compute."""
    found = []
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        try:
            for child in (task / "children").read_text().split():
                states = [
                    (each / "stat").read_text().rpartition(") ")[2] for each in Path(f"/proc/{child}/task").iterdir()
                ]
                found += [child] * any(state.startswith("R") for state in states)
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found


def test_limits_hold_inside_a_function_too(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", "--sql-memory-mb", 200)
    slow = "SELECT levenshtein(repeat('a', 2000000), repeat('b', 2000000))"
    for query in ENDLESS, slow:
        began = time.monotonic()
        assert post(server, query, timeout="500ms")[0] == 504 and time.monotonic() - began < 10
    for query in "SELECT length(repeat('x', 1000000000))", "SELECT median(range) FROM range(100000000)":
        code, answer = post(server, query)
        assert code == 413 and "--sql-memory-mb" in answer["error"]["message"]
    code, cut = post(server, "FROM range(1000000000000)", max_rows=5000)
    assert (len(cut["rows"]), cut["complete"]) == (5000, False) and "over 5000 rows" in cut["error"]["message"]
    assert rows(server, "SELECT 1") == [(1,)]


def test_ingest_and_scrapes_go_on_beside_runaway_queries_and_closing_ends_them(server):
    body = json.dumps({"sql": ENDLESS, "timeout": "30m"})
    address = urllib.parse.urlsplit(server.url)
    clients = [socket.create_connection((address.hostname, address.port)) for _ in range(6)]
    try:
        for client in clients:
            client.sendall(f"POST /api/v1/sql HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: len(engines_of(server)) == 6)
        server.append(record("meanwhile", 0, [gpu_load(1, 1)], device="late"))
        eventually(lambda: 'fleetprof_device_up{device="late"}' in server.metrics(), 10)
    finally:
        for client in clients:
            client.close()
    eventually(lambda: engines_of(server) == [], 20)


def test_the_consoles_examples_give_the_right_values(server):
    def send(device, build, sizes, load, errors=()):
        segments = []
        for n, size in enumerate(sizes):
            segments += [gpu_memory(100 + 30 * n, {"g": (size, [(7, size)])}, {7: f"job-{device}"})]
            segments += [gpu_load(100 + 30 * n, load)]
        segments += [log_lines(second, ("E", "tiles", text)) for second, text in errors]
        server.append(record(device, 0, segments, close=True, device=device, labels={"build": build}))

    send("leaky", "2", [1000 + 10 * n for n in range(41)], 50)
    send("idle", "1", [2000] * 41, 1, [(200, "harmless"), (230, "harmless")])
    send(
        "spiky",
        "1",
        [500 * (4 if n in (10, 30) else 1) for n in range(41)],
        90,
        [(390, "evict"), (700, "harmless"), (950, "evict")],
    )
    run("publish", reference("openharmony/scheduler.htrace"), "--device", "traced", "--wait", *server.where)

    def mb(mib):
        return round(mib * MIB / 1e6)

    answers = {title: rows(server, query, device="!=traced") for title, query in EXAMPLES.items()}
    over_time = answers.pop("GPU memory over time, by build")
    assert (over_time[:2], len(over_time)) == (
        [("2023-11-14T22:15:00Z", "1", mb(1250)), ("2023-11-14T22:15:00Z", "2", mb(1045))],
        10,
    )
    assert answers == {
        "Who leaks GPU memory": [("leaky", "job-leaky", 7, mb(1200))],
        "p95 of GPU memory by program and build": [
            ("job-idle", "1", mb(2000)),
            ("job-leaky", "2", mb(1380)),
            ("job-spiky", "1", mb(500)),
        ],
        "Log errors in the minute before a spike": [("tiles", "evict", 2)],
        "GPUs that hold memory and do no work": [("idle", "gpu=g", mb(2000), 1)],
        "Most common errors in logs": [("tiles", "harmless", 3, 2), ("tiles", "evict", 2, 1)],
        "Slowest slices": [],
        "CPU time by thread": [],
    }
    # As SmartPerf has it.
    assert rows(server, EXAMPLES["CPU time by thread"])[0] == ("traced", "SaInit0", 2192, 148.9)
    longest = server.sql("scheduler", "SELECT name, dur / 1e9 FROM callstack ORDER BY dur DESC LIMIT 1")
    assert [row[3:] for row in rows(server, EXAMPLES["Slowest slices"])[:1]] == longest
