"""perf's and hiperf's files, speedscope's and V8's profiles, and nvidia-smi's logs."""

import json
import struct
import subprocess

import pytest
from harness import BINARY, ENVIRONMENT, MIB, SECOND, blob, capture, eventually, gpu_load, number, reference, run
from stacks import folded

TYPES = "SELECT type, unit, count(*), sum(value) FROM perf_value GROUP BY 1"


def as_saved(name):
    """A text as it is, from Windows, and without its last line end."""
    clean = reference(name).read_bytes()
    return clean, b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"), clean.decode().encode("utf-16"), clean.rstrip()


@pytest.mark.parametrize("name", ["perf-data-user-stack", "perf-data-zstd"])
def test_perf_data_loses_no_sample(name, load):
    place = load(reference(f"reports/{name}/a.data").read_bytes())
    assert place.sql("s", "SELECT type, pid, value FROM perf_value") == [
        ("cpu-clock", 640, n) for n in (1000, 2500, 4000)
    ]


def test_an_old_perf_data(route, load):
    path = reference("traces/callgraph-3.8.perf.data")
    route.load(path, "old-perf")
    assert route.place.sql("old-perf", TYPES) == [("cycles", "count", 1768, 291_177_942)]
    assert route.place.sql("old-perf", "SELECT count(DISTINCT pid) FROM perf_value") == [(16,)]


def test_a_cut_perf_data_keeps_its_first_samples(load):
    whole = reference("traces/callgraph-3.8.perf.data").read_bytes()
    place = load(whole[:300_000], code=3)
    assert "is cut" in place.said and 0 < place.sql("s", "SELECT count(*) FROM perf_sample")[0][0] < 1768
    assert "in its header" in load(whole[:150], code=1).said


def hiperf_file():
    """Samples of process 9 in main;draw: one with its stack, and one with a stack from the table."""

    def text(value):
        return struct.pack("<I", len(value) + 1) + value + b"\0"

    def note(kind, body):
        return struct.pack("<IHH", kind, 2, 8 + len(body)) + body

    # IP, TID, TIME, CALLCHAIN and PERIOD, on the monotonic clock.
    attr = struct.pack("<IIQQQ", 1, 112, 0, 0, 1 | 2 | 4 | 32 | 256).ljust(112, b"\0") + bytes(16)
    records = note(9, struct.pack("<QiiQQ3Q", 0x7150, 9, 9, 2 * SECOND, 100, 2, 0x7150, 0x7020))
    records += note(9, struct.pack("<QiiQQ2Q", 0x7150, 9, 9, 3 * SECOND, 11, 0, 2 << 23 | 5))
    records += note(3, struct.pack("<ii8s", 9, 9, b"game"))
    records += note(1, struct.pack("<iiQQQ16s", 9, 9, 0x7000, 0x1000, 0x400, b"/bin/game"))
    symbols = struct.pack("<I", 1) + text(b"/bin/game") + struct.pack("<IQQ", 3, 0x2400, 0x400) + text(b"")
    symbols += struct.pack("<I", 2) + struct.pack("<QI", 0x2400, 0x100) + text(b"main")
    symbols += struct.pack("<QI", 0x2500, 0x100) + text(b"draw")
    stacks = struct.pack("<4IIQIQ", 1, 9, 64, 2, 5, 0x7150 | 6 << 40, 6, 0x7020)
    at = 104 + len(attr) + len(records) + 32
    header = struct.pack("<8s8Q", b"PERFILE2", 104, len(attr), 104, len(attr), 104 + len(attr), len(records), 0, 0)
    header += (1 << 192 | 1 << 197).to_bytes(32, "little")
    return (
        header
        + attr
        + records
        + struct.pack("<4Q", at, len(symbols), at + len(symbols), len(stacks))
        + symbols
        + stacks
    )


