"""History, as the real Prometheus reads it."""

import time

import pytest
from harness import BOOTED, MIB, blob, gpu_load, number, record, segment
from monitoring import HISTORY, PROCESS_MEMORY, Sender, catch_up, main_memory, snapshot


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
