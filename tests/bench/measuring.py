"""What the benchmarks share: programs, servers, clocks and the report."""

import contextlib
import http.client
import json
import math
import os
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
FLEETPROF = ROOT / "build/fleetprof"
FLEET_BENCH = ROOT / "build/fleet-bench"

Result = TypeVar("Result")


def call(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def require(holds: object, otherwise: str) -> None:
    """A quick wrong answer is no figure."""
    if not holds:
        sys.exit(f"the benchmark is void: {otherwise}")


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def seconds_until(is_done: Callable[[], bool], pause: float = 0.2, longest: float = 600) -> float:
    start = time.monotonic()
    while not is_done():
        require(time.monotonic() - start < longest, "what it waits for never happened")
        time.sleep(pause)
    return time.monotonic() - start


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


@dataclass
class Usage:
    seconds: float
    cpu_seconds: float
    rss_mb: float


def measure(*command: object) -> Usage:
    words = list(map(str, command))
    start = time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ, file_actions=quiet), 0)
    require(status == 0, f"{' '.join(words)} failed")
    return Usage(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def cpu_seconds(pid: int) -> float:
    """From the process's CPU clock, which is exact; /proc has only ticks."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def size_mb(directory: Path) -> float:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()) / 1e6


class Client:
    """One connection, for one thread."""

    def __init__(self, url: str) -> None:
        self.connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=600)

    def fetch(self, path: str, body: object = None) -> bytes:
        if body is None:
            self.connection.request("GET", path)
        else:
            self.connection.request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"})
        reply = self.connection.getresponse()
        content = reply.read()
        require(reply.status == 200, f"{path} gave {content[:300]!r}")
        return content


@dataclass
class Server:
    process: "subprocess.Popen[str]"
    url: str

    def get(self, path: str) -> Any:
        return json.loads(Client(self.url).fetch(path))

    def partitions(self, replica: str = "default") -> list[dict[str, Any]]:
        return [each for each in self.get("/api/v1/status?quick=true")["partitions"] if each["replica"] == replica]

    def has_read_all(self, replica: str = "default", workers: int = 1) -> bool:
        partitions = self.partitions(replica)
        return all(each["lag"] == 0 for each in partitions) and len({each["worker"] for each in partitions}) == workers


@contextlib.contextmanager
def serving(*command: object) -> Iterator[Server]:
    arguments = [*map(str, command), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout is not None
            announced = process.stdout.readline()
            require(announced, f"{' '.join(arguments)} did not start")
            yield Server(process, announced.split()[-1])
        finally:
            process.kill()


@contextlib.contextmanager
def running_kafka(directory: Path, port: int, nodes: int = 1) -> Iterator[str]:
    try:
        yield call(ROOT / "deploy/kafka/start", "--nodes", nodes, "--port", port, "--dir", directory).split()[-1]
    finally:
        call(ROOT / "deploy/kafka/stop", "--dir", directory, "--wipe")


@dataclass
class Bench:
    """One run: where its files are, and what became of its targets."""

    captures: Path
    scratch: Path
    runs: int
    missed: int = 0

    def capture(self, workload: str, megabytes: int) -> Path:
        path = self.captures / f"{workload}{megabytes}.htrace"
        if not path.exists():
            print(f"generating {path}", file=sys.stderr)
            call(ROOT / "tests/tools/make-capture", workload, path.with_suffix(".partial"), f"--mb={megabytes}")
            path.with_suffix(".partial").rename(path)
        return path

    def against(self, figure: float, target: float, form: str, at_least: bool = False) -> str:
        """A cell with the figure, and its target if it misses that."""
        if figure >= target if at_least else figure <= target:
            return form.format(figure)
        self.missed += 1
        return f"{form.format(figure)} (target: {form.format(target)})"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
