"""What each format's first release stored still opens, whole. tests/formats/ has it, and is never written again."""

import json
import tarfile

import pytest
from agents import points
from cluster import numbered
from harness import ROOT, eventually, gpu_load, record, run
from test_routes_agree import TOTALS

FORMATS = ROOT / "tests/formats"


@pytest.fixture(params=["1"])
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


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_spool_is_delivered(version, server, machine, start_agent, tmp_path):
    folder, expected = FORMATS / version, json.loads((FORMATS / version / "expected.json").read_text())
    (tmp_path / "spool").mkdir()
    for file in (folder / "spool").iterdir():
        (tmp_path / "spool" / file.name).write_bytes(file.read_bytes())
    start_agent(*server.where, *machine.flags)
    eventually(lambda: [value for _, value in points(server, "n")] == expected["spooled"])
