"""Workers that come, go and stall, and topics that change under them."""

import json
import resource
import shutil
import signal
import threading
import time

import pytest
from agents import points
from cluster import numbered
from harness import (
    BOOTED,
    LONG_GAUGES,
    MIB,
    PRESENT,
    SECOND,
    blob,
    eventually,
    fetch,
    free_ports,
    gpu_load,
    gpu_memory,
    number,
    record,
    run,
)
from kafka_admin import TO_THE_END, add_partitions, delete_topic, expire
from sanitizers import SANITIZER

pytestmark = pytest.mark.concurrent


def test_status_shows_workers_partitions_and_lag(make_cluster):
    cluster = make_cluster(4)
    assert "no worker has announced itself" in cluster.run("status", code=3).stderr
    first = cluster.add_worker("a")
    cluster.fill()
    cluster.settle(1)
    second = cluster.add_worker("b")
    cluster.settle(2)
    status = json.loads(run("status", "--format", "json", *cluster.flags).stdout)
    assert sorted(each["partitions"] for each in status["workers"]) == [[0, 1], [2, 3]]
    assert sum(each["end_offset"] for each in status["partitions"]) == 120
    assert all(each["store_bytes"] > 0 for each in status["workers"])
    # A former owner has stopped exporting them.
    assert [sum("_lag_" in name for name in worker.metrics()) for worker in (first, second)] == [2, 2]
    second.kill()
    shown = cluster.run("status", code=3)
    assert first.url in shown.stdout and f"{second.url} is unreachable" in shown.stderr
    assert "is not answering" in cluster.run("drain", second.url, code=1).stderr
    assert "still answers" in cluster.run("drain", first.url, "--forget", code=1).stderr
    cluster.run("drain", second.url, "--forget")
    cluster.settle(1)
    assert second.url not in cluster.run("status").stdout


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_with_two_replicas_every_answer_is_complete_without_any_one_worker(make_cluster, fault):
    cluster = make_cluster(4)
    workers = [cluster.add_worker(name, "--replica", name[0]) for name in ("a1", "a2", "b1")]
    cluster.settle(3)
    expected = cluster.fill() | {"open": [0, 1]}
    cluster.append(*numbered("open", range(2)))
    for victim in (workers[0], workers[2]):
        cluster.settle(3)
        failing = threading.Timer(0.1, victim.process.send_signal, [fault])
        failing.start()
        for _ in range(12):
            assert cluster.loads() == (expected, [])
            assert cluster.query.sql("open", "SELECT count(*) FROM gpu_utilisation") == [(2,)]
            assert cluster.query.get("/api/v1/devices")["complete"]
        failing.join()
        assert cluster.loads() == (expected, [])
        victim.kill()
        victim.start()


def test_a_frozen_worker_is_named_and_does_not_hang_a_query(make_cluster):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a")
    expected = cluster.fill(1)
    cluster.settle(1)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3e7) SELECT count(*) FROM n"
    threading.Timer(0.5, worker.process.send_signal, [signal.SIGSTOP]).start()
    try:
        code, body = fetch(f"{cluster.query.url}/api/v1/sql", json.dumps({"session": "s0", "sql": endless}).encode())
        # It had fetched what it needs.
        assert (code, json.loads(body)["rows"]) == (200, [[30_000_000]])
        code, body = fetch(f"{cluster.query.url}/api/v1/sql", json.dumps({"session": "s0", "sql": "SELECT 1"}).encode())
        assert code == 503 and b"has no worker" in body
        answer = cluster.query.get("/api/v1/sessions", wait=0)
        assert not answer["complete"] and worker.url in answer["warnings"][0]
        # The silent worker may have it.
        assert "no device" not in str(cluster.query.get("/api/v1/sessions", device="other", wait=0)["warnings"])
    finally:
        worker.process.send_signal(signal.SIGCONT)
    eventually(lambda: cluster.loads() == (expected, []))


def test_an_unreachable_worker_with_imports_makes_answers_incomplete(make_cluster, generated, tmp_path):
    cluster = make_cluster(1)
    run("import", generated("log")[0], "--data", tmp_path / "a")
    cluster.add_worker("a").kill()
    assert "holds imported sessions" in cluster.run("sessions", code=3).stderr


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_wiped_worker_is_refilled_by_replay(make_cluster, tmp_path, replicas):
    cluster = make_cluster(4)
    wiped = cluster.add_worker("a1", port=free_ports(1))
    cluster.add_worker("a2")
    spare = cluster.add_worker("b", "--replica", "b") if replicas == 2 else None
    cluster.settle(1 + replicas)
    expected = cluster.fill()
    cluster.settle(1 + replicas)
    hashes = {session: cluster.query.digests(session) for session in expected}
    wiped.stop()
    shutil.rmtree(tmp_path / "a1")
    wiped.start()
    cluster.settle(1 + replicas)
    assert "in replica default, no worker that answers holds" in cluster.run("status", code=3).stderr
    assert len(cluster.query.get("/api/v1/devices")["devices"]) == 12
    found, missing = cluster.loads()
    if spare:
        assert (found, missing) == (expected, [])
    else:
        assert 0 < len(missing) == len(expected) - len(found)
        assert all(any(f"session {session}@1" in message for message in missing) for session in expected.keys() - found)
    assert cluster.run("replay", "--all").stdout.startswith("replayed 12 sessions")
    cluster.run("status")
    if spare:
        spare.stop()
    assert {session: cluster.query.digests(session) for session in expected} == hashes


