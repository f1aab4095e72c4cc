"""The Debian packages and `cmake --install`, unpacked and run outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from agents import Machine, latest, plugin
from harness import BINARY, MIB, ROOT, Place, capture, eventually, fetch, gpu_memory, unavailable
from sanitizers import unsanitized
from shipping import DEPLOY, Launcher, call, get, make_secrets

pytestmark = unsanitized

BUILD = BINARY.parent
UNITS = "usr/lib/systemd/system"
NOBODY = 65534


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    return {path.name.split("_")[0]: path for path in directory.glob("*.deb")}


@pytest.fixture(scope="module")
def unpacked(packages):
    # Somewhere that another user can reach.
    with tempfile.TemporaryDirectory() as root:
        for package in packages.values():
            call("dpkg-deb", "--extract", package, root)
        yield Path(root)


@pytest.fixture(params=["packages", "cmake"])
def prefix(request, tmp_path):
    if request.param == "packages":
        return request.getfixturevalue("unpacked") / "usr"
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def setting(unit, key):
    (value,) = re.findall(rf"^{key}=(.*)", unit.read_text(), re.MULTILINE)
    return value


def command_of(prefix, unit):
    """Its ExecStart, with the installed program and the installed example of its config."""
    program, *arguments = shlex.split(setting(prefix / "lib/systemd/system" / f"{unit}.service", "ExecStart"))
    return [prefix / "bin" / program, *(each.replace("/etc/", f"{prefix}/share/") for each in arguments)]


def test_the_main_job_runs_as_installed(prefix, machine, tmp_path):
    fleetprof = prefix / "bin/fleetprof"
    for program in prefix.glob("bin/*"):
        assert "PATH)" not in call("readelf", "--dynamic", program)
    machine.process(7, "trainer", rss_kb=4000)
    (tmp_path / "run.htrace").write_bytes(capture([gpu_memory(1, {"mali": (300, [(9, 200)])})]))
    with Launcher() as launcher:
        url = launcher.listen(*command_of(prefix, "fleetprof-serve"), "--data=d", "--listen=127.0.0.1:0", cwd=tmp_path)
        agent = command_of(prefix, "fleetprof-agent")
        call(*agent, "--url", url, "--spool=spool", "--duration=1s", *machine.flags, cwd=tmp_path)
        call(fleetprof, "publish", "run.htrace", "--url", url, "--wait", cwd=tmp_path)
        assert "trainer" in call(fleetprof, "top", "--name=mem.rss", "--device=box", "--url", url, cwd=tmp_path)
        query = "SELECT used_gpu_size FROM memory_process_gpu"
        answer = call(fleetprof, "sql", query, "--session=run", "--format=json", "--url", url, cwd=tmp_path)
        assert json.loads(answer)["rows"] == [[200 * MIB]]
        assert b"static/main.js" in fetch(f"{url}/")[1]
        assert b"Dygraph" in fetch(f"{url}/static/dygraph.min.js")[1]
        for script in (ROOT / "query/web").glob("*.js"):
            assert fetch(f"{url}/static/{script.name}") == (200, script.read_bytes())


def test_the_cluster_units_run_with_their_config(unpacked, topics, tmp_path):
    (tmp_path / "run.htrace").write_bytes(capture([gpu_memory(1, {"mali": (300, [])})]))
    with Launcher() as launcher:
        flags = [*topics, "--listen=127.0.0.1:0"]
        launcher.listen(*command_of(unpacked / "usr", "fleetprof-worker"), *flags, "--data", tmp_path / "data")
        url = launcher.listen(*command_of(unpacked / "usr", "fleetprof-query"), *flags)
        call(unpacked / "usr/bin/fleetprof", "publish", tmp_path / "run.htrace", "--url", url, "--wait")
        assert [session["id"] for session in Place("--url", url).sessions()] == ["run"]


def test_the_examples_hold_with_every_line_in_use(unpacked, machine, topics, tmp_path):
    secrets = make_secrets(tmp_path / "secrets")
    for name in "server.toml", "agent.toml":
        text = re.sub(r"^#(?=\S)", "", (unpacked / "etc/fleetprof" / name).read_text(), flags=re.MULTILINE)
        (tmp_path / name).write_text(re.sub("/etc/fleetprof/(secrets|agent)/", f"{secrets}/", text))
    with Launcher() as launcher:
        flags = ["--config", tmp_path / "server.toml", "--listen=127.0.0.1:0", "-X", "security.protocol=plaintext"]
        url = launcher.listen(unpacked / "usr/bin/fleetprof", "serve", *flags, *topics, "--data", tmp_path / "data")
        flags = ["--config", tmp_path / "agent.toml", "--url", url, "--spool", tmp_path / "spool"]
        agent = [unpacked / "usr/bin/fleetprof-agent", *flags, "--root", machine.root]
        assert "profile" in call(*agent, "--list-sources")
        launcher.start(*agent, *plugin("profile", enabled="false"), *plugin("gpu-nvml", enabled="false"))
        (session,) = eventually(lambda: json.loads(get(f"{url}/api/v1/sessions", secrets, "read"))["sessions"])
        assert (session["device"], session["labels"]) == ("gpu-17", {"rack": "7"})


def test_each_package_says_what_it_needs_and_keeps_its_config(packages):
    assert set(packages) == {"fleetprof-server", "fleetprof-agent"}
    for name, package in packages.items():
        config = f"/etc/fleetprof/{name.removeprefix('fleetprof-')}.toml"
        assert call("dpkg-deb", "--info", package, "conffiles").split() == [config]
        listed = [line.split() for line in call("dpkg-deb", "--contents", package).splitlines()]
        assert {entry[1] for entry in listed} == {"root/root"}
        assert [entry[-1] for entry in listed if "/etc/" in entry[-1] and entry[0][0] == "-"] == [f".{config}"]
        needs = call("dpkg-deb", "--field", package, "Depends")
        assert "libcurl4" in needs and "sysusers" in needs and "-dev" not in needs
        assert ("librocksdb" in needs) == (name == "fleetprof-server")


def test_the_units_are_valid_and_confined(unpacked, tmp_path):
    root = shutil.copytree(unpacked, tmp_path / "root", copy_function=os.link)
    shutil.copytree("/lib/systemd/system", root / UNITS, symlinks=True, dirs_exist_ok=True, ignore=our_units)
    call("systemd-sysusers", "--root", root)
    users = [line.split(":")[0] for line in (root / "etc/passwd").read_text().splitlines()]
    # Exposure in tenths, of 10.
    limits = {"fleetprof-serve": 17, "fleetprof-worker": 17, "fleetprof-query": 17, "fleetprof-agent": 32}
    assert {path.stem for path in (unpacked / UNITS).iterdir()} == set(limits)
    for name, limit in limits.items():
        unit = root / UNITS / f"{name}.service"
        assert setting(unit, "User") in users
        call("systemd-analyze", "security", "--offline=yes", f"--threshold={limit}", unit)
    drop_ins = root / "etc/systemd/system/fleetprof-agent.service.d"
    drop_ins.mkdir(parents=True)
    shutil.copy(root / "usr/share/fleetprof/profiling.conf", drop_ins)
    names = [f"{name}.service" for name in limits]
    verified = subprocess.run(["systemd-analyze", "verify", "--root", root, *names], capture_output=True, timeout=60)
    assert (verified.returncode, verified.stderr) == (0, b"")


def our_units(_, names):
    return [name for name in names if name.startswith("fleetprof")]


def test_the_units_may_write_where_their_configs_point(unpacked):
    server, agent = (tomllib.loads((unpacked / f"etc/fleetprof/{n}.toml").read_text()) for n in ("server", "agent"))
    for unit, path in (
        ("serve", server["serve"]["data"]),
        ("worker", server["worker"]["data"]),
        ("agent", agent["spool"]),
    ):
        assert path == "/var/lib/" + setting(unpacked / UNITS / f"fleetprof-{unit}.service", "StateDirectory")


def as_the_agents_user(unpacked, without=None):
    """Starts a command line that runs with the capabilities of the unit."""
    if os.getuid() != 0:
        unavailable("only root can hand out capabilities")
    unit = unpacked / UNITS / "fleetprof-agent.service"
    granted = setting(unit, "AmbientCapabilities").split()
    assert granted == setting(unit, "CapabilityBoundingSet").split()
    kept = ",".join(["-all", *(f"+{each.removeprefix('CAP_').lower()}" for each in granted if each != without)])
    as_agent = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]
    return as_agent + [f"--{kind}={kept}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]


@pytest.mark.parametrize("without", [None, "CAP_DAC_READ_SEARCH", "CAP_SYS_PTRACE"])
def test_the_agents_capabilities_are_those_that_other_users_descriptors_take(unpacked, server, without):
    as_agent = as_the_agents_user(unpacked, without)
    with Launcher() as launcher, tempfile.TemporaryDirectory() as name:
        os.chown(name, NOBODY, NOBODY)
        pid = launcher.start("sleep", 100, user=NOBODY - 1, group=NOBODY - 1).pid
        # The real entry of that one process.
        machine = Machine(Path(name) / "machine")
        machine.link(f"proc/{pid}", f"/proc/{pid}")
        machine.card(0, "0000:03:00.0", "i915")
        flags = ["--url", server.url, "--spool", f"{name}/spool", "--duration=1s"]
        call(*as_agent, unpacked / "usr/bin/fleetprof-agent", *flags, *machine.flags)
        fdinfo = subprocess.run([*as_agent, "cat", f"/proc/{pid}/fdinfo/0"], capture_output=True)
    assert latest(server, "process.unreadable", "source")["gpu"] == (1 if without else 0)
    assert without or b"mnt_id" in fdinfo.stdout


def test_the_agent_finds_what_only_its_capabilities_reach(unpacked, machine):
    machine.write("proc/gpu_memory", "")
    machine.root.chmod(0o700)
    said = call(*as_the_agents_user(unpacked), unpacked / "usr/bin/fleetprof-agent", "--list-sources", *machine.flags)
    assert re.search(r"^gpu-devfreq +on", said, re.MULTILINE)


def test_tokens_are_made_once_and_out_of_others_reach(tmp_path):
    directory = tmp_path / "secrets"
    call(DEPLOY / "make-tokens", directory)
    before = {path.name: path.read_text() for path in directory.iterdir()}
    assert len(set(before.values())) == 4 and directory.stat().st_mode & 0o077 == 0
    again = subprocess.run([DEPLOY / "make-tokens", directory], capture_output=True, text=True)
    assert again.returncode == 1 and "exists" in again.stderr
    assert {path.name: path.read_text() for path in directory.iterdir()} == before
