"""Kills, power cuts, full disks and flipped bytes."""

import collections
import http.client
import json
import os
import random
import shutil
import subprocess
import threading
import time
import urllib.error
import urllib.request

import harness
import pytest
from cluster import numbered
from disks import PowerSupply, fill_up, flip, holds_noise, noise, noisy, noisy_segment, size_of, small_disk
from harness import BINARY, MIB, Place, blob, capture, eventually, fetch, free_ports, gpu_load, record, run

pytestmark = pytest.mark.concurrent


class Producer(threading.Thread):
    """Sends the loads 0, 1, 2... in sessions of 40, and repeats a record only until it is acknowledged."""

    def __init__(self, url, name):
        super().__init__(name=name, daemon=True)
        self.url, self.acknowledged, self.done = url, 0, threading.Event()
        self.start()

    def run(self):
        while not self.done.is_set():
            session, sequence = divmod(self.acknowledged, 40)
            segments = [gpu_load(self.acknowledged + 1, self.acknowledged), noisy_segment(self.name, sequence, 4)]
            body = blob(1, record(f"{self.name}-{session}", sequence, segments, sequence == 39, device=self.name))
            try:
                self.acknowledged += fetch(f"{self.url}/api/v1/records", body)[0] == 200
                time.sleep(0.002)
            except (OSError, http.client.HTTPException):
                time.sleep(0.02)


def test_every_acknowledged_record_is_there_once_after_100_kills_and_power_cuts(start, tmp_path, monkeypatch):
    rng, data, power = random.Random(1), tmp_path / "d", PowerSupply(tmp_path / "synced")
    for name, value in power.environment.items():
        monkeypatch.setitem(harness.ENVIRONMENT, name, value)
    server = start("serve", "--data", data, "--memory-mb", 2, "--log-retain", "1s", port=free_ports(1))
    producers = [Producer(server.url, f"p{n}") for n in range(3)]

    def check():
        acknowledged = {each.name: each.acknowledged for each in producers}
        answer = server.get("/api/v1/counters/series", name="gpu.utilisation", wait=60)
        assert answer["complete"], answer["missing"]
        found = {series["device"]: [value for _, value in series["points"]] for series in answer["series"]}
        for name, count in acknowledged.items():
            assert found[name] == list(range(max(count, len(found[name]))))
        return sum(acknowledged.values())

    unsynced = 0
    try:
        for kill in range(1, 101):
            # The longer lives reach the trimming of the log.
            time.sleep(rng.uniform(1, 1.1) if kill % 10 == 5 else rng.uniform(0, 0.25))
            server.kill()
            unsynced += power.cut(data, rng) if rng.random() < 0.6 else 0
            if kill % 10 == 7:
                with subprocess.Popen(
                    [BINARY, *server.arguments], env=harness.ENVIRONMENT, stdout=subprocess.DEVNULL
                ) as early:
                    time.sleep(rng.uniform(0.01, 0.15))
                    early.kill()
            server.start()
            if kill % 25 == 0:
                check()
    finally:
        for producer in producers:
            producer.done.set()
            producer.join()
    total = check()
    print(f"{total} records were acknowledged, and {unsynced} unsynced bytes taken away")
    assert total > 500 and unsynced > 0
    assert "no longer has offsets" in run("replay", "--session", "p0-0", *server.where, code=1).stderr
    assert "no damage" in run("check", *server.where).stdout


def post(server, records):
    """The status, Retry-After and the body."""
    try:
        with urllib.request.urlopen(
            f"{server.url}/api/v1/records", b"".join(blob(1, each) for each in records)
        ) as reply:
            return reply.status, None, ""
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.headers["Retry-After"], error.read().decode()


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 96) as path:
        yield path


def end_offset(server):
    return server.get("/api/v1/status")["partitions"][0]["end_offset"]


