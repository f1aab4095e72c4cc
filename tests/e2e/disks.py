"""Sessions that take space, and what may happen to the disk under them."""

import contextlib
import os
import random
import subprocess
from pathlib import Path

from harness import BUILD, blob, number, record, refused, segment

KIB = 1 << 10


def noise(session, sequence, kib):
    """Text that packs to about that size."""
    return random.Random(f"{session}/{sequence}").randbytes(kib * KIB).hex()


def noisy_segment(session, sequence, kib):
    return segment("hilog-plugin", blob(1, blob(2, noise(session, sequence, kib)) + number(3, 1)), sequence + 1)


def noisy(session, records=2, kib=100, close=True, **header):
    return [
        record(session, n, [noisy_segment(session, n, kib)], close and n == records - 1, **header)
        for n in range(records)
    ]


def holds_noise(place, session, records=2, kib=100):
    return place.sql(session, "SELECT context FROM log") == [(noise(session, n, kib),) for n in range(records)]


def size_of(directory):
    total = 0
    for path in Path(directory).rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def contents(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def flip(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))


@contextlib.contextmanager
def small_disk(directory, mib):
    """A tmpfs that lasts as long as the process that mounted it. Gives its path."""
    directory.mkdir()
    script = f'mount -t tmpfs -o size={mib}m small "$0" && echo mounted && exec cat'
    command = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"]), "sh", "-c", script, directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            refused("the kernel does not let this user mount a tmpfs")
        yield Path(f"/proc/{holder.pid}/root{directory}")


def fill_up(disk, leave_mib):
    """Returns the file that takes the rest."""
    ballast = disk / "ballast"
    with open(ballast, "ab", buffering=0) as file, contextlib.suppress(OSError):
        while (room := os.statvfs(disk)).f_bavail * room.f_frsize > leave_mib << 20:
            file.write(bytes(64 * KIB))
    return ballast


class PowerSupply:
    """Knows what a server with `environment` has synced."""

    def __init__(self, journal):
        self.journal, self.synced = journal, {}
        self.environment = {"LD_PRELOAD": str(BUILD / "standins/sync_journal.so"), "SYNC_JOURNAL": str(journal)}

    def cut(self, directory, rng):
        """Takes from each of RocksDB's files all or some of what was not synced. Returns how many bytes that were."""
        for line in self.journal.read_text().splitlines():
            size, inode, name = line.split(" ", 2)
            self.synced[name, int(inode)] = max(self.synced.get((name, int(inode)), 0), int(size))
        self.journal.write_text("")
        lost = 0
        for path in (each for pattern in ("*.log", "*.sst", "MANIFEST-*") for each in directory.rglob(pattern)):
            key, size = (str(path), path.stat().st_ino), path.stat().st_size
            synced = min(self.synced.get(key, 0), size)
            self.synced[key] = rng.choice([synced, rng.randint(synced, size)])
            os.truncate(path, self.synced[key])
            lost += size - self.synced[key]
        return lost
