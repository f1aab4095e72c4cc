"""Who holds GPU memory, by the API, SQL, /metrics and a real Prometheus."""

import json
import struct
import subprocess
import urllib.error

import pytest
from harness import (
    BOOTED,
    LONG_GAUGES,
    MIB,
    PRESENT,
    blob,
    capture,
    eventually,
    fetch,
    free_ports,
    gpu_load,
    gpu_memory,
    number,
    record,
    run,
    segment,
)

CONTEXTS = gpu_memory(PRESENT, {"mali0": (1000, [(10, 100), (20, 400), (10, 200)])}, {10: "game", 20: "camera"})


@pytest.fixture(params=["by_serve", "by_kafka"])
def service(request, tmp_path):
    route = request.getfixturevalue(request.param)
    (tmp_path / "gpu.htrace").write_bytes(capture([CONTEXTS]))
    route.load(tmp_path / "gpu.htrace", "gpu", "--device", "gpu-phone")
    return route.place


def points(series, label):
    return [
        (each["labels"].get(label), [(time - BOOTED, value / MIB) for time, value in each["points"]]) for each in series
    ]


def promtool_findings(server):
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=fetch(f"{server.url}/metrics")[1], capture_output=True
    )
    return done.returncode, done.stdout + done.stderr


def test_the_api_sql_and_metrics_agree(service):
    answer = service.get("/api/v1/gpu/memory", device="gpu-phone", by="process")
    assert answer["complete"]
    assert points(answer["series"], "process") == [("camera", [(PRESENT, 400)]), ("game", [(PRESENT, 300)])]
    assert points(answer["totals"], "gpu") == [(None, [(PRESENT, 1000)])]
    assert points(service.get("/api/v1/gpu/memory", session="gpu", by="gpu")["series"], "gpu") == [
        ("mali0", [(PRESENT, 1000)])
    ]

    assert service.sql(
        "gpu",
        "SELECT name, sum(used_gpu_size), max(all_gpu_size) FROM memory_process_gpu "
        "JOIN process USING (ipid) GROUP BY name",
    ) == [("camera", 400 * MIB, 1000 * MIB), ("game", 300 * MIB, 1000 * MIB)]

    assert {name: value for name, value in service.metrics().items() if "_gpu_" in name and "gpu-phone" in name} == {
        'fleetprof_gpu_memory_used_bytes{device="gpu-phone",gpu="mali0"}': 1000 * MIB,
        'fleetprof_gpu_process_memory_bytes{device="gpu-phone",gpu="mali0",pid="10",process="game"}': 300 * MIB,
        'fleetprof_gpu_process_memory_bytes{device="gpu-phone",gpu="mali0",pid="20",process="camera"}': 400 * MIB,
    }


def test_a_real_prometheus_scrapes_it(service, tmp_path):
    assert promtool_findings(service) == (0, b"")
    (tmp_path / "prometheus.yml").write_text(
        json.dumps(
            {
                "scrape_configs": [
                    {
                        "job_name": "fleetprof",
                        "scrape_interval": "1s",
                        "static_configs": [{"targets": [service.url.removeprefix("http://")]}],
                    }
                ]
            }
        )
    )
    address = f"127.0.0.1:{free_ports(1)}"

    def scraped():
        try:
            status, body = fetch(
                f"http://{address}/api/v1/query",
                b'query=fleetprof_gpu_process_memory_bytes{device="gpu-phone",process="game"}',
            )
        except urllib.error.URLError:
            return None
        return status == 200 and json.loads(body)["data"]["result"]

    with subprocess.Popen(
        [
            "prometheus",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--web.listen-address={address}",
            f"--storage.tsdb.path={tmp_path}/tsdb",
            "--log.level=error",
        ]
    ) as prometheus:
        try:
            (sample,) = eventually(scraped)
        finally:
            prometheus.kill()
    assert float(sample["value"][1]) == 300 * MIB