def test_a_nearly_full_disk_refuses_ingest_answers_queries_and_recovers(disk, start):
    server = start("serve", "--data", disk / "d", "--min-free-mb", 16)
    server.append(*noisy("done"), *noisy("open", close=False))
    assert server.metrics()["fleetprof_disk_full"] == 0
    ballast = fill_up(disk, leave_mib=12)
    status, retry_after, body = post(server, noisy("late"))
    assert status == 503 and int(retry_after) > 0 and "disk is nearly full" in body
    assert server.metrics()['fleetprof_refusals_total{reason="log_unavailable"}'] == 1
    assert end_offset(server) == 4 and fetch(f"{server.url}/readyz")[0] == 503
    assert server.metrics()["fleetprof_disk_full"] == 1 and server.metrics()["fleetprof_disk_free_bytes"] <= 12 * MIB
    assert holds_noise(server, "done") and holds_noise(server, "open")
    # What frees space still works, also after a restart.
    server.stop()
    server.start()
    run("delete", "--session", "done", *server.where)
    ballast.unlink()
    server.append(*noisy("late"))
    assert holds_noise(server, "late") and holds_noise(server, "open") and fetch(f"{server.url}/readyz")[0] == 200


def test_a_disk_without_a_free_byte_loses_nothing_and_recovers(disk, start):
    server = start("serve", "--data", disk / "d", "--min-free-mb", 0)
    server.append(*noisy("done"), *noisy("open", close=False))
    assert holds_noise(server, "done")
    ballast = fill_up(disk, leave_mib=3)
    stored = 0
    while (refusal := post(server, noisy(f"s{stored}")))[0] == 200:
        stored += 1
    assert stored > 0 and refusal[0] == 503 and "No space left" in refusal[2]
    fill_up(disk, leave_mib=0)
    answer = json.loads(
        fetch(
            f"{server.url}/api/v1/sql?wait=0",
            json.dumps({"session": "done", "sql": "SELECT context FROM log"}).encode(),
        )[1]
    )
    assert answer["rows"] == [[noise("done", n, 100)] for n in range(2)]
    ballast.unlink()
    eventually(lambda: post(server, noisy(f"s{stored}"))[0] == 200)
    eventually(lambda: server.get("/api/v1/sessions")["complete"])
    for _ in range(2):
        assert all(holds_noise(server, name) for name in ["done", "open", *(f"s{n}" for n in range(stored + 1))])
        server.kill()
        server.start()


def test_a_worker_with_a_nearly_full_disk_advances_no_offset_until_there_is_room(disk, make_cluster, start):
    cluster = make_cluster(1)
    worker = start("worker", "--data", disk / "w", "--min-free-mb", 16, *cluster.flags)
    expected = cluster.fill(sessions=2)
    assert cluster.loads() == (expected, [])
    ballast = fill_up(disk, leave_mib=12)
    eventually(lambda: worker.metrics()["fleetprof_disk_full"] == 1)
    time.sleep(0.5)
    cluster.append(*numbered("late", range(5), close=True))
    assert cluster.loads(wait=2) == (expected, ["partition 0 is catching up, 5 records behind"])
    assert "disk is nearly full" in cluster.run("status", code=3).stderr
    ballast.unlink()
    assert cluster.loads() == ({**expected, "late": list(range(5))}, [])


def test_retention_frees_a_full_worker_that_reads_nothing(disk, make_cluster, start):
    cluster = make_cluster(1)
    flags = ["worker", "--data", disk / "w", "--min-free-mb", 16, *cluster.flags]
    worker = start(*flags)
    for n in range(10):
        cluster.append(*noisy(f"s{n}", kib=400))
    assert holds_noise(cluster.query, "s9", kib=400)
    worker.stop()
    fill_up(disk, leave_mib=14)
    cluster.append(*noisy("late"))
    start(*flags, "--retain-mb", 3)
    eventually(lambda: "late" in [each["id"] for each in cluster.query.sessions_so_far()])
    assert holds_noise(cluster.query, "late") and holds_noise(cluster.query, "s9", kib=400)
    eventually(lambda: cluster.query.sessions_so_far()[1]["id"] >= "s6")


SESSIONS = [f"s{n}" for n in range(4)]


@pytest.fixture
def imported(tmp_path):
    for session in SESSIONS:
        (tmp_path / f"{session}.htrace").write_bytes(capture([noisy_segment(session, n, 100) for n in range(2)]))
    run("import", *(tmp_path / f"{session}.htrace" for session in SESSIONS), "--data", tmp_path / "d")
    return tmp_path / "d"


