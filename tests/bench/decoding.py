"""What it costs to decode and store a capture."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from measuring import (FLEETPROF, Bench, Usage, call, cpu_seconds, measure, print_header, print_row, require,
                       running_kafka, seconds_until, serving, size_mb)

# The workload and its MB; the targets for the time, as a share of gzip's, for the store's MB, and beside the peer.
WORKLOADS = [("sched", 200, 0.20, 15, 30), ("memory", 100, 0.26, 2.5, 45), ("log", 100, 0.13, 10, 22)]
MAX_RSS_MB = 200


def best_of(usages: list[Usage]) -> Usage:
    return Usage(min(each.seconds for each in usages), min(each.cpu_seconds for each in usages),
                 max(each.rss_mb for each in usages))


def time_import(bench: Bench, capture: Path, cores: int = 2) -> tuple[Usage, float]:
    """Also gives the store's size."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    store = bench.scratch / "imported"
    usages = []
    for _ in range(bench.runs):
        usages.append(measure("taskset", "-c", allowed, FLEETPROF, "import", capture, "--data", store))
        size = size_mb(store)
        (session,) = json.loads(call(FLEETPROF, "sessions", "--data", store, "--format", "json"))["sessions"]
        require(not session["losses"], f"the import of {capture.name} lost {session['losses']}")
        shutil.rmtree(store)
    return best_of(usages), size


def imports(bench: Bench) -> None:
    print_header("Capture", "`gzip -1`", "Import", "As a share of `gzip -1`", "On one core", "Peak RSS", "Store")
    for workload, megabytes, share, store_mb, _ in WORKLOADS:
        capture = bench.capture(workload, megabytes)
        gzip = best_of([measure("gzip", "-1", "-c", capture) for _ in range(min(bench.runs, 3))]).seconds
        ours, size = time_import(bench, capture)
        alone, _ = time_import(bench, capture, cores=1)
        print_row(f"{workload}, {megabytes} MB", f"{gzip:.2f} s", f"{ours.seconds:.2f} s",
                  bench.against(ours.seconds / gzip, share, "{:.3f}"), f"{alone.seconds:.2f} s",
                  bench.against(ours.rss_mb, MAX_RSS_MB, "{:.0f} MB"), bench.against(size, store_mb, "{:.1f} MB"))


def beside_the_peer(bench: Bench, trace_streamer: Path) -> None:
    print_header("Capture", "trace_streamer", "Its RSS", "Its output", "Import", "Times as fast")
    for workload, megabytes, _, _, factor in WORKLOADS:
        capture, output = bench.capture(workload, megabytes), bench.scratch / "peer.db"
        usages = []
        for _ in range(min(bench.runs, 2)):
            usages.append(measure(trace_streamer, capture, "-e", output))
            require(output.exists(), f"{trace_streamer} wrote no file")
            size = output.stat().st_size / 1e6
            output.unlink()
        peer, (ours, _) = best_of(usages), time_import(bench, capture)
        print_row(f"{workload}, {megabytes} MB", f"{peer.seconds:.1f} s", f"{peer.rss_mb:.0f} MB", f"{size:.0f} MB",
                  f"{ours.seconds:.2f} s", bench.against(peer.seconds / ours.seconds, factor, "{:.1f}", at_least=True))


def scaling(bench: Bench, megabytes: int) -> None:
    print_header(f"From {megabytes} to {10 * megabytes} MB", "Times the time", "Times the memory")
    for workload, *_ in WORKLOADS:
        small, large = (time_import(bench, bench.capture(workload, size))[0] for size in (megabytes, 10 * megabytes))
        print_row(workload, bench.against(large.seconds / small.seconds, 11, "{:.1f}"),
                  bench.against(large.rss_mb / small.rss_mb, 1.5, "{:.2f}"))


def worker_cpu_seconds(store: Path, flags: list[str], sessions: int) -> float:
    """For the whole topic, as a new replica that is named after its store."""
    with (serving(FLEETPROF, "query", *flags) as query,
          serving(FLEETPROF, "worker", *flags, "--data", store, "--replica", store.name) as worker):
        seconds_until(lambda: query.has_read_all(store.name))
        seconds = cpu_seconds(worker.process.pid)
        states = [session["state"] for session in query.get("/api/v1/sessions")["sessions"]]
    require(states == sessions * ["closed"], f"the sessions are {states}")
    return seconds


def through_kafka(bench: Bench, port: int) -> None:
    copies = 3
    print_header("Capture", "Import, MB a CPU-second", "A worker", "Its share")
    with running_kafka(bench.scratch / "kafka", port) as brokers:
        for workload, megabytes, *_ in WORKLOADS:
            capture, flags = bench.capture(workload, megabytes), ["--brokers", brokers, "--topic-prefix", workload]
            call(FLEETPROF, "topics", "create", *flags, "--partitions", 1)
            for copy in range(copies):
                call(FLEETPROF, "publish", capture, "--session", f"s{copy}", *flags)
            # In turns, since a shared machine's speed drifts. Import runs twice, so that it is not timed cold.
            imported = consumed = 0.0
            for run in range(bench.runs):
                imported = max(imported, megabytes / time_import(replace(bench, runs=2), capture)[0].cpu_seconds)
                seconds = worker_cpu_seconds(bench.scratch / f"{workload}{run}", flags, copies)
                consumed = max(consumed, copies * megabytes / seconds)
            print_row(workload, f"{imported:.0f}", f"{consumed:.0f}",
                      bench.against(consumed / imported, 0.7, "{:.0%}", at_least=True))


def compare_with_prometheus(bench: Bench, title: str, data: Path) -> None:
    """Ours is the whole store; of Prometheus's only the chunks count, since its index would in time serve more."""
    def ask(*arguments: str) -> Any:
        return json.loads(call(FLEETPROF, *arguments, "--data", data, "--format", "json"))

    text, blocks = data.with_suffix(".txt"), data.with_suffix(".prometheus")
    query = """SELECT printf('m{track="%d"} %s %.3f', track_id, value, unix_time(ts)) FROM track_sample"""
    rows = ask("sql", query, "--session", ask("sessions")["sessions"][0]["id"])["rows"]
    require(len(ask("sessions")["sessions"]) == 1, f"{title} is not one session")
    text.write_text("".join(f"{line}\n" for line, in rows) + "# EOF\n")
    call("promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=24h", text, blocks)
    stored = sum(json.loads(meta.read_text())["stats"]["numSamples"] for meta in blocks.glob("*/meta.json"))
    require(stored == len(rows), f"Prometheus has {stored} of {len(rows)} samples")
    ours = size_mb(data / "store") * 1e6 / stored
    theirs = sum(size_mb(chunks) for chunks in blocks.glob("*/chunks")) * 1e6 / stored
    print_row(title, f"{stored:,}", f"{theirs:.2f}", f"{ours:.2f}", bench.against(ours / theirs, 0.5, "{:.0%}"))


def beside_prometheus(bench: Bench, seconds: int) -> None:
    print_header("Recording", "Samples", "Prometheus, bytes a sample", "fleetprof", "Its share")
    call(FLEETPROF, "import", bench.capture("memory", 20), "--data", bench.scratch / "generated")
    compare_with_prometheus(bench, "A generated memory capture", bench.scratch / "generated")
    recording = bench.scratch / "agent.htrace"
    call(FLEETPROF.with_name("fleetprof-agent"), "--output", recording, "--plugin", "profile.enabled=false",
         "--duration", f"{seconds}s")
    call(FLEETPROF, "import", recording, "--data", bench.scratch / "recorded")
    compare_with_prometheus(bench, "The agent on this machine", bench.scratch / "recorded")
