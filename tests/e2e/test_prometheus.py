"""The alerts and dashboards in deploy/, against the real Prometheus and promtool."""

import json
import re
import time

import pytest
import yaml
from agents import STANDINS, plugin
from harness import BOOTED, MIB, ROOT, eventually, record, segment
from leaky_fleet import cpu_load
from monitoring import DEPLOY, HISTORY, main_memory, promtool

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]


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
