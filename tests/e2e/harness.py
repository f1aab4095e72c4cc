"""Runs the real binary, and writes captures with an encoder of its own."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import socket
import struct
import subprocess
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from sanitizers import SANITIZER

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / (f"build-{SANITIZER}" if SANITIZER else "build")
BINARY = BUILD / "fleetprof"
DATA = Path(os.environ.get("FLEETPROF_TEST_DATA", ROOT.parent / "shared/data"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("FLEETPROF_", "AWS_"))}
# No test may use this machine's own keys.
ENVIRONMENT.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)
# Keeps the tests' agents from naming this machine.
RUN_DIRECTORY = tempfile.TemporaryDirectory(prefix="fleetprof-run-")
ENVIRONMENT["FLEETPROF_RUN_DIR"] = RUN_DIRECTORY.name
CAP_SYS_ADMIN = 21
SECOND = 10**9
MIB = 1 << 20
# The wall time of the boot of the devices in hand-made captures.
BOOTED = 1_700_000_000
# The second of such a device at which the tests began, and the flag that keeps its gauges current while they run.
PRESENT = int(time.time()) - BOOTED
LONG_GAUGES = ("--gauge-lifetime", "24h")


def unavailable(reason):
    if os.environ.get("FLEETPROF_TEST_REQUIRE_ALL") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def refused(reason):
    """For what a kernel may deny a test. Root outside a container is denied nothing, so then `.ci/run` fails."""
    capabilities = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    is_host_user = Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]
    (unavailable if is_host_user and capabilities >> CAP_SYS_ADMIN & 1 else pytest.skip)(reason)


def reference(name):
    if not (DATA / name).exists():
        unavailable(f"the reference data is not in {DATA}")
    return DATA / name


def run(*arguments, code=0, env=None, **options):
    done = subprocess.run(
        [BINARY, *map(str, arguments)], capture_output=True, timeout=300, env={**ENVIRONMENT, **(env or {})}, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.stderr
    return done


def eventually(check, seconds=90):
    """Returns the first result of `check` that is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def locked(path):
    """Keeps out the other processes that run tests."""
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


# Held until the process ends, since a test may stop a server and start it again.
PORT_CLAIMS = []


def free_ports(count):
    """The first of `count` free neighbours, below the range that the kernel hands out by itself. No other process that
    runs tests is given them."""

    def claim(port):
        PORT_CLAIMS.append(socket.socket(socket.AF_UNIX))
        with socket.socket() as probe:
            try:
                PORT_CLAIMS[-1].bind(f"\0fleetprof-tests-port-{port}")
                probe.bind(("127.0.0.1", port))
            except OSError:
                PORT_CLAIMS.pop().close()
                return False
        return True

    return next(first for first in range(21000, 30000, count) if all(map(claim, range(first, first + count))))


def fetch(url, body=None):
    """The status and the body."""
    try:
        with urllib.request.urlopen(url, body, timeout=120) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


class Place:
    """Where sessions can be queried: `where` is --data DIR or --url URL."""

    def __init__(self, *where):
        self.where = where

    def sql(self, session, query):
        answer = json.loads(run("sql", query, "--session", session, "--format", "json", *self.where).stdout)
        return [tuple(row) for row in answer["rows"]]

    def sessions(self):
        return json.loads(run("sessions", "--format", "json", *self.where).stdout)["sessions"]

    def digests(self, session):
        """A hash of the rows of each table that has any; the views follow from them."""
        names = [
            name for (name,) in self.sql(session, "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
        ]
        filled = self.sql(session, " UNION ALL ".join(f"SELECT '{n}' WHERE EXISTS (SELECT * FROM {n})" for n in names))
        return {
            name: hashlib.sha256(repr(self.sql(session, f"SELECT * FROM {name}")).encode()).hexdigest()
            for (name,) in filled
        }


class Server(Place):
    """A serve, worker or query process on a free port."""

    def __init__(self, *arguments, port=0):
        self.arguments = [*map(str, arguments), "--listen", f"127.0.0.1:{port}"]
        self.start()

    def start(self):
        self.process = subprocess.Popen([BINARY, *self.arguments], stdout=subprocess.PIPE, env=ENVIRONMENT)
        with self.process.stdout as said:
            self.url = said.readline().decode().removeprefix("listening on ").strip()
        assert self.url.startswith("http://127.0.0.1:")
        self.where = ("--url", self.url)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(60) == 0

    def get(self, path, status=200, **parameters):
        code, body = fetch(f"{self.url}{path}?{urllib.parse.urlencode(parameters, doseq=True)}")
        assert code == status, body
        return json.loads(body)

    def sql(self, session, query):
        code, body = fetch(f"{self.url}/api/v1/sql?wait=30", json.dumps({"session": session, "sql": query}).encode())
        assert code == 200 and json.loads(body)["complete"], body
        return [tuple(row) for row in json.loads(body)["rows"]]

    def sessions_so_far(self):
        """Whether or not the list is complete."""
        return self.get("/api/v1/sessions")["sessions"]

    def append(self, *records):
        code, body = fetch(f"{self.url}/api/v1/records", b"".join(blob(1, record) for record in records))
        assert code == 200, body

    def metrics(self):
        """By series, as written."""
        lines = fetch(f"{self.url}/metrics")[1].decode().split("\n")
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line[:1] not in "#"}


def varint(value):
    value &= (1 << 64) - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def number(field, value):
    return varint(field << 3) + varint(value)


def blob(field, value):
    value = value.encode() if isinstance(value, str) else value
    return varint(field << 3 | 2) + varint(len(value)) + value


def segment(plugin, payload, second=1):
    return blob(1, plugin) + blob(3, payload) + number(5, BOOTED + second)


def gpu_memory(second, gpus, names=None):
    """`gpus` maps a name to its total and a list of (pid, size), in MiB."""
    payload = b"".join(blob(1, number(1, pid) + blob(2, name)) for pid, name in (names or {}).items())
    for gpu, (total, contexts) in gpus.items():
        listed = b"".join(blob(3, number(2, pid) + number(3, pid) + number(4, size * MIB)) for pid, size in contexts)
        payload += blob(7, blob(1, gpu) + number(2, total * MIB) + listed)
    return segment("memory-plugin", payload, second)


def gpu_load(second, percent):
    return segment("gpu-plugin", number(1, second * 1000) + number(2, percent), second)


def capture(segments, finished=True):
    body = b"".join(struct.pack("<I", len(each)) + each for each in segments)
    header = struct.pack("<8sQ44xQQ", b"OHOSPROF", 1024 + len(body) * finished, SECOND, (BOOTED + 1) * SECOND)
    return header.ljust(1024, b"\0") + body


def segments_of(path):
    data, place, segments = path.read_bytes(), 1024, []
    while place < len(data):
        (size,) = struct.unpack_from("<I", data, place)
        segments.append(data[place + 4:place + 4 + size])
        place += 4 + size
    return segments


def record(session, sequence, segments, close=False, device="phone", labels=None):
    clocks = number(1, SECOND) + number(2, (BOOTED + 1) * SECOND)
    labelled = b"".join(blob(4, blob(1, key) + blob(2, value)) for key, value in (labels or {}).items())
    header = blob(1, session) + blob(2, "1") + blob(3, device) + labelled + blob(5, clocks)
    return (
        number(1, 1)
        + blob(2, header)
        + number(3, sequence)
        + b"".join(blob(4, blob(1, each)) for each in segments)
        + number(5, close)
    )
