"""CPU sampling, with the real kernel."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from agents import AGENT, STANDINS, await_state, listed_source, lost, plugin, rows_so_far, run_agent
from harness import SECOND, eventually, refused, unavailable
from sampling import FAST, go, stacks_of
from stacks import folded, within

pytestmark = pytest.mark.alone

SPIN = STANDINS / "spin"
NOBODY = 65534


def spin(*arguments, program=SPIN):
    subprocess.run([program, *map(str, arguments)], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)


def named(tmp_path, name):
    """A copy of the program, to tell its samples from all others."""
    return shutil.copy(SPIN, tmp_path / name)


def test_known_shares_show_with_their_callers_and_perf_agrees(sample, server, tmp_path):
    if not shutil.which("perf"):
        unavailable("perf is not installed")
    agent = sample()
    program, data = named(tmp_path, "a-name-longer-than-comm"), tmp_path / "perf.data"
    spin("record", "-q", "-N", "-e", "cpu-clock", "-F", 991, "-g", "-o", data, program, "shares", 4, program="perf")
    agent.stop()

    ours = stacks_of(server, "a-name-longer-than-comm")
    script = subprocess.check_output(["perf", "script", "-i", data, "-F", "ip,sym"], text=True)
    theirs = Counter(
        tuple(line.split(maxsplit=1)[1] for line in reversed(block.strip().splitlines()))
        for block in script.strip().split("\n\n")
    )
    # With 3,000 samples, 5 points are 6 standard deviations.
    assert ours.total() > 3000 and theirs.total() > 3000
    outer = ("main", "(anonymous namespace)::Run", "(anonymous namespace)::Shares")
    for name, share in ("Seventy", 0.7), ("Thirty", 0.3):
        frames = (*outer, f"work::Calls{name}", f"work::{name}")
        assert within(ours, *frames) / ours.total() == pytest.approx(share, abs=0.05)
        assert within(ours, *frames) / ours.total() == pytest.approx(within(theirs, *frames) / theirs.total(), abs=0.05)
    assert set(rows_so_far(server, "SELECT DISTINCT type, unit, value FROM perf_value")) == {
        ("samples", "count", 1),
        ("cpu", "nanoseconds", SECOND // 997),
    }


def test_two_devices_merge_to_the_sum_of_their_samples(allowed, server, start_agent, launch):
    programs = {device: launch(SPIN, "shares", seconds) for device, seconds in (("a", 0.3), ("b", 0.6))}
    agents = [
        start_agent("--url", server.url, "--device", name, *FAST, *plugin("profile", pids=program.pid), spool=name)
        for name, program in programs.items()
    ]
    sampling = "SELECT 1 FROM agent_source WHERE name = 'profile' AND state = 'on' LIMIT 1"
    eventually(lambda: len(rows_so_far(server, sampling)) == 2)
    for program, agent in zip(programs.values(), agents):
        go(program)
        agent.stop()
    a, b = folded(server, "--device", "a"), folded(server, "--device", "b")
    assert a.total() > 100 and b.total() > 200
    assert folded(server, "--all") == a + b
    counts = rows_so_far(server, "SELECT thread_id, count(*) FROM perf_sample GROUP BY 1")
    assert dict(counts) == {programs["a"].pid: a.total(), programs["b"].pid: b.total()}


def test_kernel_frames_lie_inside_their_user_callers(allowed, sample, server, tmp_path):
    if os.geteuid() != 0 and ";" in allowed or re.search("^0+ T vfs_read$", Path("/proc/kallsyms").read_text(), re.M):
        pytest.skip("the kernel hides its stacks or their names")
    agent = sample()
    spin("kernel", 0.4, program=named(tmp_path, "reader"))
    agent.stop()
    stacks = stacks_of(server, "reader")
    inside = [(stack, count) for stack, count in stacks.items() if "vfs_read" in stack and "main" in stack]
    assert sum(count for _, count in inside) > stacks.total() / 2
    assert all(stack.index("main") < stack.index("vfs_read") for stack, _ in inside)
    assert rows_so_far(server, "SELECT DISTINCT file FROM perf_frame WHERE name = 'vfs_read'") == [
        ("[kernel.kallsyms]",)
    ]


def test_libraries_that_are_deleted_stripped_or_have_a_debug_file(sample, server, launch, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root may open a deleted library")
    original = STANDINS / "spin_library.so"
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", original], text=True))[1]
    debug = tmp_path / "debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", original, debug], check=True)
    for name in "split", "bare":
        subprocess.run(["objcopy", "--strip-all", original, tmp_path / f"{name}.so"], check=True)
    other_id = bytes(range(len(build_id) // 2))
    bare = tmp_path / "bare.so"
    bare.write_bytes(bare.read_bytes().replace(bytes.fromhex(build_id), other_id))
    deleted = Path(shutil.copy(original, tmp_path / "deleted.so"))
    programs = [
        launch(named(tmp_path, name), "library", 0.3, tmp_path / f"{name}.so") for name in ("deleted", "split", "bare")
    ]
    # What takes its place would block whoever opens it.
    deleted.unlink()
    os.mkfifo(deleted)
    agent = sample("--plugin", f"profile.debug-dirs={tmp_path}/debug")
    for program in programs:
        go(program)
    agent.stop()

    for name in "deleted", "split":
        stacks = stacks_of(server, name)
        assert within(stacks, "Exported", "(anonymous namespace)::Hidden") > 0.8 * stacks.total()
    symbols = subprocess.check_output(["nm", "-S", original], text=True)
    start = int(re.search(r"(\w+) \w+ t \w+Hidden", symbols)[1], 16)
    stacks = stacks_of(server, "bare")
    assert within(stacks, "Exported", f"bare.so+{start:#x}") > 0.8 * stacks.total()
    assert rows_so_far(server, f"SELECT DISTINCT build_id FROM perf_frame WHERE file = '{bare}'") == [(other_id.hex(),)]


def test_a_container_has_its_own_files_and_its_own_jit_map(sample, server, launch):
    contained = ["unshare", "--mount", "--pid", "--kill-child"]
    if subprocess.run([*contained, "true"], capture_output=True).returncode != 0:
        refused("it may not make namespaces")
    agent = sample()
    script = (
        f"exec 3<{SPIN}; mount -t tmpfs none /tmp; cat <&3 >/tmp/boxed; chmod +x /tmp/boxed; exec /tmp/boxed jit 0.3"
    )
    go(launch(*contained, "sh", "-ec", script))
    agent.stop()
    stacks = stacks_of(server, "boxed")
    assert within(stacks, "main", "(anonymous namespace)::Run", "JS:hot loop") > 0.8 * stacks.total()
    assert rows_so_far(server, "SELECT DISTINCT file FROM perf_frame WHERE name LIKE 'JS:%'") == [("/tmp/perf-1.map",)]


def test_a_jit_that_has_exited_is_named_only_by_a_map_that_can_be_its_own(sample, server, launch, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root may give a file away")
    agent = sample(*plugin("profile", pids=os.getpid(), interval="1h", **{"buffer-kb": 4096}))
    maps = {}
    try:
        for name in "own", "stale", "foreign":
            program = launch(named(tmp_path, name), "jit", 0.2)
            maps[name] = Path(f"/tmp/perf-{program.pid}.map")
            program.communicate("\n")
        os.utime(maps["stale"], (0, 0))
        os.chown(maps["foreign"], NOBODY, NOBODY)
        agent.stop()
    finally:
        for path in maps.values():
            path.unlink()
    stacks = folded(server, "--all")
    assert {stack[0] for stack in stacks} >= set(maps)
    assert {stack[0] for stack in stacks if "JS:hot loop" in stack} == {"own"}


def test_pids_take_in_threads_and_children_that_exit_before_the_poll(sample, server, launch, tmp_path):
    script = f"echo ready; read _; {named(tmp_path, 'child')} thread 0.3 </dev/null >/dev/null; echo done; read _"
    parent = launch("sh", "-c", script)
    agent = sample(*plugin("profile", pids=parent.pid, interval="1h", **{"buffer-kb": 4096}))
    spin("shares", 0.1, program=named(tmp_path, "stranger"))
    go(parent)
    agent.stop()
    stacks = folded(server, "--all")
    assert {stack[0] for stack in stacks} <= {"sh", "child"}
    assert within(stacks, "work::CallsSeventy", "work::Seventy") > 100
    busiest = """SELECT t.thread_name, main.thread_name FROM perf_sample JOIN perf_thread t USING (thread_id)
        JOIN perf_thread main ON main.thread_id = t.process_id GROUP BY t.thread_id ORDER BY count(*) DESC LIMIT 1"""
    assert rows_so_far(server, busiest) == [("spinner", "child")]


def test_the_last_moments_of_a_thread_count_for_its_process(sample, server, launch, tmp_path):
    process = launch(named(tmp_path, "churn"), "churn", 0.5)
    agent = sample(*plugin("profile", pids=process.pid, **{"buffer-kb": 4096}))
    go(process)
    agent.stop()
    assert {stack[0] for stack in folded(server, "--all")} == {"churn"}


def make_cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    try:
        return Path(tempfile.mkdtemp(prefix="fleetprof-test-", dir=next(m[1] for m in mounts if m[2] == "cgroup2")))
    except (OSError, StopIteration):
        pytest.skip("it may not make a cgroup")


def test_a_cgroup_leaves_out_all_else(sample, server, launch, tmp_path):
    group = make_cgroup()
    member = launch(named(tmp_path, "member"), "shares", 0.3)
    try:
        (group / "cgroup.procs").write_text(str(member.pid))
        agent = sample(*plugin("profile", cgroup=group))
        spin("shares", 0.1, program=named(tmp_path, "stranger"))
        go(member)
        agent.stop()
    finally:
        member.kill()
        member.wait()
        group.rmdir()
    stacks = folded(server, "--all")
    assert {stack[0] for stack in stacks} == {"member"} and within(stacks, "work::Seventy") > 100


def test_a_cgroup_that_is_made_anew_is_sampled_again(sample, server, launch):
    member = launch(SPIN, "shares", 60)
    group = make_cgroup()
    try:
        sample(*plugin("profile", cgroup=group))
        group.rmdir()
        group.mkdir()
        (group / "cgroup.procs").write_text(str(member.pid))
        print(file=member.stdin, flush=True)
        eventually(lambda: rows_so_far(server, f"SELECT 1 FROM perf_sample WHERE thread_id = {member.pid} LIMIT 1"))
    finally:
        member.kill()
        member.wait()
        group.rmdir()


def test_each_session_names_its_stacks_once(sample, server, launch):
    program = launch(SPIN, "shares", 60)
    agent = sample("--session-length", "1s", *plugin("profile", pids=program.pid, interval="50ms"))
    print(file=program.stdin, flush=True)
    eventually(lambda: len(rows_so_far(server, "SELECT 1 FROM perf_frame WHERE name = 'work::Seventy' LIMIT 1")) >= 3)
    agent.stop()
    assert lost(server, "undefined_stacks") == 0
    repeated = """SELECT 1 FROM (SELECT group_concat(ip) AS ips FROM perf_callchain GROUP BY callchain_id)
        GROUP BY ips HAVING count(*) > 1"""
    assert rows_so_far(server, repeated) == []


def test_samples_without_room_are_counted(sample, server, launch):
    program = launch(SPIN, "shares", 0.5)
    agent = sample(*plugin("profile", pids=program.pid, **{"buffer-kb": 4}))
    agent.process.send_signal(signal.SIGSTOP)
    go(program)
    agent.process.send_signal(signal.SIGCONT)
    agent.stop()
    dropped = lost(server, "profile_samples_lost")
    assert dropped > 0 and dropped + folded(server, "--all").total() > 400


def test_a_storm_of_forks_costs_no_sample(sample, server):
    agent = sample(*plugin("profile", interval="1h", frequency=19, **{"buffer-kb": 16384}))
    # They all run on one CPU, and so overflow its notes.
    storm = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "sh", "-c", "for _ in $(seq 700); do /bin/true; done"]
    agent.process.send_signal(signal.SIGSTOP)
    subprocess.run(storm, check=True)
    agent.process.send_signal(signal.SIGCONT)
    agent.stop()
    assert lost(server, "profile_notes_lost") > 0 and lost(server, "profile_samples_lost") == 0


def test_a_plain_user_is_told_what_to_change_and_may_sample_its_own_processes(allowed, server, start_agent, launch):
    if os.geteuid() != 0 or Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("it needs root, and kernel.perf_event_paranoid at 2")
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, NOBODY, NOBODY)
        as_nobody = {"user": NOBODY, "executable": shutil.copy(AGENT, name)}
        state, reason = listed_source("profile", *FAST, **as_nobody)
        assert state == "off" and "perf_event_paranoid is 2" in reason and "CAP_PERFMON" in reason
        assert "others' processes" in listed_source("profile", *plugin("profile", pids=os.getpid()), **as_nobody)[1]

        program = launch(shutil.copy(SPIN, name), "thread", 0.3, user=NOBODY)
        flags = [*FAST, *plugin("profile", pids=program.pid)]
        agent = start_agent("--url", server.url, *flags, spool=Path(name, "spool"), **as_nobody)
        assert "user time only" in await_state(server, "profile", "on")["reason"]
        program.communicate("\n")
        agent.stop()
    assert within(folded(server, "--all"), "work::CallsSeventy", "work::Seventy") > 100


def test_a_wrong_target_is_named(allowed, tmp_path):
    assert "is no cgroup" in listed_source("profile", *plugin("profile", cgroup=tmp_path))[1]
    assert "No such file" in listed_source("profile", *plugin("profile", cgroup="no/such"))[1]
    assert listed_source("profile", *plugin("profile", pids=2**31 - 1)) == [
        "failed",
        "none of its pids is a running process",
    ]


@pytest.mark.parametrize("name", ["pprof", "sched", "log"])
def test_they_are_off_until_configured(machine, name):
    assert listed_source(name, *machine.flags) == ["off", f"not configured; {name}.enabled=true turns it on"]


@pytest.mark.parametrize(
    "flags, message",
    [
        (plugin("profile", frequency=0), "profile.frequency: '0' is no whole number from 1 to 1000"),
        (plugin("profile", pids=1, cgroup="a"), "not both"),
        (plugin("sched", events="sched_switch"), "sched.events: 'sched_switch' is not GROUP/NAME"),
        (plugin("sched", duration="1h"), "from 1ms to 10m"),
        (plugin("sched", signal="KILL"), "not USR1 or USR2"),
        (plugin("sched", counter="loadavg"), "one of above and below"),
        (plugin("sched", counter="load", above=1), "one of: cpu.load.total"),
        (plugin("sched", counter="loadavg", above="high"), "sched.above: 'high' is no number"),
        (plugin("log", files="app.log"), "log.files: 'app.log' is no full path"),
        (plugin("log", rate=0), "log.rate"),
    ],
)
def test_wrong_settings_are_refused(flags, message):
    assert message in run_agent("--list-sources", *flags, code=2).stderr
