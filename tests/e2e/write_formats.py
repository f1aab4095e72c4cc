"""Writes the fixtures of a new format N: FLEETPROF_TEST_WRITE_FORMAT=N tests/run tests/e2e/write_formats.py"""

import json
import os
import subprocess
from collections import defaultdict

from agents import counting, read_journal
from cluster import numbered
from harness import ROOT, eventually, gpu_memory, record, run
from test_formats import FLEET_SESSIONS, FORMATS, fleet_samples
from test_routes_agree import TOTALS


def test_write_a_fleet(server):
    folder = FORMATS / os.environ["FLEETPROF_TEST_WRITE_FORMAT"]
    folder.mkdir(exist_ok=True)
    sessions = defaultdict(lambda: defaultdict(list))
    for device, second, pid, size in fleet_samples():
        sessions[device, second // 900][second].append((pid, size))
    for (device, n), snapshots in sessions.items():
        segments = [gpu_memory(second, {"g": (1, held)}) for second, held in snapshots.items()]
        server.append(record(f"{device}-{n}", 0, segments, close=True, device=device))
    assert len(server.sessions()) == FLEET_SESSIONS
    eventually(lambda: server.metrics().get("fleetprof_summarised_sessions_total") in (None, FLEET_SESSIONS))
    run("backup", "--output", folder / "fleet.tar", *server.where)
    subprocess.run(["gzip", "-9n", folder / "fleet.tar"], check=True)


def test_write_a_bucket(start, tmp_path):
    """Of the sessions of format 1."""
    run("restore", FORMATS / "1/backup.tar.gz", "--data", tmp_path / "d")
    start("serve", "--data", tmp_path / "d", "--bucket", f"file://{tmp_path}/bucket").stop()
    archive = FORMATS / os.environ["FLEETPROF_TEST_WRITE_FORMAT"] / "bucket.tar.gz"
    subprocess.run(["tar", "--owner=0", "--group=0", "-czf", archive, "-C", tmp_path, "bucket"], check=True)


def test_write_them(start, machine, start_agent, tmp_path):
    """A killed server with finished, open, imported and deleted sessions; and an agent's spool."""
    folder, data, totals = FORMATS / os.environ["FLEETPROF_TEST_WRITE_FORMAT"], tmp_path / "d", {}
    folder.mkdir(exist_ok=True)
    for workload in TOTALS:
        command = [ROOT / "tests/tools/make-capture", workload, tmp_path / f"{workload}.htrace", "--mb=0.03"]
        totals[workload] = json.loads(subprocess.check_output(command))
    run("import", tmp_path / "sched.htrace", "--data", data)
    server = start("serve", "--data", data)
    server.append(*numbered("open", range(5)), *numbered("deleted", range(2)))
    run("publish", tmp_path / "memory.htrace", "--label", "build=42", "--wait", *server.where)
    run("delete", "--session", "deleted", *server.where)
    server.stop()
    server.start()
    run("publish", tmp_path / "log.htrace", "--wait", *server.where)
    server.kill()
    run("backup", "--data", data, "--output", folder / "backup.tar")
    subprocess.run(["gzip", "-9n", folder / "backup.tar"], check=True)

    journal = tmp_path / "journal"
    agent = start_agent("--url", server.url, *machine.flags, *counting("n", journal=journal))
    eventually(lambda: len(read_journal(journal)) >= 5)
    agent.stop()
    (folder / "spool").mkdir()
    for file in (tmp_path / "spool").glob("*.spool"):
        (folder / "spool" / file.name).write_bytes(file.read_bytes())
    totals["spooled"] = [value for _, value in read_journal(journal)]
    (folder / "expected.json").write_text(json.dumps(totals, indent=1) + "\n")
