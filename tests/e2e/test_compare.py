"""Builds compared over a noisy fleet, in which one program takes 5% more in build 42."""

import json
import random
import statistics
from collections import defaultdict

import pytest
from harness import BOOTED, MIB, gpu_memory, record, run

PROGRAMS = {"renderer": 2000, "encoder": 800, "model": 9000, "shell": 300, "cache": 4000}
SAMPLES = 20


class Builds:
    def __init__(self, server):
        self.server, self.rng, self.means = server, random.Random(5), defaultdict(list)
        self.device_sizes = defaultdict(lambda: self.rng.gauss(1, 0.06))

    def send(self, build, devices, first_second=1):
        records = []
        for device in devices:
            sizes = {}
            for name, size in PROGRAMS.items():
                usual = size * self.device_sizes[device, name] * (1.05 if (build, name) == ("42", "encoder") else 1)
                sizes[name] = [round(usual * self.rng.gauss(1, 0.05)) for _ in range(SAMPLES)]
                self.means[build, name].append(statistics.mean(sizes[name]) * MIB)
            held = [[(pid, each[n]) for pid, each in enumerate(sizes.values(), 1)] for n in range(SAMPLES)]
            samples = [
                gpu_memory(first_second + n, {"g": (sum(size for _, size in own), own)}, dict(enumerate(PROGRAMS, 1)))
                for n, own in enumerate(held)
            ]
            records.append(record(f"{device}-{build}", 0, samples, True, device, {"build": build}))
        self.server.append(*records)

    def compare(self, *flags, code=0):
        return run("compare", *flags, "--catch-up", "30s", *self.server.where, code=code)

    def rows(self, *flags):
        return json.loads(self.compare(*flags, "--format", "json").stdout)["comparison"]


@pytest.fixture(scope="module")
def builds(start_for_module, tmp_path_factory):
    builds = Builds(start_for_module("serve", "--data", tmp_path_factory.mktemp("builds")))
    for n, build in enumerate(["40", "41", "42"]):
        builds.send(build, [f"gpu-{n}-{each}" for each in range(100)])
    return builds


def test_it_finds_the_planted_regression(builds):
    rows = builds.rows("--baseline", "build=41", "--label", "build=42")
    assert [row["program"] for row in rows if row["is_worse"]] == [rows[0]["program"]] == ["encoder"]
    assert rows[0]["low"] < 0.05 < rows[0]["high"]
    for row in rows:
        before, after = (statistics.mean(builds.means[build, row["program"]]) for build in ("41", "42"))
        assert [row[key] for key in ("baseline", "value", "change", "baseline_devices", "devices")] == pytest.approx(
            [before, after, after / before - 1, 100, 100]
        )
    first = builds.compare("--baseline", "build=41", "--label", "build=42").stdout.splitlines()[1].split()
    assert (first[0], first[-1]) == ("encoder", "worse")


def test_it_is_a_gate(builds):
    changed = ["--baseline", "build=41", "--label", "build=42"]
    assert "encoder has changed by +" in builds.compare(*changed, "--fail-above", "2%", code=4).stderr
    builds.compare(*changed, "--fail-above", "10%")
    builds.compare(*changed, "--fail-above", "2%", "--lower-is-worse")
    builds.compare("--baseline", "build=40", "--label", "build=41", "--fail-above", "0%")
    said = builds.compare("--baseline", "build=41", "--label", "build=43", "--fail-above", "5%", code=1).stderr
    assert "nothing could be judged" in said and "42" in said
    assert "percentage" in builds.compare(*changed, "--fail-above", "5", code=2).stderr
    assert "name a baseline" in builds.compare("--label", "build=42", code=2).stderr


def test_without_a_label_all_else_is_compared_with_the_baseline(builds):
    (row,) = builds.rows("--baseline", "build=42", "--by", "device")
    assert (row["program"], row["baseline_devices"], row["devices"]) == (None, 100, 200)
    assert row["baseline"] == pytest.approx(sum(statistics.mean(builds.means["42", name]) for name in PROGRAMS))


def test_an_earlier_time_compares_each_device_with_itself(server):
    builds, devices = Builds(server), [f"gpu-{each}" for each in range(8)]
    builds.send("41", devices)
    builds.send("42", devices, first_second=1001)
    for times in ["--baseline-to", BOOTED + 500], ["--baseline-from", BOOTED, "--from", BOOTED + 500]:
        assert [row["program"] for row in builds.rows(*times) if row["is_worse"]] == ["encoder"]


def test_prometheus_gets_the_labels(server):
    labels = {"build": "42", "site.name": 'a"b', "device": "other", "job": "x", "9": "nine"}
    server.append(record("s", 0, [gpu_memory(1, {})], labels=labels))
    server.sessions()
    assert [name for name in server.metrics() if "device_info" in name] == [
        'fleetprof_device_info{build="42",device="phone",label_9="nine",label_device="other",label_job="x",'
        'site_name="a\\"b"}'
    ]
