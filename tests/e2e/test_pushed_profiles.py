"""Profiles from Pyroscope's real clients, and from Go's /debug/pprof."""

import gzip
import json
import os
import shutil
import subprocess

import pytest
from agents import lost, plugin, rows_so_far, sources
from browser import panel
from harness import MIB, ROOT, SECOND, blob, eventually, fetch, locked, number, unavailable
from other_tools import from_pypi
from sampling import FAST
from stacks import folded, within
from web import address

PYTHON_CLIENT = """import pyroscope, sys, time
pyroscope.configure(application_name="worker", server_address=sys.argv[1], tags={"build": "42"})
def burn():
    while time.thread_time() < 2: pass
with pyroscope.tag_wrapper({"job": "resize"}):
    burn()
pyroscope.shutdown()
"""


@pytest.fixture(scope="module")
def go_service():
    program = ROOT / "build/standins/go_service"
    with locked(ROOT / "build/go_service.lock"):
        caches = {"GOCACHE": ROOT / "build/go-cache", "GOMODCACHE": ROOT / "build/go-modules", "GOFLAGS": "-modcacherw"}
        command = [shutil.which("go") or unavailable("Go is not installed"), "build", "-buildvcs=false", "-o", program]
        done = subprocess.run(
            command,
            cwd=ROOT / "tests/standins/go_service",
            env={**os.environ, **caches},
            capture_output=True,
            text=True,
        )
    if done.returncode != 0:
        unavailable(f"pyroscope-go cannot be had: {done.stderr}")
    return program


def reports(server, value_type):
    return len(rows_so_far(server, f"SELECT DISTINCT ts FROM perf_value WHERE type = '{value_type}'"))


def assert_go_profiles(server, *selectors):
    cpu = folded(server, *selectors, value_type="cpu")
    assert within(cpu, "main.main", "main.burn") > 0.3 * cpu.total() > 0
    # It has been reported several times.
    assert within(folded(server, *selectors, value_type="inuse_space"), "main.keep") == pytest.approx(
        32 * MIB, rel=0.01
    )


@pytest.mark.parametrize("version", ["0.8.16", "1.4.0"])
def test_pyroscopes_python_client_shows_as_a_flame_graph(version, server, browser):
    python = from_pypi(f"pyroscope-{version}", f"pyroscope-io=={version}") / "bin/python"
    subprocess.run([python, "-c", PYTHON_CLIENT, server.url], check=True, timeout=100)
    eventually(server.sessions)
    # The older one puts the application's tags on each sample.
    cpu = folded(server, "--device", "worker", *["--label", "build=42"] * (version != "0.8.16"), value_type="cpu")
    assert sum(time for stack, time in cpu.items() if stack[0] == "worker" and "burn" in stack[-1]) > SECOND
    assert any(
        json.loads(labels)["job"] == "resize"
        for (labels,) in rows_so_far(server, "SELECT labels FROM perf_value WHERE labels NOTNULL")
    )
    browser.open(address(server, "device", name="worker"))
    browser.see("burn", f"{panel('Flame graph')} .frame")


def test_pyroscopes_go_client_fills_one_session_that_a_stop_closes(go_service, server, launch, browser):
    client = launch(go_service, server.url)
    eventually(lambda: reports(server, "inuse_space") >= 3 and reports(server, "cpu") >= 3)
    client.kill()
    assert_go_profiles(server, "--label", "build=42")
    browser.open(address(server, "device", name="api"))
    browser.see("main.burn", ".frame")
    browser.driver.get("about:blank")
    server.stop()
    server.start()
    (session,) = server.sessions()
    assert (session["state"], session["device"], session["labels"]["service_name"]) == ("closed", "api", "api")


def test_the_agent_scrapes_go_beside_its_own_samples_and_names_a_target_that_is_down(
    go_service, server, launch, start_agent
):
    service = launch(go_service)
    targets = [f"api=http://{service.stdout.readline().strip()} tier=web", f"wrong={server.url}"]
    flags = [*(f"--plugin=pprof.targets={target}" for target in targets), *plugin("pprof", interval="1s")]
    agent = start_agent("--url", server.url, *flags, *FAST, *plugin("profile", pids=service.pid))
    eventually(lambda: reports(server, "inuse_space") >= 3 and reports(server, "goroutine") >= 3)
    assert sources(server)["pprof"]["reason"].startswith("2 targets; wrong failed:")
    is_sampling = sources(server)["profile"]["state"] == "on"
    agent.stop()
    assert_go_profiles(server, "--all", "--process", "api")
    assert within(folded(server, "--all", value_type="goroutine"), "main.main") == 1
    labels = set(
        rows_so_far(server, "SELECT json_extract(labels, '$.tier'), pid FROM perf_value WHERE process = 'api'")
    )
    assert labels == {("web", None)} and lost(server, "undefined_stacks") == 0
    if is_sampling:
        own = folded(server, "--all")
        assert within(own, "main.burn") > 0.3 * own.total() and within(own, "[incomplete]") < 0.1 * own.total()


def test_what_is_no_profile_is_refused_with_its_reason(server):
    labelled = blob(1, blob(1, blob(1, "service_name") + blob(2, "api")) + blob(2, blob(1, "junk")))
    for path, body, reason in [
        ("/ingest?name=api", b"main;work 5\n", "only pprof is taken"),
        ("/ingest?name=api&format=jfr", b"FLR", "the format is 'jfr'"),
        ("/ingest?format=pprof", b"", "no application name"),
        ("/ingest?name=api&format=pprof", gzip.compress(bytes(1000))[:-9], "gzip is cut"),
        (
            "/ingest?name=api",
            b'--b\r\nContent-Disposition: form-data; name="other"\r\n\r\nx\r\n--b--',
            "no pprof profile",
        ),
        ("/push.v1.PusherService/Push", b'{"series": []}', "no PushRequest"),
        ("/push.v1.PusherService/Push", labelled, "no pprof profile"),
    ]:
        status, answer = fetch(server.url + path, body)
        assert status == 400 and reason in json.loads(answer)["error"]["message"]
    assert fetch(f"{server.url}/push.v1.PusherService/Push", gzip.compress(bytes(65 * MIB)))[0] == 413
    start = blob(1, number(1, 1) + number(2, 1)) + blob(6, "") + blob(6, "cpu")
    deep = blob(2, blob(1, b"\1" * 1000) + number(2, 0))
    for location, samples, refusal in [(number(1, 1) + number(3, 1) * 20000, 1, 400), (number(1, 1), 6000, 413)]:
        body = gzip.compress(start + blob(4, location) + deep * samples)
        assert fetch(f"{server.url}/ingest?name=api&format=pprof", body)[0] == refusal
    assert server.sessions() == []
