"""Scheduler recordings, from a directory that stands in for tracefs and from the real one."""

import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from agents import STANDINS, await_state, listed_source, lost, plugin, rows_so_far, sources
from harness import SECOND, eventually, refused


def switch(second, leaving, coming):
    return (
        f"  task{leaving}-{leaving} ({leaving:7}) [000] d..2. {second:.6f}: sched_switch: prev_comm=task{leaving} "
        f"prev_pid={leaving} prev_prio=120 prev_state=S ==> next_comm=task{coming} next_pid={coming} next_prio=120\n"
    )


@pytest.fixture
def instances(machine):
    directory = machine.root / "sys/kernel/tracing/instances"
    directory.mkdir(parents=True)
    return directory


def recording_in(instances):
    def find():
        try:
            return [file.parent for file in instances.glob("*/tracing_on") if file.read_text() == "1\n"]
        except OSError:
            return []

    return eventually(find)[0]


def await_recording(server, number):
    """Returns why it began."""
    pattern = f"; recording {number} began "
    return eventually(lambda: sources(server).get("sched", {}).get("reason", "").partition(pattern)[2])


def test_a_signal_starts_a_recording_in_an_instance_of_its_own(server, start_agent, machine, instances):
    (instances / "someone-elses").mkdir()
    flags = plugin("sched", duration="10m", events="sched/sched_switch", **{"buffer-kb": 64})
    agent = start_agent("--url", server.url, *machine.flags, *flags, *plugin("sched", events="irq/*"))
    await_state(server, "sched", "on")
    assert [each.name for each in instances.iterdir()] == ["someone-elses"]
    agent.process.send_signal(signal.SIGUSR1)
    instance = recording_in(instances)
    written = {name: (instance / name).read_text().split() for name in ("set_event", "buffer_size_kb", "trace_clock")}
    assert written == {"set_event": ["sched:sched_switch", "irq:*"], "buffer_size_kb": ["64"], "trace_clock": ["boot"]}
    # More than one segment holds.
    lines = [switch(100 + i / 1000, 7 + i % 2, 8 - i % 2) for i in range(3000)]
    (instance / "trace").write_text("# entries-in-buffer/entries-written: 3000/3002   #P:2\n" + "".join(lines))
    for cpu, dropped in ("cpu0", 5), ("cpu1", 30):
        stats = f"entries: 1500\noverrun: 1\ncommit overrun: 0\nbytes: 99\ndropped events: {dropped}\nread events: 0\n"
        machine.write(instance / "per_cpu" / cpu / "stats", stats)
    agent.stop()
    assert [each.name for each in instances.iterdir()] == ["someone-elses"]
    assert rows_so_far(server, "SELECT count(*), min(ts), sum(dur) FROM sched_slice") == [
        (3000, 100 * SECOND, 2999 * 10**6)
    ]
    assert lost(server, "kernel_events_lost") == 37


def test_a_schedule_repeats(server, start_agent, machine, instances):
    start_agent("--url", server.url, *machine.flags, *plugin("sched", every="1s", duration="100ms"))
    began = "SELECT reason FROM agent_source WHERE name = 'sched' AND reason LIKE '%began on schedule'"
    assert len(set(eventually(lambda: len(rows := rows_so_far(server, began)) > 1 and rows))) > 1


def test_a_counter_starts_one_recording_each_time_it_crosses(server, start_agent, machine, instances):
    def available(kilobytes):
        machine.write("proc/meminfo", f"MemTotal: 9000 kB\nMemFree: 1 kB\nMemAvailable: {kilobytes} kB\n")
        seen = "SELECT value FROM track_sample JOIN track t ON t.id = track_id WHERE name = 'sys.mem.avaiable'"
        # Enough polls of the memory plugin that the faster one has seen it too.
        eventually(lambda: rows_so_far(server, seen).count((kilobytes,)) > 5)

    machine.write("proc/meminfo", "MemAvailable: 5000 kB\n")
    flags = plugin("sched", counter="sys.mem.avaiable", below=1000, duration="1ms", cooldown=0, interval="10ms")
    start_agent("--url", server.url, *machine.flags, *flags)
    assert "recording" not in await_state(server, "sched", "on")["reason"].split(", for ")[1]
    available(900)
    assert await_recording(server, 1) == "as sys.mem.avaiable is 900"
    available(2000)
    available(700)
    assert await_recording(server, 2) == "as sys.mem.avaiable is 700"


def test_a_counter_that_crosses_during_a_recording_starts_another(server, start_agent, machine, instances):
    counter = machine.write("level", "0\n")
    flags = plugin("sched", every="1h", counter=counter, above=5, duration="4s", interval="10ms")
    start_agent("--url", server.url, *machine.flags, *flags)
    recording_in(instances)
    machine.write("level", "9\n")
    time.sleep(2)
    machine.write("level", "0\n")
    assert await_recording(server, 2) == f"as {counter} is 9"