def attempt(*arguments):
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, env=harness.ENVIRONMENT)


def test_a_flipped_byte_never_gives_a_wrong_value_and_check_names_what_it_hit(imported, tmp_path):
    rng, outcomes = random.Random(1), collections.Counter()
    files = sorted(path.name for pattern in ("*.sst", "MANIFEST-*") for path in (imported / "store").glob(pattern))
    for name in files * 8:
        copy = shutil.copytree(imported, tmp_path / "copy")
        flip(copy / "store" / name, rng.randrange((copy / "store" / name).stat().st_size))
        checked = attempt("check", "--data", copy)
        failed = []
        for session in SESSIONS:
            asked = attempt("sql", "SELECT context FROM log", "--session", session, "--format", "json", "--data", copy)
            assert asked.returncode in (0, 1, 3)
            if asked.returncode == 0:
                assert json.loads(asked.stdout)["rows"] == [[noise(session, n, 100)] for n in range(2)]
            else:
                failed.append(session)
        assert checked.returncode in ((1, 3) if failed else (0, 1, 3)), (name, checked.stdout)
        named = [session for session in SESSIONS if f"session {session}@" in checked.stdout]
        outcomes["one session" if len(failed) == 1 and named == failed else "other"] += 1
        shutil.rmtree(copy)
    assert outcomes["one session"] >= 4, outcomes


