"""Replay, from the embedded log and from Kafka, to each of its targets."""

import json
import random
import struct
import subprocess
import threading

import pytest
from cluster import numbered, numbered_segments
from conftest import create_topics
from harness import MIB, Place, blob, capture, eventually, gpu_load, number, record, reference, run, segment
from kafka_admin import expire

pytestmark = pytest.mark.concurrent


def segments_of(path):
    whole, at, found = path.read_bytes(), 1024, []
    while at < len(whole):
        (size,) = struct.unpack_from("<I", whole, at)
        found.append(whole[at + 4:at + 4 + size])
        at += 4 + size
    return found


@pytest.fixture(params=["embedded", "query", "brokers"])
def log(request, start, tmp_path):
    """A server to publish to and query, and the flags that give replay its log."""
    if request.param == "embedded":
        server = start("serve", "--data", tmp_path / "served")
        return server, server.where
    cluster = request.getfixturevalue("make_cluster")(3)
    cluster.add_worker("a")
    return cluster.query, cluster.query.where if request.param == "query" else cluster.flags


def test_to_a_file_and_to_a_directory(log, generated, tmp_path):
    server, source = log
    large = segment("hilog-plugin", blob(1, blob(2, random.Random(1).randbytes(MIB).hex()) + number(3, 1)))
    (tmp_path / "large.htrace").write_bytes(capture([gpu_load(1, 1), large, gpu_load(2, 2)]))
    files = {"sched": generated("sched")[0], "large": tmp_path / "large.htrace"}
    run("publish", *files.values(), "--device", "phone", "--wait", *server.where)
    # Resent, out of order, and still open.
    server.append(*numbered("untidy", [0, 2, 0, 1, 3]))

    for session, original in files.items():
        run("replay", "--session", session, "--to-file", tmp_path / f"{session}.again", *source)
        again = tmp_path / f"{session}.again"
        assert segments_of(again) == segments_of(original)
        assert again.read_bytes()[60:108] == original.read_bytes()[60:108]
    assert "exists" in run("replay", "--session", "large", "--to-file", again, *source, code=1).stderr
    assert "end --to-file with /" in run("replay", "--all", "--to-file", tmp_path / "one", *source, code=2).stderr
    run("replay", "--all", "--to-file", f"{tmp_path}/all/", *source)
    assert len(list((tmp_path / "all").iterdir())) == 3
    assert segments_of(tmp_path / "all/untidy@1.htrace") == [each for n in range(4) for each in numbered_segments(n)]

    laptop = Place("--data", tmp_path / "laptop")
    assert run("replay", "--device", "phone", *laptop.where, *source).stdout.startswith("replayed 2 sessions")
    assert {session: laptop.digests(session) for session in files} == {each: server.digests(each) for each in files}


def test_in_place_beside_ingest_and_queries(log, generated):
    server, source = log
    path, truth = generated("memory")
    run("publish", path, "--wait", *server.where)
    before, done, counts = server.digests("memory"), threading.Event(), []

    def keep_busy():
        while not done.is_set():
            server.append(*numbered("live", [len(counts)]))
            counts.append(server.sql("memory", "SELECT count(*) FROM memory_process_gpu"))

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        eventually(lambda: counts)
        for _ in range(3):
            assert "1 open session still being decoded" in run("replay", "--all", *source).stdout
    finally:
        done.set()
        busy.join()
    assert server.digests("memory") == before and all(count == counts[0] != [(0,)] for count in counts)
    assert server.sql("live", "SELECT value FROM gpu_utilisation") == [(n,) for n in range(len(counts))]


def test_in_place_refills_a_store_from_the_embedded_log(start, tmp_path):
    server = start("serve", "--data", tmp_path)
    server.append(*numbered("s", range(5), close=True))
    before = server.digests("s")
    server.stop()
    subprocess.run(["rm", "-r", tmp_path / "store"], check=True)
    server.start()
    assert "fleetprof replay" in run("sql", "SELECT 1", "--session", "s", *server.where, code=3).stderr
    run("replay", "--session", "s", *server.where)
    assert server.digests("s") == before


