"""Kills, resends and garbage, on the embedded log and on real Kafka."""

import random
import re
import subprocess
import time

import pytest
from cluster import QUICK_HANDOVER
from conftest import create_topics, kafka_script
from harness import MIB, blob, eventually, fetch, gpu_load, gpu_memory, number, record, run, segment

pytestmark = pytest.mark.concurrent


def fleet_records(sessions=5, each=40):
    """Interleaved, with sessions that end at different times."""
    rng = random.Random(1)
    records = []
    for s in range(sessions):
        for n in range(each):
            contexts = [(rng.randrange(1, 200), rng.randrange(100)) for _ in range(300)]
            segments = [
                gpu_memory(n, {"g": (n, contexts)}, {pid: f"p{pid}" for pid, _ in contexts}),
                gpu_load(n + 1, s),
            ]
            records.append((n * (s + 1), record(f"s{s}", n, segments, close=n == each - 1)))
    return [each for _, each in sorted(records, key=lambda pair: pair[0])]


@pytest.fixture
def clean_run(start, tmp_path):
    clean = start("serve", "--data", tmp_path / "clean")
    clean.append(*fleet_records())
    return {f"s{s}": clean.digests(f"s{s}") for s in range(5)}


def feed_and_kill(receiver, victim, kills):
    """Sends the records in stretches that overlap, and kills `victim` at a random moment after each."""
    rng, records = random.Random(2), fleet_records()
    stride = len(records) // kills
    for first in range(0, len(records), stride):
        receiver.append(*records[max(0, first - 5): first + stride])
        if rng.random() < 0.5:
            eventually(lambda: receiver.get("/api/v1/sessions", wait=10)["complete"])
        time.sleep(rng.choice([0, 0.005, 0.02, 0.6]))
        victim.kill()
        victim.start()


def test_serve_ends_with_the_rows_of_a_clean_run_after_kills(start, tmp_path, clean_run):
    server = start("serve", "--data", tmp_path / "d", "--memory-mb", 1)
    feed_and_kill(server, server, kills=10)
    assert {session: server.digests(session) for session in clean_run} == clean_run


def test_a_worker_ends_with_the_rows_of_a_clean_run_after_kills(start, topics, tmp_path, clean_run):
    worker = start("worker", "--data", tmp_path / "d", "--memory-mb", 1, *topics, *QUICK_HANDOVER)
    query = start("query", *topics)
    feed_and_kill(query, worker, kills=5)
    assert {session: query.digests(session) for session in clean_run} == clean_run


def test_log_messages_that_are_no_records_are_listed_and_the_worker_goes_on(start, brokers, tmp_path):
    flags = create_topics(brokers, 1)
    worker, query = start("worker", "--data", tmp_path / "d", *flags), start("query", *flags)

    def produce(message):
        subprocess.run(
            ["kcat", "-P", "-b", brokers, "-t", f"{flags[3]}.segments", "-K:"],
            input=b"key:" + message + b"\n",
            check=True,
        )

    text = random.Random(1).randbytes(2 * MIB).hex()
    large = segment("hilog-plugin", blob(1, blob(2, text) + number(3, 1)))
    query.append(record("s", 0, [gpu_load(1, 10)]))
    produce(b"garbage")
    produce(b"")
    produce(number(1, 2))
    query.append(record("s", 1, [segment("future-plugin", b"")]))
    starts = range(0, len(large), 900_000)
    query.append(
        *(
            record("s", 2 + n, []) + blob(4, blob(1, large[at: at + 900_000]) + number(3, len(large)) + number(4, at))
            for n, at in enumerate(starts)
        )
    )
    query.append(record("s", 2 + len(starts), [gpu_load(2, 20)], close=True))

    assert query.sql("s", "SELECT value FROM gpu_utilisation") == [(10,), (20,)]
    assert query.sql("s", "SELECT context FROM log") == [(text,)]
    assert query.sql("s", "SELECT plugin FROM raw_segment") == [("future-plugin",)]
    rejected = query.get("/api/v1/rejected")["rejected"]
    assert [each["offset"] for each in rejected] == [1, 2, 3]
    for each, cause in zip(rejected, ["not a record", "empty", "format 2"]):
        assert cause in each["reason"]
    assert fetch(f"{query.url}/api/v1/rejected/0/1") == (200, b"garbage")
    assert worker.metrics()['fleetprof_errors_total{reason="rejected_records"}'] == 3


