"""Growth, totals, times and choices, each against plain arithmetic."""

import json
import time

import pytest
from agents import points
from harness import (
    BOOTED,
    LONG_GAUGES,
    MIB,
    PRESENT,
    blob,
    capture,
    eventually,
    fetch,
    gpu_load,
    gpu_memory,
    number,
    record,
    reference,
    run,
    segments_of,
)
from leaky_fleet import log_lines
from smartperf import Comparison
from stacks import folded


def holding(second, *sizes):
    """The pids count from 1. None is a process that does not run."""
    held = [(pid, size) for pid, size in enumerate(sizes, 1) if size is not None]
    return gpu_memory(second, {"g": (sum(size for _, size in held), held)})


def ask(server, **body):
    code, answer = fetch(f"{server.url}/api/v1/sql?wait=30", json.dumps(body).encode())
    assert code == 200, answer
    return json.loads(answer)


def test_growth_is_the_rise_and_has_its_rate(server):
    def sample(second):
        return holding(second, 500 + second // 18, 100 + 4 * (second - 3300) if second >= 3300 else None)

    server.append(record("s", 0, map(sample, range(0, 3601, 6))))
    top = server.get("/api/v1/top", rank="growth")["top"]
    assert [(each["labels"]["pid"], each["value"] / MIB, each["rate"] / MIB) for each in top] == [
        ("2", 1200, 4),
        ("1", 200, pytest.approx(200 / 3600)),
    ]
    first = run("top", "--rank", "growth", "--all", *server.where).stdout.splitlines()[1]
    assert first.split()[-4:] == ["1.26", "GB", "251.7", "MB/min"]


@pytest.mark.parametrize("flags", [[], ["--from", "-15m"]])
def test_the_last_minutes_end_now(server, flags):
    now = int(time.time()) - BOOTED
    samples = [holding(now - 600 + 10 * n, 100 + 10 * n) for n in range(60)]
    server.append(record("s", 0, samples, close=True), record("ahead", 0, [holding(now + 365 * 86400, 100)]))
    (top,) = json.loads(run("top", "--rank", "growth", "--format", "json", *flags, *server.where).stdout)["top"]
    assert top["value"] == 590 * MIB


def test_changes_that_come_at_different_times_add_up(server, tmp_path):
    changes = [(10, 7, 100), (11, 8, 50), (12, 7, 300), (13, 8, 0), (14, 7, 10)]
    lines = [
        f" app-{pid} ({pid}) [000] .... {at}.000000: gpu_mem_total: gpu_id=0 pid={pid} size={size}\n"
        for at, pid, size in changes
    ]
    (tmp_path / "trace").write_text("# tracer: nop\n" + "".join(lines))
    run("publish", tmp_path / "trace", "--wait", *server.where)
    (top,) = server.get("/api/v1/top", name="gpu.memory.process", by="device")["top"]
    assert (top["max"], top["last"]) == (350, 10)


def test_a_stack_is_no_higher_than_the_total_ever_was(server):
    server.append(record("s", 0, [holding(1, 900, 10, 20), holding(2, 10, 800, 30), holding(3, 10, 10, 700)]))
    answer = server.get("/api/v1/gpu/memory", step="1h", agg="peak", top=2)
    assert [each["points"][0][1] / MIB for each in answer["series"] + answer["other"]] == [900, 10, 20]
    assert answer["totals"][0]["points"][0][1] == 930 * MIB


def test_a_rate_sees_every_reset_in_a_step(server):
    server.append(record("s", 0, [gpu_load(second, value) for second, value in enumerate([0, 50, 10, 60, 5, 70], 39)]))
    (series,) = server.get("/api/v1/counters/series", name="gpu.utilisation", step="1m", agg="rate")["series"]
    assert series["points"] == [[BOOTED + 40, (50 + 60 + 70) / 5]]


def test_stacks_in_different_units_are_not_added(server, tmp_path):
    for unit, value in ("milliseconds", 3), ("nanoseconds", 500):
        strings = b"".join(blob(6, text) for text in ("", "cpu", unit, "main"))
        frames = blob(4, number(1, 1) + blob(4, number(1, 1))) + blob(5, number(1, 1) + number(2, 3))
        sample = blob(2, number(1, 1) + number(2, value))
        (tmp_path / f"{unit}.pb").write_bytes(blob(1, number(1, 1) + number(2, 2)) + sample + frames + strings)
        run("publish", tmp_path / f"{unit}.pb", "--wait", *server.where)
    assert folded(server, "--all", value_type="cpu") == {("main",): 3_000_500}


def test_an_open_trace_says_which_events_it_holds_back(server, generated):
    segments = segments_of(generated("sched")[0])
    server.append(*(record("s", n, [each]) for n, each in enumerate(segments)))
    so_far = ask(server, session="s", sql="SELECT count(*) FROM sched_slice")
    assert [each["kind"] for each in so_far["missing"]] == ["rows"]
    server.append(record("s", len(segments), [], close=True))
    assert server.sql("s", "SELECT count(*) FROM sched_slice")[0][0] > so_far["rows"][0][0]


def test_times_hold_for_every_table_that_has_one(server):
    def sample(second):
        return [holding(second, second), gpu_load(second, second), log_lines(second, ("I", "tag", "text"))]

    server.append(record("s", 0, [each for second in range(1, 11) for each in sample(second)], close=True))
    tables = ["log", "memory_process_gpu", "gpu_utilisation", "gpu_memory", "log_line"]
    query = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in tables)
    for choice in ["--session", "s"], ["--each-session"], ["--each-session", "--all"]:
        times = ["--from", BOOTED + 3, "--to", BOOTED + 6]
        answer = json.loads(run("sql", query, *choice, *times, "--format", "json", *server.where).stdout)
        assert answer["rows"][0][-5:] == [4] * len(tables)


