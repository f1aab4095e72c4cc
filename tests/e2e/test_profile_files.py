"""Importing pprof files and folded stacks."""

import gzip
import re
import subprocess
import time
from collections import Counter

import pytest
from harness import ROOT, SECOND, blob, number
from stacks import folded, go, pprof_functions, pprof_top, within


@pytest.fixture(scope="module")
def from_go(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    go(directory, "build", "-o", "profiled", ROOT / "tests/standins/profiled.go")
    began = time.time_ns()
    subprocess.run(["./profiled"], cwd=directory, check=True)
    return directory, range(began, time.time_ns())


@pytest.mark.parametrize(
    "kind, value_type, unit",
    [
        ("cpu", "samples", "count"),
        ("cpu", "cpu", "ns"),
        ("heap", "inuse_space", "B"),
        ("heap", "alloc_objects", "count"),
    ],
)
def test_a_profile_from_go_has_the_totals_that_pprof_shows(from_go, by_serve, kind, value_type, unit):
    directory, _ = from_go
    shown = pprof_top(directory, f"{kind}.pprof", f"-sample_index={value_type}", f"-unit={unit}")
    functions = pprof_functions(shown)
    by_serve.load(directory / f"{kind}.pprof", f"go-{kind}")
    stacks = folded(by_serve.place, "--session", f"go-{kind}", value_type=value_type)
    assert stacks.total() == int(re.search(r"of (\d+)\w* total", shown)[1]) > 0
    own = Counter()
    for stack, value in stacks.items():
        own[stack[-1]] += value
    assert +own == +Counter({name: flat for name, (flat, _) in functions.items()})
    assert all(within(stacks, name) == total for name, (_, total) in functions.items())
    if kind == "cpu":
        assert "main.mix (inline)" in shown and within(stacks, "main.main", "main.divide", "main.mix") > 0


def test_a_profile_lies_at_its_wall_time_packed_or_not(from_go, by_import, tmp_path):
    directory, ran = from_go
    (tmp_path / "plain").write_bytes(gzip.decompress((directory / "cpu.pprof").read_bytes()))
    by_import.load(directory / "cpu.pprof", "go-time")
    assert "already stored" in by_import.load(tmp_path / "plain", "go-time").stdout
    ((ts,),) = by_import.place.sql("go-time", "SELECT DISTINCT ts FROM perf_value")
    (session,) = [each for each in by_import.place.sessions() if each["id"] == "go-time"]
    assert ts in ran and session["start"] == pytest.approx(ts / SECOND, abs=1)


def pprof(*samples):
    """Location 1 has no function; in 2, inner is inlined in outer."""
    names = ["", "wall", "seconds", "/lib/libfoo.so", "abcd", "inner", "outer"]
    return (
        blob(1, number(1, 1) + number(2, 2))
        + b"".join(blob(2, b"".join(number(1, id) for id in stack) + number(2, value)) for stack, value in samples)
        + blob(3, number(1, 1) + number(2, 0x7000) + number(4, 0x1000) + number(5, 3) + number(6, 4))
        + blob(4, number(1, 1) + number(2, 1) + number(3, 0x7A2B))
        + blob(4, number(1, 2) + blob(4, number(1, 1)) + blob(4, number(1, 2)))
        + b"".join(blob(5, number(1, id) + number(2, id + 4)) for id in (1, 2))
        + b"".join(blob(6, name) for name in names)
    )


def test_a_damaged_profile_keeps_its_other_samples(route, tmp_path):
    (tmp_path / "file").write_bytes(pprof(([1, 2], 5), ([9], 100), ([2], 7)) + b"\x12\x50cut")
    said = route.load(tmp_path / "file", "pprof-damaged", code=3).stderr
    assert "a location or function that the file lacks" in said and "cut or damaged; skipped 5 bytes" in said
    joined = "SELECT type, unit, value, name, build_id FROM perf_value JOIN perf_frame USING (callchain_id)"
    assert route.place.sql("pprof-damaged", joined + " ORDER BY value, depth") == [
        ("wall", "seconds", 5, "outer", None),
        ("wall", "seconds", 5, "inner", None),
        ("wall", "seconds", 5, "libfoo.so+0x1a2b", "abcd"),
        ("wall", "seconds", 7, "outer", None),
        ("wall", "seconds", 7, "inner", None),
    ]


STACKS = "main;f(int, char);g 3\nmain;h 4\nmain 1\nmain;h 2\n"


@pytest.mark.parametrize(
    "name, content",
    [
        ("plain", STACKS.encode()),
        ("packed", gzip.compress(STACKS.encode(), mtime=0)),
        ("windows", STACKS.replace("\n", "\r\n").encode("utf-16")),
        ("typed", f"\ufeff# by hand\n\n{STACKS}".replace("h 4", "h\t4.0 ").strip().encode()),
    ],
)
def test_folded_stacks(by_import, tmp_path, name, content):
    (tmp_path / "file").write_bytes(content)
    by_import.load(tmp_path / "file", f"folded-{name}")
    assert folded(by_import.place, "--session", f"folded-{name}") == {
        ("main", "f(int, char)", "g"): 3,
        ("main", "h"): 6,
        ("main",): 1,
    }


def test_bad_lines_and_deep_stacks_are_reported(by_import, tmp_path):
    deep = ";".join(f"f{depth}" for depth in range(1500))
    (tmp_path / "file").write_text(f"a;b 1\nno count\na;b 1,500\na;b -1\n{deep} 2\n")
    said = by_import.load(tmp_path / "file", "folded-bad", code=3).stderr
    assert "at byte 6, a line is not a stack, a space and a count" in said and "at byte 15, a count is not" in said
    assert "1 stacks_cut" in said
    summed = "SELECT value, count(*), max(depth), name FROM perf_value JOIN perf_frame USING (callchain_id) GROUP BY 1"
    assert by_import.place.sql("folded-bad", summed) == [(1, 2, 1, "b"), (2, 1024, 1023, "f1499")]


def test_more_stacks_than_one_scope_holds(by_import, tmp_path):
    (tmp_path / "file").write_text("".join(f"main;f{i % 70000} {i % 70000}\n" for i in range(140000)))
    by_import.load(tmp_path / "file", "folded-many")
    right = """SELECT count(*), count(DISTINCT callchain_id) FROM perf_value JOIN perf_frame USING (callchain_id)
        WHERE name = 'f' || value"""
    assert by_import.place.sql("folded-many", right) == [(140000, 70000)]


@pytest.mark.parametrize(
    "content, message",
    [
        (pprof(([1], 1))[:40], "before its table of names"),
        (b"a;b 1 2\na;c 3 4\n", "two counts each"),
        (b"nr_free_pages 5\npgfault 6\n", "not an .htrace capture, a text trace or a profile"),
    ],
)
def test_what_cannot_be_used_is_refused(by_import, tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    assert message in by_import.load(tmp_path / "file", "refused", code=1).stderr
