"""What trace-cmd records of a real kernel, in an emulated machine, gives trace-cmd's own totals."""

import re
import subprocess
from collections import Counter

import pytest
from harness import ROOT
from shipping import need

WORK = r"""
mount -t tracefs tracefs /sys/kernel/tracing
cat >work <<'END'
exec 3>/sys/kernel/tracing/trace_marker
for i in 1 2 3; do
  (echo -n "a-$i [$i]: b" >/proc/self/comm; n=0; while [ $n -lt 3000 ]; do n=$((n + 1)); done; usleep 9; :) &
done
for i in 1 2 3 4 5; do echo "B|$$|step" >&3; echo "C|$$|depth|$i.5" >&3; usleep 5000; echo "E|$$" >&3; done
wait
echo 3 >/proc/sys/vm/drop_caches; cat /proc/sys/vm/stat_refresh
END
trace-cmd record -C mono -e sched -e power -e workqueue -e task -e irq sh work >&2
cat trace.dat
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    need("trace-cmd"), need("qemu-system-x86_64")
    if subprocess.check_output(["dpkg", "--print-architecture"]) != b"amd64\n":
        pytest.skip("the emulated machine runs this one's programs, and is an x86-64")
    recording = tmp_path_factory.mktemp("trace-cmd") / "trace.dat"
    recording.write_bytes(subprocess.check_output([ROOT / "tests/tools/run-in-guest", WORK, "trace-cmd"]))
    return lambda *flags: subprocess.check_output(["trace-cmd", "report", *flags, recording], text=True)


def totals(profile, event):
    """Of `report --profile`: (task, the event's argument, count, ns)."""
    return [
        (task, argument, int(count), int(total))
        for task, lines in re.findall(r"^(\S.*)\n((?:  .*\n)+)", profile, re.M)
        for argument, count, total in re.findall(rf"Event: {event}:(\w+) \((\d+)\) Total: (\d+)", lines)
    ]


@pytest.mark.parametrize("flags", ["", "-t", "-R -t", "-N -t", "-l -t", "--ts-diff -t", "--raw-ts"], ids=str)
def test_each_form_of_its_report(flags, report, load):
    place = load(report(*flags.split()))
    assert place.sessions()[0]["losses"] == {}
    # Without flags, its times are in microseconds.
    rounding = 0 if flags else 1000

    profile = report("--profile", "-G")
    interrupts, spent = Counter(), Counter()
    for _, name, count, total in totals(profile, "softirq_entry"):
        interrupts[name] += count
        spent[name] += total
    ours = place.sql("s", "SELECT name, count(dur), sum(dur) FROM irq WHERE cat = 'softirq' GROUP BY 1 ORDER BY 1")
    assert ours == [(name, n, pytest.approx(spent[name], abs=n * rounding)) for name, n in sorted(interrupts.items())]

    # Its letter for the kernel's idle state is K.
    sleeps = [each for each in totals(profile, "sched_switch") if each[1] in "SDK"]
    # As in SmartPerf, a thread's last sleep has no end unless the thread runs again.
    woken = "(SELECT min(ts) FROM instant WHERE name = 'sched_wakeup' AND ref = s.itid AND ts > s.ts)"
    dur = f"coalesce(dur, {woken} - ts)"
    states = f"SELECT tid, replace(state, 'I', 'K'), count({dur}), sum({dur}) FROM thread_state s GROUP BY 1, 2"
    ours = {(tid, state): (count, total) for tid, state, count, total in place.sql("s", states)}
    assert len(sleeps) > 5 and interrupts
    for task, state, count, total in sleeps:
        assert ours[int(task.rpartition("-")[2]), state] == (count, pytest.approx(total, abs=count * rounding))

    kernels = report("-N")
    switches = Counter(int(tid) for tid in re.findall(r"sched_switch: .* next_pid=(\d+)", kernels))
    assert dict(place.sql("s", "SELECT tid, count(*) FROM sched_slice JOIN thread USING (itid) GROUP BY 1")) == switches
    work = Counter(re.findall(r"workqueue_execute_start: .* function (\w+)", kernels))
    assert work and dict(place.sql("s", "SELECT name, count(*) FROM callstack GROUP BY 1")) == {**work, "step": 5}
    assert place.sql("s", "SELECT sum(value) FROM counter WHERE name = 'depth'") == [(17.5,)]
    names = {name for (name,) in place.sql("s", "SELECT name FROM thread WHERE name NOTNULL")}
    assert {f"a-{i} [{i}]: b" for i in (1, 2, 3)} <= names <= {"swapper", *re.findall(r"comm=(.*?) \w+=", kernels)}