def test_workers_share_the_partitions_and_answers_name_what_a_lost_one_held(start, topics, tmp_path):
    workers = [start("worker", "--data", tmp_path / name, *topics, *QUICK_HANDOVER) for name in "ab"]
    query = start("query", *topics)
    eventually(lambda: all(sum("_lag_" in name for name in worker.metrics()) == 2 for worker in workers))
    query.append(*(record(f"s{n}", 0, [gpu_load(n + 1, n)], close=True) for n in range(16)))

    def loads():
        answer = query.get("/api/v1/counters/series", name="gpu.utilisation", wait=30)
        return [value for series in answer["series"] for _, value in series["points"]], answer["missing"]

    assert loads() == (list(range(16)), [])
    assert all(0 < worker.metrics()["fleetprof_records_total"] < 16 for worker in workers)

    # Until the log has a session's entry, the other worker would decode it again.
    entries = ["kcat", "-Cqe", "-b", topics[1], "-t", f"{topics[3]}.ended", "-f", r"%k\n"]
    eventually(lambda: len(set(re.findall(rb"\bs\d+", subprocess.check_output(entries)))) == 16)
    workers[0].kill()
    found, missing = loads()
    assert len(found) + len(missing) == 16 and {each["kind"] for each in missing} == {"part"}
    workers[0].start()
    eventually(lambda: loads() == (list(range(16)), []))


def test_an_answer_without_a_worker_says_so(start, topics):
    query = start("query", *topics)
    query.append(record("s", 0, []))
    assert "has no worker" in run("sessions", *query.where, code=3).stderr
    assert "has no worker" in query.get("/api/v1/sessions/s", status=503, wait=0)["error"]["message"]


def test_missing_and_mismatched_topics_are_explained(brokers, topics):
    assert "fleetprof topics create" in run("query", "--brokers", brokers, "--listen", "127.0.0.1:0", code=1).stderr
    assert "exists, with 4 partitions" in run("topics", "create", *topics).stdout
    assert "4 partitions, not 3" in run("topics", "create", *topics, "--partitions", 3, code=1).stderr


def test_serve_on_three_kafka_nodes_still_answers_when_they_are_gone(three_brokers, start, generated, tmp_path):
    assert len(three_brokers.split(",")) == 3
    flags = create_topics(three_brokers, 3)
    server = start("serve", "--data", tmp_path / "d", *flags)
    path, truth = generated("log")
    run("publish", path, "--wait", *server.where)
    assert server.sql("log", "SELECT count(*) FROM log") == [(truth["log_lines"],)]

    kafka_script("stop", tmp_path / "kafka", "--wipe")
    partial = run("sql", "SELECT count(*) FROM log", "--session", "log", *server.where, code=3)
    assert partial.stdout.split()[1] == str(truth["log_lines"]) and "incomplete: Kafka at" in partial.stderr
    assert fetch(f"{server.url}/readyz")[0] == 503


def test_a_file_sent_to_kafka_again_is_dropped_by_the_worker(start, topics, generated, tmp_path):
    path, truth = generated("log")
    for _ in range(2):
        run("publish", path, *topics)
    worker, query = start("worker", "--data", tmp_path / "d", *topics), start("query", *topics)
    assert query.sql("log", "SELECT count(*) FROM log") == [(truth["log_lines"],)]
    assert 2 * worker.metrics()["fleetprof_duplicate_records_total"] == worker.metrics()["fleetprof_records_total"]
