"""Simulated fleets: live load, and the queries of dashboards."""

import contextlib
import json
import random
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from measuring import (FLEET_BENCH, FLEETPROF, Bench, Client, Server, call, cpu_seconds, memory_mb, percentile,
                       print_header, print_row, require, running_kafka, seconds_until, serving, timed)

# Each has 51 series in a scrape, which is to have at least 50,000.
DEVICES = 1024
MOST_DEVICES = 4000
# Every third of the sender's ten turns in a second is followed.
PROBE_SECONDS = 0.3
HOUR = 3600
DAY = 24 * HOUR
SESSION = 900


def charts(bench: Bench) -> None:
    call(FLEET_BENCH, "history", bench.scratch / "day", 1, DAY, SESSION, 1)
    rng, end = random.Random(1), time.time()
    asked: list[tuple[str, Callable[[], str], int]] = [
        ("One process's RSS", lambda: f"counters/series?name=mem.rss&pid={rng.randrange(300, 4300, 20)}", 1),
        ("One process's GPU memory", lambda: f"gpu/memory?pid={rng.randrange(300, 4300, 100)}", 1),
        ("GPU memory by GPU", lambda: "gpu/memory?by=gpu", 2),
        ("GPU memory of the top 8 of 40 processes, and the rest", lambda: "gpu/memory?top=8", 8),
    ]
    print_header("Chart", "Median", "p99", "Its first time")
    for title, route, lines in asked:
        with serving(FLEETPROF, "serve", "--data", bench.scratch / "day") as server:
            client, times = Client(server.url), []
            for _ in range(301):
                to = end - rng.uniform(0, 60)
                path = f"/api/v1/{route()}&device=device-0000&from={to - DAY:.3f}&to={to:.3f}&step={DAY}ms"
                seconds, body = timed(partial(client.fetch, path))
                times.append(1000 * seconds)
            points = [len(series["points"]) for series in json.loads(body)["series"]]
        require(len(points) == lines and min(points) > 990, f"{path} gave {points} points")
        print_row(title, f"{statistics.median(times):.1f} ms",
                  bench.against(percentile(times[1:], 0.99), 20, "{:.1f} ms"), f"{times[0]:.0f} ms")


def await_sample(query: Server, line: str) -> float:
    """The seconds from a sample's acknowledgement to an answer that has it."""
    session, samples, acknowledged = line.split()
    client = Client(query.url)
    # Not by session, which is an error until the session is known.
    device, _, start = session.rpartition("-")
    path = f"/api/v1/counters?device={device}&from={int(start) + int(samples) - 1.001}&name=sys.mem.free&wait=0"
    # A sample that never shows counts with the time that was waited for it.
    while not json.loads(client.fetch(path))["counters"] and time.time() < float(acknowledged) + 60:
        time.sleep(max(0.05, (time.time() - float(acknowledged)) / 10))
    return time.time() - float(acknowledged)


class LiveFleet:
    def __init__(self, brokers: str, query: Server, devices: int, seconds: int) -> None:
        self.query, self.lags, self.delays = query, list[int](), list[float]()
        self.is_watched = True
        self.sender = subprocess.Popen(list(map(str, [FLEET_BENCH, "live", brokers, devices, seconds])),
                                       stdout=subprocess.PIPE, text=True)
        self.reader = threading.Thread(target=self.follow, daemon=True)
        self.reader.start()

    def follow(self) -> None:
        assert self.sender.stdout is not None
        with ThreadPoolExecutor(16) as pool:
            # Every third, so that all turns of a second are met.
            probes = [pool.submit(await_sample, self.query, line)
                      for number, line in enumerate(self.sender.stdout) if self.is_watched and number % 3 == 0]
        self.delays = [probe.result() for probe in probes]

    def watch(self, seconds: int) -> None:
        for _ in range(seconds):
            time.sleep(1)
            self.lags.append(sum(partition["lag"] for partition in self.query.partitions()))
        self.is_watched = False

    def stop(self) -> None:
        self.sender.kill()
        self.sender.wait()
        self.reader.join()


def time_answers(query: Server, path: str, count: int) -> tuple[list[float], bytes]:
    client = Client(query.url)
    answers = [timed(partial(client.fetch, path)) for _ in range(count)]
    return [1000 * seconds for seconds, _ in answers], answers[-1][1]


