"""Whole stacks of programs as they are shipped: optimised, stripped, and without frame pointers."""

import functools
import http.server
import os
import random
import re
import shutil
import subprocess
import threading
from collections import Counter

import pytest
from agents import AGENT, listed_source, lost, plugin, rows_so_far
from harness import ROOT, SECOND, eventually, run
from sampling import FAST, stacks_of
from stacks import folded, within

pytestmark = pytest.mark.alone

ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1500000)"
# For each stack, the file of its leaf.
LEAVES = """SELECT (SELECT file FROM perf_frame f WHERE f.callchain_id = v.callchain_id ORDER BY depth DESC), sum(value)
    FROM perf_value v WHERE type = 'samples' AND process = '{}' GROUP BY callchain_id"""


def build(directory, name, *flags):
    source = ROOT / "tests/standins/optimised.c"
    subprocess.run(
        ["gcc", "-O2", "-fomit-frame-pointer", *flags, "-pthread", "-o", directory / name, source], check=True
    )
    return directory / name


def share_that_reaches(stacks, entry):
    return sum(count for stack, count in stacks.items() if entry in stack[1:4]) / stacks.total()


def with_perf(directory, command, *flags):
    """Runs it under perf, at a rate that drifts against ours. Returns each sample's lines."""
    data = directory / "perf.data"
    record = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "991", *flags, "-o", data, *command]
    subprocess.run(record, check=True, stdout=subprocess.DEVNULL)
    script = subprocess.check_output(["perf", "script", "-i", data, "--no-inline", "-F", "ip,sym,dso"], text=True)
    return script.strip().split("\n\n" if flags else "\n")


@pytest.mark.parametrize("name", ["xz", "sqlite3", "python3"])
def test_debians_programs_reach_their_entry_and_perf_agrees(name, sample, server, tmp_path):
    rng = random.Random(1)
    (tmp_path / "words").write_text(" ".join(str(rng.paretovariate(1))[:5] for _ in range(700_000)))
    arguments = {
        "xz": ["-T1", "-c", tmp_path / "words"],
        "sqlite3": [":memory:", f"{ROWS} SELECT count(DISTINCT printf('%x', i * 7919 % 1000003)) FROM n"],
        "python3": [
            "-c",
            "import os, zlib\nfor _ in range(700):"
            " compile(t := open(os.__file__, 'rb').read(), '', 'exec'), zlib.compress(t)",
        ],
    }
    agent = sample(*plugin("profile", pids=os.getpid()))
    theirs = Counter(
        os.path.basename(re.search(r"\((.*)\)$", line)[1])
        for line in with_perf(tmp_path, [f"/usr/bin/{name}", *arguments[name]])
    )
    agent.stop()
    stacks = stacks_of(server, name)
    assert stacks.total() > 1000 and share_that_reaches(stacks, "__libc_start_main") >= 0.99
    ours = Counter()
    for file, count in rows_so_far(server, LEAVES.format(name)):
        ours[os.path.basename(file or "")] += count
    # With 1,000 samples each, 7 points are 3 standard deviations of their difference.
    for file in theirs | ours:
        assert ours[file] / ours.total() == pytest.approx(theirs[file] / theirs.total(), abs=0.07), file
    if name == "xz":
        leaves = Counter()
        for stack, count in stacks.items():
            leaves[stack[-1]] += count
        ((hottest, count),) = leaves.most_common(1)
        assert hottest.startswith("liblzma.so") and count > 0.3 * stacks.total()


def test_known_shares_without_frame_pointers_agree_with_perfs_unwinding(sample, server, tmp_path):
    agent = sample(*plugin("profile", pids=os.getpid()))
    theirs = with_perf(tmp_path, [build(tmp_path, "optimised"), "shares", "3"], "--call-graph", "dwarf,4096")
    agent.stop()
    stacks = stacks_of(server, "optimised")
    assert stacks.total() > 2500 and share_that_reaches(stacks, "_start") >= 0.99
    for caller, share in ("seventy", 0.7), ("thirty", 0.3):
        ours = within(stacks, "main", "shares", caller, "shared_leaf") / stacks.total()
        assert ours == pytest.approx(share, abs=0.05)
        assert ours == pytest.approx(sum(f" {caller} " in each for each in theirs) / len(theirs), abs=0.05)


def test_threads_signal_handlers_the_vdso_and_what_is_too_deep(sample, server, tmp_path):
    agent = sample(*plugin("profile", pids=os.getpid()))
    program = build(tmp_path, "optimised")
    for mode in "thread", "signal", "vdso", "deep":
        subprocess.run([shutil.copy(program, tmp_path / mode), mode, "0.5"], check=True)
    agent.stop()
    for mode, outer, inner in [
        ("thread", "shares", "shared_leaf"),
        ("signal", "interrupted", "on_signal"),
        ("vdso", "main", "read_clock"),
    ]:
        stacks = stacks_of(server, mode)
        whole = sum(
            count
            for stack, count in stacks.items()
            if "[incomplete]" not in stack and outer in stack and inner in stack[stack.index(outer):]
        )
        assert whole > 0.97 * stacks.total() > 400
    in_vdso = sum(count for file, count in rows_so_far(server, LEAVES.format("vdso")) if file == "[vdso]")
    assert in_vdso > 0.5 * stacks_of(server, "vdso").total()

    stacks = stacks_of(server, "deep")
    assert within(stacks, "deep", "[incomplete]", *["recurse"] * 50) > 0.97 * stacks.total()
    assert lost(server, "stacks_cut") == within(folded(server, "--all"), "[incomplete]")


