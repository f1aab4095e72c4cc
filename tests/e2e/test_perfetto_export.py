"""The Perfetto export, in Perfetto's own importer, and read back."""

import json
from collections import Counter

import pytest
from harness import BOOTED, SECOND, blob, gpu_memory, number, record, reference, run, segment
from leaky_fleet import log_lines
from other_tools import ask_perfetto
from stacks import folded

FAULTS = ("name, value", "stats WHERE value > 0 AND severity != 'info'")
SAME_ROWS = [
    "SELECT ts, dur, name, pid, tid, track FROM slice WHERE track ISNULL OR track NOT LIKE 'Interrupts%'",
    "SELECT name, labels, pid, unit, value FROM counter",
    "SELECT ts, dur, cpu, tid, end_state, priority FROM sched_slice JOIN thread USING (itid)",
    "SELECT ts, dur, tid, state FROM thread_state",
    "SELECT a.ts, b.ts FROM flow JOIN callstack a ON a.id = slice_out JOIN callstack b ON b.id = slice_in",
    "SELECT ts, pid, tid, level, tag, context FROM log",
]


def export(place, path, *choice, code=0):
    return run(
        "export", *choice, "--format", "perfetto", "--output", path, "--catch-up", "30s", *place.where, code=code
    )


def assert_reads_back(place, session, path, load):
    back = load(path.read_bytes())
    for query in SAME_ROWS:
        assert Counter(back.sql("s", query)) == Counter(place.sql(session, query)), query


def test_each_thread_is_as_long_in_each_state_as_perfetto_says(by_import, load, tmp_path):
    by_import.load(reference("openharmony/scheduler.htrace"), "scheduler.htrace")
    place = by_import.place
    export(place, tmp_path / "trace", "--session", "scheduler.htrace")
    states, slices, flows, frequencies, faults = ask_perfetto(
        tmp_path / "trace",
        (
            "tid, state || iif(io_wait ISNULL, '', iif(io_wait, '-IO', '-NIO')), sum(dur)",
            "thread_state JOIN thread USING (utid) WHERE dur >= 0 AND tid > 0 GROUP BY tid, state, io_wait",
        ),
        ("ts, nullif(dur, -1), name", "slice"),
        ("count(*)", "flow"),
        ("cpu, ts, CAST(value AS INT)", "counter JOIN cpu_counter_track t ON t.id = track_id WHERE name = 'cpufreq'"),
        FAULTS,
    )

    def ours(query):
        return Counter(place.sql("scheduler.htrace", query))

    assert Counter(states) == ours("SELECT tid, state, sum(dur) FROM thread_state WHERE dur NOTNULL GROUP BY 1, 2")
    # SmartPerf's total.
    assert sum(dur for _, state, dur in states if state == "R") == 999_078_612
    assert Counter(slices) == ours(
        "SELECT ts, dur, name FROM callstack UNION ALL SELECT ts, dur, name FROM irq WHERE dur NOTNULL"
    )
    assert Counter(flows) == ours("SELECT count(*) FROM flow") and flows[0][0] > 0
    measures = "SELECT cpu, ts, value FROM measure JOIN cpu_measure_filter f ON f.id = filter_id"
    assert Counter(frequencies) == ours(measures + " WHERE name = 'cpu_frequency'")
    assert faults == []
    assert_reads_back(place, "scheduler.htrace", tmp_path / "trace", load)


def test_it_has_the_generators_totals(route, generated, tmp_path):
    for workload in "sched", "log":
        route.load(generated(workload)[0], workload)
        export(route.place, tmp_path / workload, "--session", workload)
    truth = generated("sched")[1]
    assert ask_perfetto(
        tmp_path / "sched",
        (
            "count(*), sum(dur >= 0), sum(max(dur, 0))",
            "slice JOIN track t ON t.id = track_id WHERE coalesce(t.name, '') NOT LIKE 'Interrupts%'",
        ),
        ("count(*), sum(dur)", "sched JOIN thread USING (utid) WHERE tid > 0 AND dur >= 0"),
        ("count(*)", "counter JOIN cpu_counter_track t ON t.id = track_id WHERE name = 'cpufreq'"),
    ) == [
        [(truth["marker_slices"], truth["closed_marker_slices"], truth["closed_marker_ns"])],
        [(truth["closed_busy_slices"], truth["closed_busy_ns"])],
        [(truth["frequency_changes"],)],
    ]
    truth = generated("log")[1]
    assert ask_perfetto(tmp_path / "log", ("count(*), sum(length(msg)), sum(prio = 6)", "android_logs")) == [
        [(truth["log_lines"], truth["log_text_bytes"], truth["log_errors"])]
    ]


