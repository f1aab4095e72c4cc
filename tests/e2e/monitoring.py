"""Devices that send gauges, a parsed scrape, and the real Prometheus."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.parse

import pytest
import yaml
from harness import BOOTED, ROOT, SECOND, blob, eventually, fetch, free_ports, gpu_memory, number, record, segment

DEPLOY = ROOT / "deploy"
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


@pytest.fixture(name="start_prometheus")
def start_prometheus_fixture(tmp_path):
    started = []

    def start_one(service, workers=(), read_parameters="?wait=30"):
        started.append(Prometheus(tmp_path / f"prometheus{len(started)}", service, workers, read_parameters))
        eventually(started[-1].is_ready)
        return started[-1]

    yield start_one
    for prometheus in started:
        prometheus.process.kill()
        prometheus.process.wait()
