"""OpenHarmony's frames and ffrt's markers. The expected rows are what SmartPerf's trace_streamer 4.3.7 gives."""

import json

from harness import blob, capture, number, run, segment

MS = 10**6
START = 100_000 * MS
APP, UI, SERVICE = (700, 700), (700, 710), (300, 300)


def frames_trace(second_ends=27):
    """The first frame is in time and the second late; in the third nothing is drawn; the GPU is late with the fourth;
    the fifth is drawn late by a thread of its own; and the sixth is composed out of step."""
    lines = []

    def mark(who, ms, text):
        start = f"  t{who[1]}-{who[1]}  ( {who[0]}) [000] .... {100 + ms / 1000:.6f}"
        lines.append((ms, f"{start}: tracing_mark_write: {text}\n"))

    def span(who, begin, end, name):
        mark(who, begin, f"B|{who[0]}|H:{name}")
        mark(who, end, f"E|{who[0]}|")

    def vsync(who, number, at, end):
        times = f"now: {START + at * MS} expectedEnd: {START + (at + 10) * MS}"
        span(who, at + 0.5, end, f"ReceiveVsync dataCount: 24bytes {times} vsyncId: {number}")

    def send(at, number, more=""):
        span(APP, at, at + 0.1, f"MarshRSTransactionData cmdCount: 3, transactionFlag:[700,{number}]{more}")

    def compose(vsync_id, at, number, gpu_ends=None):
        vsync(SERVICE, vsync_id, at, at + 4)
        span(SERVICE, at + 1, at + 3.5, "RSMainThread::DoComposition")
        span(SERVICE, at + 1.5, at + 2, f"RSMainThread::ProcessCommandUni [700,{number}]")
        if gpu_ends:
            mark(SERVICE, at + 3, f"S|300|H:M: Frame queued|{number}")
            mark((300, 305), gpu_ends, f"F|300|H:M: Frame queued|{number}")

    vsync(APP, 1, 0, 6)
    send(5, 1)
    compose(2, 10, 1, gpu_ends=16)
    vsync(APP, 2, 10, second_ends)
    send(18, 2)
    compose(3, 20, 2)
    vsync(APP, 4, 30, 31)
    vsync(APP, 5, 40, 44)
    send(43, 3)
    compose(6, 50, 3, gpu_ends=63)
    vsync(APP, 8, 70, 71)
    span(UI, 72, 83, "OnVsyncEvent now: 1")
    span(UI, 73, 74, f"UIVsyncTask[timestamp:{START + 70 * MS}][vsyncID:8][instanceID:1]")
    send(84, 4, f", tid:710, timestamp:{START + 70 * MS}")
    vsync(APP, 10, 90, 95)
    send(94, 5)
    compose(12, 110, 5)
    return "# tracer: nop\n" + "".join(line for _, line in sorted(lines, key=lambda each: each[0]))


FRAMES = f"""SELECT f.id, tid, vsync, type, (f.ts - {START}) / 1e6, f.dur / 1e6, src, dst, flag, f.depth
FROM frame_slice f JOIN thread USING (itid) ORDER BY 1"""
EXPECTED = [
    (0, 700, 1, 0, 0.5, 5.5, "", 2, 0, 0),
    (1, 700, 1, 1, 0.0, 10.0, "", 3, None, 0),
    (2, 300, 2, 0, 10.5, 5.5, "0", None, 0, 0),
    (3, 300, 2, 1, 10.0, 10.0, "1", None, None, 0),
    (4, 700, 2, 0, 10.5, 16.5, "", 6, 1, 0),
    (5, 700, 2, 1, 10.0, 10.0, "", 7, None, 1),
    (6, 300, 3, 0, 20.5, 3.5, "4", None, 0, 0),
    (7, 300, 3, 1, 20.0, 10.0, "5", None, None, 1),
    (8, 700, 4, 0, 30.5, 0.5, "", None, 2, 0),
    (9, 700, 4, 1, 30.0, 10.0, "", None, 2, 0),
    (10, 700, 5, 0, 40.5, 3.5, "", 12, 0, 0),
    (11, 700, 5, 1, 40.0, 10.0, "", 13, None, 0),
    (12, 300, 6, 0, 50.5, 12.5, "10", None, 1, 0),
    (13, 300, 6, 1, 50.0, 10.0, "11", None, None, 0),
    (14, 700, 8, 0, 70.5, 0.5, "", None, 2, 0),
    (15, 700, 8, 1, 70.0, 10.0, "", None, 2, 0),
    (16, 710, 8, 0, 72.0, 11.0, "", None, 1, 0),
    (17, 700, 10, 0, 90.5, 4.5, "", 19, 0, 0),
    (18, 700, 10, 1, 90.0, 10.0, "", 20, None, 0),
    (19, 300, 12, 0, 110.5, 3.5, "17", None, 3, 0),
    (20, 300, 12, 1, 110.0, 10.0, "18", None, None, 0),
]


def test_frames_are_smartperfs(load):
    place = load(frames_trace())
    assert place.sql("s", FRAMES) == EXPECTED
    assert place.sql("s", "SELECT src_row, dst_row FROM frame_maps") == [
        (0, 2),
        (1, 3),
        (4, 6),
        (5, 7),
        (10, 12),
        (11, 13),
        (17, 19),
        (18, 20),
    ]
    assert place.sql("s", "SELECT frame_row, dur / 1e6 FROM gpu_slice") == [(2, 3), (12, 10)]


def test_late_frames_by_build_is_one_query(server, tmp_path):
    for build, second_ends in (41, 19), (42, 27):
        (tmp_path / "trace").write_text(frames_trace(second_ends))
        run(
            "publish",
            tmp_path / "trace",
            "--session",
            f"b{build}",
            "--label",
            f"build={build}",
            "--wait",
            *server.where,
        )
    query = """SELECT labels['build'], count(*), sum(late), count_if(time + duration > deadline)
        FROM frame WHERE pid = 700 GROUP BY 1 ORDER BY 1"""
    assert json.loads(run("sql", query, "--format", "json", *server.where).stdout)["rows"] == [
        ["41", 5, 1, 1],
        ["42", 5, 2, 2],
    ]
    assert server.sql("b42", "SELECT pid, vsync FROM frame WHERE late") == [(700, 2), (300, 6), (700, 8)]


def test_ffrts_markers_are_slices(load):
    def event(ns, tid, phase, label="", cookie=0):
        marker = blob(2, phase) + blob(3, label + "\0") + number(4, cookie)
        return blob(1, number(1, 5) + number(2, ns) + number(4, 20) + number(5, tid) + blob(8, marker))

    name = blob(1, number(4, 20) + number(5, 21) + blob(7, "ffrt_worker"))
    # The thread that ends the task has its buffer read first.
    worker = name + event(200, 21, "B", "run") + event(250, 21, "B", "lock") + event(300, 21, "E") + event(700, 21, "E")
    segments = [worker + event(800, 21, "F", "task", 7), event(100, 20, "S", "task", 7)]
    place = load(
        capture([segment("ffrt-profiler_config", number(4, 1)), *(segment("ffrt-profiler", each) for each in segments)])
    )
    assert place.sql("s", "SELECT name, thread, depth, dur FROM slice ORDER BY ts") == [
        ("H:task", None, 0, 700),
        ("H:run", "ffrt_worker", 0, 500),
        ("H:lock", "ffrt_worker", 1, 50),
    ]
    assert place.sql("s", "SELECT count(*) FROM event") == [(0,)]