def test_drain_loses_nothing_even_after_the_topic_has_expired(make_cluster, start, generated, tmp_path):
    cluster = make_cluster(2)
    cluster.query = start("query", *cluster.flags, *LONG_GAUGES)
    run("import", generated("memory")[0], "--data", tmp_path / "a", "--session", "imported")
    leaving = cluster.add_worker("a")
    expected = cluster.fill(250, 2)
    cluster.append(record("recent", 0, [gpu_load(PRESENT, 5)], close=True, device="recent"))
    cluster.settle(1)
    assert "no other worker" in cluster.run("drain", leaving.url, code=1).stderr
    hashes = {session: cluster.query.digests(session) for session in ("imported", "s0", "s249")}
    cluster.add_worker("b")
    cluster.settle(2)
    # Kafka chooses who gets which partition, so both have open sessions.
    unfinished = [f"open{n}" for n in range(6)]
    expected |= dict.fromkeys(unfinished, list(range(6)))
    cluster.append(*(each for session in unfinished for each in numbered(session, range(3))))
    cluster.settle(2)
    assert {cluster.query.get(f"/api/v1/sessions/{name}")["parts"][0]["partition"] for name in unfinished} == {0, 1}
    devices = cluster.query.get("/api/v1/devices", limit=1000)["devices"]
    assert any(device["current"] for device in devices)
    expire(cluster.brokers, cluster.segments, {0: TO_THE_END, 1: TO_THE_END})
    assert "it can be stopped" in cluster.run("drain", leaving.url).stdout
    assert fetch(f"{leaving.url}/readyz")[0] == 503
    leaving.stop()
    shutil.rmtree(tmp_path / "a")
    cluster.settle(1)
    assert cluster.query.get("/api/v1/devices", limit=1000)["devices"] == devices
    cluster.append(*(each for session in unfinished for each in numbered(session, range(6), close=True)))
    found, missing = cluster.loads()
    assert ({device: found.get(device) for device in expected}, missing) == (expected, [])
    assert {session: cluster.query.digests(session) for session in hashes} == hashes
    assert len(json.loads(cluster.run("status", "--format", "json").stdout)["workers"]) == 1


@pytest.mark.parametrize("handover", [False, True])
def test_a_device_that_resends_after_the_seal_has_each_sample_once(make_cluster, handover):
    cluster = make_cluster(1)
    first = cluster.add_worker("a", "--seal-after", "1s")
    cluster.append(*numbered("quiet", range(5)))
    eventually(lambda: [session["state"] for session in cluster.query.sessions_so_far()] == ["sealed"])
    if handover:
        # A kill could come before the part's entry is in the log, and the next worker would then decode it again.
        first.stop()
        cluster.add_worker("b")
    cluster.append(*numbered("quiet", range(2, 8), close=True))
    if handover:
        assert cluster.loads()[0] == {"quiet": [5, 6, 7]}
        first.start()
    eventually(lambda: cluster.loads() == ({"quiet": list(range(8))}, []))
    assert [part["sequences"] for part in cluster.query.sessions()[0]["parts"]] == [[[0, 4]], [[5, 7]]]


