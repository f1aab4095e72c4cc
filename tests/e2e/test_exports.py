"""Exports, read by the tools that they are for. The conformance tests also query the SQLite export."""

import contextlib
import csv
import itertools
import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from cluster import numbered
from harness import blob, capture, eventually, gpu_load, number, record, run, segment
from leaky_fleet import cpu_load, log_lines
from smartperf import Comparison
from stacks import pprof_functions, pprof_top


def export(place, session, kind, path, *flags, **options):
    return run("export", "--session", session, "--format", kind, "--output", path, *flags, *place.where, **options)


def test_pprof_compares_two_exports(by_import, tmp_path):
    for name, count in ("before", 20), ("after", 50):
        (tmp_path / "in").write_text(f"main;parse {count}\nmain;draw 5\n")
        by_import.load(tmp_path / "in", name)
        export(by_import.place, name, "pprof", tmp_path / name)
    assert pprof_functions(pprof_top(tmp_path, "after", "-diff_base=before"))["parse"] == (30, 30)


def test_pprof_has_the_totals_of_the_stacks(route, tmp_path):
    (tmp_path / "in").write_text("main;parse;read 70\nmain;draw 25\nmain;parse 5\nmain;draw;draw 1\n")
    route.load(tmp_path / "in", "stacks")
    export(route.place, "stacks", "pprof", tmp_path / "out.pb.gz")
    assert pprof_functions(pprof_top(tmp_path, "out.pb.gz")) == {
        "main": (0, 101),
        "parse": (5, 75),
        "read": (70, 70),
        "draw": (26, 26),
    }


def test_pprof_of_native_allocations_has_smartperfs_total(by_import, tmp_path):
    both = Comparison(by_import, "Mmap.htrace", "Mmap")
    export(by_import.place, "Mmap.htrace", "pprof", tmp_path / "heap")
    # All was released, so the default is what was allocated.
    total = re.search(r"of (\d+)B total", pprof_top(tmp_path, "heap", "-unit=B"))[1]
    assert [(int(total),)] == both.theirs(
        "SELECT sum(heap_size) FROM native_hook WHERE event_type IN ('AllocEvent', 'MmapEvent')"
    )


def test_the_sqlite_file_has_smartperfs_tables_and_columns(by_import):
    both = Comparison(by_import, "Mmap.htrace", "Mmap")
    for (table,) in both.theirs("SELECT name FROM sqlite_master"):
        query = f"SELECT name FROM pragma_table_info('{table}')"
        assert both.own_export.execute(query).fetchall() == both.theirs(query), table
    assert both.own_export.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_csv_and_json(route, tmp_path):
    line = segment("hilog-plugin", blob(1, blob(1, number(5, ord("I"))) + blob(2, "=1+1") + number(3, 1)))
    (tmp_path / "in").write_bytes(capture([gpu_load(1, 10), gpu_load(2, 30), line]))
    route.load(tmp_path / "in", "small")
    path = tmp_path / "out"

    def rows(*flags):
        export(route.place, "small", "csv", path, *flags)
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))

    assert [(row["name"], row["value"]) for row in rows()] == [("gpu.utilisation", "10"), ("gpu.utilisation", "30")]
    assert [row["context"] for row in rows("--table", "log")] == ["'=1+1"]
    assert rows("--table", "hidump") == [] and path.read_text("utf-8-sig") == "id,ts,fps\n"
    tables = json.loads(export(route.place, "small", "json", "-").stdout)
    assert [row[tables["log"]["columns"].index("context")] for row in tables["log"]["rows"]] == ["=1+1"]
    assert "hidump" not in tables

    kept = path.read_bytes()
    assert "no such table: nonesuch" in export(route.place, "small", "csv", path, "--table", "nonesuch", code=2).stderr
    assert "use sqlite, perfetto" in export(route.place, "small", "xml", path, code=2).stderr
    assert "no session 'nobody'" in export(route.place, "nobody", "csv", path, code=1).stderr
    assert path.read_bytes() == kept and sorted(each.name for each in tmp_path.iterdir()) == ["in", "out"]


def test_whole_reals_stay_real_in_sqlite(server, tmp_path):
    server.append(record("s", 0, [cpu_load(1, 82.0), gpu_load(1, 82)], close=True))
    export(server, "s", "sqlite", tmp_path / "out")
    query = "SELECT value / 100 FROM track_sample WHERE value = 82 ORDER BY 1"
    assert sqlite3.connect(tmp_path / "out").execute(query).fetchall() == server.sql("s", query) == [(0,), (0.82,)]
    assert "no stacks" in export(server, "s", "pprof", tmp_path / "out", code=1).stderr


def test_an_export_says_what_it_lacks(server, tmp_path):
    server.append(record("gap", 0, [gpu_load(1, 10)]), record("gap", 2, [gpu_load(3, 30)], close=True))
    assert "lacks records 1 to 1" in export(server, "gap", "sqlite", tmp_path / "out", code=3).stderr
    assert sqlite3.connect(tmp_path / "out").execute("SELECT value FROM gpu_utilisation").fetchall() == [(10,), (30,)]


def test_an_open_session_is_exported_as_of_one_instant(server, tmp_path):
    is_exporting = True

    def send():
        for n in itertools.takewhile(lambda _: is_exporting, itertools.count()):
            server.append(record("s", n, [gpu_load(n + 1, 1), log_lines(n + 1, ("I", "tag", "text"))]))

    counts = set()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            eventually(server.sessions_so_far)
            while len(counts) < 3 and not sending.done():
                export(server, "s", "sqlite", tmp_path / "out", "--catch-up", "30s")
                with contextlib.closing(sqlite3.connect(tmp_path / "out")) as exported:
                    counts |= set(exported.execute("SELECT count(*), (SELECT count(*) FROM log) FROM gpu_utilisation"))
        finally:
            is_exporting = False
        sending.result()
    assert [loads - lines for loads, lines in counts] == [0] * 3


def test_a_session_of_two_parts(start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", "--seal-after", "200ms")
    server.append(*numbered("s", [0]))
    eventually(lambda: server.get("/api/v1/sessions/s")["state"] == "sealed")
    server.append(*numbered("s", [1], close=True))
    export(server, "s", "sqlite", tmp_path / "whole")
    assert sqlite3.connect(tmp_path / "whole").execute("SELECT value FROM gpu_utilisation").fetchall() == [(0,), (1,)]
    export(server, "s", "sqlite", tmp_path / "out", "--part", 2)
    assert sqlite3.connect(tmp_path / "out").execute("SELECT value FROM gpu_utilisation").fetchall() == [(1,)]
    table = json.loads(export(server, "s", "json", "-", "--table", "gpu_utilisation").stdout)
    assert [row[table["columns"].index("value")] for row in table["rows"]] == [0, 1]