def time_dashboards(bench: Bench, query: Server) -> list[str]:
    cells = []
    for rank, count in (("max", 9), ("growth", 3)):
        times, body = time_answers(query, f"/api/v1/top?from=-1h&rank={rank}", count)
        answer: dict[str, Any] = json.loads(body)
        require(answer["complete"] and len(answer["top"]) == 10, f"the top ten are {body[:500]!r}")
        cells.append(bench.against(statistics.median(times), 200, "{:.0f} ms"))
    times, body = time_answers(query, "/metrics", 9)
    series = sum(not line.startswith(b"#") for line in body.splitlines())
    require(series // DEVICES == 51, f"the scrape has {series} series")
    return [*cells, bench.against(statistics.median(times), 200, "{:.0f} ms")]


@contextlib.contextmanager
def one_worker(bench: Bench, port: int, memory_budget_mb: int) -> Iterator[tuple[str, Server, Server]]:
    """Gives the brokers, the worker, and a query service that has room for every GPU process of DEVICES."""
    with running_kafka(bench.scratch / "kafka", port) as brokers:
        flags = ["--brokers", brokers]
        call(FLEETPROF, "topics", "create", *flags, "--partitions", 8)
        store = ["--data", bench.scratch / "fleet", "--memory-mb", memory_budget_mb]
        with (serving(FLEETPROF, "worker", *flags, *store) as worker,
              serving(FLEETPROF, "query", *flags, "--max-series", 40 * DEVICES, "--gauge-lifetime", "10m") as query):
            seconds_until(query.has_read_all)
            yield brokers, worker, query


def fleet(bench: Bench, port: int, seconds: int) -> None:
    with one_worker(bench, port, 1550) as (brokers, worker, query):
        before, live = cpu_seconds(worker.process.pid), LiveFleet(brokers, query, MOST_DEVICES, seconds + 10)
        try:
            live.watch(seconds)
            load = (cpu_seconds(worker.process.pid) - before) / seconds
        finally:
            live.stop()
        peak = memory_mb(worker.process.pid, "VmHWM")
        require(b"\nfleetprof_deferred_sessions 0\n" in Client(worker.url).fetch("/metrics"), "sessions were deferred")
    require(len(live.delays) >= 3 * seconds, f"the sender fell behind; only {len(live.delays)} samples were followed")
    quarter = len(live.lags) // 4
    early, late = statistics.median(live.lags[quarter:2 * quarter]), statistics.median(live.lags[-quarter:])
    print_header(f"{MOST_DEVICES:,} devices", "Figure")
    # They send a tenth of a second's records at a time.
    print_row("Lag in the second quarter, and in the last",
              f"{early:.0f} and {bench.against(late, early + MOST_DEVICES / 10, '{:.0f}')} records")
    print_row("From acknowledgement to answer, p99", bench.against(percentile(live.delays, 0.99), 1, "{:.2f} s"))
    behind = next(number for number in range(len(live.delays)) if max(live.delays[number:number + 10]) < 1)
    print_row("Until the worker has caught up with their start", f"{behind * PROBE_SECONDS:.0f} s")
    print_row("p99 from then on", bench.against(percentile(live.delays[behind:], 0.99), 1, "{:.2f} s"))
    print_row("The worker's CPU", f"{load:.0%} of a core")
    print_row("The worker's peak RSS", bench.against(peak, 2000, "{:.0f} MB"))


def dashboards(bench: Bench, port: int) -> None:
    call(FLEET_BENCH, "history", bench.scratch / "fleet", DEVICES, HOUR, SESSION, 0)
    with one_worker(bench, port, 768) as (brokers, _, query):
        live = LiveFleet(brokers, query, DEVICES, 600)
        try:
            live.watch(120)
            meanwhile = time_dashboards(bench, query)
        finally:
            live.stop()
        seconds_until(query.has_read_all)
        afterwards = time_dashboards(bench, query)
    print_header(f"{DEVICES:,} devices", "While they send", "Afterwards")
    titles = ["Top ten of the last hour, by max", "The same, by growth", "A scrape of 52,000 series"]
    for row in zip(titles, meanwhile, afterwards):
        print_row(*row)


def opening(bench: Bench) -> None:
    sessions = 100
    call(FLEET_BENCH, "history", bench.scratch / "many", DEVICES, sessions, 1, 0)
    start = time.perf_counter()
    with serving(FLEETPROF, "serve", "--data", bench.scratch / "many") as server:
        listed = server.get("/api/v1/sessions?device=device-0500")["sessions"]
        seconds = time.perf_counter() - start
    require(len(listed) == sessions, f"a device has {len(listed)} sessions")
    print_header("Sessions", "From the start of `serve` to its first answer")
    print_row(f"{DEVICES * sessions:,}", bench.against(seconds, 2, "{:.2f} s"))
