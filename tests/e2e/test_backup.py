"""Backups of running servers, and data that other versions wrote."""

import gzip
import io
import subprocess
import tarfile
import threading

import pytest
from cluster import numbered
from disks import contents, holds_noise, noisy
from harness import BINARY, ENVIRONMENT, Place, eventually, run

pytestmark = pytest.mark.concurrent


def test_a_backup_under_load_restores_equal_rows_and_all_that_was_acknowledged(server, start, generated, tmp_path):
    for workload in ("sched", "memory"):
        run("publish", generated(workload)[0], "--wait", *server.where)
    server.append(*numbered("open", range(5)), *noisy("deleted"))
    run("delete", "--session", "deleted", *server.where)
    sent, done = [], threading.Event()

    def send():
        while not done.is_set():
            server.append(*noisy(f"live{len(sent)}", kib=8))
            sent.append(f"live{len(sent)}")

    sender = threading.Thread(target=send)
    sender.start()
    try:
        eventually(lambda: len(sent) > 20)
        before = list(sent)
        run("backup", "--output", tmp_path / "backup.tar", "--data", tmp_path / "served")
    finally:
        done.set()
        sender.join()
    assert (tmp_path / "backup.tar").stat().st_mode & 0o077 == 0 and not list((tmp_path / "served").glob(".scratch/*"))

    run("restore", tmp_path / "backup.tar", "--data", tmp_path / "restored")
    restored = start("serve", "--data", tmp_path / "restored")
    assert all(restored.digests(session) == server.digests(session) for session in ("sched", "memory", "open"))
    listed = [each["id"] for each in restored.sessions()]
    assert set(before) <= set(listed) and "deleted" not in listed
    assert all(holds_noise(restored, session, kib=8) for session in listed if session.startswith("live"))
    for each in (server, restored):
        each.append(*numbered("open", range(5, 9), close=True))
    assert restored.digests("open") == server.digests("open")


@pytest.fixture
def backup(server, tmp_path):
    server.append(*noisy("s"))
    server.kill()
    return subprocess.check_output([BINARY, "backup", "--data", tmp_path / "served", "--output", "-"], env=ENVIRONMENT)


def test_a_stopped_servers_backup_may_be_piped_and_compressed(backup, tmp_path):
    run("restore", "-", "--data", tmp_path / "restored", input=gzip.compress(backup, 1))
    assert holds_noise(Place("--data", tmp_path / "restored"), "s")
    before = contents(tmp_path / "restored")
    assert "has data already" in run("restore", "-", "--data", tmp_path / "restored", input=backup, code=1).stderr
    assert contents(tmp_path / "restored") == before


def repacked(backup, change):
    """`change` edits a dict of the members."""
    with tarfile.open(fileobj=io.BytesIO(backup)) as tar:
        members = {each.name: tar.extractfile(each).read() for each in tar}
    change(members)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_a_bad_backup_is_refused_with_its_cause_and_leaves_nothing(backup, tmp_path):
    def add_stray(members):
        members.update({"store/../../stray": b"", "checksums": members.pop("checksums")})

    for cause, bad in [
        ("not a backup", b"text"),
        ("not a backup", b""),
        ("cut short", backup[: len(backup) // 2]),
        ("cut short", repacked(backup, lambda members: members.pop("checksums"))),
        ("checksums do not match", repacked(backup, lambda members: members.update({"store/CURRENT": b"other\n"}))),
        ("checksums do not match", repacked(backup, lambda members: members.pop("log/CURRENT"))),
        ("has format 2", repacked(backup, lambda members: members.update({"fleetprof-backup": b"2\n"}))),
        ("stray member", repacked(backup, add_stray)),
    ]:
        assert cause in run("restore", "-", "--data", tmp_path / "restored", input=bad, code=1).stderr
        assert list((tmp_path / "restored").iterdir()) == []


def test_a_worker_restored_from_an_old_backup_catches_up(make_cluster, tmp_path):
    cluster = make_cluster(2)
    worker = cluster.add_worker("lost")
    expected = cluster.fill(sessions=4)
    cluster.settle(1)
    assert "back up each worker" in cluster.run("backup", "--output", tmp_path / "backup.tar", code=1).stderr
    run("backup", "--output", tmp_path / "backup.tar", *worker.where)
    cluster.append(*numbered("later", range(3), close=True))
    cluster.run("delete", "--session", "s0")
    worker.stop()

    run("restore", tmp_path / "backup.tar", "--data", tmp_path / "restored")
    cluster.add_worker("restored")
    cluster.settle(1)
    found, missing = cluster.loads()
    assert sorted(found) == ["s1", "s2", "s3"] and len(missing) == 1 and "session later@" in missing[0]
    cluster.run("replay", "--session", "later")
    del expected["s0"]
    assert cluster.loads() == ({**expected, "later": [0, 1, 2]}, [])
    assert "read 4 parts" in cluster.run("check").stdout and len(cluster.status()["workers"]) == 1