def test_a_stripped_program_in_a_container(sample, server, tmp_path):
    program = build(tmp_path, "stripped", "-s")
    agent = sample(*plugin("profile", pids=os.getpid()))
    script = (
        f"exec 3<{program}; mount -t tmpfs none /tmp; cat <&3 >/tmp/boxed; chmod +x /tmp/boxed; /tmp/boxed shares 2"
    )
    subprocess.run(["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script], check=True)
    agent.stop()
    stacks = stacks_of(server, "boxed")
    # One frame for each function: the stacks of seventy and of thirty hold nearly all.
    assert share_that_reaches(stacks, "__libc_start_main") >= 0.99
    assert [count / stacks.total() for _, count in stacks.most_common(2)] == pytest.approx([0.7, 0.3], abs=0.06)


def test_inlined_functions_appear_and_the_server_names_what_the_device_could_not(sample, server, start, tmp_path):
    debug = tmp_path / "debug/any/folder"
    debug.mkdir(parents=True)
    whole = build(tmp_path, "whole", "-g")
    subprocess.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", whole, debug / "app.dbg"], check=True)
    for name, flag in ("bare", "--strip-all"), ("named", "--strip-debug"):
        subprocess.run(["objcopy", flag, whole, tmp_path / name], check=True)
    agent = sample(*plugin("profile", pids=os.getpid()))
    for name in "whole", "bare", "named":
        subprocess.run([tmp_path / name, "shares", "0.4"], check=True)
    agent.stop()

    def processes_with_inlines(place):
        frames = ("main", "shares", "seventy", "shared_leaf", "outer_loop", "inner_loop")
        stacks = folded(place, "--all")
        assert all(stack.count("inner_loop") < 2 for stack in stacks)
        return {name for name in ("whole", "bare", "named") if within(stacks_of(place, name), *frames) > 200}

    assert processes_with_inlines(server) == {"whole"}
    server.stop()
    with_folder = start(*server.arguments[:-2], "--debug-dir", tmp_path / "debug")
    assert processes_with_inlines(with_folder) == {"whole", "bare", "named"}
    with_folder.stop()

    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", whole], text=True))[1]
    (tmp_path / "served/buildid" / build_id).mkdir(parents=True)
    shutil.copy(debug / "app.dbg", tmp_path / "served/buildid" / build_id / "debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as debuginfod:
        threading.Thread(target=debuginfod.serve_forever).start()
        flags = [*server.arguments[:-2], "--debuginfod", f"http://127.0.0.1:{debuginfod.server_port}"]
        try:
            asking = start(*flags)
            assert processes_with_inlines(asking) == {"whole", "bare", "named"}
            asking.stop()
        finally:
            debuginfod.shutdown()
    assert "some frames may lack their names" in run("profile", "--all", *start(*flags).where).stderr


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer"]])
def test_off_cpu_says_where_threads_wait_and_for_how_long(flags, sample, server, launch, tmp_path):
    program = launch("sh", "-c", 'echo ready; read go; exec "$0" waits 4', build(tmp_path, "waiter", *flags))
    agent = sample(*plugin("profile", pids=program.pid, frequency=199, **{"off-cpu": "true"}))
    program.communicate("\n")
    agent.stop()
    waits = folded(server, "--all", "--process", "waiter", value_type="off_cpu")
    for frames, seconds in [
        (("main", "waits", "long_nap"), 3),
        (("main", "waits", "short_nap"), 1),
        (("wait_for_lock",), 4),
    ]:
        assert within(waits, *frames) / SECOND == pytest.approx(seconds, abs=0.45)
    assert within(waits, "[incomplete]") < 0.01 * waits.total()
    assert any("nanosleep" in stack[-1] for stack in waits) and stacks_of(server, "waiter").total() < 20


@pytest.mark.parametrize(
    "rules", [".cfi_undefined 30000000", ".cfi_undefined 255\\n.rept 100000\\n.cfi_remember_state\\n.endr"]
)
def test_unwind_rules_that_would_take_much_memory_are_not_used(rules, sample, server, tmp_path):
    source = f'#include <time.h>\nint main(void) {{ asm("{rules}"); while (clock() < CLOCKS_PER_SEC / 20); }}'
    subprocess.run(["gcc", "-xc", "-", "-o", tmp_path / "greedy"], input=source, text=True, check=True)
    agent = sample(*plugin("profile", pids=os.getpid()))
    subprocess.run([tmp_path / "greedy"], check=True)
    eventually(lambda: rows_so_far(server, "SELECT 1 FROM perf_value WHERE process = 'greedy'"))
    with open(f"/proc/{agent.process.pid}/status") as status:
        assert int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) < 200_000


def test_sampling_is_on_by_default_but_not_under_another_root(allowed, machine):
    assert listed_source("profile") == ["on", allowed.replace("997", "19")]
    assert listed_source("profile", *machine.flags)[0] == "off"


def test_no_byte_of_a_stack_leaves_the_device(allowed, launch, tmp_path):
    secret = "7a9c41d0e5b3f682" * 8
    script = "import time\nprint('ready', flush=True)\nwhile True: time.time()"
    # Arguments and the environment lie at the top of the main thread's stack, and so are in every sample.
    program = launch("/usr/bin/python3", "-c", script, env={"SECRET": secret})
    flags = [*FAST, *plugin("profile", pids=program.pid), "--duration", "1s", "--output", tmp_path / "run.htrace"]
    subprocess.run([AGENT, *flags], check=True, capture_output=True)
    recorded = (tmp_path / "run.htrace").read_bytes()
    assert b"<module> (<string>:3)" in recorded and secret[:16].encode() not in recorded
