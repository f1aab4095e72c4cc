"""A seeded fleet whose GPU memory is noisy, has start-ups and large steady holders, and leaks in one process."""

import random
import struct
import time
from dataclasses import dataclass

from harness import BOOTED, MIB, blob, gpu_load, gpu_memory, number, record, segment

INTERVAL = 30
SAMPLES_PER_SESSION = 30
SESSIONS = 4
SAMPLES = SESSIONS * SAMPLES_PER_SESSION
CAPACITY_MIB = 48 * 1024
SERVICES = ["compositor", "transcoder", "thumbnailer", "speech-to-text", "embedder", "ocr-worker", "jupyter"]


@dataclass
class Leak:
    device: str = "gpu-137"
    process: str = "tile-renderer"
    pid: int = 4242
    first_sample: int = 70
    mib_per_sample: int = 120
    base_mib: int = 900


def cpu_load(second, percent):
    return segment("cpu-plugin", blob(1, number(5, 1)) + b"\x31" + struct.pack("<d", percent), second)


def log_lines(second, *lines, pid=77):
    """Each is (level, tag, message)."""
    detail = number(1, BOOTED + second) + number(3, pid) + number(4, pid)
    payload = b"".join(
        blob(1, blob(1, detail + number(5, ord(level)) + blob(6, tag)) + blob(2, message))
        for level, tag, message in lines
    )
    return segment("hilog-plugin", payload, second)


def steady(rng, mib):
    return [round(mib * rng.gauss(1, 0.01)) for _ in range(SAMPLES)]


def cache(rng, mib):
    """Fills, and is emptied again and again."""
    period, phase = rng.randint(8, 20), rng.randrange(20)
    return [round(mib * (1 + (sample + phase) % period / period)) for sample in range(SAMPLES)]


def start_up(rng, mib):
    """Starts at any time, takes its memory within a minute, and may exit. None while it does not run."""
    start = rng.randrange(SAMPLES)
    end = start + rng.randint(10, SAMPLES)
    return [
        round(size * min(1, (sample - start + 1) / 3)) if start <= sample < end else None
        for sample, size in enumerate(steady(rng, mib))
    ]


class LeakyFleet:
    """Its last samples are of the present."""

    def __init__(self, devices, seed):
        self.leak = Leak()
        self.start = (int(time.time()) // INTERVAL - SAMPLES + 1) * INTERVAL
        self.rng = random.Random(seed)
        self.processes = {f"gpu-{index:03}": self.make_processes() for index in range(devices)}
        leak = self.leak
        self.processes[leak.device][leak.pid] = (
            leak.process,
            [
                size + leak.mib_per_sample * max(0, sample - leak.first_sample)
                for sample, size in enumerate(steady(self.rng, leak.base_mib))
            ],
        )

    def time_of(self, sample):
        return self.start + sample * INTERVAL

    def make_processes(self):
        """By pid, a name and the MiB at each sample."""
        rng = self.rng
        made = [(name, rng.choice([steady, cache])(rng, rng.randint(100, 1500))) for name in rng.sample(SERVICES, 3)]
        if rng.random() < 0.2:
            made.append(("model-server", steady(rng, rng.randint(16_000, 36_000))))
        made += [("batch-job", start_up(rng, rng.randint(500, 4000))) for _ in range(rng.randint(0, 2))]
        return dict(zip(rng.sample(range(5000, 60000), len(made)), made))

    def labels_of(self, device):
        index = int(device.removeprefix("gpu-"))
        return {"build": str(41 + index % 2), "site": ["oslo", "lima", "pune"][index % 3]}

    def segments_of(self, device, sample, load):
        second, processes = self.time_of(sample) - BOOTED, self.processes[device]
        held = [(pid, sizes[sample]) for pid, (_, sizes) in processes.items() if sizes[sample] is not None]
        names = {pid: processes[pid][0] for pid, _ in held}
        yield gpu_memory(second, {"0": (300 + sum(size for _, size in held), held)}, names)
        yield segment("fleetprof.gpu", blob(1, blob(1, "0") + number(5, CAPACITY_MIB * MIB)), second)
        yield gpu_load(second, load + self.rng.randint(-8, 8))
        yield cpu_load(second, load / 2 + self.rng.uniform(-3, 3))
        if device == self.leak.device and sample == self.leak.first_sample:
            yield log_lines(second, ("I", "config", "reloaded settings"), ("E", "tiles", "eviction thread exited"))

    def records_of(self, device):
        load = self.rng.randint(10, 90)
        for session in range(SESSIONS):
            samples = range(session * SAMPLES_PER_SESSION, (session + 1) * SAMPLES_PER_SESSION)
            segments = [each for sample in samples for each in self.segments_of(device, sample, load)]
            yield record(f"{device}-{session}", 0, segments, close=True, device=device, labels=self.labels_of(device))

    def send_to(self, server):
        server.append(*(each for device in self.processes for each in self.records_of(device)))
        assert server.get("/api/v1/devices", wait="2m")["complete"]
