"""What a scrape has: current gauges, within their cap, under any name."""

import re
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import harness
import pytest
from conftest import create_topics
from harness import MIB, eventually, record
from monitoring import DAY, HISTORY, PROCESS_MEMORY, Scrape, Sender, catch_up, counters, snapshot
from sanitizers import skip_the_rest_if_sanitized


def test_100000_short_lived_processes_under_a_cap_of_1000(start, tmp_path, monkeypatch):
    # Otherwise a few MB that were freed in the last second come and go in its RSS.
    monkeypatch.setitem(harness.ENVIRONMENT, "MALLOC_CONF", "dirty_decay_ms:0")
    server = start("serve", "--data", tmp_path / "data", "--max-series", 1000)
    devices, rounds, at_once = [f"gpu-{index}" for index in range(50)], 20, 50
    pids, resident = iter(range(1, 100_001)), []
    for turn in range(rounds):
        records, held = [], {}
        for device in devices:
            segments = []
            for _ in range(2):
                # No two sizes are equal, since 100,003 is prime.
                held[device] = [(pid, 1 + pid * 7919 % 100_003) for pid in (next(pids) for _ in range(at_once))]
                total = 300 + sum(size for _, size in held[device])
                names = {pid: f"job-{pid}" for pid, _ in held[device]}
                segments.append(snapshot(time.time(), {"0": (total, held[device])}, names))
            records.append(record(f"{device}-{turn}", 0, segments, close=True, device=device))
        server.append(*records)
        catch_up(server)

        scrape = Scrape(server).checked()
        sizes = {(device, str(pid)): size * MIB for device in devices for pid, size in held[device]}
        shown = scrape.by(PROCESS_MEMORY, "device", "pid", "process")
        named = {(device, pid): size for (device, pid, process), size in shown.items() if process != "other"}
        assert named == dict(Counter(sizes).most_common(1000))
        assert len(shown) <= 1000 + len(devices)
        assert scrape.by("omitted_series", "kind") == {
            "process": len(sizes) - 1000,
            "small_process": len(sizes),
            "application": 0,
            "invalid": 0,
        }
        sums = {device: sum(size for _, size in held[device]) * MIB for device in devices}
        assert {device: sum(size for key, size in shown.items() if key[0] == device) for device in devices} == sums
        assert scrape.by("gpu_memory_used_bytes", "device") == {device: sums[device] + 300 * MIB for device in devices}
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        resident.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]))

    assert next(pids, None) is None and len(server.get("/api/v1/sessions", limit=10_000)["sessions"]) == 1000
    print("RSS in KiB after each 50 sessions:", resident)
    skip_the_rest_if_sanitized("resident memory")
    half = rounds // 2
    assert max(resident[half:]) < 1.1 * resident[half - 1]


def test_a_process_that_is_absent_from_a_snapshot_is_gone_at_the_next_scrape(server):
    for sequence, (session, held) in enumerate([("a", [10, 20]), ("a", [20]), ("a", [10]), ("a", []), ("b", [30])]):
        sample = snapshot(time.time(), {"g": (50, [(pid, pid) for pid in held])})
        server.append(record(session, sequence if session == "a" else 0, [sample]))
        catch_up(server)
        assert Scrape(server).by(PROCESS_MEMORY, "pid") == {str(pid): pid * MIB for pid in held}