def test_choosing_and_a_dry_run(server, tmp_path):
    server.append(*numbered("early", range(3), close=True))
    server.append(record("late", 0, [gpu_load(5000, 1)], close=True, device="late"))

    def chosen(*flags, **options):
        done = run("replay", "--dry-run", "--to-file", f"{tmp_path}/none/", *flags, *server.where, **options)
        return [line.split("@")[0] for line in done.stdout.splitlines()[:-1]] or done.stderr

    assert chosen("--all") == ["early", "late"]
    assert chosen("--device", "late") == chosen("--from", 1_700_001_000) == ["late"]
    assert chosen("--to", 1_700_001_000) == chosen("--session", "early@1") == ["early"]
    assert "no session matches" in chosen("--label", "a=b", code=1)
    assert "choose sessions" in chosen(code=2) and "choose sessions" in chosen("--all", "--device", "x", code=2)
    assert "--speed" in chosen("--all", "--speed", "fast", code=2)
    assert not (tmp_path / "none").exists()


def test_a_session_with_holes_is_replayed_and_they_are_named(server, tmp_path):
    server.append(*numbered("holed", [5, 6, 9]))
    said = run("replay", "--all", "--to-file", tmp_path / "file", *server.where, code=3).stderr
    assert "lacks records 0 to 4" in said and "lacks records 7 to 8" in said and "no closing record" in said
    assert segments_of(tmp_path / "file") == [each for n in (5, 6, 9) for each in numbered_segments(n)]


def test_an_imported_session_has_no_log(start, tmp_path):
    run("import", reference("openharmony/Mmap.htrace"), "--data", tmp_path)
    server = start("serve", "--data", tmp_path)
    assert "imported, and has no log" in run("replay", "--session", "Mmap", *server.where, code=1).stderr


def test_a_session_whose_start_has_expired_keeps_its_stored_copy(make_cluster, tmp_path):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a")
    expected = cluster.fill(3)
    cluster.settle(1)
    expire(cluster.brokers, cluster.segments, {0: 14})
    done = cluster.run("replay", "--all", code=3)
    assert done.stdout.startswith("replayed 1 session,")
    assert "s0@1 is not replayed: the log no longer has offsets 0 to 9 of partition 0" in done.stderr
    assert "s1@1 is not replayed: the log no longer has offsets 10 to 13 of partition 0" in done.stderr
    assert cluster.loads() == (expected, [])

    # Without any worker, the topic alone is enough.
    worker.stop()
    done = run("replay", "--all", "--to-file", f"{tmp_path}/out/", *cluster.flags, code=3)
    assert "s1@1 is not replayed" in done.stderr
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["s2@1.htrace"]
    run("replay", "--device", "s2", "--from", 1_700_000_005, "--data", tmp_path / "laptop", *cluster.flags)
    assert Place("--data", tmp_path / "laptop").sql("s2", "SELECT count(*) FROM gpu_utilisation") == [(10,)]


@pytest.mark.parametrize("speed", ["1", "4", "max"])
def test_onto_another_topic(make_cluster, brokers, speed):
    def read(topic):
        """Each message's time in ms, and its bytes, by key and in order."""
        command = ["kcat", "-C", "-e", "-q", "-b", brokers, "-t", topic, "-f", "%k %T %S %s"]
        rest, found = subprocess.check_output(command), {}
        while rest:
            key, at, size, rest = rest.split(b" ", 3)
            found.setdefault(key, []).append((int(at), rest[: int(size)]))
            rest = rest[int(size):]
        return found

    cluster, target = make_cluster(3), f"{create_topics(brokers, 2)[3]}.segments"
    cluster.add_worker("a")
    for n in range(3):
        threading.Event().wait(0.8 if n else 0)
        cluster.append(*(each for s in range(6) for each in numbered(f"s{s}", [n], close=n == 2)))
    cluster.settle(1)
    cluster.run("replay", "--all", "--to-topic", target, "--to-brokers", brokers, "--speed", speed)
    original, replayed = read(cluster.segments), read(target)
    assert {key: [each for _, each in found] for key, found in replayed.items()} == {
        key: [each for _, each in found] for key, found in original.items()
    }
    # No record comes earlier than its pace allows; the first may have been late.
    first, again = (min(found[0][0] for found in topic.values()) for topic in (original, replayed))
    for key in original if speed != "max" else []:
        assert replayed[key][-1][0] - again > (original[key][-1][0] - first) / float(speed) - 300
    assert json.loads(cluster.run("sessions", "--format", "json", "--catch-up", "10s").stdout)["complete"]
