"""The command line as a user meets it."""

import csv
import io
import os
import pty
import re
import subprocess

import pytest
from harness import BINARY, ENVIRONMENT, ROOT, Place, capture, eventually, gpu_load, gpu_memory, record, run, segment


@pytest.fixture
def path(tmp_path):
    (tmp_path / "run.htrace").write_bytes(capture([gpu_load(1, 10)]))
    return tmp_path / "run.htrace"


def test_formats_keep_text_as_text(path, tmp_path):
    run("import", path, "--data", tmp_path / "d")
    query = [
        "sql",
        "SELECT 'a,\"b\"' || char(10, 27) AS t, NULL AS n, '' AS e, 1 << 62 AS i, 2.0 AS r",
        "--session",
        "run",
        "--data",
        tmp_path / "d",
    ]
    text = run(*query, "--format", "csv").stdout
    assert text == 't,n,e,i,r\r\n"a,""b""\n\\x1b",,"",4611686018427387904,2.0\r\n'
    assert list(csv.reader(io.StringIO(text, newline="")))[1][0] == 'a,"b"\n\\x1b'
    assert run(*query).stdout.splitlines()[1].split() == ['a,"b"\\n\\x1b', "NULL", "4611686018427387904", "2.0"]


def steers_a_terminal(text):
    return re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)", text)


def test_a_devices_text_is_no_formula_and_steers_no_terminal(server):
    names = {1: "=cmd|' /C calc'!A0", 2: b"\x1b]0;title\x07\xc2\x9b2J\xff\rover"}
    server.append(record("+s", 0, [gpu_memory(1, {"g": (3, [(1, 1), (2, 2)])}, names)], close=True, device="@device"))
    for command in (["sql", "SELECT device, process, -1 FROM gpu_memory", "--all"], ["top", "--all"], ["sessions"]):
        said = {each: run(*command, "--format", each, *server.where).stdout for each in ("csv", "json", "table")}
        assert not any(map(steers_a_terminal, said.values())), said
        cells = {cell for row in csv.reader(io.StringIO(said["csv"], newline="")) for cell in row}
        assert "'@device" in cells and {cell for cell in cells if cell.startswith(tuple("=+-@"))} <= {"-1"}
    faulty = "SELECT json_extract('{}', process) FROM gpu_memory WHERE pid = 2"
    quoting = ["sql", faulty, "--each-session", *server.where]
    for said in (run(*quoting, code=1).stderr, run("\x1b[2J", code=2).stderr, run("top", "--\x1b[2J", code=2).stderr):
        assert "\\x1b" in said and not steers_a_terminal(said)


@pytest.mark.parametrize(
    "arguments, code, cause",
    [
        ("", 2, "Usage"),
        ("frobnicate", 2, "frobnicate"),
        ("import run.htrace", 2, "--data is required"),
        ("import run.htrace --data d --label nokey", 2, "KEY=VALUE"),
        ("import run.htrace --data d --session a@b", 2, "may not contain '@'"),
        ("import absent.htrace --data d", 1, "absent.htrace: No such file"),
        ("sql q --session s --data d --url u", 2, "not both"),
        ("sql q --session s --data d --format xml", 2, "table, csv or json"),
        ("sql q --session s --data d", 1, "no store in d"),
        ("worker --data d", 2, "--brokers is required"),
        ("query --brokers b --listen nonsense", 2, "HOST:PORT"),
        ("topics create --brokers b -X no.such.property=1", 1, "no.such.property"),
    ],
)
def test_mistakes_name_their_cause_and_leave_nothing(path, arguments, code, cause):
    done = run(*arguments.split(), code=code, cwd=path.parent)
    assert cause in done.stderr and done.stdout == ""
    assert not (path.parent / "d").exists()


def test_an_unknown_plugin_is_only_a_warning(path, tmp_path):
    path.write_bytes(capture([segment("future-plugin", b"")]))
    assert "future-plugin" in run("import", path, "--data", tmp_path / "d").stderr


