"""Sessions that expire or are deleted, and the space that comes back."""

import os
import pty
import re
import subprocess
import time
from datetime import datetime

import pytest
from cluster import numbered
from disks import contents, holds_noise, noisy, noisy_segment, size_of
from harness import BINARY, ENVIRONMENT, MIB, Place, blob, capture, eventually, fetch, record, run
from kafka_admin import TO_THE_END, expire

pytestmark = pytest.mark.concurrent


def ids(server):
    return [each["id"] for each in server.sessions_so_far()]


def devices(server):
    return [each["name"] for each in server.get("/api/v1/devices")["devices"]]


def test_sessions_expire_by_the_servers_clock_and_their_space_comes_back(start, tmp_path):
    # Their own clocks say 2023.
    server = start("serve", "--data", tmp_path / "d", "--retain", "1h")
    for n in range(8):
        server.append(*noisy(f"s{n}", kib=400))
    server.append(*noisy("open", close=False, device="other"))
    time.sleep(2.5)
    assert len(server.sessions()) == 9 and size_of(tmp_path / "d") > 12 * MIB
    server.stop()

    server = start("serve", "--data", tmp_path / "d", "--retain", "2s", "--log-retain", "2s")
    eventually(lambda: ids(server) == ["open"] and size_of(tmp_path / "d") < 2 * MIB)
    assert server.metrics()['fleetprof_deleted_sessions_total{cause="retention"}'] == 8 and devices(server) == ["other"]
    # The log has kept what an open session needs.
    server.kill()
    server.start()
    assert holds_noise(server, "open") and [each["id"] for each in server.sessions()] == ["open"]


