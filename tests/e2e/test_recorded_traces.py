"""Traces that the real tools record here give those tools' own totals."""

import json
import subprocess
from collections import Counter

import pytest
from harness import BUILD, fetch, refused
from other_tools import ask_perfetto, viztracer
from shipping import from_conda_forge, need
from stacks import folded

FIB = "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\n\nfib(15)\n"
TORCH = """
import json, torch
model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1))
with torch.profiler.profile(profile_memory=True, record_shapes=True, with_stack=True) as profiler:
    for _ in range(20):
        model(torch.ones(4, 16)).sum().backward()
    kept = torch.empty(1 << 20, dtype=torch.uint8)
profiler.export_chrome_trace("trace.json")
own = {each.key: (each.count, each.cpu_time_total) for each in profiler.key_averages()}
json.dump(own, open("own.json", "w"))
"""


def record(directory, *command):
    done = subprocess.run(
        [*map(str, command)], cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_perfetto_agrees(place, path, tolerance_ns=0):
    ours = place.sql("s", "SELECT count(*), count(dur), (SELECT count(*) FROM flow), total(dur) FROM callstack")[0]
    (theirs,), ((dropped,),) = ask_perfetto(
        path,
        ("count(*), sum(dur >= 0), (SELECT count(*) FROM flow), sum(max(dur, 0))", "slice"),
        ("value", "stats WHERE name = 'track_event_parser_errors'"),
    )
    # It drops, and counts, those events of a newer Chromium that it cannot read.
    assert ours[0] > 10 and 0 <= ours[0] - theirs[0] <= dropped
    if dropped == 0:
        assert ours == (*theirs[:3], pytest.approx(theirs[3], abs=tolerance_ns * ours[0]))


@pytest.fixture(scope="module")
def perf():
    need("perf")
    if subprocess.run("perf stat -e cpu-clock true".split(), capture_output=True).returncode != 0:
        refused("perf may not sample here")


@pytest.mark.parametrize(
    "flags", ["-g", "-g -z", "-g -e page-faults", "--call-graph dwarf -k mono", "", "-g -o -"], ids=str
)
def test_perf(flags, perf, load, tmp_path):
    # Through a shell, so that the program is a child that is forked and replaced.
    program = ["sh", "-c", f"{BUILD}/standins/spin thread 0.3 >/dev/null; true"]
    piped = record(
        tmp_path, "perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", "perf.data", *flags.split(), *program
    )
    if piped:
        (tmp_path / "perf.data").write_bytes(piped)
    script = ["perf", "script", "-i", "perf.data", "--no-inline"]
    theirs = {}
    for line in record(tmp_path, *script, "-G", "-F", "period,event").decode().splitlines():
        period, event = line.split()
        theirs.setdefault(event.removesuffix(":"), []).append(int(period))
    innermost = record(tmp_path, *script, "-G", "-F", "ip,sym").decode()
    for content in (tmp_path / "perf.data").read_bytes(), record(tmp_path, *script):
        place = load(content)
        totals = place.sql("s", "SELECT type, count(*), sum(value) FROM perf_value GROUP BY 1")
        assert totals == [(event, len(periods), sum(periods)) for event, periods in sorted(theirs.items())]
        named = "FROM perf_sample JOIN perf_frame USING (callchain_id) WHERE name = 'work::Seventy' AND depth = "
        deepest = "(SELECT max(depth) FROM perf_callchain c WHERE c.callchain_id = perf_sample.callchain_id)"
        assert place.sql("s", f"SELECT count(*) {named} {deepest}") == [(innermost.count("work::Seventy"),)]
        assert innermost.count("work::Seventy") > 100
        assert "spinner" in {name for (name,) in place.sql("s", "SELECT thread_name FROM perf_thread")}


def test_a_server_names_no_frame_from_its_own_files(perf, server, tmp_path):
    record(
        tmp_path,
        "perf",
        "record",
        "-q",
        "-N",
        "-e",
        "cpu-clock",
        "-o",
        "perf.data",
        BUILD / "standins/spin",
        "shares",
        0.1,
    )
    assert fetch(f"{server.url}/api/v1/captures?session=sent", (tmp_path / "perf.data").read_bytes())[0] == 200
    names = [name for (name,) in server.sql("sent", "SELECT name FROM perf_frame WHERE file LIKE '%/spin'")]
    assert names and all(name.startswith("spin+0x") for name in names)


def test_viztracer(load, tmp_path):
    (tmp_path / "fib.py").write_text(FIB)
    record(tmp_path, viztracer() / "bin/viztracer", "--quiet", "-o", "trace.json", "fib.py")
    place = load((tmp_path / "trace.json").read_bytes())
    # 2 * fib(16) - 1 calls.
    calls = "SELECT count(*), max(depth) - min(depth) FROM slice WHERE name LIKE 'fib %'"
    assert place.sql("s", calls) == [(1973, 14)]
    assert_perfetto_agrees(place, tmp_path / "trace.json", tolerance_ns=1)


def test_node(load, tmp_path):
    program = "const fib = (n) => n < 2 ? n : fib(n - 1) + fib(n - 2); setTimeout(() => fib(32), 5)"
    tracing = ["--trace-event-categories", "node,node.async_hooks,v8", "--trace-event-file-pattern", "trace.json"]
    (tmp_path / "fib.js").write_text(program)
    record(tmp_path, "node", "--cpu-prof", "--cpu-prof-name", "a.cpuprofile", *tracing, "fib.js")
    assert_perfetto_agrees(load((tmp_path / "trace.json").read_bytes()), tmp_path / "trace.json")
    profile = json.loads((tmp_path / "a.cpuprofile").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in profile["nodes"]}
    own = Counter(names[node] for node in profile["samples"])
    stacks = folded(load(json.dumps(profile)), "--all")
    assert stacks.total() == own.total()
    assert sum(count for stack, count in stacks.items() if stack[-1] == "fib") == own["fib"] > 0


@pytest.mark.parametrize("kind", ["json", "proto"])
def test_chromium(kind, load, tmp_path):
    need("chromium")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    tracing = [
        "--trace-startup=blink,toplevel,toplevel.flow",
        f"--trace-startup-format={kind}",
        "--trace-startup-duration=0",
    ]
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={tmp_path}/profile"]
    record(
        tmp_path, *browser, *offline, *tracing, f"--trace-startup-file={tmp_path}/trace", "--dump-dom", "data:,hello"
    )
    # Perfetto keeps the monotonic clock, and we turn it into boot time by snapshots that are a little apart.
    assert_perfetto_agrees(load((tmp_path / "trace").read_bytes()), tmp_path / "trace", tolerance_ns=1000)


def test_pytorch(load, tmp_path):
    record(tmp_path, from_conda_forge("pytorch", "pytorch-cpu=2.13.0", "python=3.12") / "bin/python", "-c", TORCH)
    own = json.loads((tmp_path / "own.json").read_text())
    place = load((tmp_path / "trace.json").read_bytes())
    for name in "aten::addmm", "aten::mm", "aten::relu":
        (ours,) = place.sql("s", f"SELECT count(*), sum(dur) / 1e3 FROM slice WHERE name = '{name}'")
        assert ours == (own[name][0], pytest.approx(own[name][1]))
    steps = "SELECT value - lag(value) OVER (ORDER BY time) FROM counter WHERE name = 'torch.cpu.allocated'"
    assert (1 << 20,) in place.sql("s", steps)
