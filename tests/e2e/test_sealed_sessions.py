"""A session that was sealed and went on must give the rows of its halves, each stored as a session of its own."""

import sqlite3
from collections import Counter

import pytest
from cluster import Cluster
from conftest import create_topics
from harness import eventually, record, reference, run, segments_of

# Each follows ids from one table to another, and shows none.
QUERIES = [
    "SELECT time, name, value, pid, labels FROM counter",
    "SELECT ts, value, f.name, pid FROM process_measure JOIN process_measure_filter f ON f.id = filter_id "
    "JOIN process USING (ipid)",
    "SELECT ts, data, tid, used_gpu_size FROM memory_process_gpu JOIN data_dict d ON d.id = gpu_name_id "
    "JOIN thread USING (itid)",
    "SELECT s.ts, s.dur, cpu, tid, end_state FROM sched_slice s JOIN thread USING (itid)",
    "SELECT ts, tid, state, keyName, strValue FROM thread_state LEFT JOIN args_view ON argset = arg_setid",
    "SELECT ts, i.name, a.tid, b.tid FROM instant i JOIN thread a ON a.id = ref "
    "LEFT JOIN thread b ON b.id = wakeup_from",
    "SELECT c.ts, c.name, p.name, tid, c.trace_level, keyName, strValue FROM callstack c LEFT JOIN callstack p "
    "ON p.id = c.parent_id JOIN thread t ON t.id = c.callid LEFT JOIN args_view ON argset = c.argsetid",
    "SELECT ts, name, keyName, strValue FROM irq JOIN args_view ON argset = argsetid",
    "SELECT ts, level, tag, context FROM log",
    "SELECT h.start_ts, heap_size, pid, depth, data FROM native_hook h JOIN process USING (ipid) "
    "JOIN native_hook_frame USING (callchain_id) LEFT JOIN data_dict d ON d.id = symbol_id",
]


@pytest.fixture(scope="module", params=["serve", "kafka"])
def sealing(request, start_for_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sealing")
    if request.param == "serve":
        return start_for_module("serve", "--data", directory, "--seal-after", "2s")
    cluster = Cluster(start_for_module, create_topics(request.getfixturevalue("brokers"), 2), directory)
    cluster.add_worker("w", "--seal-after", "2s")
    cluster.settle(1)
    return cluster.query


def send_in_halves(server, name, segments):
    middle = len(segments) // 2
    halves = segments[:middle], segments[middle:]

    def send(session, first, own, close):
        for n, each in enumerate(own, 1):
            server.append(record(session, first + n - 1, [each], close and n == len(own), device=session))

    def state():
        return {each["id"]: each["state"] for each in server.sessions_so_far()}.get(name)

    send(name, 0, halves[0], close=False)
    for n, half in enumerate(halves):
        send(f"{name}-{n}", 0, half, close=True)
    eventually(lambda: state() == "sealed")
    send(name, middle, halves[1], close=True)
    assert len(server.get(f"/api/v1/sessions/{name}", wait=30)["parts"]) == 2


@pytest.mark.parametrize("name", ["memory", "sched", "log", "Mmap"])
def test_it_is_one_session(sealing, generated, name, tmp_path):
    path = generated(name)[0] if name in ("memory", "sched", "log") else reference(f"openharmony/{name}.htrace")
    send_in_halves(sealing, name, segments_of(path))
    rows = 0
    for query in QUERIES:
        joined = sealing.sql(name, query)
        assert Counter(joined) == Counter(sealing.sql(f"{name}-0", query) + sealing.sql(f"{name}-1", query)), query
        rows += len(joined)
    assert rows > 100
    for query in "SELECT pid FROM process", "SELECT data FROM data_dict", "SELECT name FROM meta":
        assert Counter(sealing.sql(name, query)) == Counter(sealing.sql(f"{name}-0", query)) | Counter(
            sealing.sql(f"{name}-1", query)
        )
    assert sealing.sql(name, "SELECT count(*) FROM trace_range") == [(1,)]
    run("export", "--session", name, "--format", "sqlite", "--output", tmp_path / "one.db", *sealing.where)
    exported = sqlite3.connect(tmp_path / "one.db")
    for query in QUERIES[1:]:
        assert Counter(exported.execute(query)) == Counter(sealing.sql(name, query)), query
    exported.close()
