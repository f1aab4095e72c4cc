"""Whose data it is: copies of captures, their devices, labels and clocks, and machines with one name."""

import json
import struct
import time

import pytest
from agents import Machine, counting, points, run_agent, series
from conftest import Route, create_topics
from harness import BOOTED, SECOND, Place, blob, capture, eventually, fetch, gpu_load, number, run


def loads(*values, first=1):
    return capture([gpu_load(second, value) for second, value in enumerate(values, first)])


@pytest.fixture(params=["import", "serve", "kafka"])
def way(request, start, tmp_path):
    """A route to an empty store."""
    data = ["--data", tmp_path / "d"]
    if request.param == "import":
        return Route(Place(*data), "import", *data)
    topics = create_topics(request.getfixturevalue("brokers"), 3) if request.param == "kafka" else []
    server = start("serve", *data, *topics)
    return Route(server, "publish", "--wait", *(topics or server.where))


@pytest.fixture
def send(way, tmp_path):
    def send_bytes(name, content, *flags, code=0):
        (tmp_path / name).write_bytes(content)
        return run(*way.command, tmp_path / name, *flags, code=code)

    return send_bytes


def all_loads(place, *selectors):
    query = "SELECT value FROM gpu_utilisation"
    answer = json.loads(run("sql", query, *selectors, "--each-session", "--format", "json", *place.where).stdout)
    return sorted(row[-1] for row in answer["rows"])


def origins(place):
    return [(each["id"], each["device"], each["labels"]) for each in place.sessions()]


def test_two_captures_with_one_name_both_count(way, send):
    send("run.htrace", loads(1, 2, 3))
    send("run.htrace", loads(11, 12, 13, 14))
    # It begins as the first does.
    send("run.htrace", loads(1, 2, 23, 24))
    assert all_loads(way.place) == [1, 1, 2, 2, 3, 11, 12, 13, 14, 23, 24]


def test_a_file_that_grew_counts_once_and_a_cut_copy_replaces_nothing(way, send):
    whole = loads(*range(50))
    send("run.htrace", loads(*range(20)))
    send("run.htrace", whole)
    send("run.htrace", whole[:-100], code=3)
    send("run.htrace", loads(*range(30)))
    assert all_loads(way.place) == all_loads(way.place, "--session", "run") == list(range(50))


def test_the_same_bytes_count_once_unless_a_session_is_named(way, send):
    send("run.htrace", loads(1, 2))
    assert "already stored: run@" in send("run (1).htrace", loads(1, 2)).stdout
    assert all_loads(way.place) == [1, 2]
    send("run.htrace", loads(1, 2), "--session", "again")
    assert all_loads(way.place) == [1, 1, 2, 2]


def test_the_page_stores_the_same_bytes_once(server):
    for query in ("file=a.htrace", "file=b.htrace&device=pixel"):
        assert fetch(f"{server.url}/api/v1/captures?{query}", loads(1, 2))[0] == 200
        server.sessions()
    assert origins(server) == [("a", "pixel", {})] and all_loads(server) == [1, 2]


def test_the_device_and_labels_that_were_given_last_hold(way, send):
    send("run.htrace", loads(1, 2), "--device", "typo", "--label", "build=41", "--label", "site=lab")
    send("run.htrace", loads(1, 2), "--device", "pixel")
    assert origins(way.place) == [("run", "pixel", {"build": "41", "site": "lab"})]
    send("copy.htrace", loads(1, 2), "--label", "build=42")
    send("run.htrace", loads(1, 2))

    def check():
        assert origins(way.place) == [("run", "pixel", {"build": "42"})]
        assert all_loads(way.place, "--device", "pixel", "--label", "build=42") == [1, 2]
        assert "run" not in run("sessions", "--device", "typo", *way.place.where).stdout

    check()
    if way.command[0] == "publish":
        way.place.stop()
        way.place.start()
        eventually(lambda: way.place.get("/api/v1/sessions")["complete"])
        run("replay", "--all", *way.place.where)
        check()
        assert [each["name"] for each in way.place.get("/api/v1/devices")["devices"]] == ["pixel"]


