"""Six devices that run a trainer, with an agent's and an SDK's sessions. Two of the three with build 42 leak."""

import random
import time

from harness import BOOTED, SECOND, blob, gpu_load, gpu_memory, number, record, segment
from leaky_fleet import cpu_load, log_lines

MILLISECOND = SECOND // 1000
LENGTH = 1200
INTERVAL = 5
PID, LOADER = 4242, 4250
THREADS = {PID: (PID, "trainer"), LOADER: (PID, "data-loader"), 900: (900, "metrics"), 310: (310, "journald")}
# By device: its build, and the second from which it leaks so many MiB a second.
DEVICES = {
    "gpu-1": ("41", None, 0),
    "gpu-2": ("41", None, 0),
    "gpu-3": ("41", None, 0),
    "gpu-4": ("42", None, 0),
    "gpu-5": ("42", 900, 6),
    "gpu-6": ("42", 700, 8),
}
STEP_SECONDS = 10
LEAKY_SLICE = "cache_eval_batches"


def app_slices(pid, threads):
    """`threads` maps a tid and a name to slices: a name, a start in ns and a duration."""
    ids = {name: index for index, name in enumerate(sorted({each[0] for own in threads.values() for each in own}))}
    payload = number(1, pid) + b"".join(blob(3, number(1, index) + blob(2, name)) for name, index in ids.items())
    for (tid, thread), own in threads.items():
        lists, before = [], 0
        for name, start, duration in own:
            step, before = start - before, start
            lists.append(number(3, ids[name]) + number(4, step << 1 ^ step >> 63) + number(5, duration) + number(6, 0))
        payload += blob(7, number(1, tid) + blob(2, thread) + b"".join(lists))
    return segment("fleetprof.app", payload)


def switches(cpu, turns):
    """A turn is the ns at which a thread gets the CPU, and its tid. The one before goes to sleep."""
    events, before = [], 0
    for at, tid in turns:
        (pid, name), (_, next_name) = (THREADS.get(each, (0, "swapper")) for each in (before, tid))
        change = blob(1, name) + number(2, before) + number(4, 1) + blob(5, next_name) + number(6, tid)
        head = number(1, at) + number(2, pid) + blob(3, name) + blob(50, number(4, before))
        events.append(blob(2, head + blob(2417, change + number(7, 120))))
        before = tid
    return segment("ftrace-plugin", blob(2, number(1, cpu) + b"".join(events)))


class TracedFleet:
    """Its last samples are of the present."""

    def __init__(self):
        self.start = (int(time.time()) - LENGTH) // STEP_SECONDS * STEP_SECONDS
        self.rng = random.Random(1)

    def ts(self, seconds):
        return (self.start - BOOTED) * SECOND + round(seconds * 1000) * MILLISECOND

    def agent_segments(self, onset, pace):
        for at in range(0, LENGTH + 1, INTERVAL):
            second = self.start - BOOTED + at
            size = round(self.rng.gauss(2000, 4)) + pace * max(0, at - (onset or 0))
            yield gpu_memory(second, {"0": (size + 700, [(PID, size), (900, 400)])}, {PID: "trainer", 900: "metrics"})
            yield gpu_load(second, self.rng.randint(70, 95))
            yield cpu_load(second, self.rng.uniform(30, 45))
            if at % 20 == 0:
                yield log_lines(second, ("I", "trainer", f"step {at // STEP_SECONDS} done"), pid=PID)
            if at == onset:
                yield log_lines(second, ("W", "trainer", "evaluation cache enabled"), pid=PID)

    def sdk_segment(self, onset):
        """A step every ten seconds. It begins two seconds before the leak does, which is then in the leaky slice."""
        main, loader = [], []
        for at in range(8, LENGTH - STEP_SECONDS, STEP_SECONDS):
            leaks = onset is not None and at + 2 >= onset
            parts = [("forward", 0, 1), *[(LEAKY_SLICE, 1, 3)] * leaks, ("backward", 4, 3.5), ("optimizer", 7.5, 1.5)]
            for name, begin, length in [*parts, ("train_step", 0, 9)]:
                main.append((name, self.ts(at + begin), round(length * SECOND)))
            loader.append((f"load batch {at}", self.ts(at + 5), 4 * SECOND))
        return app_slices(PID, {(PID, "trainer"): main, (LOADER, "data-loader"): loader})

    def scheduling(self):
        """In each step, the trainer has CPU 0 for nine seconds and the loader has CPU 1 for four."""
        for at in range(8, LENGTH - STEP_SECONDS, STEP_SECONDS):
            yield switches(0, [(self.ts(at), PID), (self.ts(at + 9), 0)])
            yield switches(1, [(self.ts(at + begin), tid) for begin, tid in [(1, 900), (1.5, 0), (5, LOADER), (9, 0)]])

    def records(self):
        for device, (build, onset, pace) in DEVICES.items():
            sessions = {
                "agent": self.agent_segments(onset, pace),
                "sdk": [
                    segment(
                        "fleetprof.processes", blob(1, number(1, PID) + blob(3, "trainer")), self.start - BOOTED + 8
                    ),
                    self.sdk_segment(onset),
                ],
                "trace": self.scheduling(),
            }
            for name, segments in sessions.items():
                yield record(f"{device}-{name}", 0, segments, close=True, device=device, labels={"build": build})
