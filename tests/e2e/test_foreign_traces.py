"""Traces and profiles as other tools write them, with values worked out by hand."""

import base64
import gzip
import json

import pytest
from harness import reference, run
from stacks import folded

SLICES = "SELECT name, depth, dur FROM callstack ORDER BY ts"
THREE_SLICES = [("decode", 0, 2_000_000), ("idct", 1, 500_000), ("decode", 0, 1_500_000)]
STAYS = "SELECT tid, name, dur, end_state FROM sched_slice JOIN thread USING (itid) WHERE dur NOTNULL AND tid > 0"
FOUR_STAYS = [
    (310, "encoder", 300_000, "S"),
    (77, "kworker/0:2", 50_000, "S"),
    (310, "encoder", 700_000, "D"),
    (77, "kworker/0:2", 30_000, "S"),
]
TRACES = {
    "tracecmd-short-switch/a.txt": (STAYS + " ORDER BY ts", FOUR_STAYS),
    "tracecmd-numeric-state/a.txt": (STAYS + " ORDER BY ts", FOUR_STAYS),
    "tracecmd-print-marker/a.txt": (SLICES, THREE_SLICES),
    "tracecmd-dropped-events/a.txt": ("SELECT sum(count) FROM stat WHERE stat_type = 'data_lost'", [(155,)]),
    "marker-fractional-counter/a.txt": ("SELECT count(*), sum(value), max(value) FROM counter", [(4, 82.75, 33.25)]),
    "systrace-html-base64/a.html": (SLICES, THREE_SLICES),
    "systrace-html-old/a.html": (SLICES, THREE_SLICES),
    "json-system-trace/a.json": (f"SELECT sum(dur) FROM ({STAYS}) WHERE name = 'mixer'", [(1_000_000,)]),
}
UPDATE = ("main", "verify", "<[u8: 32] as Digest>::update")
# Our own folded output has a colon for a name's semicolon.
PROFILES = {
    "folded-java-signature/a.folded": {
        ("java", "Lshop/Cart:::total", "Lshop/Item:::price"): 5,
        ("java", "Lshop/Cart:::total"): 3,
        ("java", "gc"): 1,
    },
    "folded-semicolon-in-name/a.folded": {UPDATE: 9, (*UPDATE, "memcpy"): 4, ("main", "verify"): 2},
    "folded-trailing-semicolon/a.folded": {("index", "query"): 6, ("index", "render"): 3},
    "pprof-function-id-zero/a.pb.gz": {("Main", "Parse"): 5, ("Main", "Render"): 2},
}


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_gives_its_values_however_it_was_saved(name, load):
    query, expected = TRACES[name]
    clean = reference(f"reports/{name}").read_bytes()
    for content in clean, gzip.compress(clean), b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"):
        place = load(content)
        assert place.sql("s", query) == expected
        assert set(place.sessions()[0]["losses"]) <= {"kernel_events_lost"}


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_gives_its_stacks(name, load):
    assert folded(load(reference(f"reports/{name}").read_bytes()), "--all") == PROFILES[name]


def test_an_empty_stack_counts(load):
    place = load(reference("reports/folded-empty-stack/a.folded").read_bytes())
    assert place.sql("s", "SELECT value FROM perf_value") == [(3,), (4,), (1,)]


def test_a_java_signature_is_one_frame(load):
    place = load("run(Ljava/lang/String;I)Ljava/lang/Object;;step (a.py:1);cut(int 2\n")
    assert place.sql("s", "SELECT name FROM perf_frame") == [
        ("run(Ljava/lang/String;I)Ljava/lang/Object;",),
        ("step (a.py:1)",),
        ("cut(int",),
    ]


@pytest.mark.parametrize("table", ["day;gpu;watts\nmon;a; 250\ntue;a; 300\n", "a;2026-01-01; 250\nb;2026-01-02; 300\n"])
def test_a_table_with_semicolons_is_no_profile(table, load):
    assert "not an .htrace capture" in load(table, code=1).said


def test_trace_cmds_wakeups_and_raw_markers(load):
    place = load(
        "version = 6\nCPU 1 is empty\ncpus=2\n"
        " a-5 [000] 1.000100: sched_wakeup: my:job:9 [120] success=1 CPU:001\n"
        " a-5 [000] 1.000200: sched_wakeup_new: other:11 [100] CPU:000\n"
        " a-5 [000] 1.000300: print: ip=0xffffffff8118 buf=B|5|draw: all\n"
        " a-5 [000] 1.000500: print: ip=0xffffffff8118 buf=E|5\n"
        " a-5 [000] 1.000600: sched_switch: prev_comm=x prev_pid=0 prev_state=0 next_comm=a next_pid=5 next_prio=1\n"
        " a-5 [000] 1.000700: sched_switch: prev_comm=a prev_pid=5 prev_state=256 next_comm=x next_pid=0 next_prio=1\n"
    )
    assert place.sql("s", "SELECT tid FROM instant JOIN thread ON itid = ref ORDER BY ts") == [(9,), (11,)]
    assert place.sql("s", SLICES) == [("draw: all", 0, 200_000)]
    assert place.sql("s", STAYS) == [(5, "a", 100_000, "R+")]