def test_the_oldest_sessions_and_records_make_room_for_new_ones(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", "--retain-mb", 10, "--log-retain-mb", 8)
    names = [f"s{n:02}" for n in range(40)]
    for name in names:
        server.append(*noisy(name, kib=400))
    assert holds_noise(server, names[-1], kib=400)
    eventually(lambda: size_of(tmp_path / "d/store") < 11.5 * MIB and size_of(tmp_path / "d/log") < 10 * MIB)
    time.sleep(2)
    # Each takes 0.8 MiB, and a limit is undercut by a tenth.
    kept = [each["id"] for each in server.sessions()]
    assert 9 <= len(kept) <= 14 and kept == names[-len(kept):]
    assert all(holds_noise(server, name, kib=400) for name in kept)
    run("replay", "--session", names[-1], *server.where)
    assert "no longer has offsets" in run("replay", "--session", kept[0], *server.where, code=1).stderr
    assert holds_noise(server, kept[0], kib=400)


def test_no_session_goes_for_the_space_of_a_replay_or_of_an_open_session(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", "--retain-mb", 10)
    server.append(*noisy("small"), *noisy("large", records=16, kib=400))
    server.append(*noisy("open", records=16, kib=400, close=False))
    run("replay", "--session", "large", *server.where)
    time.sleep(3)
    assert size_of(tmp_path / "d/store") > 10 * MIB and [each["id"] for each in server.sessions()] == [
        "large",
        "open",
        "small",
    ]


def test_only_a_server_applies_limits_and_they_need_a_unit(start, tmp_path):
    assert "needs a unit, as in 30d" in run("serve", "--data", tmp_path / "d", "--retain", 30, code=2).stderr
    (tmp_path / "old.htrace").write_bytes(capture([noisy_segment("old", 0, 1)]))
    run("import", tmp_path / "old.htrace", "--data", tmp_path / "d")
    assert "old" in run("sessions", "--data", tmp_path / "d", env={"FLEETPROF_RETAIN": "1ms"}).stdout
    server = start("serve", "--data", tmp_path / "d", "--retain", "1s")
    eventually(lambda: ids(server) == [])


def test_a_deleted_session_stays_away_and_its_space_comes_back(server, tmp_path):
    data = tmp_path / "served"
    # This keeps the committed offset before the others, so a restart reads them again.
    server.append(*noisy("open", close=False, device="b"))
    server.append(*noisy("large", records=12, kib=400, device="a", labels={"secret": "yes"}))
    server.append(*noisy("small", device="b"))
    assert run("delete", "--session", "large", "--dry-run", *server.where).stdout == "would delete large@1 of a\n"
    assert ids(server) == ["large", "open", "small"] and size_of(data / "store") > 4 * MIB
    assert run("delete", "--session", "large", "--data", data).stdout == "deleted large@1 of a\n"
    assert size_of(data / "store") < MIB
    for _ in range(2):
        assert [each["id"] for each in server.sessions()] == ["open", "small"] and devices(server) == ["b"]
        run("replay", "--all", *server.where)
        assert ids(server) == ["open", "small"] and holds_noise(server, "small") and holds_noise(server, "open")
        server.kill()
        server.start()
    assert "no such session" in run("delete", "--session", "large", *server.where, code=1).stderr


def test_a_deleted_session_is_in_neither_the_log_nor_a_new_backup(server, start, tmp_path):
    data, secret = tmp_path / "served", noisy("secret", records=13, kib=400, labels={"client": "s3cret-label"})
    server.append(*noisy("open", kib=1, close=False), *secret[:-1], *noisy("after", kib=1))
    assert holds_noise(server, "after", kib=1) and size_of(data / "log") > 4 * MIB
    run("delete", "--session", "secret", *server.where)
    assert size_of(data) < MIB / 2
    # Its device has yet to hear of it.
    server.append(secret[-1])
    eventually(lambda: server.metrics()["fleetprof_deleted_records_total"] == 1 and size_of(data) < MIB / 2)
    run("backup", "--output", tmp_path / "backup.tar", *server.where)
    assert (tmp_path / "backup.tar").stat().st_size < MIB / 4
    assert not any(b"s3cret-label" in content for content in contents(data).values())
    run("restore", tmp_path / "backup.tar", "--data", tmp_path / "restored")
    server.kill()
    server.start()
    for each in (server, start("serve", "--data", tmp_path / "restored")):
        run("replay", "--all", *each.where)
        assert [session["id"] for session in each.sessions()] == ["after", "open"] and holds_noise(each, "open", kib=1)


def test_on_kafka_delete_says_when_the_topic_drops_the_records(make_cluster):
    cluster = make_cluster(1)
    cluster.add_worker("w")
    cluster.fill(sessions=1)
    received = cluster.query.sessions()[0]["last_received"]
    first, last = re.search(r"between (\S+)Z and (\S+)Z", cluster.run("delete", "--session", "s0").stderr).groups()
    days = [(datetime.fromisoformat(each + "+00:00").timestamp() - received) / 86_400 for each in (first, last)]
    assert days == pytest.approx([7, 8], abs=0.001)


@pytest.mark.parametrize("typed, code, left", [(b"\n", 1, 3), (b"no\n", 1, 3), (b"\x04", 1, 3), (b"y\n", 0, 1)])
def test_at_a_terminal_delete_shows_the_total_and_asks(server, typed, code, left):
    for name, build in [("a", "42"), ("b", "42"), ("c", "43")]:
        server.append(*noisy(name, kib=1, device=name, labels={"build": build}))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [BINARY, "delete", "--label", "build=42", *server.where]
    assert subprocess.run(command, stdin=terminal, stderr=terminal, env=ENVIRONMENT, timeout=60).returncode == code
    os.close(terminal)
    with open(keyboard, "rb", buffering=0) as screen:
        assert b"Delete 2 sessions of 2 devices" in screen.read(4096) and len(server.sessions()) == left


def test_a_typo_in_one_workers_retention_deletes_nothing(make_cluster):
    cluster = make_cluster(1)
    cluster.add_worker("a", "--retain", "30d")
    typo = cluster.add_worker("b", "--replica", "b", "--retain", "30ms")
    expected = cluster.fill(sessions=2)
    cluster.settle(2)
    # Each worker looks once a second.
    time.sleep(3)
    assert cluster.loads() == (expected, [])
    assert re.search(f"{typo.url}.* has --retain 30ms.*holds: --retain 720h", cluster.run("status").stderr)


def test_an_open_session_goes_with_all_that_follows_unless_it_is_sent_anew(server):
    records = noisy("s", records=4, kib=1)
    server.append(*records[:2])
    run("delete", "--session", "s@1", *server.where)
    server.append(*records[2:])
    assert server.sessions() == [] and server.metrics()["fleetprof_deleted_records_total"] == 2
    server.append(*records)
    for _ in range(2):
        assert holds_noise(server, "s", records=4, kib=1)
        server.kill()
        server.start()


def test_delete_chooses_by_device_or_label_and_by_nothing_else(server, tmp_path):
    for name, device, build in [("a1", "a", "1"), ("a2", "a", "2"), ("b1", "b", "1"), ("b2", "b", "2")]:
        server.append(*noisy(name, kib=1, device=device, labels={"build": build}))
    assert "say what to delete" in run("delete", *server.where, env={"FLEETPROF_DEVICE": "a"}, code=2).stderr
    for flags in (["--device", ""], ["--session", "a1@"]):
        run("delete", *flags, *server.where, code=2)
    for query in ("", "?from=0", "?device=a&device=b"):
        assert fetch(f"{server.url}/api/v1/delete{query}", b"{}")[0] == 400
    forged = record("a1", 0, []) + blob(8, b"")
    assert fetch(f"{server.url}/api/v1/records", blob(1, forged))[0] == 400
    assert len(server.sessions()) == 4

    run("delete", "--device", "b", "--label", "build=2", *server.where)
    assert server.get("/api/v1/devices")["devices"][1]["labels"] == {"build": "1"}
    server.stop()
    run("delete", "--device", "a", "--data", tmp_path / "served")
    server.start()
    assert [each["id"] for each in server.sessions()] == ["b1"] and devices(server) == ["b"]


def test_an_imported_session_can_be_deleted_and_imported_again(tmp_path):
    place = Place("--data", tmp_path / "d")
    for kib in (1, 400):
        (tmp_path / "run.htrace").write_bytes(capture([noisy_segment("run", n, kib) for n in range(2)]))
        run("import", tmp_path / "run.htrace", *place.where)
    assert len(run("delete", "--session", "run", *place.where).stdout.splitlines()) == 2
    assert place.sessions() == [] and size_of(tmp_path / "d") < MIB / 4
    run("import", tmp_path / "run.htrace", *place.where)
    assert holds_noise(place, "run", kib=400)


def held_by(worker):
    """The ids of the sessions whose rows a worker has, by its own account."""
    return [each["id"] for each in worker.sessions_so_far() if all(part["available"] for part in each["parts"])]


def test_delete_reaches_every_replica_also_workers_that_are_away_or_own_nothing(make_cluster, tmp_path):
    cluster = make_cluster(1)
    (tmp_path / "s0.htrace").write_bytes(capture([noisy_segment("s0", 0, 1)]))
    run("import", tmp_path / "s0.htrace", "--device", "s0", "--data", tmp_path / "former")
    former, other = cluster.add_worker("former"), cluster.add_worker("other", "--replica", "b")
    expected = cluster.fill(sessions=3)
    cluster.append(*numbered("open", range(3)))
    cluster.settle(2)
    former.stop()
    owner = cluster.add_worker("owner")
    eventually(lambda: "open" in ids(owner))
    assert "query service" in run("delete", "--device", "s0", *owner.where, code=1).stderr
    assert "query service" in run("delete", "--device", "s0", "--data", tmp_path / "former", code=1).stderr

    assert former.url in cluster.run("delete", "--session", "s1", code=3).stderr
    assert ids(owner) == ids(other) == ["open", "s0", "s2"]
    former.start()
    assert "s1" not in ids(former)
    cluster.settle(2)
    assert len(cluster.run("delete", "--device", "s0").stdout.splitlines()) == 2
    cluster.run("delete", "--session", "open")
    assert ids(former) == ids(owner) == ids(other) == ["s2"]

    # The topic still has their records.
    newcomer = cluster.add_worker("new", "--replica", "c")
    cluster.settle(3)
    cluster.run("replay", "--all")
    assert held_by(newcomer) == ["s2"] and devices(cluster.query) == ["s2"]
    assert cluster.loads() == ({"s2": expected["s2"]}, [])
    for worker in (former, other, owner, newcomer):
        worker.stop()
    run("replay", "--all", "--to-file", f"{tmp_path}/files/", *cluster.flags)
    assert [path.name for path in (tmp_path / "files").iterdir()] == ["s2@1.htrace"]


def test_a_replica_that_never_sees_the_deletion_record_learns_from_another(make_cluster):
    cluster = make_cluster(1)
    cluster.add_worker("a")
    away = cluster.add_worker("b", "--replica", "b")
    expected = cluster.fill(sessions=2)
    cluster.settle(2)
    away.stop()
    assert "may hold them" in cluster.run("delete", "--missing", code=1).stderr
    cluster.run("delete", "--session", "s1", code=3)
    expire(cluster.brokers, cluster.segments, {0: TO_THE_END})
    away.start()
    assert ids(away) == ["s0"] and cluster.loads() == ({"s0": expected["s0"]}, [])


def entries(cluster):
    """The keys of the ended topic that compaction would keep, each with its partition."""
    command = [
        "kcat",
        "-Cqe",
        "-b",
        cluster.brokers,
        "-t",
        cluster.segments.replace("segments", "ended"),
        "-f",
        "%S %k in %p\n",
    ]
    sizes = {
        line.partition(" ")[2]: line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()
    }
    return [key for key, size in sizes.items() if size != "-1"]


def test_a_cluster_expires_sessions_everywhere_with_complete_answers_and_then_forgets_them(make_cluster):
    cluster = make_cluster(2)
    limits = ["--retain", "12s", "--longest-outage", "1s"]
    first, other = cluster.add_worker("a1", *limits), cluster.add_worker("b", "--replica", "b", *limits[:2])
    cluster.settle(2)
    cluster.fill(sessions=8)
    # One partition moves, and its sessions stay where they are.
    second = cluster.add_worker("a2", *limits)
    cluster.settle(3)

    def have_all_gone():
        answer = cluster.query.get("/api/v1/counters/series", name="gpu.utilisation", wait=30)
        assert answer["complete"] and all(len(series["points"]) == 10 for series in answer["series"]), answer
        return ids(first) == ids(second) == ids(other) == []

    eventually(have_all_gone)
    cluster.run("status")

    def of_first_replica():
        return [key for key in entries(cluster) if not key.startswith(f"{cluster.flags[3]}.b") and "/mark" not in key]

    assert len(of_first_replica()) >= 16
    expire(cluster.brokers, cluster.segments, {0: TO_THE_END, 1: TO_THE_END})
    eventually(lambda: time.sleep(1) or of_first_replica() == [])
    expected = cluster.fill(sessions=1)
    assert cluster.loads() == (expected, [])
