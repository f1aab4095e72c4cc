"""Fleet queries, beside DuckDB itself on Parquet files of the same rows."""

import json
import math
import shutil
import statistics
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

from fleet_load import DEVICES, HOUR, SESSION
from measuring import (
    FLEET_BENCH,
    FLEETPROF,
    Bench,
    Client,
    Server,
    call,
    memory_mb,
    print_header,
    print_row,
    require,
    serving,
    timed,
)

QUERIES = {
    "Mean of each counter": "SELECT name, avg(value), count(*) FROM counter GROUP BY 1",
    "Peak RSS by process": "SELECT process, max(value) FROM counter WHERE name = 'mem.rss' GROUP BY 1",
    "Peak GPU memory by process": "SELECT process, pid, max(bytes) FROM gpu_memory GROUP BY ALL",
    "Mean by program and build": "SELECT program, labels['build'], avg(bytes) FROM gpu_memory GROUP BY ALL",
    "p95 by build, of a tenth of the devices": "SELECT process, labels['build'], quantile_cont(bytes, 0.95) "
    "FROM gpu_memory WHERE device LIKE 'device-00%' GROUP BY ALL",
    "The 20 steepest slopes": "SELECT device, pid, regr_slope(bytes, time) AS s FROM gpu_memory GROUP BY ALL "
    "ORDER BY s DESC LIMIT 20",
    "Use by minute": "SELECT date_trunc('minute', utc)::VARCHAR, avg(value) FROM counter "
    "WHERE name = 'gpu.memory.used' GROUP BY 1",
    "Five minutes, by device": "SELECT device, max(bytes) FROM gpu_memory WHERE time > {end} - 300 GROUP BY 1",
    "Samples over a limit": "SELECT device, count(*) FROM gpu_memory WHERE bytes > 400e6 GROUP BY 1",
    "One process of one device": "SELECT time, bytes FROM gpu_memory WHERE device = 'device-0007' AND pid = 300",
}

TO_PARQUET = """
SET preserve_insertion_order = false;
COPY (
  SELECT device, session_id, MAP {{'build': build}} AS labels, ns // 1000000000 + ns % 1000000000 / 1e9 AS time,
         make_timestamp(ns // 1000) AS utc, name, text::DOUBLE AS value, unit, pid, process, process AS program, gpu
  FROM (
    SELECT * EXCLUDE (texts, times), unnest(string_split(texts, ' ')) AS text, unnest(times) AS ns
    FROM read_csv('{0}/tracks', delim = '\t', auto_detect = false, columns = {{frames: 'BIGINT', device: 'TEXT',
      session_id: 'TEXT', build: 'TEXT', name: 'TEXT', unit: 'TEXT', pid: 'BIGINT', process: 'TEXT', gpu: 'TEXT',
      texts: 'TEXT'}})
    JOIN (SELECT frames, string_split(times, ' ')::BIGINT[] AS times FROM read_csv('{0}/frames', delim = '\t',
      auto_detect = false, columns = {{frames: 'BIGINT', times: 'TEXT'}})) USING (frames))
  WHERE text != '') TO '{0}/counter.parquet';
COPY (SELECT device, session_id, labels, time, utc, gpu, pid, process, program, value::BIGINT AS bytes
      FROM '{0}/counter.parquet' WHERE name = 'gpu.memory.process') TO '{0}/gpu_memory.parquet';
"""

OPEN_PARQUET = """
CREATE VIEW counter AS FROM '{0}/counter.parquet';
CREATE VIEW gpu_memory AS FROM '{0}/gpu_memory.parquet';
SET parquet_metadata_cache = true;
SELECT count(*), max(time) FROM counter
"""

# Answers each line, a query as JSON, with its seconds and its rows.
PEER = """
import duckdb, json, sys, time
duckdb.execute('SET enable_progress_bar = false')
for line in sys.stdin:
    start = time.perf_counter()
    rows = duckdb.execute(json.loads(line)).fetchall()
    print(json.dumps([time.perf_counter() - start, rows]), flush=True)
"""


def python_with_duckdb(bench: Bench) -> Path:
    home = bench.captures / "duckdb"
    if not (home / "installed").exists():
        call(sys.executable, "-m", "venv", home)
        call(home / "bin/pip", "install", "--quiet", "duckdb==1.5.6")
        (home / "installed").touch()
    return home / "bin/python"


def ask(server: Server, query: str) -> tuple[float, Any]:
    seconds, body = timed(partial(Client(server.url).fetch, "/api/v1/sql", {"sql": query, "timeout": "10m"}))
    answer = json.loads(body)
    require(answer["complete"], f"{query} is incomplete")
    return seconds, answer["rows"]


