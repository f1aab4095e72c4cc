"""Holds processes to a cap on memory, and a block of a test to one on time."""

import contextlib
import re
import threading
import time
from pathlib import Path

from sanitizers import SANITIZER


def peak_mib(process):
    """0 once it has ended."""
    with contextlib.suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    return 0


@contextlib.contextmanager
def capped(*servers, mib, seconds):
    """Kills a server as soon as it passes either, as a cgroup and a watchdog would."""
    if SANITIZER:
        mib, seconds = mib * 20, seconds * 20
    ending, excesses, deadline = threading.Event(), [], time.monotonic() + seconds

    def watch():
        while not ending.wait(0.02) and not excesses:
            excesses.extend(f"{peak:.0f} MiB" for each in servers if (peak := peak_mib(each.process)) > mib)
            excesses.extend([f"over {seconds} s"] * (time.monotonic() > deadline))
        for each in servers if excesses else ():
            each.process.kill()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ending.set()
        watcher.join()
        assert excesses == []