def test_a_scrape_has_the_newest_sample_and_no_replayed_capture(start, tmp_path):
    server = start("serve", "--data", tmp_path / "d", *LONG_GAUGES)
    server.append(record("s", 0, [gpu_load(PRESENT, 70), gpu_load(PRESENT - 5, 10)]))
    (tmp_path / "old").write_bytes(capture([gpu_load(1, 50)]))
    run("publish", tmp_path / "old", "--device", "old", "--wait", *server.where)
    shown = {name: value for name, value in server.metrics().items() if "utilisation" in name or "device_up" in name}
    assert shown == {
        'fleetprof_gpu_utilisation_ratio{device="phone"}': 0.7,
        'fleetprof_device_up{device="phone"}': 1,
        'fleetprof_device_up{device="old"}': 0,
    }


def test_a_device_with_a_wrong_clock_has_gauges_once_it_has_caught_up(server):
    server.append(record("s", 0, [gpu_load(second, 1) for second in range(1, 500)]))
    began, sequence = time.monotonic(), 0

    def has_gauges():
        nonlocal sequence
        if time.monotonic() - began > sequence:
            sequence += 1
            server.append(record("s", sequence, [gpu_load(500 + int(time.monotonic() - began), 40)]))
        return server.metrics().get('fleetprof_gpu_utilisation_ratio{device="phone"}') == 0.4

    eventually(has_gauges, 40)


def test_smartperfs_joins_are_not_ambiguous(route):
    route.load(reference("openharmony/scheduler.htrace"), "joins")
    query = "SELECT pid, count(tid) FROM process P JOIN thread T ON T.ipid = P.id GROUP BY pid"
    assert route.place.sql("joins", query) == route.place.sql("joins", query.replace("pid,", "P.pid,", 1))


def test_no_table_adds_a_column_under_a_name_that_could_be_ambiguous(by_import):
    both = Comparison(by_import, "scheduler.htrace", "scheduler")
    ours = {name for (name,) in by_import.place.sql(both.session, "SELECT name FROM sqlite_master")}
    added = set()
    for table in ours & {name for (name,) in both.export.execute("SELECT name FROM sqlite_master")}:
        query = f"SELECT lower(name) FROM pragma_table_xinfo('{table}')"
        columns = set(by_import.place.sql(both.session, query)) - set(both.export.execute(query))
        added |= {(table, name) for (name,) in columns if not name.startswith("_")}
    # The manual promises this one.
    assert added <= {("smaps", "ipid")} and len(ours) > 50


def test_a_real_agents_sessions_are_summarised(server, machine, start_agent):
    machine.process(7, "job")
    agent = start_agent(*server.where, *machine.flags)
    eventually(lambda: len(points(server, "mem.rss")) >= 2)
    agent.stop()
    eventually(lambda: server.metrics()["fleetprof_summarised_sessions_total"] == 1)


def test_choosing(server):
    for device, build, size in ("gpu-1", "41", 30), ("gpu-2", "42", 10), ("phone", "43", 20):
        sample = gpu_memory(1, {"g": (size, [(7, size), (8, 1)])}, {7: f"train-{build}", 8: "shell"})
        server.append(record(device, 0, [sample], device=device, labels={"build": build}))

    def top(*flags):
        done = run("top", "--all", "--rank", "max", "--format", "json", *flags, *server.where)
        return [each["value"] // MIB for each in json.loads(done.stdout)["top"]], done.stderr

    assert top("--device", "gpu-*", "--process", "train-*")[0] == [30, 10]
    assert top("--device", "!=gpu-1", "--process", "!=shell", "--lowest")[0] == [10, 20]
    assert top("--label", "build=41", "--label", "build=43", "--process", "train*")[0] == [30, 20]
    assert top("--label", "build!=4[12]")[0] == [20, 1]
    for flags, near in (
        (["--device", "gpu1"], "gpu-1"),
        (["--label", "biuld=41"], "build"),
        (["--process", "shel"], "shell"),
    ):
        found, said = top(*flags)
        assert found == [] and near in said and "--from" not in said
    assert "gpu.memory.process" in top("--name", "gpu.memory.proces")[1]
    assert ["gpu.memory.process", "bytes"] in map(str.split, run("counters", *server.where).stdout.splitlines())
