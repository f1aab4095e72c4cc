"""Typical SQL, through the server, beside SQLite on the export of the same session."""

import contextlib
import json
import sqlite3
from functools import partial

from decoding import WORKLOADS
from measuring import FLEETPROF, Bench, Client, call, print_header, print_row, require, serving, timed

# {window} is a hundredth of the capture, from its middle. Each gives its rows in a fixed order.
QUERIES = [
    ("sched", "CPU time by thread",
     "SELECT t.tid, t.name, sum(s.dur) AS busy FROM sched_slice s JOIN thread t ON t.id = s.itid WHERE t.tid != 0 "
     "GROUP BY s.itid ORDER BY busy DESC LIMIT 20"),
    ("sched", "Time in each state", "SELECT state, count(*), sum(dur) FROM thread_state GROUP BY state ORDER BY state"),
    ("sched", "Slices by total time",
     "SELECT name, count(*), sum(dur) AS total FROM callstack GROUP BY name ORDER BY total DESC, name LIMIT 20"),
    ("sched", "Longest slices in a window",
     "SELECT ts, dur, name FROM callstack WHERE ts {window} ORDER BY dur DESC, ts LIMIT 20"),
    ("sched", "CPU load in a window",
     "SELECT cpu, sum(dur) FROM sched_slice WHERE ts {window} AND itid != 0 GROUP BY cpu ORDER BY cpu"),
    ("memory", "GPU memory by process",
     "SELECT p.pid, p.name, max(g.used_gpu_size) AS peak FROM memory_process_gpu g JOIN process p ON p.id = g.ipid "
     "GROUP BY g.ipid ORDER BY peak DESC LIMIT 20"),
    ("memory", "Peak RSS by process",
     "SELECT f.ipid, max(m.value) AS peak FROM process_measure m JOIN process_measure_filter f ON f.id = m.filter_id "
     "WHERE f.name = 'mem.rss' GROUP BY f.ipid ORDER BY peak DESC, f.ipid LIMIT 20"),
    ("log", "Log search", "SELECT count(*), min(ts) FROM log WHERE context LIKE '%texture%took 42 us%'"),
    ("log", "Errors by tag",
     "SELECT tag, count(*) AS errors FROM log WHERE level = 'E' GROUP BY tag ORDER BY errors DESC, tag LIMIT 20"),
    ("log", "Errors in a window",
     "SELECT ts, tag, context FROM log WHERE ts {window} AND level = 'E' ORDER BY ts DESC LIMIT 50"),
]


def sql(bench: Bench) -> None:
    store = bench.scratch / "sql"
    for workload, megabytes, *_ in WORKLOADS:
        call(FLEETPROF, "import", bench.capture(workload, megabytes), "--data", store, "--session", workload)
        call(FLEETPROF, "export", "--data", store, "--session", workload, "--format", "sqlite",
             "--output", bench.scratch / f"{workload}.db")
    print_header("Query", "SQLite", "fleetprof", "As a share of SQLite", "Its first time")
    with serving(FLEETPROF, "serve", "--data", store) as server:
        for workload, title, pattern in QUERIES:
            with contextlib.closing(sqlite3.connect(bench.scratch / f"{workload}.db")) as export:
                start, end = export.execute("SELECT start_ts, end_ts FROM trace_range").fetchone()
                middle = (start + end) // 2
                query = pattern.format(window=f"BETWEEN {middle} AND {middle + (end - start) // 100}")
                theirs = [timed(lambda: export.execute(query).fetchall()) for _ in range(min(bench.runs, 3))]
            ask = partial(Client(server.url).fetch, "/api/v1/sql", {"session": workload, "sql": query})
            ours = [timed(ask) for _ in range(min(bench.runs, 3))]
            rows = [tuple(row) for row in json.loads(ours[0][1])["rows"]]
            require(rows and rows == theirs[0][1], f"the rows differ for: {query}")
            best, yardstick = min(seconds for seconds, _ in ours), min(seconds for seconds, _ in theirs)
            print_row(title, f"{1000 * yardstick:.0f} ms", f"{1000 * best:.1f} ms",
                      bench.against(best / yardstick, 0.1 if query != pattern else 1.5, "{:.2f}"),
                      f"{1000 * ours[0][0]:.0f} ms")