def test_trace_cmds_buffer_is_no_part_of_a_threads_name(load):
    place = load(
        "cpus=2\n"
        "second:             a: b-5     [001]     4.902062: print:  tracing_mark_write: B|5|draw\n"
        "second:       sh-6       1dNs5.     4.911725: print:  tracing_mark_write: B|6|draw\n"
        "        kworker/-7       1dNs5.     4.921725: print:  tracing_mark_write: B|7|draw\n"
    )
    assert place.sql("s", "SELECT tid, name FROM thread WHERE tid > 0") == [(5, "a: b"), (6, "sh"), (7, None)]


def test_trace_cmds_raw_clocks(load):
    place = load(
        " a-5 [000] 1.000100: clk_set_rate: name=gpu rate=600\n"
        " a-5 [000] 1.000200: clock_set_rate: name=ddr state=800 cpu_id=0\n"
    )
    assert place.sql("s", "SELECT name, value FROM measure JOIN measure_filter f ON f.id = filter_id") == [
        ("gpu", 600),
        ("ddr", 800),
    ]


def counter(time, value):
    return f" app-7 [000] .... {time}: tracing_mark_write: C|7|depth|{value}\n"


def test_times_without_a_point_are_nanoseconds(load):
    place = load("# tracer: nop\n" + counter(1000, 1) + counter(4500, 2))
    assert place.sql("s", "SELECT ts, value FROM process_measure") == [(1000, 1), (4500, 2)]


def test_a_counter_that_gains_a_fraction_stays_one_series(server, tmp_path):
    (tmp_path / "trace").write_text(counter("1.0", 3) + counter("2.0", 4.5) + counter("3.0", 2))
    run("publish", tmp_path / "trace", "--wait", *server.where)
    (series,) = server.get("/api/v1/counters/series", name="depth")["series"]
    assert [value for _, value in series["points"]] == [3, 4.5, 2]
    (top,) = server.get("/api/v1/top", name="depth")["top"]
    assert (top["max"], top["growth"]) == (4.5, -1)


def test_a_value_that_may_be_cut_is_no_sample(load):
    whole = counter("1.0", 1234) + counter("2.0", 5678)
    place = load(whole[:-3], code=3)
    assert "its value may be cut" in place.said
    assert place.sql("s", "SELECT value FROM counter") == [(1234,)]
    place = load(whole + " app-7 [000] .... 3.0: tracing_mark_write: B|7|no line end")
    assert place.sql("s", "SELECT name FROM callstack") == [("no line end",)]


def test_a_chrome_trace_has_both_its_own_events_and_the_systems(load):
    own = {"ph": "X", "name": "own", "pid": 7, "tid": 7, "ts": 1e6, "dur": 2}
    chrome = json.dumps({"traceEvents": [own], "systemTraceEvents": counter("1.0", 5)})
    packed = base64.encodebytes(gzip.compress(chrome.encode())).decode()
    page = f'<!DOCTYPE html>\n<script id="viewer-data" type="text/plain">\n{packed}</script>\n'
    for content in chrome, page:
        place = load(content)
        assert place.sql("s", "SELECT ts, value FROM process_measure") == [(10**9, 5)]
        assert place.sql("s", "SELECT ts, dur, name FROM slice") == [(10**9, 2000, "own")]
    assert "it is JSON" in load(json.dumps({"traceEvents": [{"name": counter("1.0", 5)}]}), code=1).said


def test_weights_with_fractions_keep_them(load):
    place = load(reference("reports/folded-fractional/a.folded").read_bytes())
    assert place.sql("s", "SELECT value FROM perf_value") == [(40.25,), (4.75,), (7,)]
    printed = run("profile", "--all", "--format", "folded", *place.where).stdout
    assert printed == "solve;assemble 40.25\nsolve;factor;pivot 4.75\nsolve;write 7\n"
    assert run("profile", "--all", *place.where).stdout.startswith("weight: 52\n")


def test_the_public_text_traces_have_their_totals(load):
    place = load(reference("traces/systrace-surfaceflinger.html").read_bytes())
    received = dict(place.sql("s", "SELECT event_name, count FROM stat WHERE stat_type = 'received'"))
    totals = {"sched_switch": 715, "sched_wakeup": 421, "cpu_idle": 621, "cpu_frequency": 104}
    assert {name: received[name] for name in totals} == totals
    assert place.sql("s", "SELECT count(*) FROM callstack WHERE cat ISNULL") == [(70,)]
    place = load(reference("traces/tracecmd-report.txt").read_bytes())
    assert place.sql("s", "SELECT count(*) FROM sched_slice") == [(755,)]