def test_series_span_sessions_and_gpus(server):
    names = {10: "game", 20: "camera"}
    server.append(
        record(
            "a",
            0,
            [
                gpu_memory(10, {"g0": (50, [(10, 5), (20, 8)]), "g1": (20, [(10, 7)])}, names),
                gpu_memory(11, {"g0": (60, [(10, 9)]), "g1": (0, [])}, names),
            ],
            close=True,
        ),
        record("b", 0, [gpu_memory(25, {"g0": (70, [(10, 1)])}, names)]),
        record("other", 0, [gpu_memory(10, {"g0": (999, [(10, 999)])}, names)], device="tablet"),
    )

    def ask(**parameters):
        return points(server.get("/api/v1/gpu/memory", device="phone", **parameters)["series"], "process")

    assert ask() == [("game", [(10, 12), (11, 9), (25, 1)]), ("camera", [(10, 8)])]
    assert ask(top=1, step="10s") == [("game", [(10, 12), (20, 1)])]
    assert ask(top=1, step=10, agg="mean") == [("game", [(10, 10.5), (20, 1)])]
    assert ask(gpu="g1") == [("game", [(10, 7)])]
    assert ask(**{"from": BOOTED + 11, "to": "2023-11-14T22:13:44Z"}) == [("game", [(11, 9)])]
    assert points(server.get("/api/v1/gpu/memory", device="phone")["totals"], "gpu") == [
        (None, [(10, 70), (11, 60), (25, 70)])
    ]


def test_windows(server):
    window = blob(8, blob(1, "Main") + blob(3, blob(2, number(2, 3 * MIB)) + blob(2, number(2, 4 * MIB))))
    server.append(record("s", 0, [segment("memory-plugin", window + blob(13, blob(1, "Main") + number(2, 10)))]))
    (series,) = server.get("/api/v1/gpu/memory", session="s", by="window")["series"]
    assert (series["labels"], series["points"]) == (
        {"window": "Main", "pid": "10", "process": ""},
        [[BOOTED + 1, 7 * MIB]],
    )


def test_gauges_are_current_in_base_units_and_survive_any_name(start, tmp_path):
    server = start("serve", "--data", tmp_path, *LONG_GAUGES)
    hostile = b'a"b\\c\nd\xff'
    cpu = segment("cpu-plugin", blob(1, b"") + b"\x31" + struct.pack("<d", 25), PRESENT)
    total = segment("memory-plugin", blob(2, number(1, 1) + number(2, 4)), PRESENT)
    server.append(
        record("s", 0, [CONTEXTS, gpu_load(PRESENT, 40), cpu, total]),
        record("s", 1, [gpu_memory(PRESENT + 1, {"mali0": (500, [(30, 5)])}, {30: hostile})]),
    )
    assert server.sql("s", "SELECT name FROM process WHERE pid = 30") == [(hostile.decode(errors="replace"),)]
    assert promtool_findings(server) == (0, b"")
    metrics = server.metrics()
    assert [name for name in metrics if name.startswith("fleetprof_gpu_process")] == [
        'fleetprof_gpu_process_memory_bytes{device="phone",gpu="mali0",pid="30",process="a\\"b\\\\c\\nd\ufffd"}'
    ]
    assert metrics['fleetprof_gpu_utilisation_ratio{device="phone"}'] == 0.4
    assert metrics['fleetprof_cpu_utilisation_ratio{device="phone"}'] == 0.25
    assert metrics['fleetprof_memory_total_bytes{device="phone"}'] == 4096
    assert metrics['fleetprof_segments_total{plugin="memory-plugin"}'] == 3
    assert metrics['fleetprof_partition_lag_records{partition="0"}'] == 0
    assert metrics['fleetprof_request_duration_seconds_count{route="/api/v1/sql"}'] == 1
    assert metrics["fleetprof_store_size_bytes"] > 0


def test_repeated_samples_and_files_that_grew_do_not_add_up(server, tmp_path):
    sample = gpu_memory(1, {"g0": (50, [(10, 5)]), "g1": (20, [(10, 7)])})
    for segments in [sample], [sample, sample, gpu_memory(2, {"g0": (60, [])})]:
        (tmp_path / "grows.htrace").write_bytes(capture(segments))
        run("publish", tmp_path / "grows.htrace", "--wait", *server.where)
    answer = server.get("/api/v1/gpu/memory")
    assert points(answer["series"], "pid") == [("10", [(1, 12)])]
    assert points(answer["totals"], "gpu") == [(None, [(1, 70), (2, 60)])]
    assert "holds all of it" in answer["warnings"][0]


def test_a_new_session_without_processes_ends_the_old_ones_gauges(start, tmp_path):
    server = start("serve", "--data", tmp_path, *LONG_GAUGES)
    server.append(record("a", 0, [CONTEXTS], close=True), record("b", 0, [gpu_memory(PRESENT + 1, {"mali0": (0, [])})]))
    (device,) = server.get("/api/v1/devices")["devices"]
    assert [(each["name"], each["value"]) for each in device["current"]] == [("gpu.memory.used", 0)]
