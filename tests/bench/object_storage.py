"""What a bucket costs: ingest's speed, a cold chart's requests, and memory for a long history."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator

from measuring import (FLEET_BENCH, FLEETPROF, ROOT, Bench, Client, Server, call, cpu_seconds, memory_mb, print_header,
                       print_row, require, running_kafka, seconds_until, serving, size_mb)

GETS = 'fleetprof_bucket_requests_total{kind="get"}'


@contextlib.contextmanager
def running_s3(bench: Bench, port: int) -> Iterator[None]:
    directory = bench.scratch / "s3"
    try:
        endpoint = call(ROOT / "deploy/s3/start", "--port", port + 10, "--dir", directory).split()[-1]
        os.environ.update(AWS_ENDPOINT_URL_S3=endpoint, AWS_ACCESS_KEY_ID="any", AWS_SECRET_ACCESS_KEY="any")
        yield
    finally:
        call(ROOT / "deploy/s3/stop", "--dir", directory, "--wipe")


def metric(server: Server, series: str) -> float:
    found = re.search(rf"^{re.escape(series)} (\S+)", Client(server.url).fetch("/metrics").decode(), re.MULTILINE)
    require(found, f"there is no {series}")
    return float(found[1]) if found else 0


def stop(server: Server) -> None:
    server.process.terminate()
    require(server.process.wait() == 0, "a server did not stop cleanly")


def upload_all(*flags: object, until_zero: str = "upload_delay_seconds") -> None:
    with serving(FLEETPROF, "serve", *flags) as server:
        for name in ("upload_delay_seconds", until_zero):
            time.sleep(1)
            seconds_until(lambda: metric(server, f"fleetprof_bucket_{name}") == 0, pause=1, longest=3600)
        stop(server)


def ingest(bench: Bench, port: int) -> None:
    """The S3 server shares the cores. CPU time is taken once the last upload is done."""
    copies = 10
    print_header("Capture", "Without a bucket, MB/s", "With one", "Its share", "By the worker's CPU time")
    with running_kafka(bench.scratch / "kafka", port) as brokers, running_s3(bench, port):
        for workload, megabytes in [("sched", 200), ("memory", 100), ("log", 100)]:
            flags = ["--brokers", brokers, "--topic-prefix", workload]
            call(FLEETPROF, "topics", "create", *flags, "--partitions", 2)
            for copy in range(copies):
                call(FLEETPROF, "publish", bench.capture(workload, megabytes), "--session", f"s{copy}", *flags)
            best = {False: (1e9, 1e9), True: (1e9, 1e9)}
            for run in range(2 * bench.runs):
                replica, has_bucket = f"{workload}{run}", run % 2 == 1
                own = ["--replica", replica, "--data", bench.scratch / replica]
                own += ["--bucket", "s3://fleetprof/ingest", "--upload-interval", "1s"] if has_bucket else []
                with serving(FLEETPROF, "query", *flags) as query, serving(FLEETPROF, "worker", *flags, *own) as worker:
                    seconds = seconds_until(lambda: query.has_read_all(replica), pause=0.05)
                    time.sleep(3)
                    require(not has_bucket or metric(worker, "fleetprof_bucket_cache_bytes") > 0, "nothing is uploaded")
                    cpu = cpu_seconds(worker.process.pid)
                    stop(worker)
                best[has_bucket] = (min(best[has_bucket][0], seconds), min(best[has_bucket][1], cpu))
                shutil.rmtree(bench.scratch / replica)
            speeds = [f"{copies * megabytes / best[each][0]:.0f}" for each in (False, True)]
            shares = [bench.against(best[False][i] / best[True][i], 0.9, "{:.0%}", at_least=True) for i in (0, 1)]
            print_row(workload, *speeds, *shares)


def cold_chart(bench: Bench, port: int) -> None:
    call(FLEET_BENCH, "history", bench.scratch / "day", 4, 6 * 3600, 900, 1)
    flags = ["--bucket", "s3://fleetprof/day"]
    with running_s3(bench, port):
        upload_all("--data", bench.scratch / "day", *flags, "--cache-mb", 0, until_zero="cache_bytes")
        print_header("An hour of one device", "Requests", "Time")
        with serving(FLEETPROF, "serve", "--data", bench.scratch / "day", *flags) as server:
            require(metric(server, "fleetprof_bucket_cache_bytes") == 0, "the cache is not cold")
            for name in ("From the bucket", "Again"):
                before, start = metric(server, GETS), time.perf_counter()
                answer = server.get("/api/v1/gpu/memory?device=device-0001&from=-3h&to=-2h&by=process&top=8&step=4s")
                seconds = time.perf_counter() - start
                require(answer["complete"] and len(answer["series"]) == 8, "the chart is not whole")
                print_row(name, bench.against(metric(server, GETS) - before, 5, "{:.0f}"), f"{seconds * 1e3:.0f} ms")


def history(bench: Bench, port: int) -> None:
    """A server with an empty disk. The sessions are short, since it is their number that could cost memory."""
    print_header("Sessions", "In the bucket", "Until answers are complete", "Peak RSS by then", "Times as much")
    least = 0.0
    with running_s3(bench, port):
        for sessions in (100_000, 1_000_000):
            old, flags = bench.scratch / "old", ["--bucket", f"s3://fleetprof/{sessions}"]
            call(FLEET_BENCH, "sessions", old, 1000, sessions // 1000)
            before = size_mb(bench.scratch / "s3")
            upload_all("--data", old, *flags)
            shutil.rmtree(old)
            with serving(FLEETPROF, "serve", "--data", bench.scratch / f"new{sessions}", *flags) as server:
                path = "/api/v1/counters/series?name=gpu.utilisation&device=device-0500&wait=0"
                seconds = seconds_until(lambda: bool(server.get(path)["complete"]), pause=0.5, longest=3600)
                require(len(server.get(path)["series"][0]["points"]) == sessions // 1000, "a device lacks sessions")
                rss = memory_mb(server.process.pid, "VmHWM")
            least = least or rss
            print_row(f"{sessions:,}", f"{size_mb(bench.scratch / 's3') - before:.0f} MB", f"{seconds:.0f} s",
                      f"{rss:.0f} MB", bench.against(rss / least, 1.2, "{:.2f}"))
