"""What each format's first release stored still opens, whole. tests/formats/ has it, and is never written again."""

import json
import tarfile
from collections import defaultdict

import pytest
from agents import points
from cluster import numbered
from harness import BOOTED, MIB, ROOT, eventually, gpu_load, record, run
from test_routes_agree import TOTALS

FORMATS = ROOT / "tests/formats"
FLEET_SESSIONS = 24


def fleet_samples():
    """What fleet.tar.gz holds, in sessions of 15 minutes: device, second, pid and MiB."""
    return [
        (f"d{device}", second, pid, 1 + (second // 60 * (pid + 3 * device)) % 97)
        for device in range(2)
        for second in range(900, 900 * 13, 60)
        for pid in (1, 2)
    ]


@pytest.fixture(params=["1", "2"])
def stored(request):
    return FORMATS / request.param, json.loads((FORMATS / request.param / "expected.json").read_text())


@pytest.mark.parametrize("way", ["as a directory", "as a backup"])
def test_a_store_and_its_log_open_whole(stored, way, start, tmp_path):
    folder, expected = stored
    if way == "as a backup":
        run("restore", folder / "backup.tar.gz", "--data", tmp_path / "d")
    else:
        with tarfile.open(folder / "backup.tar.gz") as tar:
            tar.extractall(tmp_path / "d")
    server = start("serve", "--data", tmp_path / "d", "--log-retain", 0)
    server.append(*numbered("open", range(3, 8), close=True), record("deleted", 2, [gpu_load(3, 2)]))
    assert {each["id"]: each["labels"] for each in server.sessions()} == {
        "log": {},
        "memory": {"build": "42"},
        "open": {},
        "sched": {},
    }
    assert server.sql("open", "SELECT value FROM gpu_utilisation") == [(n,) for n in range(8)]
    for _ in ("as stored", "from the log's records"):
        for workload, queries in TOTALS.items():
            for names, query in queries.items():
                assert server.sql(workload, query) == [tuple(expected[workload][name] for name in names)]
        for workload in ("memory", "log"):
            run("replay", "--session", workload, *server.where)
    run("check", *server.where)


@pytest.mark.parametrize("way", ["uploaded now", "as it was uploaded"])
def test_a_bucket_has_the_first_release_whole(way, start, tmp_path):
    flags = ["--bucket", f"file://{tmp_path}/bucket"]
    if way == "uploaded now":
        run("restore", FORMATS / "1/backup.tar.gz", "--data", tmp_path / "old")
        start("serve", "--data", tmp_path / "old", *flags).stop()
    else:
        with tarfile.open(FORMATS / "2/bucket.tar.gz") as tar:
            tar.extractall(tmp_path)
    server = start("serve", "--data", tmp_path / "new", *flags)
    expected = json.loads((FORMATS / "1/expected.json").read_text())
    assert [each["id"] for each in server.sessions()] == ["log", "memory", "open", "sched"]
    for workload, queries in TOTALS.items():
        for names, query in queries.items():
            assert server.sql(workload, query) == [tuple(expected[workload][name] for name in names)]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_fleet_has_or_gains_summaries_and_answers_meanwhile(version, start, tmp_path):
    run("restore", FORMATS / version / "fleet.tar.gz", "--data", tmp_path / "d")
    # By device, pid and hour.
    expected = defaultdict(int)
    for device, second, pid, size in fleet_samples():
        key = device, str(pid), (BOOTED + second) // 3600 * 3600
        expected[key] = max(expected[key], size * MIB)
    top = json.loads(run("top", "--all", "--rank", "max", "--format", "json", "--data", tmp_path / "d").stdout)["top"]
    assert top[0]["value"] == max(expected.values())
    server = start("serve", "--data", tmp_path / "d")

    def is_right_and_summarised():
        summarised = server.metrics()["fleetprof_summarised_sessions_total"]
        series = server.get("/api/v1/gpu/memory", step="1h")["series"]
        assert {(s["device"], s["labels"]["pid"], at): size for s in series for at, size in s["points"]} == expected
        return summarised == (FLEET_SESSIONS if version == "1" else 0)

    eventually(is_right_and_summarised)
    run("check", *server.where)


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_spool_is_delivered(version, server, machine, start_agent, tmp_path):
    folder, expected = FORMATS / version, json.loads((FORMATS / version / "expected.json").read_text())
    (tmp_path / "spool").mkdir()
    for file in (folder / "spool").iterdir():
        (tmp_path / "spool" / file.name).write_bytes(file.read_bytes())
    start_agent(*server.where, *machine.flags)
    eventually(lambda: [value for _, value in points(server, "n")] == expected["spooled"])
