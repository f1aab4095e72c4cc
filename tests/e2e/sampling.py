"""What the tests of the agent's sampling share. conftest.py offers its fixtures."""

import subprocess
from collections import Counter

import pytest
from agents import await_state, listed_source, plugin
from stacks import folded

FAST = plugin("profile", frequency=997)


@pytest.fixture(scope="module", name="allowed")
def allowed_fixture():
    """The reason that --list-sources gives where the whole machine may be sampled."""
    state, reason = listed_source("profile", *FAST)
    # Linux's own perf is the judge, so that a fault of the agent's cannot pass for a refusal.
    if subprocess.run("perf stat -a -e cpu-clock true".split(), capture_output=True).returncode != 0:
        pytest.skip(reason)
    assert state == "on", reason
    return reason


@pytest.fixture(name="sample")
def sample_fixture(allowed, server, start_agent):
    def start_one(*flags, **options):
        agent = start_agent("--url", server.url, *FAST, *flags, **options)
        await_state(server, "profile", "on")
        return agent

    return start_one


@pytest.fixture(name="launch")
def launch_fixture():
    """Starts a command that prints a line when it is ready, and then waits for one."""
    started = []

    def start_one(*command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(list(map(str, command)), **pipes, **options))
        assert started[-1].stdout.readline() == "ready\n"
        return started[-1]

    yield start_one
    for process in started:
        with process:
            process.kill()


def go(process):
    """Returns when it has done its work; it lives on."""
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def stacks_of(server, process, *selectors):
    return Counter({k: v for k, v in folded(server, *selectors or ["--all"]).items() if k[0] == process})