def test_hiperfs_data_inside_and_outside_a_capture(load):
    data = hiperf_file()
    section = struct.pack("<8sQ40xI", b"OHOSPROF", 1024 + len(data), 1).ljust(1024, b"\0") + data
    start = bytearray(capture([gpu_load(1, 10)]))
    # The device has slept for half a second.
    struct.pack_into("<Q", start, 84, SECOND // 2)
    for content, first in (data, 2 * SECOND), (bytes(start) + section + capture([gpu_load(9, 20)]), 2.5 * SECOND):
        place = load(content)
        assert folded(place, "--all", value_type="cpu-clock") == {("game", "main", "draw"): 111}
        assert place.sql("s", "SELECT min(timestamp_trace) FROM perf_sample") == [(first,)]
    assert place.sql("s", "SELECT value FROM gpu_utilisation") == [(10,), (20,)]


def test_perf_script_weighs_by_period_and_keeps_events_apart(load):
    for content in as_saved("reports/perf-script-periods/a.txt"):
        place = load(content)
        assert place.sql("s", TYPES) == [("cache-misses", "count", 2, 800), ("cycles", "count", 3, 900_030)]
    assert folded(place, "--all", value_type="cycles") == {
        ("calc", "main", "init"): 30,
        ("calc", "main", "crunch"): 900_000,
    }
    assert run("profile", "--all", *place.where).stdout.startswith("cycles: 900030\n")
    place = load(content[:-12], code=3)
    assert place.sql("s", TYPES)[0] == ("cache-misses", "count", 1, 300)


def test_perf_script_with_spaces_in_names(load):
    place = load(reference("reports/perf-script-spaces/a.txt").read_bytes())
    stacks = {stack[1:]: 0 for stack in folded(place, "--all", value_type="cpu-clock")}
    for stack, count in folded(place, "--all", value_type="cpu-clock").items():
        stacks[stack[1:]] += count
    assert stacks == {("main", "tick", "Grid.step"): 2, ("main", "operator new"): 1, ("main", "tick"): 1}
    assert place.sql("s", "SELECT DISTINCT file FROM perf_frame WHERE name = 'Grid.step'") == [("[JIT app cache]",)]
    assert set(place.sql("s", "SELECT thread_id, thread_name FROM perf_thread")) == {
        (4100, "sim"),
        (4107, "Timer pool 1"),
    }


def test_speedscope(load):
    place = load(reference("traces/evented.speedscope.json").read_bytes())
    assert folded(place, "--all") == {("a", "b", "c"): 5, ("a", "b", "d"): 4, ("a", "b"): 5}
    sampled = json.loads(reference("reports/speedscope-empty-stack/a.json").read_text())
    stacks = {("[unknown]",): 1, ("main", "fit"): 2, ("main", "save"): 1, ("main",): 1}
    assert folded(load(json.dumps(sampled)), "--all") == stacks
    sampled["profiles"][0] |= {"unit": "seconds", "weights": [0.01] * 5}
    place = load(json.dumps(sampled, sort_keys=True))
    assert folded(place, "--all", value_type="time") == {stack: n * SECOND // 100 for stack, n in stacks.items()}


def test_a_v8_profile_with_a_step_back(load):
    place = load(reference("reports/cpuprofile-negative-delta/a.cpuprofile").read_bytes())
    assert folded(place, "--all") == {("main", "parse"): 3, ("main", "draw"): 2}
    assert place.sql("s", "SELECT ts / 1000 - 8000000 FROM perf_value") == [(1000,), (2000,), (1700,), (3000,), (4000,)]


def test_pprof_keeps_what_it_says_of_itself(load):
    texts = ["", "alloc_space", "bytes", "inuse_space", "f", "worker", "io", "size"]
    profile = blob(1, number(1, 1) + number(2, 2)) + blob(1, number(1, 3) + number(2, 2))
    labels = blob(3, number(1, 5) + number(2, 6)) + blob(3, number(1, 7) + number(3, 48))
    profile += blob(2, number(1, 1) + number(2, 900) + number(2, 100) + labels)
    profile += blob(4, number(1, 1) + blob(4, number(1, 1))) + blob(5, number(1, 1) + number(2, 4))
    profile += b"".join(blob(6, text) for text in texts) + number(9, 1_700_000_000 * SECOND) + number(10, 30 * SECOND)
    place = load(profile + blob(11, number(1, 1) + number(2, 2)) + number(12, 4096) + number(14, 1))
    assert run("profile", "--all", *place.where).stdout.startswith("alloc_space: 900")
    assert place.sql("s", "SELECT DISTINCT labels ->> 'worker', labels ->> 'size' FROM perf_value") == [("io", 48)]
    assert place.sql("s", "SELECT value FROM trace_config WHERE key = 'period'") == [("4096",)]
    assert place.sql("s", "SELECT end_ts - start_ts FROM trace_range") == [(30 * SECOND,)]


def test_nvidia_smi_unknown_values_are_no_samples(load):
    for content in as_saved("reports/nvidia-smi-unknown-values/a.csv"):
        place = load(content, env={"TZ": "Asia/Tokyo"})
        assert place.sql(
            "s", "SELECT name, labels, value, unit FROM counter WHERE name != 'gpu.power' ORDER BY 1, time"
        ) == [
            ("gpu.memory.used", "gpu=0", 1024 * MIB, "bytes"),
            ("gpu.memory.used", "gpu=1", 300 * MIB, "bytes"),
            ("gpu.memory.used", "gpu=0", 2048 * MIB, "bytes"),
            ("gpu.utilisation", "gpu=0", 40, "percent"),
            ("gpu.utilisation", "gpu=0", 0, "percent"),
        ]
    assert place.sql("s", "SELECT datetime(min(time), 'unixepoch') FROM counter") == [("2025-03-04 01:00:00",)]


def test_nvidia_smi_processes(load):
    for content in as_saved("reports/nvidia-smi-comma-in-name/a.csv"):
        assert load(content).sql("s", "SELECT pid, process, bytes >> 20 FROM gpu_memory ORDER BY pid, time") == [
            (2200, "/opt/view --features=Fast,Tiles, 7", 512),
            (2200, "/opt/view --features=Fast,Tiles, 7", 768),
            (2300, "python3", 4096),
        ]


def test_nvidia_smi_of_an_h200(load):
    values = dict(
        load(reference("traces/nvidia-smi-h200.csv").read_bytes()).sql("s", "SELECT name, value FROM counter")
    )
    expected = {
        "memory.used": 32_362 * MIB,
        "memory.capacity": 143_771 * MIB,
        "utilisation": 100,
        "temperature": 52,
        "power": 627.4,
    }
    assert {name: values[f"gpu.{name}"] for name in expected} == expected


def test_nvidia_smi_without_units_times_or_a_whole_last_line(load):
    header = "index, memory.used [MiB]\n"
    place = load(f"{header}0, 10\n1, 20\nUnable to determine the device handle\n{header}0, 30\n1, 40", code=3)
    assert "the header's columns" in place.said and "may be cut" in place.said
    query = "SELECT labels, value >> 20, round(time - min(time) OVER ()) FROM counter ORDER BY 2"
    assert place.sql("s", query) == [("gpu=0", 10, 0), ("gpu=1", 20, 0), ("gpu=0", 30, 1)]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_nvidia_smi_as_a_spreadsheet_saves_it(separator, load):
    text = "index|memory.used [MiB]|power.draw [W]\r\n0|10|71,5\r\n1|20|\r\n||\r\n".replace("|", separator)
    assert load(text).sql("s", "SELECT labels, value FROM counter ORDER BY 2") == [
        ("gpu=0", 71.5),
        ("gpu=0", 10 * MIB),
        ("gpu=1", 20 * MIB),
    ]


def test_whole_numbers_in_json_may_have_a_point(load):
    profile = {"type": "sampled", "unit": "none", "samples": [[0.0, 1.0]], "weights": [3.0]}
    frames = [{"name": "main"}, {"name": "work"}]
    place = load(json.dumps({"shared": {"frames": frames}, "profiles": [profile]}))
    assert place.sql("s", "SELECT name FROM perf_frame ORDER BY 1") == [("main",), ("work",)]
    place = load(json.dumps([{"ph": "X", "name": "a", "pid": 7.0, "tid": 8.0, "ts": 1.0, "dur": 1.0}]))
    assert place.sql("s", "SELECT tid FROM callstack JOIN thread ON thread.id = callid") == [(8,)]


def test_nvidia_smi_can_be_followed(server):
    command = [BINARY, "publish", "-", "--follow", "--session", "smi", *server.where]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=ENVIRONMENT, bufsize=0) as publisher:
        publisher.stdin.write(b"timestamp, index, memory.used [MiB]\n")
        for n in 1, 2:
            publisher.stdin.write(f"2025/03/04 10:00:0{n}.000, 0, {n} MiB\n".encode())
            eventually(lambda: server.sessions_so_far() and server.sql("smi", "SELECT count(*) FROM counter") == [(n,)])
    assert publisher.returncode == 0
