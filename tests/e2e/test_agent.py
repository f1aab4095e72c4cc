"""The agent's command line, its plugin host, and what it reads from /proc."""

import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from agents import (
    AGENT,
    BOOT,
    Machine,
    await_state,
    counting,
    latest,
    lost,
    plugin,
    points,
    read_journal,
    run_agent,
    series,
    sources,
)
from harness import ROOT, Place, eventually, fetch, run

pytestmark = pytest.mark.concurrent

BURNER = """
import ctypes, time
ctypes.CDLL(None).prctl(15, b"a (b) c")
held = b"x" * 200_000_000
while time.process_time() < 60:
    pass
"""


@pytest.mark.alone
def test_serve_finds_a_child_that_holds_memory_and_burns_a_core(start, tmp_path):
    server = start("serve", "--agent", "--data", tmp_path / "data", "--device", "here")
    with subprocess.Popen([sys.executable, "-c", BURNER]) as child:
        try:
            mine = f"device=here&pid={child.pid}"
            eventually(lambda: any(kb * 1024 > 200e6 for _, kb in points(server, "mem.rss", mine)))
            eventually(lambda: any(use * os.cpu_count() > 80 for _, use in points(server, "process.cpu.usage", mine)))
            busy = (f'pid="{child.pid}"', "fleetprof_process_cpu_utilisation_ratio{")
            ratios = [value for name, value in server.metrics().items() if all(word in name for word in busy)]
            assert len(ratios) == 1 and 0.3 < ratios[0] * os.cpu_count() < 1.15
            fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
        finally:
            child.kill()
    (memory,) = series(server, "mem.rss", mine)
    assert max(kb for _, kb in memory["points"]) * 1024 < 250e6
    assert max(use for _, use in points(server, "process.cpu.usage", mine)) * os.cpu_count() < 115
    assert memory["labels"]["process"] == "a (b) c"
    assert float(memory["labels"]["started"]) == int(fields[19]) / 100
    assert memory["labels"]["boot"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    total_kb = int(Path("/proc/meminfo").read_text().split()[1])
    assert server.metrics()['fleetprof_memory_total_bytes{device="here"}'] == total_kb * 1024
    server.stop()
    assert [session["state"] for session in Place("--data", tmp_path / "data").sessions()] == ["closed"]


def test_it_links_no_store_and_no_server():
    libraries = subprocess.check_output(["ldd", AGENT], text=True)
    assert "libcurl" in libraries and "rocksdb" not in libraries and "sqlite" not in libraries
    assert b"beast" not in AGENT.read_bytes()


def test_system_counters_and_their_resets(machine, server, start_agent):
    def traffic(sectors, received):
        disk = "8 0 {} 1 0 {} 0 1 0 {} 0 0 0 0\n"
        machine.write("proc/diskstats", "".join(disk.format(n, sectors, 2 * sectors) for n in ("sda", "sda1", "dm-0")))
        line = "{}:{} 10 0 0 0 0 0 0 700 7 0 0 0 0 0 0\n"
        machine.write("proc/net/dev", "Inter-|\n face |\n" + "".join(line.format(n, received) for n in (" lo", "eth0")))

    machine.write("sys/block/sda/device/model", "")
    machine.write("sys/block/dm-0/size", "")
    machine.write("proc/meminfo", "MemTotal: 8000 kB\nNovel: 1 kB\nMemAvailable:   6000 kB\nActive(file): 9 kB\n")
    machine.write("proc/vmstat", "nr_free_pages 1\npgmajfault 12\noom_kill 2\n")
    traffic(2000, 5000)
    start_agent("--url", server.url, *machine.flags)
    eventually(lambda: latest(server, "disk.read") == {(): 1000} and latest(server, "network.received") == {(): 5000})
    traffic(20, 30)
    machine.write("proc/stat", "cpu  20 10 5 50 5 3 2 5 20 0\n")
    eventually(lambda: latest(server, "disk.read") == {(): 1010} and latest(server, "network.received") == {(): 5030})
    eventually(lambda: points(server, "cpu.load.total"))
    expected = {
        "cpu.load.total": 40,
        "cpu.load.user": 30,
        "cpu.load.system": 10,
        "disk.written": 2020,
        "network.sent": 700,
        "sys.mem.total": 8000,
        "sys.mem.avaiable": 6000,
        "sys.mem.active_file": 9,
        "sys.virtual.mem.pgmajfault": 12,
        "sys.virtual.mem.oom.kill": 2,
    }
    assert {name: latest(server, name)[()] for name in expected} == expected


@pytest.mark.parametrize("disk_sectors", [0, 600], ids=["before Linux 6.2", "since"])
def test_a_disk_with_two_paths_and_an_interface_with_a_virtual_function_count_once(
    machine, server, start_agent, disk_sectors
):
    sectors = {"nvme0n1": disk_sectors, "nvme0c0n1": 400, "nvme0c1n1": 200}
    machine.write("proc/diskstats", "".join(f"259 0 {name} 1 0 {n} 0 1 0 0 0 0 0 0\n" for name, n in sectors.items()))
    for name in sectors:
        machine.write(f"sys/block/{name}/device/model", "")
        machine.write(f"sys/block/{name}/hidden", int("c" in name))
    received = {"eth0": 5000, "enP1s1": 4900, "eth1": 30, "bond0": 30}
    lines = "".join(f"{name}:{n} 10 0 0 0 0 0 0 700 7 0 0 0 0 0 0\n" for name, n in received.items())
    machine.write("proc/net/dev", "Inter-|\n face |\n" + lines)
    for name in received:
        machine.write(f"sys/class/net/{name}/{'mtu' if name == 'bond0' else 'device/vendor'}", "")
    machine.link("sys/class/net/enP1s1/master", "../eth0")
    machine.link("sys/class/net/eth1/master", "../bond0")
    start_agent("--url", server.url, *machine.flags)
    assert eventually(lambda: latest(server, "disk.read")) == {(): 300}
    assert eventually(lambda: latest(server, "network.received")) == {(): 5030}


def test_python_jobs_are_told_apart_and_their_arguments_stay_home(machine, server, tmp_path):
    machine.write("etc/passwd", "root:x:0:0::/:/bin/sh\nresearch:x:1000:1000::/:/bin/sh\n")
    service = "0::/system.slice/trainer.service\n"
    for pid, job in {5: "/jobs/train.py", 6: "/jobs/train.py", 7: "-m\0serve", 8: "-c"}.items():
        machine.process(pid, "python3", rss_kb=pid * 1000, cgroup=service, command=f"python3\0-u\0{job}\0s3cret\0")
    run_agent("--output", tmp_path / "run.htrace", "--duration", "500ms", *machine.flags)
    assert b"s3cret" not in (tmp_path / "run.htrace").read_bytes()
    run("publish", tmp_path / "run.htrace", "--label", "build=1", "--wait", *server.where)
    assert latest(server, "mem.rss", "pid", "program", "unit", "user") == {
        (str(pid), program, "trainer.service", "research"): pid * 1000
        for pid, program in {5: "train.py", 6: "train.py", 7: "serve", 8: "python3"}.items()
    }

    def ranking(**parameters):
        found = server.get("/api/v1/top", name="mem.rss", **parameters)["top"]
        return [(each["labels"].get("program") or each["labels"]["process"], each["value"]) for each in found]

    assert ranking(by="program") == [("train.py", 11000), ("python3", 8000), ("serve", 7000)]
    assert ranking(group="build") == [("python3", 8000), ("serve", 7000), ("train.py", 5500)]
    assert ranking(program="serve") == [("serve", 7000)]


def test_without_a_gpu_top_and_a_scrape_have_each_process(machine, start, start_agent, tmp_path):
    server = start("serve", "--data", tmp_path / "data", "--max-series", 2)
    for pid in range(1, 7):
        machine.process(pid, f"job{pid}", rss_kb=pid * 1000)
    start_agent("--url", server.url, *machine.flags)
    eventually(lambda: latest(server, "mem.rss", "pid"))
    shutil.rmtree(machine.root / "proc/6")
    machine.write("proc/stat", "cpu  100 0 0 0 0 0 0 0 0 0\n")

    def memory():
        found = [(name, value) for name, value in server.metrics().items() if "process_resident_memory_bytes" in name]
        return {name.partition('process="')[2].partition('"')[0]: value for name, value in found}

    eventually(lambda: memory() == {"job5": 5000 * 1024, "job4": 4000 * 1024, "other": 6000 * 1024})
    eventually(lambda: points(server, "process.cpu.usage"))
    subprocess.run(["promtool", "check", "metrics"], input=fetch(f"{server.url}/metrics")[1], check=True)
    header, *rows = [line.split() for line in run("top", *server.where).stdout.splitlines() if "--" not in line]
    assert header == ["device", "pid", "process", "user", "cpu", "memory"]
    assert [row[2] for row in rows] == ["job5", "job4", "job3", "job2", "job1"] and "5.1" in rows[0]


def test_a_process_is_one_series_across_sessions_and_a_reused_pid_another(machine, server, start_agent):
    container, pod = "ab" * 32, "0d3c6e2a-1b7f-4c59-9a41-5e8d2f6b7c10"
    machine.process(7, "sh", cgroup=f"0::/kubepods/pod{pod}/{container}\n")
    machine.process(8, "com.example.long.name", command="/bin/com.example.long.name\0--secret\0")
    # These exit between the listing and a read.
    (machine.root / "proc/9").mkdir()
    machine.write("proc/10/stat", "10 (cut) S 1")
    machine.process(11, "gone")
    (machine.root / "proc/11/status").unlink()
    agent = start_agent("--url", server.url, *machine.flags, "--session-length", "1s")
    eventually(lambda: len(server.sessions()) >= 2)
    machine.process(7, "train) (x", rss_kb=2000, cgroup=f"0::/kubepods/pod{pod}/{container}\n")
    eventually(lambda: latest(server, "mem.rss", "pid", "process").get(("7", "train) (x")) == 2000)
    machine.process(7, "train) (x", started=250, rss_kb=3000)
    eventually(lambda: len(series(server, "mem.rss", "pid=7")) == 2)
    agent.stop()
    found = {(each["labels"]["pid"], each["labels"]["started"]): each for each in series(server, "mem.rss")}

    def labels(pid, name, started, **more):
        return dict(pid=pid, process=name, program=name, started=started, boot=BOOT, user="1000", **more)

    assert {key: each["labels"] for key, each in found.items()} == {
        ("7", "1"): labels("7", "train) (x", "1", container=container, pod=pod),
        ("7", "2.5"): labels("7", "train) (x", "2.5"),
        ("8", "1"): labels("8", "com.example.long.name", "1"),
    }
    assert {kb for _, kb in found["7", "2.5"]["points"]} == {3000}
    assert latest(server, "process.disk.written", "pid", "started")["8", "1"] == 8192
    assert all(session["losses"] == {} for session in server.sessions())


def test_filters_labels_and_intervals_come_from_toml(machine, server, start_agent, tmp_path):
    for pid, name in {5: "python3", 6: "nginx", 7: "bash"}.items():
        machine.process(pid, name)
    machine.write("proc/5/smaps_rollup", "00400000-ff601000 ---p 00000000 00:00 0 [rollup]\nRss: 9 kB\nPss: 8 kB\n")
    (tmp_path / "agent.toml").write_text(
        f'url = "{server.url}"\nroot = "{machine.root}"\ndevice = "rack/7"\nlabel = {{ site = "lab" }}\n'
        '[plugin.process]\ninterval = "50ms"\nnames = ["pyth*"]\npids = [7]\npss = true\n'
        "[plugin.cpu]\nenabled = false\n"
    )
    start_agent("--config", tmp_path / "agent.toml")
    eventually(lambda: len(points(server, "mem.rss", "pid=5")) > 20)
    times = [at for at, _ in points(server, "mem.rss", "pid=5")]
    assert sorted(later - earlier for earlier, later in zip(times, times[1:]))[len(times) // 4] < 500e6
    assert latest(server, "mem.rss", "process") == {"python3": 1000, "bash": 1000}
    assert latest(server, "process.pss", "process") == {"python3": 8}
    (session,) = server.sessions()
    assert (session["device"], session["labels"], session["boot"]) == ("rack/7", {"site": "lab"}, BOOT)
    assert sources(server)["cpu"] == {"name": "cpu", "state": "off", "reason": "turned off", "failures": 0}


def test_processes_that_may_not_be_read_are_counted(server):
    # Somewhere that another user can reach.
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o777)
        machine = Machine(directory / "machine")
        for pid in (5, 6, 7):
            machine.process(pid, f"p{pid}")
        (machine.root / "proc/6/stat").chmod(0)
        (machine.root / "proc/7/io").chmod(0)
        shutil.copy(AGENT, directory)
        flags = ["--url", server.url, "--spool", directory / "spool", "--duration", "1s", *machine.flags]
        subprocess.run([directory / AGENT.name, *flags], user=65534 if os.getuid() == 0 else None, check=True)
    assert latest(server, "process.unreadable", "source") == {"process": 2}
    assert latest(server, "mem.rss", "pid") == {"5": 1000, "7": 1000}
    assert latest(server, "process.disk.read", "pid") == {"5": 4096}


@pytest.mark.parametrize(
    "fault, state, reason",
    [
        ("start", "failed", "told to fail"),
        ("throw", "failed", "poll threw an exception: told to throw"),
        ("hang", "hung", "poll has not returned in 1 s"),
    ],
)
def test_a_bad_plugin_holds_up_no_other_and_is_retried(machine, server, start_agent, tmp_path, fault, state, reason):
    told = machine.write("fault", fault)
    flags = [*counting("bad", fault=told), *counting("good", journal=tmp_path / "journal"), "--plugin-timeout", "1s"]
    agent = start_agent("--url", server.url, *machine.flags, *flags)
    assert await_state(server, "bad", state)["reason"] == reason
    so_far = len(points(server, "good"))
    eventually(lambda: len(points(server, "good")) > so_far + 5)
    assert points(server, "bad") == []
    machine.write("fault", "")
    assert await_state(server, "bad", "on")["failures"] >= 1
    eventually(lambda: points(server, "bad"))
    machine.write("fault", "hang")
    time.sleep(0.3)
    agent.stop()
    (session,) = server.sessions()
    assert session["state"] == "closed"
    assert [value for _, value in points(server, "good")] == [value for _, value in read_journal(tmp_path / "journal")]
    history = server.sql(session["id"], "SELECT state FROM agent_source WHERE name = 'bad'")
    assert history.index((state,)) < history.index(("on",))


@pytest.fixture
def held(machine, server, start_agent, tmp_path):
    """An agent whose plugin writes only as it stops, and a pipe that keeps that plugin in a poll until it is closed."""
    flags = counting("slow", fault=tmp_path / "fault", journal=tmp_path / "journal", batch=1000000)
    agent = start_agent("--url", server.url, *machine.flags, *flags)
    await_state(server, "slow", "on")
    os.mkfifo(tmp_path / "fault")
    with (tmp_path / "fault").open("w") as pipe:
        (tmp_path / "fault").unlink()
        yield agent, pipe


def test_a_slow_plugin_still_sends_its_last_batch(held, server, tmp_path):
    agent, pipe = held
    agent.process.terminate()
    time.sleep(2.5)
    pipe.close()
    assert agent.process.wait(30) == 0
    assert lost(server, "agent_dropped_segments") == 0
    assert points(server, "slow") == read_journal(tmp_path / "journal") != []


def test_a_plugin_that_does_not_stop_is_a_counted_loss(held, server):
    agent, _ = held
    agent.stop()
    assert "slow did not stop in time" in agent.log.read_text()
    assert lost(server, "agent_dropped_segments") == 1


def test_user_signals_do_not_end_a_server_with_an_agent(start, machine, tmp_path):
    server = start("serve", "--agent", "--data", tmp_path / "data", *machine.flags)
    server.process.send_signal(signal.SIGUSR1)
    server.process.send_signal(signal.SIGUSR2)
    server.stop()


def test_the_example_plugin_builds_alone_and_reports(machine, server, start_agent, tmp_path):
    example, library = ROOT / "ingest/agent/example", tmp_path / "file_counter.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", "../include", "file_counter.c", "-o", library], cwd=example, check=True
    )
    flags = plugin("heat", library=library, file=machine.write("temp", "-4200\n")) + ["--plugin", "heat.name=heat.mc"]
    start_agent("--url", server.url, *machine.flags, *flags)
    eventually(lambda: latest(server, "heat.mc") == {(): -4200})


