"""The agent of deploy/portable/build, on glibc 2.28 itself: under its loader, and for aarch64 under qemu-user."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from agents import await_state, latest, plugin, sources
from harness import BINARY, MIB, ROOT, eventually, free_ports
from sanitizers import unsanitized
from shipping import DEPLOY, Launcher, call, get, make_secrets, need

pytestmark = unsanitized

CHOSEN = os.environ.get("FLEETPROF_TEST_PORTABLE", "").split(",")
# The sysroot has no libstdc++.
CXX = ["-std=c++20", "-static-libstdc++", "-static-libgcc", "-pthread"]


class Portable:
    def __init__(self, arch):
        self.file = Path(call(DEPLOY / "portable/build", arch, seconds=3600).strip())
        toolchain = self.file.parent / arch / "toolchain"
        self.tools = f"{toolchain}/bin/{arch}-conda-linux-gnu"
        sysroot = toolchain / f"{arch}-conda-linux-gnu/sysroot"
        (loader,) = sysroot.glob("lib64/ld-linux-*")
        emulator = [] if arch == "x86_64" else [f"qemu-{arch}"]
        self.command = [*emulator, loader, "--inhibit-cache", "--library-path", sysroot / "lib64", self.file]

    def compile(self, compiler, source, directory, *flags):
        library = directory / f"{Path(source).stem}.so"
        includes = ["-I", ROOT / "ingest/agent/include", "-idirafter", "/usr/include"]
        call(f"{self.tools}-{compiler}", "-shared", "-fPIC", *includes, *flags, ROOT / source, "-o", library)
        return library


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def portable(request):
    if request.param not in CHOSEN:
        pytest.skip(f"it builds for minutes, so only with FLEETPROF_TEST_PORTABLE={request.param}")
    need("micromamba")
    return Portable(request.param)


def test_it_needs_only_glibc_2_28(portable):
    dynamic = call("readelf", "--dynamic", portable.file)
    needed = {name.split(".")[0] for name in re.findall(r"NEEDED.*\[(.*)\]", dynamic)}
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert "PATH)" not in dynamic
    versions = re.findall(r"Name: (\S+)", call("readelf", "--version-info", portable.file))
    assert all(re.fullmatch(r"GLIBC_2(\.\d+)+", each) for each in versions)
    assert max(int(each.split(".")[1]) for each in versions) <= 28


@pytest.mark.parametrize(
    "bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem"]
)
def test_https_trusts_the_authorities_of_the_distribution(portable, bundle, machine, tmp_path):
    secrets, etc = make_secrets(tmp_path / "secrets"), tmp_path / "etc"
    (etc / bundle).parent.mkdir(parents=True)
    shutil.copy(make_secrets(tmp_path / "other") / "ca.crt", etc / bundle)
    with_etc = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', etc]
    with Launcher() as launcher:
        access = [f"--tokens={secrets}/tokens", f"--tls-cert={secrets}/tls.crt", f"--tls-key={secrets}/tls.key"]
        url = launcher.listen(BINARY, "serve", "--data", tmp_path / "data", "--listen=127.0.0.1:0", *access)
        flags = ["--url", url, "--token-file", secrets / "ingest", "--spool", tmp_path / "spool", "--duration=1s"]

        def send():
            agent = [*with_etc, *portable.command, *flags, *machine.flags]
            process = launcher.start(*agent, stderr=subprocess.PIPE, text=True, env={"SSL_CERT_FILE": ""})
            said = process.communicate(timeout=120)[1]
            listed = json.loads(get(f"{url}/api/v1/sessions?wait=30", secrets, "read"))["sessions"]
            return said, [session["state"] for session in listed]

        said, states = send()
        assert "certificate" in said and states == []
        shutil.copy(secrets / "ca.crt", etc / bundle)
        assert send()[1] == ["closed", "closed"]


def test_it_loads_nvml_and_plugins(portable, machine, server, tmp_path):
    nvml = portable.compile("g++", "tests/standins/nvml.cc", tmp_path, *CXX, "-DNVML_ENTRY_BYTES=24")
    counter = portable.compile("gcc", "ingest/agent/example/file_counter.c", tmp_path)
    gpu = {"uuid": "GPU-0", "total": 900 * MIB, "reserved": 0, "used": 50 * MIB, "compute": [{"pid": 7, "used": MIB}]}
    state = machine.write("nvml.json", json.dumps({"gpus": [gpu]}))
    flags = [*plugin("gpu-nvml", enabled="true", library=nvml), "--plugin", "heat.name=heat"]
    flags += plugin("heat", library=counter, file=machine.write("heat", "41000\n"))
    with Launcher() as launcher:
        where = ["--url", server.url, "--spool", tmp_path / "spool"]
        agent = launcher.start(*portable.command, *where, *machine.flags, *flags, env={"NVML_STANDIN": str(state)})
        eventually(lambda: latest(server, "gpu.memory.process", "pid") == {"7": MIB})
        eventually(lambda: list(latest(server, "heat").values()) == [41000])
        agent.terminate()
        assert agent.wait(30) == 0


def test_it_outlives_a_plugin_that_throws(portable, machine, server, tmp_path):
    library = portable.compile("g++", "tests/standins/test_plugin.cc", tmp_path, *CXX)
    flags = [*plugin("bad", library=library, fault=machine.write("fault", "throw")), "--plugin", "bad.name=bad"]
    with Launcher() as launcher:
        launcher.start(*portable.command, "--url", server.url, "--spool", tmp_path / "spool", *machine.flags, *flags)
        assert await_state(server, "bad", "failed")["reason"] == "poll threw an exception: told to throw"


def test_it_reads_this_machine_and_sends_to_kafka(portable, topics, start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", *topics)
    with Launcher() as launcher:
        launcher.start(*portable.command, *topics, "--spool", tmp_path / "spool", "--interval=200ms")
        eventually(lambda: str(os.getpid()) in {each["labels"]["pid"] for each in resident(server)})
    assert {sources(server)[name]["state"] for name in ("cpu", "process", "memory", "network")} == {"on"}


def resident(server):
    return server.get("/api/v1/counters", name="mem.rss")["counters"]


@pytest.mark.parametrize("mechanism, code", [("GSSAPI", 2), ("PLAIN", 0)])
def test_of_the_sasl_mechanisms_it_refuses_kerberos(portable, mechanism, code, machine, tmp_path):
    sasl = ["security.protocol=sasl_plaintext", f"sasl.mechanism={mechanism}", "sasl.username=u", "sasl.password=p"]
    flags = [f"--brokers=127.0.0.1:{free_ports(1)}", *(f"--kafka={each}" for each in sasl), "--duration=1s"]
    with Launcher() as launcher:
        agent = [*portable.command, *flags, "--spool", tmp_path / "spool", *machine.flags]
        process = launcher.start(*agent, stderr=subprocess.PIPE, text=True)
        said = process.communicate(timeout=120)[1]
    assert (process.returncode, "has no Kerberos" in said) == (code, code != 0), said
