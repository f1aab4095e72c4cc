"""The example program, built outside the checkout against the installed SDK."""

import re
import shutil
import subprocess

import pytest
from agents import points, series
from harness import BUILD, ENVIRONMENT, ROOT, Place, eventually, run
from sanitizers import SANITIZER


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def compiler():
    """A program must bring the runtime of the library's sanitizers."""
    if not SANITIZER:
        return ["c++"]
    cache = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
    return [cache["CMAKE_CXX_COMPILER"], *re.findall(r"\S*sanitize\S*", cache["CMAKE_CXX_FLAGS"])]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The prefix, with the example in `example`, built once with CMake and once with pkg-config."""
    prefix = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", prefix, "--component", "sdk")
    example = shutil.copytree(ROOT / "ingest/sdk/example", prefix / "example")
    variables = {**ENVIRONMENT, "CXX": " ".join(compiler())}
    call("cmake", "-S", example, "-B", example, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", env=variables)
    call("cmake", "--build", example)
    (package,) = prefix.rglob("fleetprof-sdk.pc")
    flags = call("pkg-config", "--cflags", "--libs", package).split()
    libraries = f"-Wl,-rpath,{package.parents[1]}"
    strict = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]
    call(*compiler(), *strict, "train.cc", "-o", "train-pc", *flags, libraries, cwd=example)
    return prefix


def train(installed, *arguments, program="train", **variables):
    subprocess.run([installed / "example" / program, *arguments], env={**ENVIRONMENT, **variables}, check=True)


def check_session(place):
    (session,) = [each for each in place.sessions() if each["id"].startswith("train")]
    assert (session["state"], session["losses"]) == ("closed", {})

    def rows(query):
        return place.sql(session["id"], query)

    steps = range(1, 101)
    assert rows("SELECT value FROM app_counter WHERE name = 'train.tokens'") == [(n * 5_000_000_000,) for n in steps]
    assert rows("SELECT value FROM app_counter WHERE name = 'train.loss'") == [(1 / n,) for n in steps]
    nested = (
        "SELECT s.value FROM app_slice s JOIN app_slice f ON f.name = 'forward' AND f.dur >= 2e6 "
        "AND f.ts >= s.ts AND f.ts + f.dur <= s.ts + s.dur WHERE s.name = 'step' ORDER BY 1"
    )
    assert rows(nested) == [(n,) for n in steps]
    assert rows("SELECT count(*) FROM slice_table") == rows("SELECT count(*) FROM counter_table") == [(200,)]
    assert rows("SELECT task_id, block_dim, op_name, op_type FROM ascend_framework") == [(1, 32, "Cast-op1", "Cast")]
    assert rows("SELECT data_type, shape FROM ascend_tensor") == [
        (f"NUMBER_TYPE_FLOAT{n}", "32,3,224,224") for n in (32, 16)
    ]
    assert rows("SELECT point_id FROM ascend_point") == [(1,)]
    assert rows("SELECT text FROM desc_line WHERE tag = 'notes'") == [("learning rate 0.01",)]
    return session


def test_to_a_server_on_the_agents_device(installed, server, start_agent, tmp_path):
    run_directory = {"FLEETPROF_RUN_DIR": str(tmp_path / "run")}
    start_agent("--url", server.url, "--device", "gpu-17", "--interval", "50ms", env=run_directory)
    eventually(lambda: points(server, "mem.rss"))
    train(installed, FLEETPROF_URL=server.url, **run_directory)
    session = check_session(server)
    assert (session["device"], session["labels"]) == ("gpu-17", {"model": "tiny"})
    (tokens,) = series(server, "train.tokens", "device=gpu-17")
    assert (tokens["unit"], len(tokens["points"]), tokens["labels"]["process"]) == ("count", 100, "train")
    eventually(lambda: tokens["labels"] in [each["labels"] for each in series(server, "mem.rss")])


def test_its_device_is_that_of_the_agent_for_the_same_server(installed, start, start_agent, tmp_path):
    servers = {name: start("serve", "--data", tmp_path / name) for name in ("first", "second")}
    for name, server in servers.items():
        start_agent("--url", server.url, "--device", name, spool=f"{name}-spool")
        eventually(server.sessions_so_far)
    for name, server in servers.items():
        train(installed, FLEETPROF_URL=server.url)
        assert check_session(server)["device"] == name


def test_to_kafka(installed, brokers, start, tmp_path):
    run("topics", "create", "--brokers", brokers, "--partitions", 2)
    server = start("serve", "--data", tmp_path, "--brokers", brokers)
    train(installed, program="train-pc", FLEETPROF_BROKERS=brokers, FLEETPROF_DEVICE="named")
    eventually(lambda: server.get("/api/v1/sessions")["complete"])
    assert check_session(server)["device"] == "named"


def test_to_a_file(installed, tmp_path):
    train(installed, tmp_path / "train.htrace")
    run("import", tmp_path / "train.htrace", "--data", tmp_path / "data")
    assert check_session(Place("--data", tmp_path / "data"))["labels"] == {"model": "tiny"}


def test_the_library_shows_only_its_own_names(installed):
    (library,) = installed.rglob("libfleetprof-sdk.so")
    names = [line.split(maxsplit=2)[2] for line in call("nm", "-DC", "--defined-only", library).splitlines()]
    assert names and all(name.startswith(("fleetprof::sdk::", "fleetprof_sdk_")) for name in names)
    assert "rocksdb" not in call("ldd", library)


def run_program(installed, source, server, tmp_path):
    (library,) = installed.rglob("libfleetprof-sdk.so")
    flags = ["-I", installed / "include", "-x", "none", library, f"-Wl,-rpath,{library.parent}"]
    call(*compiler(), "-x", "c++", "-", *flags, "-o", tmp_path / "program", input=source)
    call(tmp_path / "program", env={**ENVIRONMENT, "FLEETPROF_URL": server.url}, timeout=60)


def test_exit_sends_what_is_left(installed, server, tmp_path):
    source = """#include <fleetprof/sdk.h>
    int main() {
      fleetprof::sdk::Session session;
      if (session.Start({}).ok()) fleetprof::sdk::Counter("last").Set(7);
      std::exit(0);
    }"""
    run_program(installed, source, server, tmp_path)
    assert [value for _, value in points(server, "last")] == [7]
    assert server.sessions()[0]["state"] == "closed"


def test_each_session_has_the_models_descriptors(installed, server, tmp_path):
    source = """#include <fleetprof/sdk.h>
    #include <unistd.h>
    using namespace fleetprof::sdk;
    int main() {
      Session session;
      Options options;
      options.session_length_ms = 1000;
      if (!session.Start(options).ok() || !session.Report(0, kTaskTag, {TaskDescriptor{"a", 32, 1, 0}}).ok()) return 1;
      for (int i = 0; i < 35; ++i, usleep(100'000)) Counter("step").Set(i);
    }"""
    run_program(installed, source, server, tmp_path)
    tasks = [server.sql(each["id"], "SELECT task_key FROM ascend_task") for each in server.sessions()]
    assert len(tasks) > 1 and all(each == [("0_1",)] for each in tasks)