@pytest.mark.parametrize(
    "name",
    ["traces/pytorch-mi250.json.gz", "reports/json-overlapping-slices/a.json", "traces/systrace-surfaceflinger.html"],
)
def test_other_traces_read_back(name, by_import, load, tmp_path):
    session = name.split("/")[1]
    by_import.load(reference(name), session)
    export(by_import.place, tmp_path / "trace", "--session", session)
    assert_reads_back(by_import.place, session, tmp_path / "trace", load)


def test_stack_samples(by_import, load, tmp_path):
    by_import.load(reference("reports/perf-script-periods/a.txt"), "periods")
    export(by_import.place, tmp_path / "trace", "--session", "periods")
    leaves = (
        "perf_sample JOIN stack_profile_callsite c ON c.id = callsite_id JOIN stack_profile_frame f ON f.id = frame_id"
    )
    assert ask_perfetto(tmp_path / "trace", ("f.name, depth, count(*)", leaves + " GROUP BY f.name"), FAULTS) == [
        [("crunch", 1, 2), ("init", 1, 3)],
        [],
    ]
    stacks = folded(load((tmp_path / "trace").read_bytes()), "--all", value_type="cycles")
    assert stacks == {("calc", "main", "init"): 30, ("calc", "main", "crunch"): 900_000}


def test_a_device_and_a_range_have_the_agents_and_the_sdks_data(server, load, tmp_path):
    def steps(*seconds):
        starts = [2 * SECOND * (second - before) for before, second in zip((0, *seconds), seconds)]
        lists = [number(3, 1) + number(4, start) + number(5, SECOND // 2) + number(6, 0) for start in starts]
        return segment(
            "fleetprof.app",
            number(1, 7) + blob(3, number(1, 1) + blob(2, "step")) + blob(7, number(1, 8) + b"".join(lists)),
        )

    def memory(*seconds):
        return [gpu_memory(second, {"0": (100, [(7, second)])}, {7: "train"}) for second in seconds]

    server.append(
        record("agent-1", 0, [*memory(1, 2, 3), log_lines(3, ("W", "job", "slow"))], close=True),
        record("agent-2", 0, memory(4, 5, 9), close=True),
        record("sdk", 0, [steps(1, 3, 4, 8)], close=True),
        record("another", 0, memory(3), close=True, device="tablet"),
    )
    chosen = ["--device", "phone", "--from", BOOTED + 2, "--to", BOOTED + 5]
    export(server, tmp_path / "trace", *chosen)
    back = load((tmp_path / "trace").read_bytes())
    for query, count in (
        ("SELECT time, gpu, pid, process, bytes FROM gpu_memory", 4),
        ("SELECT time, dur, name, pid, tid FROM slice", 2),
        ("SELECT time, level, tag, message FROM log_line", 1),
    ):
        rows = json.loads(run("sql", query + " ORDER BY 1", *chosen, "--format", "json", *server.where).stdout)["rows"]
        assert back.sql("s", query + " ORDER BY 1") == [tuple(row) for row in rows] and len(rows) == count
    assert ask_perfetto(
        tmp_path / "trace",
        (
            "s.name, p.name, tid",
            "slice s JOIN thread_track t ON t.id = track_id JOIN thread USING (utid) JOIN process p USING (upid)",
        ),
        FAULTS,
    ) == [[("step", "train", 8)] * 2, []]
    assert "of one device" in export(server, tmp_path / "trace", "--device", "*", code=2).stderr
    assert "no session has data" in export(server, tmp_path / "trace", "--device", "nobody", code=1).stderr
