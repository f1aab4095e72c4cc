"""-DFLEETPROF_RDKAFKA_PREFIX, with conda-forge's librdkafka."""

import re
import subprocess

import pytest
from harness import ENVIRONMENT, ROOT, capture, gpu_memory
from sanitizers import unsanitized
from shipping import call, from_conda_forge

pytestmark = unsanitized


def configure(directory, prefix):
    command = ["cmake", "-S", ROOT, "-B", directory, "-G", "Ninja", f"-DFLEETPROF_RDKAFKA_PREFIX={prefix}"]
    return subprocess.run([*command, "-DFLEETPROF_TESTS=OFF"], capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def relinked(tmp_path_factory):
    """The option changes only links, so those of a new build directory are run on the objects of the usual one."""
    directory = tmp_path_factory.mktemp("relinked")
    configured = configure(directory, from_conda_forge("rdkafka-conda", "librdkafka>=2.10.1"))
    assert configured.returncode == 0, configured.stderr
    for name in "fleetprof", "fleetprof-agent", "libfleetprof-sdk.so.1":
        link = call("ninja", "-C", directory, "-t", "commands", "-s", name)
        assert f" -o {name} " in link
        call("sh", "-c", link.replace(f" -o {name} ", f" -o {directory / name} "), cwd=ROOT / "build")
    return directory


@pytest.mark.parametrize("name", ["fleetprof", "fleetprof-agent", "libfleetprof-sdk.so.1"])
def test_nothing_is_loaded_from_the_prefix(relinked, name):
    loaded = call("ldd", "-r", relinked / name)
    assert "rdkafka" not in loaded and "undefined" not in loaded and "not found" not in loaded
    assert "PATH)" not in call("readelf", "--dynamic", relinked / name)


def test_the_newer_library_does_the_work(relinked, topics, start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", *topics)
    (tmp_path / "run.htrace").write_bytes(capture([gpu_memory(1, {"mali": (300, [])})]))
    publish = [relinked / "fleetprof", "publish", tmp_path / "run.htrace", *topics, "--wait", "-X", "debug=broker"]
    done = subprocess.run(publish, capture_output=True, text=True, timeout=120, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    version = re.search(r"librdkafka v(\d+\.\d+\.\d+)", done.stderr)[1]
    assert list((ROOT / "build/rdkafka-conda/conda-meta").glob(f"librdkafka-{version}-*"))
    assert [session["id"] for session in server.sessions()] == ["run"]


def test_a_prefix_without_it_is_refused(tmp_path):
    configured = configure(tmp_path / "build", tmp_path)
    assert configured.returncode != 0 and "librdkafka.a" in configured.stderr