def test_backlog_and_wrong_clocks_leave_a_live_device_alone(make_cluster, start, tmp_path):
    def stamped(session, device, began, n, mebibytes, close=False):
        """A session's record n, a second after the one before; `began` is on the device's clock."""
        payload = blob(
            7, blob(1, "g") + number(2, mebibytes * MIB) + blob(3, number(2, 7) + number(4, mebibytes * MIB))
        )
        clocks = number(1, 100 * SECOND) + number(2, began * SECOND)
        header = blob(1, session) + blob(2, "1") + blob(3, device) + blob(5, clocks)
        segment = blob(1, "memory-plugin") + blob(3, payload) + number(5, began + n)
        return number(1, 1) + blob(2, header) + number(3, n) + blob(4, blob(1, segment)) + number(5, close)

    cluster, now = make_cluster(1), int(time.time()) - 30
    cluster.query = start("query", *cluster.flags, *LONG_GAUGES)
    cluster.add_worker("a")
    alone = start("serve", "--data", tmp_path / "alone")
    for n in range(20):
        for server in (cluster.query, alone):
            server.append(stamped("live", "live", now, n, 100 + n, close=n == 19))
        # Three days of 15-minute sessions, of the live device itself and of another.
        for device in ("live", "behind"):
            began = [now - 3 * 86400 + 900 * (14 * n + i) for i in range(14)]
            cluster.append(
                *(stamped(f"{device}-{at}", device, at, k, 9000, k == 19) for at in began for k in range(20))
            )
        cluster.append(stamped("future", "future", 4070908800, n, 7), stamped("past", "past", 1, n, 8))
        assert cluster.query.get("/api/v1/sessions/live", wait=30)["complete"]
        gauges = cluster.query.metrics()
        assert gauges['fleetprof_gpu_memory_used_bytes{device="live",gpu="g"}'] == (100 + n) * MIB
        assert gauges['fleetprof_device_sample_timestamp_seconds{device="live"}'] == now + n
    assert cluster.query.digests("live") == alone.digests("live")
    live = [((now + n) * SECOND, (100 + n) * MIB) for n in range(20)]
    assert points(cluster.query, "gpu.memory.used", "from=-1h&to=now&device=live")[-20:] == live
    assert len(points(cluster.query, "gpu.memory.used", "device=behind")) == 20 * 14 * 20
    assert points(cluster.query, "gpu.memory.used", "device=future")[0] == (4070908800 * SECOND, 7 * MIB)
    assert points(cluster.query, "gpu.memory.used", "device=past")[0] == (SECOND, 8 * MIB)


@pytest.mark.parametrize("by_fleetprof", [True, False])
def test_added_partitions_are_taken_up_and_sessions_stay_where_they_are(make_cluster, by_fleetprof):
    cluster = make_cluster(1)
    cluster.add_worker("a")
    cluster.append(*(each for s in range(8) for each in numbered(f"old{s}", range(2))))
    cluster.settle(1)
    if by_fleetprof:
        assert "grown, with 4 partitions" in run("topics", "create", *cluster.flags, "--partitions", 4).stdout
    else:
        add_partitions(cluster.brokers, cluster.segments, 4)
    new = []

    def reaches_a_new_partition():
        new.append(f"new{len(new)}")
        cluster.append(*numbered(new[-1], range(4), close=True))
        time.sleep(0.5)
        return any(each["end_offset"] for each in cluster.status()["partitions"][1:])

    eventually(reaches_a_new_partition)
    cluster.append(*(each for s in range(8) for each in numbered(f"old{s}", range(4), close=True)))
    assert cluster.loads() == ({name: [0, 1, 2, 3] for name in new + [f"old{s}" for s in range(8)]}, [])
    assert all(len(session["parts"]) == 1 for session in cluster.query.sessions())


@pytest.mark.parametrize("worker_runs_meanwhile, entries_too", [(True, False), (False, False), (False, True)])
def test_a_topic_that_is_deleted_and_made_again(make_cluster, worker_runs_meanwhile, entries_too):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a", "--seal-after", "1s")
    cluster.append(*numbered("across", range(3)))
    eventually(lambda: [session["state"] for session in cluster.query.sessions_so_far()] == ["sealed"])
    if not worker_runs_meanwhile:
        worker.stop()
    delete_topic(cluster.brokers, cluster.segments)
    if entries_too:
        delete_topic(cluster.brokers, cluster.segments.replace(".segments", ".ended"))
    if worker_runs_meanwhile:
        eventually(lambda: b"topics create" in fetch(f"{worker.url}/readyz")[1])
    run("topics", "create", *cluster.flags, "--partitions", 1)
    # It starts at offset 0 again, and is longer than the old one, so only its content can give it away.
    rest = b"".join(blob(1, each) for each in numbered("across", range(3, 12), close=True))
    eventually(lambda: fetch(f"{cluster.query.url}/api/v1/records", rest)[0] == 200)
    if not worker_runs_meanwhile:
        worker.start()
    eventually(lambda: cluster.loads(wait=1)[0] == {"across": list(range(12))})
    (missing,) = cluster.loads()[1]
    assert "deleted and made again" in missing
    assert cluster.run("acknowledge").stdout == "acknowledged: 1\n"
    assert cluster.loads()[1] == []
    assert "was the topic made anew?" in cluster.run("replay", "--all", code=1).stderr
    assert cluster.loads() == ({"across": list(range(12))}, [])