def test_a_silent_devices_gauges_expire_also_across_a_restart(start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", "--gauge-lifetime", "3s")
    sessions, kept = iter(range(10**6)), {"device_up", "device_info", "device_last_seen_timestamp_seconds"}

    def both_show():
        for device in ("open", "closed"):
            Sender(server, f"s{next(sessions)}", device).send(time.time(), close=device == "closed")
        catch_up(server)
        scrape = Scrape(server)
        return (
            len(scrape.by(PROCESS_MEMORY, "device")) == sum(scrape.by("device_up", "device").values()) == 2 and scrape
        )

    def both_are_silent():
        scrape = Scrape(server)
        return scrape.by("device_up", "device") == {"open": 0, "closed": 0} and scrape

    def check(scrape):
        assert {name for name, labels, _ in scrape.samples if "device" in labels} == kept
        assert scrape.by("device_last_seen_timestamp_seconds", "device") == last_seen

    before = time.time()
    last_seen = eventually(both_show).by("device_last_seen_timestamp_seconds", "device")
    assert all(before - 0.001 <= each <= time.time() for each in last_seen.values())
    server.kill()
    server.start()
    catch_up(server)
    check(eventually(both_are_silent))
    # Reading an open session again must not make it new.
    server.kill()
    server.start()
    catch_up(server)
    check(Scrape(server))
    eventually(both_show)


@pytest.fixture
def keep_sending():
    """Sends for the device `busy` from a thread, and gives a function that scrapes."""
    stop, threads = threading.Event(), []

    def begin(query, lifetime):
        sender, sent = Sender(query, "live", "busy"), []

        def send():
            while not stop.wait(0.1):
                now = time.time()
                sender.send(now)
                sent.append(now)

        def scrape():
            newest = sent[-1]
            found = Scrape(query)
            # On a stalled machine, the device may really have been silent.
            if time.time() - newest < lifetime:
                assert found.by("device_up", "device").get("busy") != 0
            return found

        threads.append(threading.Thread(target=send))
        threads[-1].start()
        eventually(lambda: sent)
        return scrape

    yield begin
    stop.set()
    for thread in threads:
        thread.join()


def is_live(scrape):
    return scrape.by("device_up", "device").get("busy") == 1 and scrape.value("lagging_partitions") == 0


def is_hidden_by_lag(scrape):
    known = "busy" in scrape.by("device_last_seen_timestamp_seconds", "device")
    return known and "busy" not in scrape.by("device_up", "device") and scrape.value("lagging_partitions") > 0


def test_a_stopped_worker_shows_as_lag_and_not_as_a_dead_device(brokers, start, keep_sending, tmp_path):
    flags = create_topics(brokers, 2)
    # A stopped worker keeps its partition for the length of the test.
    patient = ["-X", "session.timeout.ms=120000", "-X", "heartbeat.interval.ms=300"]
    workers = [start("worker", "--data", tmp_path / name, *flags, *patient) for name in "ab"]
    query = start("query", *flags, "--gauge-lifetime", "3s")
    eventually(lambda: [len(each["partitions"] or []) for each in query.get("/api/v1/status")["workers"]] == [1, 1])
    # So the worker that goes on knows the device too, from long ago.
    for session in range(12):
        Sender(query, f"old{session}", "busy").send(time.time() - DAY, close=True)
    catch_up(query)
    assert all(worker.sessions_so_far() for worker in workers)
    scrape = keep_sending(query, 3)
    eventually(lambda: is_live(scrape()))
    owner = eventually(lambda: next((w for w in workers if "live" in [s["id"] for s in w.sessions_so_far()]), None))
    owner.process.send_signal(signal.SIGSTOP)
    try:
        hidden = eventually(lambda: is_hidden_by_lag(found := scrape()) and found)
        assert hidden.by("gpu_memory_used_bytes", "device") == {}
        assert hidden.value("unreachable_workers") == 1
    finally:
        owner.process.send_signal(signal.SIGCONT)
    eventually(lambda: is_live(found := scrape()) and found.by("gpu_memory_used_bytes", "device") == {"busy": 7 * MIB})


def test_a_lagging_worker_shows_as_lag_and_not_as_a_dead_device(brokers, start, keep_sending, tmp_path):
    flags = create_topics(brokers, 1)
    # It answers at once, but the broker holds back each of its fetches.
    slow = ["-X", "fetch.min.bytes=10000000", "-X", "fetch.wait.max.ms=3000"]
    worker = start("worker", "--data", tmp_path / "data", *flags, *slow)
    query = start("query", *flags, "--gauge-lifetime", "2s")
    scrape = keep_sending(query, 2)
    hidden = eventually(lambda: is_hidden_by_lag(found := scrape()) and found.value("unread_records") > 0 and found)
    assert hidden.by("gpu_memory_used_bytes", "device") == {}
    assert hidden.value("unreachable_workers") == 0
    eventually(lambda: Scrape(worker).by("partition_lag_records", "partition").get("0"))
    eventually(lambda: is_live(scrape()))


def test_a_backlog_is_never_current_and_a_wrong_clock_is(server):
    clocks = {"right": 0, "behind": -300 * DAY, "ahead": 300 * DAY}
    live = {device: Sender(server, device, device) for device in clocks}
    backlogs = [Sender(server, f"{device}-spool", device, mib=999) for device in ("right", "behind", "offline")]
    begin = time.time()

    def all_clocks_show():
        for device, sender in live.items():
            sender.send(time.time() + clocks[device])
        # These arrive last, and far faster than they were sampled.
        for backlog in backlogs:
            backlog.send(begin - 30 * DAY + 600 * backlog.sequence)
        catch_up(server)
        scrape = Scrape(server)
        shown = scrape.by("gpu_memory_used_bytes", "device")
        assert shown["right"] == 7 * MIB and 999 * MIB not in shown.values()
        assert scrape.by(PROCESS_MEMORY, "device") == shown
        return shown.keys() == clocks.keys() and scrape

    scrape = eventually(all_clocks_show)
    assert scrape.by("device_up", "device") == dict.fromkeys([*clocks, "offline"], 1)
    sampled = scrape.by("device_sample_timestamp_seconds", "device")
    assert all(begin <= sampled[device] - offset <= time.time() for device, offset in clocks.items())


def test_a_session_that_catches_up_shows_once_it_reaches_the_present(server):
    sender, begin = Sender(server, "s", "phone"), time.time()
    for age, shown in [(3600, {}), (1800, {}), (120, {}), (0, {"phone": 7 * MIB})]:
        sender.send(begin - age if age else time.time())
        catch_up(server)
        assert Scrape(server).by("gpu_memory_used_bytes", "device") == shown


def test_no_name_breaks_a_scrape(start, start_prometheus, tmp_path):
    server = start("serve", "--data", tmp_path / "data", "--export-counter", "*", "--max-series", 7)
    prometheus = start_prometheus(server)
    names = {1: 'say "hi" \\', 2: "two\nlines", 3: b"\xff", 4: "twin", 5: "twin", 6: "other", 7: "small"}
    held = [(pid, 100 - pid) for pid in names]
    # The two GPUs' names are equal once they are valid UTF-8, and so are two counters'.
    gpus = {b"g\xfe": (1000, held), b"g\xff": (24, [(1, 1)])}
    device = 'rack "1"\\'
    values = {'q"\n': 1, b"c\xfe": 2, b"c\xff": 2}
    server.append(record("s", 0, [snapshot(time.time(), gpus, names), counters(1, values)], device=device))
    catch_up(server)
    scrape = Scrape(server).checked()
    assert scrape.by("gpu_memory_used_bytes", "device", "gpu") == {(device, "g\ufffd"): 1024 * MIB}
    assert scrape.by("application_value", "name").keys() == {'q"\n', "c\ufffd"}
    expected = {
        ("1", 'say "hi" \\'): 100 * MIB,
        ("2", "two\nlines"): 98 * MIB,
        ("3", "\ufffd"): 97 * MIB,
        ("4", "twin"): 96 * MIB,
        ("5", "twin"): 95 * MIB,
        ("6", "other"): 94 * MIB,
        (None, "other"): 93 * MIB,
    }
    assert scrape.by(PROCESS_MEMORY, "pid", "process") == expected
    scraped = eventually(lambda: prometheus.query(f"fleetprof_{PROCESS_MEMORY}"))
    assert {(e["metric"].get("pid"), e["metric"]["process"]): float(e["value"][1]) for e in scraped} == expected
    read = prometheus.values(f'last_over_time(fleetprof_{PROCESS_MEMORY}{{{HISTORY},pid=~"2|3"}}[1h])', "process")
    assert read == {"two\nlines": 98 * MIB, "\ufffd": 97 * MIB}


def test_application_counters_are_exported_by_name(start, tmp_path):
    exported = ["--export-counter", "train.*", "--export-counter", "gpu.utilisation"]
    server = start("serve", "--data", tmp_path / "data", *exported, "--max-series", 4)
    plain = start("serve", "--data", tmp_path / "plain")

    def send(to, session, sequence, pid, values):
        to.append(record(session, sequence, [counters(pid, values)]))
        catch_up(to)
        return Scrape(to).checked()

    values = {"train.step": 1, "train.tokens": 5_000_000_000, "queue.depth": 3, "gpu.utilisation": 9}
    assert send(plain, "a", 0, 10, values).by("application_value") == {}
    send(server, "a", 0, 10, values)
    send(server, "a", 1, 10, {"train.step": 2})
    scrape = send(server, "b", 0, 20, {"train.step": 70})
    assert scrape.by("application_value", "device", "pid", "name", "unit") == {
        ("phone", "10", "train.step", "count"): 2,
        ("phone", "10", "train.tokens", "count"): 5_000_000_000,
        ("phone", "10", "gpu.utilisation", "count"): 9,
        ("phone", "20", "train.step", "count"): 70,
    }
    assert scrape.by("gpu_utilisation_ratio") == {}
    scrape = send(server, "c", 0, 30, {"train.step": 1})
    assert len(scrape.by("application_value", "pid", "name")) == 4
    assert scrape.by("omitted_series", "kind") == {"process": 0, "small_process": 0, "application": 1, "invalid": 0}