def test_a_second_agent_cannot_share_a_spool(machine, server, start_agent, tmp_path):
    start_agent("--url", server.url, *machine.flags)
    eventually(server.sessions)
    flags = ["--url", server.url, *machine.flags, "--duration", "10ms", "--spool"]
    assert "another process is using the spool" in run_agent(*flags, tmp_path / "spool", code=1).stderr


def test_list_sources_says_why(machine):
    machine.write("sys/class/kgsl/kgsl-3d0/gpubusy", "1 2\n")
    flags = [*plugin("absent", library="/no/such.so"), *plugin("other", library="libm.so.6")]
    listed = run_agent("--list-sources", *machine.flags, *flags, *plugin("gpu-jetson", enabled="true")).stdout
    rows = {line.split()[0]: line.split(maxsplit=2)[1:] for line in listed.splitlines()}
    assert rows["cpu"] == ["on", f"{machine.root}/proc/stat"]
    assert rows["gpu-kgsl"] == ["on", f"{machine.root}/sys/class/kgsl/kgsl-3d0/gpubusy"]
    assert rows["gpu-nvml"] == ["off", "turned off"]
    assert rows["gpu-amdgpu"][0] == "off" and "amdgpu driver" in rows["gpu-amdgpu"][1]
    assert rows["gpu-jetson"][0] == "failed"
    assert rows["absent"][0] == "failed" and "No such file" in rows["absent"][1]
    assert rows["other"][0] == "failed" and "fleetprof_plugin_v1" in rows["other"][1]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--plugin", "proces.pids=1"], "no plugin 'proces'"),
        (["--plugin", "process.pid=1"], "no setting 'pid'; it has: enabled, interval, names, pids, pss"),
        (["--plugin", "process.pids=init"], "process.pids: 'init' is no pid"),
        (["--plugin", "cpu.interval=0"], "from 1ms to 1h"),
        (["--plugin", "cpu"], "PLUGIN.KEY=VALUE"),
        (["--root", "/no/such"], "neither proc nor sys"),
        (["--url", "ftp://127.0.0.1"], "no server's address"),
        (["--brokers", "127.0.0.1:1", "-X", "no.such=1"], "no.such"),
        (["--url", "127.0.0.1:1", "--output", "x"], "not both"),
        (["--label", "site"], "KEY=VALUE"),
    ],
)
def test_wrong_usage_names_the_cause(flags, message, tmp_path):
    assert message in run_agent("--spool", tmp_path, "--duration", "1s", *flags, code=2).stderr


def test_a_recording_is_an_htrace_that_imports(machine, tmp_path):
    machine.process(7, "job")
    file, journal = tmp_path / "run.htrace", tmp_path / "journal"
    flags = [
        "--output",
        file,
        "--duration",
        "1500ms",
        *machine.flags,
        *counting("count", journal=journal, batch=1000000),
    ]
    run_agent(*flags)
    whole, at, segments = file.read_bytes(), 1024, 0
    while at < len(whole):
        at, segments = at + 4 + struct.unpack_from("<I", whole, at)[0], segments + 1
    assert struct.unpack_from("<8sQII", whole) == (b"OHOSPROF", at, 0x10000, 2 * segments)
    run("import", file, "--data", tmp_path / "data")
    place = Place("--data", tmp_path / "data")
    offset = place.sessions()[0]["unix_offset_ns"]
    # The batch was never full, so all of it came from the plugin's stop.
    assert place.sql("run", f"SELECT ts + {offset}, value FROM gpu_counter") == read_journal(journal) != []
    assert place.sql("run", "SELECT DISTINCT process_id, process_name, uid FROM live_process") == [(7, "job", 1000)]
    assert "exists" in run_agent(*flags, code=1).stderr
    assert file.read_bytes() == whole