def are_equal(ours: list[list[Any]], theirs: list[list[Any]]) -> bool:
    def in_order(rows: list[list[Any]]) -> list[Any]:
        ordered = sorted(
            rows, key=lambda row: [f"{cell:.12g}" if isinstance(cell, float) else str(cell) for cell in row]
        )
        return [cell for row in ordered for cell in row]

    return len(ours) == len(theirs) > 0 and all(
        math.isclose(a, b, rel_tol=1e-6) if isinstance(a, float) else a == b
        for a, b in zip(in_order(ours), in_order(theirs))
    )


def make_samples(bench: Bench) -> Path:
    """A store, and the same rows in Parquet. They take ten minutes, and so are kept."""
    home = bench.captures / "fleet-sql"
    if not (home / "made").exists():
        shutil.rmtree(home, ignore_errors=True)
        # Each process's memory is sampled once a minute, and GPU memory once a second.
        call(FLEET_BENCH, "history", home, DEVICES, HOUR, SESSION, 60)
        call(FLEET_BENCH, "dump", home, home / "frames", home / "tracks")
        call(
            python_with_duckdb(bench), "-c", "import duckdb, sys; duckdb.execute(sys.argv[1])", TO_PARQUET.format(home)
        )
        (home / "tracks").unlink()
        (home / "frames").rename(home / "made")
    return home


def beside_duckdb(bench: Bench) -> None:
    home = make_samples(bench)
    with (
        subprocess.Popen(
            [python_with_duckdb(bench), "-c", PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as peer,
        serving(FLEETPROF, "serve", "--data", home) as server,
    ):

        def ask_peer(query: str) -> Any:
            assert peer.stdin is not None and peer.stdout is not None
            print(json.dumps(query), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        ((samples, end),) = ask_peer(OPEN_PARQUET.format(home))[1]
        print_header(f"{samples:,} samples", "DuckDB on Parquet", "fleetprof", "As a share of it")
        shares = []
        for title, template in QUERIES.items():
            query = template.format(end=end)
            runs = [(ask_peer(query), ask(server, query)) for _ in range(2)]
            require(are_equal(runs[0][1][1], runs[0][0][1]), f"the rows of {title} differ")
            theirs, ours = (min(run[side][0] for run in runs) for side in (0, 1))
            shares.append(ours / theirs)
            print_row(title, f"{1000 * theirs:.0f} ms", f"{1000 * ours:.0f} ms", bench.against(shares[-1], 2, "{:.2f}"))
    print_row("Geometric mean", "", "", bench.against(statistics.geometric_mean(shares), 1, "{:.2f}"))


def measure_query(store: Path) -> tuple[float, float]:
    """Its seconds, and the peak RSS of the server and its engine together."""
    with serving(FLEETPROF, "serve", "--data", store) as server:
        peak, is_running = 0.0, True

        def watch() -> None:
            nonlocal peak
            while is_running:
                try:
                    tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
                    engines = [memory_mb(int(pid), "VmHWM") for task in tasks for pid in task.read_text().split()]
                    peak = max(peak, memory_mb(server.process.pid, "VmHWM") + max(engines, default=0))
                except (OSError, IndexError):
                    pass
                time.sleep(0.02)

        watcher = threading.Thread(target=watch)
        watcher.start()
        seconds = min(ask(server, QUERIES["Mean by program and build"])[0] for _ in range(3))
        is_running = False
        watcher.join()
    return seconds, peak


def scaling(bench: Bench) -> None:
    figures = []
    # Devices, and the seconds of a session. Each has 25 hours.
    for devices, session in (5, 45_000), (5, 450), (50, 450):
        store = bench.scratch / f"{devices}-{session}"
        call(FLEET_BENCH, "history", store, devices, 25 * HOUR, session, 0)
        figures.append(measure_query(store))
    (few, _), (many, memory), (tenfold, more_memory) = figures
    print_header("18 million rows", "Time", "Times as long", "Peak RSS", "Times as much")
    print_row("In 10 sessions", f"{1000 * few:.0f} ms", "", "", "")
    print_row("In 1,000", f"{1000 * many:.0f} ms", bench.against(many / few, 2, "{:.1f}"), f"{memory:.0f} MB", "")
    print_row(
        "Ten times the rows, in 10,000",
        f"{1000 * tenfold:.0f} ms",
        bench.against(tenfold / many, 11, "{:.1f}"),
        f"{more_memory:.0f} MB",
        bench.against(more_memory / memory, 1.5, "{:.1f}"),
    )