def test_expired_offsets_are_named_until_they_are_acknowledged(make_cluster):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a")
    cluster.append(*numbered("stored", range(3), close=True))
    cluster.settle(1)
    worker.stop()
    cluster.append(*numbered("gone", range(4), close=True), *numbered("kept", range(2), close=True))
    expire(cluster.brokers, cluster.segments, {0: 7})
    worker.start()
    found, (missing,) = cluster.loads()
    assert found == {"stored": [0, 1, 2], "kept": [0, 1]} and "lost offsets 3 to 6" in missing
    assert "lost offsets 3 to 6" in cluster.run("status", code=3).stderr
    assert worker.metrics()['fleetprof_partition_losses{partition="0"}'] == 1
    cluster.run("acknowledge")
    worker.kill()
    worker.start()
    cluster.settle(1)
    assert cluster.loads() == (found, [])


def test_a_late_replica_does_not_vouch_for_what_it_never_had(make_cluster):
    cluster = make_cluster(1)
    first = cluster.add_worker("a")
    expected = cluster.fill(2)
    cluster.settle(1)
    expire(cluster.brokers, cluster.segments, {0: 10})
    cluster.add_worker("b", "--replica", "late")
    cluster.settle(2)
    cluster.run("acknowledge")
    assert cluster.loads() == (expected, [])
    first.kill()
    found, (missing,) = cluster.loads()
    assert list(found) == ["s1"] and "it may hold what another replica has lost" in missing


def test_a_worker_that_cannot_write_is_not_ready_and_loses_nothing(make_cluster):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a")
    eventually(lambda: fetch(f"{worker.url}/readyz")[0] == 200)
    resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (0, 0))
    expected = cluster.fill(2)
    code, body = fetch(f"{worker.url}/readyz")
    assert code == 503 and b"File too large" in body
    assert cluster.loads(wait=1)[1]
    worker.kill()
    worker.start()
    assert cluster.loads() == (expected, [])


def test_sessions_past_the_budget_are_deferred_and_give_the_same_rows(start, tmp_path):
    tight, roomy = (start("serve", "--data", tmp_path / str(mb), "--memory-mb", mb) for mb in (2, 512))
    # Their own share, and what the cache gives up for them.
    budget = 2 * MIB * (5 / 8 + 1 / 4 * 7 / 8)

    def send(n, close=False):
        # One session outgrows its share after it was let in.
        crowd = {"g": (1, [(1000 * n + pid, 1) for pid in range(1, 500)])}
        records = [record("growing", n, [gpu_memory(n + 1, crowd)], close)]
        for server in (tight, roomy):
            server.append(*records, *(record(f"s{s}", n, [gpu_load(n + 1, s)], close) for s in range(300)))

    for n in range(6):
        send(n)
        answer = tight.get("/api/v1/counters/series", name="gpu.utilisation", device="phone", wait=30, to=BOOTED + 9)
        assert tight.metrics()["fleetprof_open_session_memory_bytes"] < budget
    deferred = tight.metrics()["fleetprof_deferred_sessions"]
    assert 200 < deferred == len(answer["missing"]) < 301
    assert any("session growing@1 is not decoded until it ends" in each["message"] for each in answer["missing"])
    assert "--memory-mb" in run("status", *tight.where, code=3).stderr
    # When the others end, there is room for those that go on.
    for server in (tight, roomy):
        server.append(record("growing", 6, [], close=True), *(record(f"s{s}", 6, [], close=True) for s in range(295)))
    eventually(lambda: tight.get("/api/v1/counters", name="gpu.utilisation", wait=30)["complete"])
    for session in ("growing", "s0", "s294", "s299"):
        assert tight.digests(session) == roomy.digests(session)


def test_a_busy_worker_stays_in_its_group(make_cluster, generated):
    """A deferred session is decoded as it ends, which here takes longer than a member may go without polling."""
    cluster = make_cluster(1)
    limits = ["-X", "max.poll.interval.ms=1500", "-X", "session.timeout.ms=1500", "--memory-mb", 1, "--threads", 1]
    worker = cluster.add_worker("a", *limits)
    cluster.append(*(record(f"filler{s}", 0, [gpu_load(1, 1)]) for s in range(40)))
    path, truth = generated("sched")
    # A sanitizer makes decoding about ten times slower.
    run("publish", *[path] * (20 if SANITIZER else 150), "--session", "large", *cluster.flags)
    run("publish", *[path] * 10, "--session", "behind", *cluster.flags)
    # On a busy machine it takes longer than --wait has patience for.
    eventually(lambda: cluster.status()["partitions"][0]["lag"] == 0, 600)
    (total,) = (each["end_offset"] for each in cluster.status()["partitions"])
    assert worker.metrics()["fleetprof_records_total"] == total
    assert cluster.query.sql("large", "SELECT count(*) FROM sched_slice")[0][0] >= truth["sched_slices"]
