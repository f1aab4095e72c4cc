"""Scrapes, remote read and the files in deploy/, against the real Prometheus and promtool."""

import json
import re
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.parse
from collections import Counter
from pathlib import Path

import harness
import pytest
import yaml
from agents import STANDINS, plugin
from conftest import create_topics
from harness import (
    BOOTED,
    MIB,
    ROOT,
    SECOND,
    blob,
    eventually,
    fetch,
    free_ports,
    gpu_load,
    gpu_memory,
    number,
    record,
    segment,
)
from leaky_fleet import cpu_load
from sanitizers import skip_the_rest_if_sanitized

DEPLOY = ROOT / "deploy"
RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
HISTORY = 'job="fleetprof-history"'
PROCESS_MEMORY = "gpu_process_memory_bytes"
DAY = 86400


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, timeout=120, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def snapshot(unix, gpus, names=None):
    """As `gpu_memory`, at a Unix time with its fraction."""
    return gpu_memory(int(unix) - BOOTED, gpus, names) + number(6, int(unix % 1 * SECOND))


def main_memory(second, total_kib, available_kib):
    values = blob(2, number(1, 1) + number(2, total_kib)) + blob(2, number(1, 3) + number(2, available_kib))
    return segment("memory-plugin", values, second)


def counters(pid, values):
    """An application's, sampled now. `values` maps a name to a number that is not negative."""
    now = time.time_ns() - BOOTED * SECOND
    payload = number(1, pid)
    for index, (name, value) in enumerate(values.items(), 1):
        payload += blob(2, number(1, index) + blob(2, name) + blob(3, "count"))
        payload += number(4, index) + number(5, 2 * now if index == 1 else 0) + number(6, 2 * value)
    return segment("fleetprof.app", payload, now // SECOND)


def catch_up(server):
    eventually(lambda: server.get("/api/v1/devices", wait=30)["complete"])


class Scrape:
    def __init__(self, server):
        code, self.text = fetch(f"{server.url}/metrics")
        assert code == 200, self.text
        self.samples = []
        for name, labels, value in re.findall(r"^fleetprof_(\w+)(\{.*\})? (\S+)$", self.text.decode(), re.MULTILINE):
            pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
            self.samples.append((name, {key: json.loads(text, strict=False) for key, text in pairs}, float(value)))

    def checked(self):
        promtool("check", "metrics", input=self.text)
        return self

    def by(self, metric, *keys):
        """The values by those labels, which must tell the series apart."""
        found = [(tuple(map(labels.get, keys)), value) for name, labels, value in self.samples if name == metric]
        assert len(dict(found)) == len(found), found
        return {labels[0] if len(keys) == 1 else labels: value for labels, value in found}

    def value(self, metric):
        return self.by(metric)[()]


class Sender:
    """Sends snapshots as an open session does, whose GPU holds `mib`."""

    def __init__(self, server, session, device, mib=7):
        self.server, self.session, self.device, self.mib, self.sequence = server, session, device, mib, 0

    def send(self, unix, close=False):
        sample = snapshot(unix, {"g": (self.mib, [(10, self.mib)])})
        self.server.append(record(self.session, self.sequence, [sample], close, self.device))
        self.sequence += 1


class Prometheus:
    """Runs the shipped configuration, with the test's addresses and a short interval."""

    def __init__(self, directory, service, workers, read_parameters):
        config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s", "external_labels": {"site": "test"}}
        config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
        for job, servers in zip(config["scrape_configs"], ([service], workers), strict=True):
            job["static_configs"] = [{"targets": [server.url.removeprefix("http://") for server in servers]}]
        (read,) = config["remote_read"]
        read["url"] = service.url + urllib.parse.urlsplit(read["url"]).path + read_parameters
        directory.mkdir()
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.address = f"127.0.0.1:{free_ports(1)}"
        self.process = subprocess.Popen(
            ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address={self.address}"]
            + ["--storage.tsdb.path=tsdb", "--log.level=error"],
            cwd=directory,
        )

    def is_ready(self):
        assert self.process.poll() is None
        try:
            return fetch(f"http://{self.address}/-/ready")[0] == 200
        except urllib.error.URLError:
            return False

    def ask(self, route, **parameters):
        code, body = fetch(f"http://{self.address}/api/v1/{route}?{urllib.parse.urlencode(parameters)}")
        assert code == 200, body
        return json.loads(body)

    def query(self, query, **parameters):
        answer = self.ask("query", query=query, **parameters)
        # A failed remote read is only a warning.
        assert "warnings" not in answer, answer
        return answer["data"]["result"]

    def values(self, query, key, **parameters):
        return {each["metric"].get(key): float(each["value"][1]) for each in self.query(query, **parameters)}


@pytest.fixture
def start_prometheus(tmp_path):
    started = []

    def start_one(service, workers=(), read_parameters="?wait=30"):
        started.append(Prometheus(tmp_path / f"prometheus{len(started)}", service, workers, read_parameters))
        eventually(started[-1].is_ready)
        return started[-1]

    yield start_one
    for prometheus in started:
        prometheus.process.kill()
        prometheus.process.wait()


@pytest.fixture(params=["serve", "kafka"])
def deployment(request, start, tmp_path):
    """The query service, and the workers that are apart from it."""
    bucket = ["--bucket", f"file://{tmp_path}/bucket"]
    if request.param == "serve":
        return start("serve", "--data", tmp_path / "data", *bucket), []
    flags = create_topics(request.getfixturevalue("brokers"), 2)
    worker = start("worker", "--data", tmp_path / "data", *bucket, *flags)
    return start("query", *flags), [worker]


def test_the_configuration_is_valid_and_each_alert_has_a_firing_and_a_quiet_case():
    promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")
    promtool("test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    tests = yaml.safe_load((DEPLOY / "prometheus/alerts_test.yml").read_text())["tests"]
    cases = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    assert cases == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}


def test_the_manual_names_every_alert_and_gauge():
    manual = (ROOT / "docs/prometheus.md").read_text()
    code = "".join(path.read_text() for path in [ROOT / "proto/track_names.h", *ROOT.glob("query/metrics/*.cc")])
    names = re.findall(r'"fleetprof_(\w+)"', code) + [rule["alert"] for rule in RULES]
    assert [name for name in names if f"`{name}`" not in manual and f"`fleetprof_{name}`" not in manual] == []


@pytest.mark.concurrent
# What other tests write would fire the alert on a disk that fills.
@pytest.mark.alone
def test_every_dashboard_query_has_data_and_every_alert_runs(deployment, machine, start_agent, start_prometheus):
    service, workers = deployment
    prometheus = start_prometheus(service, workers)
    gpu = dict(uuid="GPU-0", total=1000 * MIB, reserved=0, used=990 * MIB, load=80, memory_load=5, celsius=61)
    gpu.update(milliwatts=350_000, throttle=4, corrected=3, uncorrected=0, compute=[{"pid": 7, "used": MIB, "sm": 50}])
    machine.process(7, "train")
    state = machine.write("nvml.json", json.dumps({"gpus": [gpu]}))
    library = plugin("gpu-nvml", enabled="true", library=STANDINS / "nvml24.so")
    start_agent("--url", service.url, *machine.flags, *library, env={"NVML_STANDIN": str(state)})

    queries, variables = [], []
    for path in sorted(DEPLOY.glob("grafana/*.json")):
        dashboard = json.loads(path.read_text())
        queries += [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
        variables += [each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query"]
    assert len(variables) == 2 and queries
    chosen = {"$device": "box|phone", "$instance": ".*", "$__rate_interval": "1m"}
    empty = {re.sub(r"\$\w+", lambda name: chosen[name[0]], query) for query in queries}
    sequence = iter(range(10**6))

    def has_data(query):
        return any(each["value"][1] != "NaN" for each in prometheus.query(query))

    def all_have_had_data():
        second = int(time.time()) - BOOTED
        segments = [cpu_load(second, 25), main_memory(second, 4000, 1000), segment("no-such-plugin", b"x", second)]
        service.append(record("s", next(sequence), segments))
        empty.difference_update([query for query in empty if has_data(query)])
        time.sleep(0.3)
        return not empty

    try:
        eventually(all_have_had_data)
    finally:
        print("without data:", *empty, sep="\n")
    for variable in variables:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
        assert prometheus.ask(f"label/{label}/values", **{"match[]": metric})["data"]

    # A rule on a misspelt metric or label value would run, and never fire.
    for rule in RULES:
        selectors = re.findall(r"\b(?:fleetprof_\w+|up\b)(?:\{[^}]*\})?", rule["expr"])
        assert selectors
        for selector in selectors:
            eventually(lambda: prometheus.query(selector))

    def holding():
        return {rule["alert"] for rule in RULES if prometheus.query(rule["expr"])}

    eventually(lambda: holding() == {"GpuMemoryNearlyFull", "FleetprofDecodeErrors"})
    eventually(lambda: prometheus.values('ALERTS{alertname="GpuMemoryNearlyFull"}', "device") == {"box": 1})
    # With a scrape and history of the same GPU, each counts once.
    for selector in ("", HISTORY):
        total = f"sum(fleetprof_gpu_memory_used_bytes{{{selector}}})"
        eventually(lambda: prometheus.values(total, None) == {None: 990 * MIB})


def test_remote_read_gives_the_values_of_the_series_route(deployment, start_prometheus):
    service, workers = deployment
    begin = int(time.time()) - 3600
    names = {10: "game", 20: "camera", 30: 'a"b\n'}
    for index, device in enumerate(["gpu-1", "gpu-2", "phone"]):
        for session in range(2):
            segments = []
            for n in range(100 * session, 100 * session + 100):
                held = [(10, 100 + n + index), (30, 5)] + [(20, 50 + n % 7)] * (n < 60)
                second = begin + n - BOOTED
                segments += [snapshot(begin + n + 0.25, {"g0": (500 + n, held), "g1": (n, [(10, 1)])}, names)]
                segments += [gpu_load(second, (n + index) % 100), main_memory(second, 4000, 1000 + n)]
            service.append(record(f"{device}-{session}", 0, segments, close=session == 0, device=device))
    catch_up(service)
    prometheus = start_prometheus(service, workers)

    def through_prometheus(metric, matchers=""):
        found = prometheus.query(f"{metric}{{{HISTORY},{matchers}}}[2h]")
        return {
            frozenset(each["metric"].items()): [(time, float(value)) for time, value in each["values"]]
            for each in found
        }

    def through_route(metric, track, convert=float, keep=lambda labels: True):
        found = {}
        for series in service.get("/api/v1/counters/series", name=track, wait=30)["series"]:
            labels = {"__name__": metric, "job": "fleetprof-history", "device": series["device"], **series["labels"]}
            if metric == "fleetprof_track":
                labels.update(name=track, unit=series["unit"])
            if keep(labels):
                found[frozenset(labels.items())] = [(time, convert(value)) for time, value in series["points"]]
        assert found
        return found

    memory = f"fleetprof_{PROCESS_MEMORY}"
    for metric, track, convert in [
        (memory, "gpu.memory.process", float),
        ("fleetprof_gpu_memory_used_bytes", "gpu.memory.used", float),
        ("fleetprof_gpu_utilisation_ratio", "gpu.utilisation", lambda percent: percent / 100),
        ("fleetprof_memory_available_bytes", "sys.mem.avaiable", lambda kib: kib * 1024),
    ]:
        assert through_prometheus(metric) == through_route(metric, track, convert)
        assert through_prometheus("fleetprof_track", f'name="{track}"') == through_route("fleetprof_track", track)
    assert list(through_prometheus(memory, 'device="gpu-2",gpu="g0",pid="10"').values()) == [
        [(begin + n + 0.25, (101 + n) * MIB) for n in range(200)]
    ]
    for matchers, keep in [
        ('device=~"gpu-.*"', lambda labels: labels["device"] != "phone"),
        ('device=~"gpu|phone"', lambda labels: labels["device"] == "phone"),
        ('process!="game"', lambda labels: labels["pid"] != "10"),
        ('process!~"game|cam.*",pod=""', lambda labels: labels["pid"] == "30"),
        ('gpu="g1",device!="phone"', lambda labels: labels["gpu"] == "g1" and labels["device"] != "phone"),
    ]:
        assert through_prometheus(memory, matchers) == through_route(memory, "gpu.memory.process", keep=keep)
    assert through_prometheus(memory, 'pod!=""') == through_prometheus("fleetprof_no_such_metric") == {}
    by_name = through_prometheus("", '__name__=~"fleetprof_gpu_memory_.*"')
    assert by_name == through_route("fleetprof_gpu_memory_used_bytes", "gpu.memory.used")

    # The camera's last sample is at 59.25 s, and Prometheus would look back five minutes.
    held = f'sum by (pid) ({memory}{{{HISTORY},device="gpu-1"}}) / {MIB}'
    assert prometheus.values(held, "pid", time=begin + 60) == {"10": 160, "20": 53, "30": 5}
    assert prometheus.values(held, "pid", time=begin + 70) == {"10": 170, "30": 5}
    growth = f'deriv({memory}{{{HISTORY},gpu="g0",pid="10"}}[2m])'
    assert prometheus.values(growth, "device", time=begin + 150) == pytest.approx(
        {"gpu-1": MIB, "gpu-2": MIB, "phone": MIB}
    )
    # An hour ago nothing was scraped, and without the job nothing is read.
    assert prometheus.query(memory, time=begin + 60) == []


def test_in_history_a_process_counts_only_while_snapshots_list_it(server, start_prometheus):
    begin = int(time.time()) - 3600

    def pids_at(second):
        return [10] + [20] * (not 60 <= second < 260) + [30] * (second >= 100)

    samples = [snapshot(begin + n, {"g": (9, [(pid, 1) for pid in pids_at(n)])}) for n in range(0, 400, 10)]
    server.append(record("s", 0, samples, close=True))
    catch_up(server)
    prometheus = start_prometheus(server)
    query, seconds = f"fleetprof_{PROCESS_MEMORY}{{{HISTORY}}}", range(5, 400, 10)
    expected = {(str(pid), begin + n) for n in seconds for pid in pids_at(n)}
    assert {(pid, begin + n) for n in seconds for pid in prometheus.values(query, "pid", time=begin + n)} == expected
    ranged = prometheus.ask("query_range", query=query, start=begin + 5, end=begin + 395, step=10)["data"]["result"]
    assert {(each["metric"]["pid"], at) for each in ranged for at, _ in each["values"]} == expected


def test_in_history_every_series_of_a_process_ends_with_it_and_short_ones_say_so(server, start_prometheus):
    begin = int(time.time()) - 3600

    def listing(n):
        # Each lives for one snapshot.
        processes = blob(1, number(1, 100 + n) + blob(2, "job") + number(4, 1000))
        return segment("memory-plugin", processes, begin + 10 * n - BOOTED)

    server.append(record("s", 0, map(listing, range(20)), close=True))
    server.append(record("gapped", 2, [listing(15)], close=True, device="short"))
    catch_up(server)
    found = start_prometheus(server).query(f"fleetprof_process_resident_memory_bytes{{{HISTORY}}}", time=begin + 155)
    assert sorted(
        (each["metric"]["device"], each["metric"]["pid"], each["metric"].get("incomplete")) for each in found
    ) == [
        ("phone", "115", None),
        ("short", "115", "true"),
    ]


def test_an_incomplete_read_fails_unless_partial_is_set(make_cluster, start_prometheus):
    cluster = make_cluster(1)
    Sender(cluster.query, "s", "phone").send(time.time())
    query = f"fleetprof_gpu_memory_used_bytes{{{HISTORY}}}"
    (warning,) = start_prometheus(cluster.query, read_parameters="").ask("query", query=query)["warnings"]
    assert "503" in warning and "incomplete" in warning
    assert start_prometheus(cluster.query, read_parameters="?partial=true").query(query) == []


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
