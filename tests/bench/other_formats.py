"""What it costs to import the files of other tools."""

import json
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from decoding import best_of, time_import
from measuring import Bench, measure, print_header, print_row

MAX_RSS_MB = 300
TIMES_PYTHON = 3


def calls(count: int) -> Iterator[tuple[float, float]]:
    """Start and duration in microseconds, each parent after its seven children."""
    for n in range(count):
        start = 2_736_053_035 + n // 8 * 10
        yield (start + 0.125, 9.5) if n % 8 == 7 else (start + 1.25 + n % 8, 0.875)


def like_viztracer(count: int) -> Iterator[bytes]:
    yield b'{"traceEvents": ['
    for n, (ts, dur) in enumerate(calls(count)):
        event = {
            "pid": 7541,
            "tid": 7541,
            "ts": ts,
            "ph": "X",
            "cat": "fee",
            "dur": dur,
            "name": f"f{n % 50} (app.py:2)",
        }
        yield json.dumps(event).encode() + b", "
    yield b"{}]}"


def like_pytorch(count: int) -> Iterator[bytes]:
    yield b'{"traceEvents": [\n'
    for n, (ts, dur) in enumerate(calls(count)):
        args = {
            "External id": n,
            "Sequence number": n // 8,
            "Fwd thread id": 0,
            "Record function id": 0,
            "Ev Idx": n,
            "Input type": ["float", "float"],
            "Input Dims": [[4, 16], [16, n % 9]],
            "Input Strides": [[16, 1], [1, 16]],
        }
        event = {
            "ph": "X",
            "cat": "cpu_op",
            "name": f"aten::op{n % 50}",
            "pid": 7,
            "tid": 7,
            "ts": ts,
            "dur": dur,
            "args": args,
        }
        yield b"  " + json.dumps(event).encode() + b",\n"
    yield b"{}]}"


def like_perfetto(count: int) -> Iterator[bytes]:
    """Instants on one track, with times as fixed-width varints."""
    event = b"\x5a\x2e\x48\x03\x58\x01\xba\x01\x27" + b"RenderFrameHostImpl::DidCommitNavigate."
    for n in range(count):
        time = bytes(n * 1000 >> shift & 127 | (128 if shift < 35 else 0) for shift in range(0, 42, 7))
        yield b"\x0a\x39\x40" + time + b"\x50\x01" + event


def like_perf(count: int) -> Iterator[bytes]:
    """From a pipe, with stacks of 24 frames."""
    yield b"PERFILE2" + struct.pack("<QIHHIIQQQ", 16, 64, 0, 120, 1, 112, 0, 0, 1 | 2 | 4 | 32 | 256) + bytes(80)
    stacks = [struct.pack("<25Q", 24, *(0x400000 + (n >> depth) * 16 for depth in range(24))) for n in range(5000)]
    for n in range(count):
        yield struct.pack("<IHHQiiQQ", 9, 2, 240, 0x400000, 7, 7, n * 250_000, 250_000) + stacks[n % 5000]


# With the number of events in about 1 GB.
WRITERS: dict[str, tuple[Callable[[int], Iterator[bytes]], int]] = {
    "JSON like viztracer's": (like_viztracer, 8_800_000),
    "JSON like PyTorch's": (like_pytorch, 3_000_000),
    "Perfetto": (like_perfetto, 17_000_000),
    "perf.data": (like_perf, 4_200_000),
}


def write(path: Path, pieces: Iterator[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(pieces)
    return path


def imports(bench: Bench) -> None:
    print_header("Format", "File", "Import", "Peak RSS", "A tenth of it: times as fast as `json.load`")
    for name, (writer, count) in WRITERS.items():
        path = write(bench.scratch / "file", writer(count))
        size, (ours, _) = path.stat().st_size, time_import(bench, path)
        ratio = ""
        if name.startswith("JSON"):
            write(path, writer(count // 10))
            # Without the time that Python takes to free it all.
            load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
            python = best_of([measure(sys.executable, "-c", load, path) for _ in range(bench.runs)])
            ratio = bench.against(
                python.seconds / time_import(bench, path)[0].seconds, TIMES_PYTHON, "{:.1f}", at_least=True
            )
        print_row(
            name,
            f"{size / 1e6:.0f} MB",
            f"{ours.seconds:.1f} s",
            bench.against(ours.rss_mb, MAX_RSS_MB, "{:.0f} MB"),
            ratio,
        )