def damage_one_session(data):
    """Flips a byte in the middle of the columns, and returns whose they are."""
    largest = max((data / "store").glob("*.sst"), key=lambda path: path.stat().st_size)
    flip(largest, largest.stat().st_size * 5 // 12)
    lines = run("check", "--data", data, code=3).stdout.splitlines()
    (named,) = [line.split()[1].split("@")[0] for line in lines if line.startswith("session ")]
    assert any(largest.name in line for line in lines)
    return named


def test_a_damaged_shard_fails_only_the_queries_that_read_it_until_it_is_repaired(imported, tmp_path):
    damaged, place = damage_one_session(imported), Place("--data", imported)
    assert all(holds_noise(place, session) for session in SESSIONS if session != damaged)
    assert place.sql(damaged, "SELECT count(ts) FROM log") == [(2,)]
    asked = run("sql", "SELECT context FROM log", "--session", damaged, *place.where, code=3)
    assert "checksum mismatch" in asked.stderr

    assert "remove" in run("check", "--repair", *place.where, code=3).stdout
    assert "no damage" in run("check", *place.where).stdout
    assert damaged in run("sql", "SELECT count(*) FROM log_line", "--all", *place.where, code=3).stderr
    run("import", tmp_path / f"{damaged}.htrace", *place.where)
    assert all(holds_noise(place, session) for session in SESSIONS)


def test_a_server_with_a_damaged_file_goes_on_taking_data_and_replay_mends_the_session(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d")
    server.append(*(each for session in SESSIONS for each in noisy(session)))
    assert holds_noise(server, SESSIONS[-1])
    server.stop()
    damaged = damage_one_session(tmp_path / "d")
    server.start()
    assert f"session {damaged}@" in run("check", *server.where, code=3).stdout
    assert "stopped" in run("check", "--repair", "--data", tmp_path / "d", code=2).stderr
    # Enough for RocksDB to merge files, the damaged one among them; a deletion makes it try at once.
    for n in range(50):
        server.append(*noisy(f"more{n}", records=3, kib=400))
    attempt("delete", "--session", SESSIONS[0], *server.where)
    server.append(*noisy("last"))
    assert holds_noise(server, "last") and server.metrics()["fleetprof_store_damaged"] == 1
    run("replay", "--session", damaged, *server.where)
    assert holds_noise(server, damaged) and size_of(tmp_path / "d/store") > 40 * MIB


def test_a_store_that_has_lost_a_file_is_repaired_and_what_it_held_is_given_up(imported):
    place = Place("--data", imported)
    (imported.parent / "kept.htrace").write_bytes(capture([noisy_segment("kept", n, 1) for n in range(2)]))
    run("import", imported.parent / "kept.htrace", *place.where)
    assert "no such session" in run("delete", "--missing", *place.where, code=1).stderr
    max((imported / "store").glob("*.sst"), key=lambda path: path.stat().st_size).unlink()
    run("check", "--repair", *place.where, code=3)
    assert len(run("delete", "--missing", *place.where).stdout.splitlines()) == len(SESSIONS)
    assert [each["id"] for each in place.sessions()] == ["kept"] and holds_noise(place, "kept", kib=1)


def test_a_damaged_catalog_is_repaired_with_its_imported_sessions(imported):
    place = Place("--data", imported)
    for table in (imported / "store").glob("*.sst"):
        if b"bulk" not in table.read_bytes()[-2000:]:
            flip(table, 20)
    assert "catalog" in run("check", *place.where, code=3).stdout
    assert "recovered 4 imported sessions" in run("check", "--repair", *place.where, code=3).stdout
    assert "no damage" in run("check", *place.where).stdout and all(holds_noise(place, each) for each in SESSIONS)


def test_imported_sessions_that_are_lost_with_their_store_are_named(imported, start, tmp_path):
    run("delete", "--session", "s3", "--data", imported)
    (imported / "store").rename(tmp_path / "damaged")
    server = start("serve", "--data", imported)
    said = run("sql", "SELECT count(*) FROM log_line", "--all", *server.where, code=3).stderr
    assert [each for each in SESSIONS if f"imported session {each}@" in said] == SESSIONS[:3]
    run("import", tmp_path / "s0.htrace", "--data", imported)
    assert len(run("delete", "--missing", *server.where).stdout.splitlines()) == 2
    assert [each["id"] for each in server.sessions()] == ["s0"] and holds_noise(server, "s0")


def test_a_file_is_synced_before_it_replaces_another(start, tmp_path, monkeypatch):
    power = PowerSupply(tmp_path / "journal")
    for name, value in power.environment.items():
        monkeypatch.setitem(harness.ENVIRONMENT, name, value)
    start("serve", "--data", tmp_path / "d").stop()
    synced = {line.split(" ", 2)[2]: int(line.split()[0]) for line in power.journal.read_text().splitlines()}
    assert synced[str(tmp_path / "d/log.name.new")] == (tmp_path / "d/log.name").stat().st_size


@pytest.mark.parametrize("harm", ["a flipped byte", "an end that is cut off"])
def test_damage_to_the_write_ahead_log_is_named_and_the_server_goes_on(start, tmp_path, harm):
    server = start("serve", "--data", tmp_path / "d")
    for session in ("first", "second", "third"):
        server.append(*noisy(session, kib=10, close=False))
    # Deleting ends the write-ahead log, so the log is put back as it was before.
    shutil.copytree(tmp_path / "d/log", tmp_path / "earlier")
    run("delete", "--session", "third", *server.where)
    server.kill()
    shutil.rmtree(tmp_path / "d/log")
    (tmp_path / "earlier").rename(tmp_path / "d/log")
    written = max((tmp_path / "d/log").glob("*.log"), key=lambda path: path.stat().st_size)
    place = written.read_bytes().index(noise("second", 0, 10)[:40].encode())
    flip(written, place) if harm == "a flipped byte" else os.truncate(written, place)
    assert "write-ahead log is damaged" in run("check", "--data", tmp_path / "d", code=3).stdout
    server.start()
    assert "has lost whatever it had from offset 2 on" in run("sessions", *server.where, code=3).stderr
    run("acknowledge", *server.where)
    # At offsets that lay before its deletion.
    server.append(*noisy("third", kib=10))
    assert holds_noise(server, "first", kib=10) and holds_noise(server, "third", kib=10)


def test_a_damaged_record_at_the_end_of_the_log_is_a_loss(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d")
    server.append(*noisy("sound"), *noisy("open", records=1, kib=400, close=False))
    server.stop()
    largest = max((tmp_path / "d/log").glob("*.sst"), key=lambda path: path.stat().st_size)
    flip(largest, largest.stat().st_size * 3 // 4)
    listed = run("sessions", "--data", tmp_path / "d", code=3)
    assert "lost offsets 2 to 2" in listed.stderr and "sound" in listed.stdout