def test_flags_outrank_variables_which_outrank_the_config_file(path, tmp_path):
    config = tmp_path / "fleetprof.toml"
    config.write_bytes(
        f'\ufeffdata = "{tmp_path}/d"\r\ndevice = "top"\r\nlisten = "unused:1"\r\n'
        '[import]\r\ndevice = "section"\r\nlabel = { build = 7, team = "gpu" }\r\n'.encode()
    )
    run("import", path, "--config", config, "--session", "a")
    run(
        "import",
        path,
        "--session",
        "b",
        env={"FLEETPROF_CONFIG": str(config), "FLEETPROF_DEVICE": "variable", "FLEETPROF_LABEL": "x=1,y=2"},
    )
    run(
        "import",
        "--label",
        "z=3",
        path,
        "--config",
        config,
        "--session",
        "c",
        "--device",
        "flag",
        env={"FLEETPROF_DEVICE": "no"},
    )
    assert [(each["device"], each["labels"]) for each in Place("--data", tmp_path / "d").sessions()] == [
        ("section", {"build": "7", "team": "gpu"}),
        ("variable", {"x": "1", "y": "2"}),
        ("flag", {"z": "3"}),
    ]
    listed = run("sessions", "--data", tmp_path / "d", "--label", "y=2", "--format", "csv").stdout
    assert [row["id"] for row in csv.DictReader(io.StringIO(listed))] == ["b"]

    config.write_text('\ndevise = "x"\n')
    assert "line 2: fleetprof has no flag --devise" in run("import", path, "--config", config, code=2).stderr


def test_a_directory_that_a_server_holds_is_reached_through_it(server, path, tmp_path):
    run("import", path, "--data", tmp_path / "served")
    assert server.metrics()["fleetprof_records_total"] == 1
    assert Place("--data", tmp_path / "served").sql("run", "SELECT value FROM gpu_utilisation") == [(10,)]
    assert server.url in run("serve", "--data", tmp_path / "served", "--listen", "127.0.0.1:0", code=1).stderr


def test_a_killed_servers_open_sessions_can_be_read_from_its_directory(server, tmp_path):
    server.append(record("open", 0, [gpu_load(1, 10)]))
    server.kill()
    assert Place("--data", tmp_path / "served").sql("open", "SELECT value FROM gpu_utilisation") == [(10,)]


def test_a_file_that_is_imported_and_published_is_stored_once_and_keeps_its_device(start, path, tmp_path):
    run("import", path, "--data", tmp_path / "d", "--device", "pixel")
    server = start("serve", "--data", tmp_path / "d")
    for command in ["publish", path, *server.where], ["import", path, "--data", tmp_path / "d"]:
        again = run(*command)
        assert "already stored" in again.stdout and again.stderr == ""
    assert [(each["device"], len(each["parts"])) for each in server.sessions()] == [("pixel", 1)]


def test_a_malformed_payload_is_reported_by_every_route(route, path):
    path.write_bytes(capture([segment("hilog-plugin", b"\x0a\x7f")]))
    assert "1 malformed_segments" in route.load(path, "malformed", code=3).stderr


def test_a_directory_keeps_to_its_log(server, topics, tmp_path):
    server.stop()
    refused = run("worker", "--data", tmp_path / "served", "--listen", "127.0.0.1:0", *topics, code=1)
    assert "was filled from its embedded log" in refused.stderr


def test_long_work_shows_progress_on_a_terminal(server):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with (
        open(ours, "rb", buffering=0) as terminal,
        subprocess.Popen(
            [BINARY, "publish", "-", "--follow", *server.where], stdin=subprocess.PIPE, stderr=theirs, env=ENVIRONMENT
        ) as process,
    ):
        os.close(theirs)
        process.stdin.write(capture([gpu_load(1, 10)]))
        process.stdin.flush()
        eventually(lambda: b"following stdin: " in (terminal.read(1000) or b""))
        process.stdin.close()
        assert process.wait() == 0


def test_the_table_reference_is_what_the_code_declares():
    assert (ROOT / "docs/tables.md").read_text() == run("tables").stdout, "run: build/fleetprof tables > docs/tables.md"
