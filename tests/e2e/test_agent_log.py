"""Following plain files, and journal files that systemd wrote."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from agents import listed_source, lost, plugin, rows_so_far
from harness import eventually, unavailable

JOURNAL_WRITER = Path("/lib/systemd/systemd-journal-remote")


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def follow(server, start_agent, machine):
    def start_one(**settings):
        following = "SELECT 1 FROM agent_source WHERE name = 'log' AND state = 'on' LIMIT 1"
        before = len(rows_so_far(server, following))
        agent = start_agent("--url", server.url, *machine.flags, *plugin("log", interval="50ms", **settings))
        eventually(lambda: len(rows_so_far(server, following)) > before)
        return agent

    return start_one


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def texts(server):
    return [text for (text,) in rows_so_far(server, "SELECT context FROM log")]


def await_text(server, text):
    eventually(lambda: text in texts(server))


def rename(path):
    path.rename(f"{path}.1")


def copy_and_truncate(path):
    shutil.copy(path, f"{path}.1")
    os.truncate(path, 0)


def test_lines_arrive_whole_and_only_new_ones(follow, server, logs):
    append(logs / "app.log", "from before\nbegun before, ")
    os.mkfifo(logs / "pipe.log")
    start = time.time_ns()
    agent = follow(files=logs / "*.log")
    append(logs / "app.log", "ended after\r\n\n" + "x" * 20000 + "\nunfinished")
    # Within one poll, the file with less to read would come first.
    await_text(server, "x" * 3616)
    append(logs / "new.log", "in a new file\n")
    agent.stop()
    assert texts(server) == ["begun before, ended after", "x" * 16384, "x" * 3616, "in a new file"]
    ((*fields, unix_ns),) = rows_so_far(server, "SELECT pid, tid, level, tag, origints FROM log WHERE seq = 4")
    assert fields == [None, None, None, str(logs / "new.log")] and start < unix_ns < time.time_ns()
    assert "pipe.log is no regular file" in listed_source("log", *plugin("log", files=logs / "*.log"))[1]


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
def test_rotation_loses_and_repeats_nothing_whether_the_agent_runs_or_not(follow, server, logs, rotate):
    path = logs / "app.log"
    append(path, "one\n")
    agent = follow(files=f"{path}*", backlog="true")
    await_text(server, "one")
    # It finds the file rotated with a line unread, and already longer than it was.
    agent.process.send_signal(signal.SIGSTOP)
    append(path, "two\n")
    rotate(path)
    append(path, "three, which is longer\n")
    agent.process.send_signal(signal.SIGCONT)
    await_text(server, "three, which is longer")
    agent.stop()
    append(path, "four\n")
    Path(f"{path}.1").rename(f"{path}.2")
    rotate(path)
    append(path, "five\n")
    follow(files=f"{path}*", backlog="true").stop()
    assert texts(server) == ["one", "two", "three, which is longer", "four", "five"]


def test_a_renamed_file_is_read_until_its_writer_lets_go(follow, server, logs):
    with (logs / "app.log").open("a", buffering=1) as writer:
        agent = follow(files=logs / "app.log")
        rename(logs / "app.log")
        append(logs / "app.log", "new\n")
        await_text(server, "new")
        writer.write("late\n")
    agent.stop()
    assert texts(server) == ["new", "late"]


def test_a_killed_agent_loses_no_line(follow, server, logs):
    agent = follow(files=logs / "app.log")
    lines = [f"line {number}" for number in range(60)]
    for line in lines[:40]:
        append(logs / "app.log", line + "\n")
        time.sleep(0.03)
    agent.kill()
    append(logs / "app.log", "\n".join(lines[40:]) + "\n")
    follow(files=logs / "app.log").stop()
    assert texts(server) == lines


def test_lines_come_once_wherever_a_kill_falls(follow, server, logs, tmp_path):
    """The agent is stopped as it begins to save its positions, by a pipe in place of their new file."""
    agent = follow(files=logs / "app.log")
    append(logs / "app.log", "one\n")
    await_text(server, "one")
    blocker = tmp_path / "spool/log.checkpoint.new"
    eventually(lambda: not blocker.exists() and (tmp_path / "spool/log.checkpoint").exists())
    os.mkfifo(blocker)
    append(logs / "app.log", "two\n")
    # It has opened the pipe, and waits for a reader.
    waits = Path(f"/proc/{agent.process.pid}/task")
    eventually(lambda: any("wait_for_partner" in each.read_text() for each in waits.glob("*/wchan")))
    agent.kill()
    blocker.unlink()
    append(logs / "app.log", "three\n")
    follow(files=logs / "app.log").stop()
    assert texts(server) == ["one", "two", "three"]


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate])
def test_files_that_were_begun_and_rotated_between_two_looks_are_read(follow, server, logs, rotate, is_running):
    path, lines = logs / "app.log", ["first", "unread", "second file", "third file", "fourth file"]
    append(logs / "app.log.1", "from before\n")
    agent = follow(files=path)
    append(path, "first\n")
    await_text(server, "first")
    agent.process.send_signal(signal.SIGSTOP) if is_running else agent.stop()
    for line in lines[1:-1]:
        append(path, line + "\n")
        for older in sorted(logs.glob("app.log.*"), reverse=True):
            older.rename(f"{path}.{int(older.suffix[1:]) + 1}")
        rotate(path)
    append(path, lines[-1] + "\n")
    if is_running:
        agent.process.send_signal(signal.SIGCONT)
        await_text(server, lines[-1])
        agent.stop()
    for _ in range(2):
        follow(files=path).stop()
    assert texts(server) == lines


def test_the_rate_limit_counts_what_it_drops(follow, server, logs):
    agent = follow(files=logs / "app.log", rate=2)
    append(logs / "app.log", "".join(f"{number}\n" for number in range(5000)))
    agent.stop()
    kept = texts(server)
    assert kept[:20] == [str(number) for number in range(20)] and len(kept) < 1000
    assert len(kept) + lost(server, "log_lines_dropped") == 5000


def test_a_noisy_file_does_not_starve_a_quiet_one(follow, server, logs):
    append(logs / "a.log", "noise\n" * 5000)
    append(logs / "b.log", "quiet\n")
    follow(files=logs / "*.log", rate=2, backlog="true").stop()
    assert "quiet" in texts(server) and lost(server, "log_lines_dropped") > 0


@pytest.mark.parametrize("is_running", [True, False])
def test_a_sibling_with_the_same_start_is_not_taken_for_a_copy(follow, server, logs, is_running):
    append(logs / "app.log", "banner\n")
    append(logs / "app-2.log", "banner\nsibling\n")
    agent = follow(files=logs / "*.log", backlog="true")
    await_text(server, "sibling")
    if not is_running:
        agent.stop()
    os.truncate(logs / "app.log", 0)
    append(logs / "app.log", "anew\n")
    (agent if is_running else follow(files=logs / "*.log")).stop()
    assert sorted(texts(server)) == ["anew", "banner", "banner", "sibling"]


@pytest.mark.parametrize("name", ["a/2026-12-25.log", "b/moved.log"])
def test_a_file_with_a_new_name_is_known_after_a_restart(follow, server, logs, name):
    for directory in "a", "b":
        (logs / directory).mkdir()
    append(logs / "a/current.log", "one\n")
    follow(files=logs / "*/*.log", backlog="true").stop()
    append((logs / "a/current.log").rename(logs / name), "two\n")
    follow(files=logs / "*/*.log").stop()
    assert texts(server) == ["one", "two"]


def test_a_name_that_ends_in_numbers_is_rotated_only_beside_its_base(follow, server, logs):
    live = ["10.0.0.1", "app-2026-12-25", "db.log", "worker-1"]
    for name in *live, "db.log.1", "worker-1.1":
        append(logs / name, name + "\n")
    follow(files=logs / "*", backlog="true").stop()
    # Its successor is not there yet.
    (logs / "db.log.1").rename(logs / "db.log.2")
    rename(logs / "db.log")
    follow(files=logs / "*").stop()
    assert sorted(texts(server)) == live


def write_journal(path, *entries):
    """Each is a Unix time in seconds, a message and more fields."""
    if not JOURNAL_WRITER.exists():
        unavailable("systemd-journal-remote is not installed")
    export = "".join(
        f"__REALTIME_TIMESTAMP={second}000000\n__MONOTONIC_TIMESTAMP={second}\n_BOOT_ID={'1' * 32}\nMESSAGE={message}\n"
        + "".join(f"{field}\n" for field in fields)
        + "\n"
        for second, message, *fields in entries
    )
    subprocess.run([JOURNAL_WRITER, "-o", path, "-"], input=export.encode(), check=True, capture_output=True)


def test_the_journal_is_followed_through_rotation_and_restarts(follow, server, logs):
    now, path = int(time.time()), logs / "system.journal"
    write_journal(path, (now - 9, "from before"))
    agent = follow(**{"journal-dir": logs})
    write_journal(path, (now - 8, "failed", "PRIORITY=3", "_PID=12", "TID=13", "SYSLOG_IDENTIFIER=db", "_COMM=x"))
    await_text(server, "failed")
    path.rename(logs / "system@old.journal")
    write_journal(path, (now - 7, "rotated", "PRIORITY=7", "_SYSTEMD_UNIT=web.service"))
    await_text(server, "rotated")
    agent.stop()
    write_journal(path, (now - 6, "meanwhile"))
    follow(**{"journal-dir": logs}).stop()
    assert rows_so_far(server, "SELECT origints / 1000000000, pid, tid, level, tag, context FROM log") == [
        (now - 8, 12, 13, "E", "db", "failed"),
        (now - 7, None, None, "D", "web.service", "rotated"),
        (now - 6, None, None, None, "", "meanwhile"),
    ]


@pytest.mark.parametrize("entries, lines", [(200, 1), (1, 200)])
def test_the_journal_and_the_files_share_the_rate(follow, server, logs, entries, lines):
    first = int(time.time()) - entries
    write_journal(logs / "a.journal", *((first + number, "entry") for number in range(entries)))
    append(logs / "app.log", "line\n" * lines)
    follow(files=logs / "app.log", rate=2, backlog="true", **{"journal-dir": logs}).stop()
    kept = texts(server)
    assert set(kept) == {"entry", "line"} and len(kept) >= 20
    assert len(kept) + lost(server, "log_lines_dropped") == 201


def test_units_choose_entries(follow, server, logs):
    now = int(time.time())
    write_journal(logs / "a.journal", (now, "yes", "_SYSTEMD_UNIT=web-1.service"), (now + 1, "no", "_SYSTEMD_UNIT=db"))
    follow(units="web-*", backlog="true", **{"journal-dir": logs}).stop()
    assert texts(server) == ["yes"]


def test_without_a_journal_it_says_what_is_needed(machine):
    state, reason = listed_source("log", *machine.flags, *plugin("log", journal="true"))
    assert state == "off" and "systemd-journal" in reason
    state, reason = listed_source(
        "log", *machine.flags, *plugin("log", journal="true", files=machine.write("a.log", ""))
    )
    assert state == "on" and reason.startswith("1 file; no journal can be read")