def test_signals_that_start_nothing_are_ignored_but_not_by_children(server, start_agent, machine, instances):
    agent = start_agent("--url", server.url, *machine.flags, *plugin("sched", every="1h", duration="10m"))
    recording_in(instances)
    threads = Path(f"/proc/{agent.process.pid}/task").iterdir()
    (child,) = [pid for thread in threads for pid in (thread / "children").read_text().split()]
    ignored = Path(f"/proc/{child}/status").read_text().partition("SigIgn:")[2].split()[0]
    for number in signal.SIGUSR1, signal.SIGUSR2:
        assert not int(ignored, 16) & 1 << number - 1
        agent.process.send_signal(number)
    agent.stop()


def test_a_gpu_counter_starts_a_recording(server, start_agent, machine, instances):
    load = "sys/class/devfreq/gpufreq/gpu_scene_aware/utilisation"
    machine.write(load, "20\n")
    flags = plugin("sched", counter="gpu.utilisation", above=90, duration="1ms")
    start_agent("--url", server.url, *machine.flags, *flags)
    assert "recording" not in await_state(server, "sched", "on")["reason"].split(", for ")[1]
    machine.write(load, "95\n")
    assert await_recording(server, 1) == "as gpu.utilisation is 95"


def test_what_a_crash_left_goes_at_the_next_start_but_not_while_in_use(server, start_agent, machine, instances):
    flags = [*machine.flags, *plugin("sched", every="1h", duration="10m")]
    agent = start_agent("--url", server.url, *flags)
    instance = recording_in(instances)
    assert listed_source("sched", *flags)[0] == "on" and list(instances.iterdir()) == [instance]
    agent.kill()
    assert listed_source("sched", *flags)[0] == "on" and list(instances.iterdir()) == []


def test_without_tracefs_it_says_how_to_mount_it(machine):
    state, reason = listed_source("sched", *machine.flags, *plugin("sched", every="1m"))
    assert (state, reason) == (
        "off",
        f"tracefs is not mounted; mount -t tracefs nodev {machine.root}/sys/kernel/tracing",
    )


def test_no_slice_lasts_from_one_recording_into_the_next(by_import, tmp_path):
    for name, second in ("first", 10), ("second", 500):
        (tmp_path / name).write_text(switch(second, 7, 8) + switch(second + 1, 8, 7) + "# end of recording\n")
    by_import.load(tmp_path, "two-recordings")
    durations = "SELECT ts / 1000000000, dur / 1000000000 FROM sched_slice ORDER BY ts"
    assert by_import.place.sql("two-recordings", durations) == [(10, 1), (11, None), (500, 1), (501, None)]
    assert by_import.place.sql("two-recordings", "SELECT max(dur) FROM thread_state") == [(SECOND,)]


@pytest.fixture
def tracefs(tmp_path):
    """The real one, in a mount namespace that a process of the test's holds."""
    script = f"mount -t tracefs nodev {tmp_path} && echo mounted && read _"
    with subprocess.Popen(
        ["unshare", "--mount", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if holder.stdout.readline() != b"mounted\n":
            (refused if "tracefs" in Path("/proc/filesystems").read_text() else pytest.skip)("it may not mount tracefs")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


@pytest.mark.alone
def test_the_real_scheduler_is_recorded_in_boot_time(server, start_agent, tracefs, tmp_path):
    program = shutil.copy(STANDINS / "spin", tmp_path / "a-name-longer-than-comm")
    agent = start_agent("--url", server.url, *plugin("sched", tracefs=tracefs, every="1h", duration="10m"))
    await_recording(server, 1)
    instance = recording_in(tracefs / "instances")
    before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    with subprocess.Popen([program, "shares", "0.2"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: rows_so_far(server, f"SELECT 1 FROM process_identity WHERE pid = {process.pid}"))
    after = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    agent.stop()
    eventually(lambda: not instance.exists())
    ran = f"SELECT min(ts), max(ts), sum(dur), name FROM sched_slice JOIN thread USING (itid) WHERE tid = {process.pid}"
    ((first, last, total, name),) = rows_so_far(server, ran)
    assert before < first < last < after and 0.19 * SECOND < total < after - before
    assert name == "a-name-longer-than-comm"


def test_a_real_buffer_that_fills_counts_what_it_drops(server, start_agent, tracefs):
    flags = plugin("sched", tracefs=tracefs, every="1h", duration="10m", **{"buffer-kb": 4})
    agent = start_agent("--url", server.url, *flags)
    await_recording(server, 1)
    for _ in range(2000):
        time.sleep(1e-5)
    agent.stop()
    assert lost(server, "kernel_events_lost") > 1000 and lost(server, "unreadable_lines") == 0


def test_a_real_instance_goes_with_a_killed_agent(server, start_agent, tracefs):
    assert (
        "no event sched:nothing" in listed_source("sched", *plugin("sched", tracefs=tracefs, events="sched/nothing"))[1]
    )
    agent = start_agent("--url", server.url, *plugin("sched", tracefs=tracefs, every="1h", duration="10m"))
    await_recording(server, 1)
    instance = recording_in(tracefs / "instances")
    agent.kill()
    eventually(lambda: not instance.exists())
