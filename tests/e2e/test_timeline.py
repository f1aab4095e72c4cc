"""The timeline's routes, against the rows that SQL gives."""

import json
import random
from collections import Counter

from harness import BOOTED, SECOND, fetch, gpu_load, record, run
from leaky_fleet import log_lines
from test_frames import frames_trace
from traced_fleet import app_slices
from web import send

ROWS = """
    SELECT 'cpu:' || cpu, 0, ts, dur, t.name FROM sched_slice JOIN thread t USING (itid) WHERE tid != 0
    UNION ALL SELECT printf('state:%s:%d', pid, tid), 0, ts, dur, state FROM thread_state
      WHERE state NOT IN ('S', 'I', 'P', 'X', 'Z')
    UNION ALL SELECT printf('slice:%s:%d:', pid, tid), depth, ts, dur, s.name
      FROM callstack s JOIN thread t ON t.id = callid LEFT JOIN process p ON p.id = t.ipid WHERE cookie ISNULL"""


def exact(nanos):
    return f"{nanos // SECOND}.{nanos % SECOND:09}"


def marks_of(server, lanes, start, end, pixels, **scope):
    """By lane: start, length, level, name, rows and whether it is unfinished."""
    times = {"from": exact(start), "to": exact(end)}
    answer = server.get("/api/v1/timeline/marks", lane=lanes, pixels=pixels, **times, **scope)
    return {
        lane["id"]: [
            (start + at, length, level, lane["names"][name], *rest) for at, length, level, name, *rest in lane["marks"]
        ]
        for lane in answer["lanes"]
    }


def test_a_pixel_has_its_longest_row_and_counts_all_at_any_zoom(server, generated):
    run("publish", generated("sched")[0], "--session", "s", "--wait", *server.where)
    offset = int(server.get("/api/v1/sessions/s")["unix_offset_ns"])
    rows = [(lane, level, ts + offset, dur, name) for lane, level, ts, dur, name in server.sql("s", ROWS)]
    first, last = (ts + offset for ts in server.sql("s", "SELECT start_ts, end_ts FROM trace_range")[0])
    listed = {each["id"]: each for each in server.get("/api/v1/timeline/lanes", session="s")["lanes"]}
    counts = Counter(row[0] for row in rows)
    assert {lane: each["rows"] for lane, each in listed.items() if "track" not in each} == counts
    assert all(listed[lane]["levels"] > level for lane, level, *_ in rows)

    rng = random.Random(1)
    for pixels, share in [(200, 1), (500, 0.1), (64, 0.01), (4000, 0.001), (1, 0.5)]:
        length = int((last - first) * share)
        start = rng.randint(first, last - length)
        end = start + length
        lanes = list({"cpu:0", *rng.sample(sorted(counts), 60)})
        by_pixel = {}
        for lane, level, at, dur, name in rows:
            if lane in lanes and at <= end and (dur is None or at + dur >= start):
                pixel = max(0, at - start) * pixels // (length + 1)
                visible = (end if dur is None else min(end, at + dur)) - max(at, start)
                by_pixel.setdefault((lane, level, pixel), []).append((visible, at, dur, name))
        found = {}
        for lane, marks in marks_of(server, lanes, start, end, pixels, session="s").items():
            for at, dur, level, name, count, is_unfinished in marks:
                key = (lane, level, max(0, at - start) * pixels // (length + 1))
                longest = max(each[0] for each in by_pixel[key])
                assert (longest, at, None if is_unfinished else dur, name) in by_pixel[key] and key not in found
                found[key] = count
        assert found and found == {key: len(own) for key, own in by_pixel.items()}


def test_slices_without_a_depth_nest_across_sessions_and_an_open_one_is_drawn(server):
    def sdk(*slices):
        return [app_slices(7, {(8, "main"): [(name, at * SECOND, length * SECOND) for name, at, length in slices]})]

    send(
        server,
        record("first", 0, sdk(("inner", 11, 1), ("step", 10, 3), ("step", 14, 3)), close=True),
        record("second", 0, [*sdk(("step", 18, 1), ("epoch", 9, 11)), log_lines(12, ("E", "job", "é" * 300))]),
        record("later", 0, [gpu_load(500, 1), gpu_load(600, 1)], close=True),
    )
    answer = server.get("/api/v1/timeline/lanes", device="phone")
    assert {(each["id"], each.get("thread"), each["rows"]) for each in answer["lanes"]} == {
        ("app:7:8:", "main", 5),
        ("log:E", None, 1),
    }
    assert answer["recorded"] == [[BOOTED + 9, BOOTED + 20], [BOOTED + 500, BOOTED + 600]]
    base = BOOTED * SECOND
    marks = marks_of(server, ["app:7:8:", "log:E", "cpu:9"], base, base + 30 * SECOND, 300, device="phone")
    assert [((at - base) // SECOND, level, name) for at, _, level, name, *_ in marks["app:7:8:"]] == [
        (9, 0, "epoch"),
        (10, 1, "step"),
        (11, 2, "inner"),
        (14, 1, "step"),
        (18, 1, "step"),
    ]
    assert marks["log:E"] == [(base + 12 * SECOND, 0, 0, "é" * 100, 1, 0)] and marks["cpu:9"] == []


def test_frames_and_tracks_that_overlap_are_stacked(server, tmp_path):
    markers = [(0.001, "S|700|fetch|1"), (0.002, "S|700|fetch|2"), (0.003, "F|700|fetch|1"), (0.004, "F|700|fetch|2")]
    lines = [f"app-700 (  700) [000] .... {101 + at:.6f}: tracing_mark_write: {text}\n" for at, text in markers]
    (tmp_path / "trace").write_text(frames_trace() + "".join(lines))
    run("publish", tmp_path / "trace", "--session", "s", "--wait", *server.where)
    session = server.get("/api/v1/sessions/s")
    lanes = [each["id"] for each in server.get("/api/v1/timeline/lanes", session="s")["lanes"]]
    start, end = (round((session[side] + margin) * SECOND) for side, margin in [("start", -0.1), ("end", 0.1)])
    marks = marks_of(server, lanes, start, end, 4000, session="s")
    assert [(dur, level) for _, dur, level, *_ in marks["slice:700:700:fetch"]] == [(2_000_000, 0), (2_000_000, 1)]
    drawn = [(dur, name) for lane, own in marks.items() if lane.startswith("frame:") for _, dur, _, name, *_ in own]
    frames = server.sql("s", "SELECT dur, iif(late, 'Late frame', 'Frame') FROM frame")
    assert sorted(drawn) == sorted(frames) and len({name for _, name in frames}) == 2


def test_what_cannot_be_drawn_is_refused_with_its_reason(server):
    send(server, *(record(device, 0, [gpu_load(1, 5)], device=device) for device in "ab"))
    for path, reason in [
        ("lanes", "session or device is required"),
        ("lanes?device=*", "both 'a' and 'b'"),
        ("marks?device=a&lane=cpu:0&from=1", "from and to are required"),
        ("marks?device=a&from=1&to=2", "give 1 to 100 lanes"),
    ]:
        status, body = fetch(f"{server.url}/api/v1/timeline/{path}")
        assert status == 400 and reason in json.loads(body)["error"]["message"]