@pytest.mark.parametrize("count", [1, 64])
def test_a_replayed_file_keeps_its_device_and_labels(server, tmp_path, count):
    labels = {f"key{n}": "v" * 100 for n in range(count)}
    (tmp_path / "run").write_bytes(loads(1, 2))
    flags = [f"--label={key}={value}" for key, value in labels.items()]
    run("publish", tmp_path / "run", "--device", "pixel", *flags, "--wait", *server.where)
    run("replay", "--session", "run", "--to-file", tmp_path / "again", *server.where)
    kept, given = Place("--data", tmp_path / "kept"), Place("--data", tmp_path / "given")
    run("import", tmp_path / "again", *kept.where)
    run("import", tmp_path / "again", "--device", "other", "--label", "key0=new", *given.where)
    assert origins(kept) == [("again", "pixel", labels)] and all_loads(kept) == [1, 2]
    assert origins(given) == [("again", "other", {**labels, "key0": "new"})]


def test_a_recording_keeps_its_device_and_labels(machine, tmp_path):
    run_agent("--output", tmp_path / "run", "--duration", "100ms", "--label", "rack=7", *machine.flags)
    run("import", tmp_path / "run", "--data", tmp_path / "d")
    assert origins(Place("--data", tmp_path / "d")) == [("run", "box", {"rack": "7"})]


def test_concatenated_captures_each_have_their_own_clocks(way, send):
    # After a reboot an hour later: the same boot times, under another wall time.
    payload = blob(1, "gpu-plugin") + blob(3, number(1, 2000) + number(2, 9)) + number(5, BOOTED + 3602)
    later = bytearray(capture([payload]))
    struct.pack_into("<Q", later, 68, (BOOTED + 3601) * SECOND)
    send("both", loads(7, 8) + later)
    rows = way.place.sql("both", "SELECT time, value FROM counter WHERE name = 'gpu.utilisation'")
    assert rows == [(BOOTED + 1, 7), (BOOTED + 2, 8), (BOOTED + 3602, 9)]


def test_a_trace_without_wall_time_ends_at_its_receipt(way, send):
    lines = [f"a-20 (20) [001] .... {second}.000000: tracing_mark_write: C|20|depth|{second}\n" for second in (7, 1807)]
    before = time.time()
    send("trace.txt", "".join(["# tracer: nop\n", *lines]).encode())
    (session,) = way.place.sessions()
    assert before - 0.01 <= session["end"] <= time.time() and session["end"] - session["start"] == pytest.approx(1800)
    recent = run("sql", "SELECT value FROM counter", "--from", "-1h", "--to", "now", "--format=json", *way.place.where)
    assert [row[-1] for row in json.loads(recent.stdout)["rows"]] == [7, 1807]


def host(directory, number):
    machine = Machine(directory / f"host{number}")
    machine.write("etc/machine-id", f"{number:032}\n")
    machine.write("proc/sys/kernel/random/boot_id", f"{number:036}\n")
    return machine


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_hosts_with_one_name_are_two_devices_also_after_restarts(log, request, start, start_agent, tmp_path):
    topics = request.getfixturevalue("topics") if log == "kafka" else []
    server = start("serve", "--data", tmp_path / "d", *topics)

    def owners():
        return [each["device"] for n in (1, 2) for each in series(server, f"from{n}")]

    hosts = {number: host(tmp_path, number) for number in (1, 2)}
    for order in ((1, 2), (2, 1)):
        agents = []
        for n in order:
            before = len(points(server, f"from{n}"))
            agents.append(start_agent(*server.where, *hosts[n].flags, *counting(f"from{n}"), spool=f"spool{n}"))
            eventually(lambda: len(points(server, f"from{n}")) > before)
        for agent in agents:
            agent.stop()
        first, second = owners()
        assert first == "box" and second.startswith("box~")
        server.stop()
        server.start()


def test_a_second_agent_for_one_server_is_refused(server, machine, start_agent, tmp_path):
    first = start_agent(*server.where, *machine.flags)
    eventually(server.sessions_so_far)
    second = ["--url", server.url.replace("127.0.0.1", "localhost"), *machine.flags, "--spool", tmp_path / "other"]
    assert "would count twice" in run_agent(*second, "--duration=1s", code=1).stderr
    first.kill()
    run_agent(*second, "--duration=100ms")
