import json
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from agents import Agent, Machine
from browser import Browser
from buckets import bucket_fixture, s3_fixture  # noqa: F401
from cluster import Cluster
from harness import ENVIRONMENT, LONG_GAUGES, ROOT, Place, Server, free_ports, locked, run, unavailable
from monitoring import start_prometheus_fixture  # noqa: F401
from sampling import allowed_fixture, launch_fixture, sample_fixture  # noqa: F401
from sanitizers import SANITIZER, Reports

# Made by the first process of a run, for those that it starts to share.
SHARED = "FLEETPROF_TEST_SHARED"


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        os.environ[SHARED] = tempfile.mkdtemp(prefix="fleetprof-tests-")
    if SANITIZER:
        reports = Reports()
        config.pluginmanager.register(reports)
        variables = reports.environment()
        os.environ.update(variables)
        ENVIRONMENT.update(variables)


def pytest_unconfigure(config):
    if not hasattr(config, "workerinput"):
        assert kafka_script("stop", Path(os.environ[SHARED], "kafka"), "--wipe").returncode == 0
        shutil.rmtree(os.environ[SHARED])


def pytest_collection_modifyitems(items):
    """The longest files go first, so that none is left to run by itself at the end."""
    longest = ["portable_agent", "cluster", "chaos", "agent_delivery", "faults", "durability", "replay", "retention"]
    order = {f"test_{name}": place for place, name in enumerate(longest)}
    items.sort(key=lambda item: order.get(item.path.stem, len(order)))


def kafka_script(name, directory, *arguments):
    return subprocess.run(
        [ROOT / "deploy/kafka" / name, "--dir", directory, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=900,
    )


def start_kafka(directory, nodes):
    started = kafka_script("start", directory, "--port", free_ports(6), "--nodes", nodes)
    if started.returncode != 0:
        unavailable(f"Kafka did not start: {started.stderr}")
    return started.stdout.splitlines()[-1]


@pytest.fixture(scope="session")
def brokers():
    shared = Path(os.environ[SHARED])
    with locked(shared / "kafka.lock"):
        if not (shared / "brokers").exists():
            (shared / "brokers").write_text(start_kafka(shared / "kafka", 1))
    return (shared / "brokers").read_text()


@pytest.fixture
def three_brokers(tmp_path):
    yield start_kafka(tmp_path / "kafka", 3)
    assert kafka_script("stop", tmp_path / "kafka", "--wipe").returncode == 0


def create_topics(brokers, partitions):
    """Returns the flags that name them."""
    flags = ["--brokers", brokers, "--topic-prefix", f"test-{uuid.uuid4().hex[:8]}"]
    run("topics", "create", "--partitions", partitions, *flags)
    return flags


@pytest.fixture
def topics(brokers):
    return create_topics(brokers, 4)


@pytest.fixture(params=["serve", "kafka"])
def deployment(request, start, tmp_path):
    """The query service, and the workers that are apart from it."""
    bucket = ["--bucket", f"file://{tmp_path}/bucket"]
    if request.param == "serve":
        return start("serve", "--data", tmp_path / "data", *bucket), []
    flags = create_topics(request.getfixturevalue("brokers"), 2)
    worker = start("worker", "--data", tmp_path / "data", *bucket, *flags)
    return start("query", *flags), [worker]


@pytest.fixture
def make_cluster(brokers, start, tmp_path):
    return lambda partitions: Cluster(start, create_topics(brokers, partitions), tmp_path)


def manage_servers():
    started = []

    def start_one(*arguments, **options):
        started.append(Server(*arguments, **options))
        return started[-1]

    yield start_one
    try:
        for server in started:
            server.stop()
    finally:
        for server in started:
            server.kill()


start = pytest.fixture(manage_servers, name="start")
start_for_session = pytest.fixture(manage_servers, name="start_for_session", scope="session")
start_for_module = pytest.fixture(manage_servers, name="start_for_module", scope="module")


@pytest.fixture
def server(start, tmp_path):
    return start("serve", "--data", tmp_path / "served")


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "machine")


@pytest.fixture
def start_agent(tmp_path):
    started = []

    def start_one(*arguments, spool="spool", **options):
        started.append(Agent(tmp_path / f"agent{len(started)}.log", "--spool", tmp_path / spool, *arguments, **options))
        return started[-1]

    yield start_one
    for agent in started:
        agent.kill()
        print(agent.log.read_text())


class Route:
    """One way from a file to rows."""

    def __init__(self, place, *command):
        self.place, self.command = place, command

    def load(self, path, session, *flags, code=0):
        return run(*self.command, path, "--session", session, *flags, code=code)


@pytest.fixture(scope="session")
def by_import(tmp_path_factory):
    directory = tmp_path_factory.mktemp("imported")
    return Route(Place("--data", directory), "import", "--data", directory)


@pytest.fixture(scope="session")
def by_serve(start_for_session, tmp_path_factory):
    server = start_for_session("serve", "--data", tmp_path_factory.mktemp("served"), "--memory-mb", 4, *LONG_GAUGES)
    return Route(server, "publish", "--url", server.url, "--wait")


@pytest.fixture(scope="session")
def by_kafka(brokers, start_for_session, tmp_path_factory):
    flags = create_topics(brokers, 3)
    start_for_session("worker", "--data", tmp_path_factory.mktemp("worker"), "--threads", 3, *flags)
    return Route(start_for_session("query", *flags, *LONG_GAUGES), "publish", *flags, "--wait")


@pytest.fixture(params=["by_import", "by_serve", "by_kafka"])
def route(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def load(tmp_path):
    """Imports a text or bytes as the only session, `s`, of a new data directory."""

    def load_one(content, code=0, **options):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        shutil.rmtree(tmp_path / "d", ignore_errors=True)
        place = Place("--data", tmp_path / "d")
        place.said = run("import", tmp_path / "file", "--session", "s", *place.where, code=code, **options).stderr
        return place

    return load_one


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    """Gives a workload's file and its true totals."""
    directory = tmp_path_factory.mktemp("generated")

    def generate(workload):
        path, totals = directory / f"{workload}.htrace", directory / f"{workload}.json"
        if not totals.exists():
            totals.write_bytes(subprocess.check_output([ROOT / "tests/tools/make-capture", workload, path, "--mb=3"]))
        return path, json.loads(totals.read_text())

    return generate


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.driver.quit()


@pytest.fixture
def browser(chromium):
    """Fails a test on a warning or error in the console. A test names it after its server, so that the page is left
    before the server stops."""
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.take_console() == []
