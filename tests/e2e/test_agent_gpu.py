"""Each GPU source, from its files or a stand-in library to the series and the metrics."""

import json
import os
import shutil
import subprocess
import tarfile
import time

import pytest
from agents import STANDINS, await_state, latest, plugin, points, run_agent, series, sources
from harness import MIB, Place, eventually, fetch, reference, run

OPENHARMONY_LOAD = "sys/class/devfreq/gpufreq/gpu_scene_aware/utilisation"
NO_PERMISSION, UNKNOWN_ERROR = 4, 999


@pytest.fixture
def expected():
    return json.loads(reference("gpu/expected.json").read_text())


@pytest.fixture
def observe(machine, server, tmp_path):
    """Runs the agent for a moment, and gives the session's id."""

    def run_once(*flags):
        run_agent("--url", server.url, "--spool", tmp_path / "spool", "--duration", "1500ms", *machine.flags, *flags)
        return server.sessions()[0]["id"]

    return run_once


def gauges(server, metric):
    prefix = f"fleetprof_{metric}{{"
    return {name[len(prefix): -1]: value for name, value in server.metrics().items() if name.startswith(prefix)}


def test_openharmony(machine, server, observe, expected):
    samples, memory = reference("gpu/openharmony"), expected["openharmony/gpu_memory"]
    machine.write("proc/gpu_memory", (samples / "gpu_memory").read_bytes())
    machine.write(OPENHARMONY_LOAD, (samples / "gpustat1.txt").read_bytes())
    script = f'#!/bin/sh\n[ "$*" = "-s 10 -a dumpMem" ] && cat {samples / "dumpMem.txt"}\n'
    machine.write("system/bin/hidumper", script).chmod(0o755)
    machine.process(1149, "render_service")
    session = observe()
    rows = server.sql(
        session,
        "SELECT DISTINCT d.data, all_gpu_size, addr, tid, p.pid, used_gpu_size FROM memory_process_gpu g JOIN process p"
        " ON p.id = g.ipid JOIN thread USING (itid) JOIN data_dict d ON d.id = gpu_name_id ORDER BY addr",
    )
    assert rows == [(memory["device"], memory["total_bytes"], *each.values()) for each in memory["contexts"]]
    assert (
        latest(server, "gpu.memory.process", "pid", "process")["1149", "render_service"]
        == memory["contexts"][0]["bytes"]
    )
    # Once, in hiprofiler's message.
    assert latest(server, "gpu.utilisation", "gpu") == {None: expected["openharmony/gpustat1.txt"]["utilisation"]}
    assert latest(server, "sys.mem.gpu.limit") == {(): expected["openharmony/dumpMem.txt"]["gpu_limit_bytes"]}
    assert latest(server, "sys.mem.gpu.used") == {(): expected["openharmony/dumpMem.txt"]["gpu_used_bytes"]}


@pytest.mark.parametrize("name", ["gpustat2.txt", "gpustat3.txt"])
def test_openharmony_loads(machine, server, observe, expected, name):
    machine.write(OPENHARMONY_LOAD, reference(f"gpu/openharmony/{name}").read_bytes())
    observe()
    load = expected[f"openharmony/{name}"]["utilisation"]
    assert latest(server, "gpu.utilisation").get(()) == load
    assert ("invalid_samples" in server.sessions()[0]["losses"]) == (load is None)


def test_rockchip(machine, server, observe, expected):
    machine.write("sys/class/devfreq/fde60000.gpu/load", reference("gpu/rockchip-devfreq-load.txt").read_bytes())
    observe(*plugin("gpu-load", enabled="false"))
    assert latest(server, "gpu.utilisation", "gpu") == {
        "fde60000.gpu": expected["rockchip-devfreq-load.txt"]["percent"]
    }
    assert latest(server, "gpu.clock", "gpu") == {"fde60000.gpu": expected["rockchip-devfreq-load.txt"]["hz"]}


def test_an_unreadable_load_is_unknown(machine, server, start_agent):
    # Through a pipe, each text is read exactly once.
    load = machine.write(OPENHARMONY_LOAD, "")
    load.unlink()
    os.mkfifo(load)
    agent = start_agent("--url", server.url, *machine.flags, *plugin("gpu-devfreq", enabled="false"))
    for text in ["40\n", "4294967295\n", None, "0\n", "60\n"]:
        if text is None:
            time.sleep(1.2)
            continue
        if not load.exists():
            os.mkfifo(load)
        with load.open("w") as pipe:
            load.unlink()
            pipe.write(text)
    eventually(lambda: len(points(server, "gpu.utilisation")) == 3)
    agent.stop()
    (counter,) = server.get("/api/v1/counters", name="gpu.utilisation")["counters"]
    assert (counter["count"], round(counter["mean"], 1)) == (3, 33.3)
    assert server.sessions()[0]["losses"] == {"invalid_samples": 1}


def test_batched_load_comes_fifty_to_a_segment_with_boot_times(machine, tmp_path):
    machine.write("sys/class/kgsl/kgsl-3d0/gpubusy", "     250     1000\n")
    machine.process(7, "game")
    flags = [*machine.flags, "--duration", "1800ms", *plugin("gpu-load", batched="true")]
    before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    run_agent("--output", tmp_path / "alive.htrace", *flags, *plugin("gpu-load", pid=7))
    after = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    run_agent("--output", tmp_path / "absent.htrace", *flags, *plugin("gpu-load", pid=8))
    run("import", tmp_path / "alive.htrace", tmp_path / "absent.htrace", "--data", tmp_path / "data")
    place = Place("--data", tmp_path / "data")
    rows = place.sql("alive", "SELECT ts, value, gpu FROM gpu_utilisation")
    assert len(rows) > 50 and all(before < ts < after and rest == [25, None] for ts, *rest in rows)
    assert place.sessions()[1]["plugins"]["gpu-plugin"] == -(-len(rows) // 50)
    assert place.sql("absent", "SELECT count(*) FROM gpu_utilisation") == [(0,)]


def test_drm_clients_count_once_and_join_their_card(machine, server, observe, expected):
    sysfs = {file.name: file.read_bytes() for file in reference("gpu/amdgpu-sysfs").iterdir()}
    sensors = {"hwmon/hwmon3/temp1_input": 51000, "hwmon/hwmon3/power1_average": 33500000}
    machine.card(0, "0000:04:00.0", "amdgpu", **sysfs, **sensors, product_name="Radeon\n")
    machine.card(1, "0000:00:02.0", "i915", uevent="DRIVER=i915\nPCI_ID=8086:46A6\n")
    machine.card(2, "0000:09:00.0", "i915")
    holders = {}
    for pid, file in enumerate(sorted(reference("gpu/fdinfo").iterdir()), 100):
        machine.process(pid, file.stem, cgroup=f"0::/docker/{'a' * 64}\n")
        machine.open_gpu(pid, 4, file.read_bytes(), "/dev/accel/accel0" if "xdna" in file.name else "/dev/dri/card0")
        holders[pid] = expected[f"fdinfo/{file.name}"]
        # The same client again: by dup, by fork, and in systemd's keeping.
        for other, descriptor in [(pid, 5), (pid + 100, 4), (1, pid)]:
            machine.open_gpu(other, descriptor, file.read_bytes())
    machine.process(1, "systemd")
    session = observe()
    assert latest(server, "gpu.memory.process", "pid", "gpu", "container") == {
        (str(pid), client["pdev"], "a" * 64): client["resident_bytes"] or client["memory_bytes"]["memory"]["total"]
        for pid, client in holders.items()
        if client and "memory_bytes" in client
    }
    amd = expected["amdgpu-sysfs"]
    assert latest(server, "gpu.memory.used", "gpu") == {"0000:04:00.0": amd["mem_info_vram_used"]}
    for track, ending in [("used", "used"), ("capacity", "total")]:
        regions = {region: amd[f"mem_info_{region}_{ending}"] for region in ("gtt", "vis_vram")}
        assert latest(server, f"gpu.memory.region.{track}", "region") == regions
    loads = latest(server, "gpu.utilisation", "gpu")
    assert loads.pop("0000:04:00.0") == amd["gpu_busy_percent"]
    assert loads == {f"0000:{address}": 0 for address in ("00:02.0", "03:00.0", "08:00.0", "09:00.0", "c5:00.1")}
    assert (latest(server, "gpu.temperature"), latest(server, "gpu.power")) == ({(): 51}, {(): 33.5})
    assert server.sql(session, "SELECT * FROM gpu WHERE model NOTNULL") == [
        ("0000:00:02.0", "8086:46A6", "i915", None),
        ("0000:04:00.0", "Radeon", "amdgpu", amd["mem_info_vram_total"]),
    ]


def test_drm_load_by_process_and_a_process_that_lets_go(machine, server, start_agent):
    def client(number, cycles, clock):
        return (
            f"drm-driver:\txe\ndrm-client-id:\t{number}\ndrm-pdev:\t0000:03:00.0\ndrm-resident-vram0:\t1 MiB\n"
            f"drm-cycles-ccs:\t{cycles}\ndrm-total-cycles-ccs:\t{clock}\ndrm-engine-capacity-ccs:\t2\n"
        )

    machine.card(0, "0000:03:00.0", "xe")
    start_agent("--url", server.url, *machine.flags)
    await_state(server, "gpu-drm", "on")
    machine.open_gpu(7, 3, client(1, 0, 1000))
    machine.process(7, "train")
    eventually(lambda: latest(server, "gpu.utilisation.process", "pid") == {"7": 0})
    machine.write("proc/7/fdinfo/3", client(1, 600, 2000))
    eventually(lambda: {load for _, load in points(server, "gpu.utilisation.process")} == {0, 30})
    assert {load for _, load in points(server, "gpu.utilisation")} == {0, 30}
    assert list(gauges(server, "gpu_process_memory_bytes").values()) == [MIB]
    shutil.rmtree(machine.root / "proc/7")
    eventually(
        lambda: gauges(server, "gpu_process_memory_bytes") == gauges(server, "gpu_process_utilisation_ratio") == {}
    )


@pytest.mark.parametrize(
    "driver, bound, profiling, load",
    [("panfrost",) * 2 + (1, 0), ("panthor",) * 2 + (1, None), ("msm", "msm_dpu", None, 0)],
)
def test_drm_on_a_chip(machine, server, observe, driver, bound, profiling, load):
    machine.card(0, "ff9a0000.gpu", bound, **({"profiling": profiling} if profiling else {}))
    fdinfo = f"drm-driver:\t{driver}\ndrm-client-id:\t14\ndrm-engine-gpu:\t5 ns\ndrm-resident-memory:\t36 MiB\n"
    machine.open_gpu(7, 3, fdinfo + "drm-total-memory:\t290 MiB\ndrm-cycles-gpu:\t9\ndrm-maxfreq-gpu:\t800 MHz\n")
    observe()
    assert latest(server, "gpu.memory.process", "gpu", "pid") == {("ff9a0000.gpu", "7"): 36 * MIB}
    assert latest(server, "gpu.utilisation", "gpu").get("ff9a0000.gpu") == load
    assert ("profiling is set" in sources(server)["gpu-drm"]["reason"]) == (load is None)


def test_a_sleeping_gpu_is_idle_and_not_woken(machine, server, observe):
    device = machine.card(0, "0000:04:00.0", "amdgpu", **{"power/runtime_status": "suspended\n"})
    # Opening it would block.
    os.mkfifo(machine.root / device / "gpu_busy_percent")
    observe(*plugin("gpu-drm", enabled="false"))
    assert latest(server, "gpu.utilisation") == {(): 0}


def test_kgsl_and_jetson(machine, server, observe):
    machine.write("sys/class/kgsl/kgsl-3d0/gpubusy", "      0       0\n")
    machine.write("sys/class/kgsl/kgsl/proc/7/gpumem_mapped", "1000\n")
    machine.write("sys/class/kgsl/kgsl/proc/7/gpumem_unmapped", "24\n")
    machine.write("sys/class/kgsl/kgsl/proc/8/gpumem_mapped", "5\n")
    machine.write("sys/class/devfreq/17000000.ga10b/device/of_node/name", "ga10b\0")
    machine.write("sys/class/devfreq/17000000.ga10b/device/load", "475\n")
    machine.write(
        "sys/kernel/debug/nvmap/iovmm/maps",
        "CLIENT                        PROCESS      PID        SIZE\n"
        "                                          BASE        SIZE    FLAGS   REFS\n"
        "user                      Web Content        9       2048K\n"
        "                                             0       2048K 40000002      2\n"
        "total                                                2052K\n",
    )
    observe()
    assert latest(server, "gpu.utilisation", "gpu") == {"kgsl-3d0": 0, "17000000.ga10b": 47.5}
    assert latest(server, "gpu.memory.process", "pid") == {"7": 1024, "9": 2048 * 1024}
    assert latest(server, "gpu.memory.used", "gpu") == {"17000000.ga10b": 2052 * 1024}


@pytest.fixture
def nvml(machine, server, start_agent):
    """Sets what the stand-in answers; the first call starts the agent."""
    agents = []

    def answer(*gpus, entry_bytes=24, timeout="2s", **state):
        file = machine.write("nvml.json", json.dumps({"gpus": gpus, **state}))
        library = plugin("gpu-nvml", enabled="true", library=STANDINS / f"nvml{entry_bytes}.so")
        arguments = ["--url", server.url, *machine.flags, *library, "--plugin-timeout", timeout]
        agents[:] = agents or [start_agent(*arguments, env={"NVML_STANDIN": str(file)})]
        return agents[0]

    return answer


def h100(name):
    reading = json.loads(reference("gpu/nvidia-h100-readings.json").read_text())[name]
    gpu = {key: reading[f"{key}_mib"] * MIB for key in ("total", "reserved", "used")}
    processes = [
        {
            "pid": each["pid"],
            "used": each["used_mib"] * MIB,
            **({"sm": each["sm_percent"]} if each["sm_percent"] else {}),
        }
        for each in reading["processes"]
    ]
    return {**gpu, "uuid": "GPU-0", "load": reading["gpu_percent"], "memory_load": reading["memory_percent"]}, processes


@pytest.mark.parametrize("entry_bytes", [16, 24, 32])
def test_nvml_on_an_h100(nvml, server, entry_bytes):
    gpu, processes = h100("h100")
    sensors = dict(celsius=61, milliwatts=350500, limit_milliwatts=700000, mhz=1980, memory_mhz=2619, throttle=5)
    also_drawing = [{"pid": 11327, "used": MIB}]
    gpu.update(sensors, name="NVIDIA H100", compute=processes, graphics=also_drawing, corrected=3, uncorrected=0)
    agent = nvml(gpu, entry_bytes=entry_bytes)
    eventually(lambda: points(server, "gpu.up"))
    agent.stop()
    assert latest(server, "gpu.memory.process", "pid") == {
        "11327": 2566 * MIB,
        "11328": 1542 * MIB,
        "11345": 15690 * MIB,
    }
    assert latest(server, "gpu.utilisation.process", "pid") == {"11327": 0, "11328": 0, "11345": 99}
    expected = {
        # The oldest drivers cannot tell what they have reserved.
        "gpu_memory_used_bytes": (19818 + 479 * (entry_bytes == 16)) * MIB,
        "gpu_memory_capacity_bytes": 81559 * MIB,
        "gpu_utilisation_ratio": 1,
        "gpu_temperature_celsius": 61,
        "gpu_power_watts": 350.5,
        "gpu_power_limit_watts": 700,
        "gpu_clock_hertz": 1980e6,
        "gpu_memory_clock_hertz": 2619e6,
    }
    assert {name: gauges(server, name)['device="box",gpu="GPU-0"'] for name in expected} == expected
    assert latest(server, "gpu.memory.busy") == {(): 11}
    assert [reason for reason, active in latest(server, "gpu.throttled", "reason").items() if active] == ["power_cap"]
    assert latest(server, "gpu.ecc.errors", "kind") == {"corrected": 3, "uncorrected": 0}
    subprocess.run(["promtool", "check", "metrics"], input=fetch(f"{server.url}/metrics")[1], check=True)


@pytest.mark.parametrize("privileged", [True, False])
def test_nvml_with_mig(nvml, server, privileged):
    gpu, processes = h100("h100_mig")
    slices = [
        {"uuid": f"MIG-{i}", "gpu_instance": i, "total": 20 << 30, "used": each["used"] + MIB, "compute": [each]}
        for i, each in enumerate(processes)
    ]
    sibling = {**slices[0], "uuid": "MIG-sibling", "compute": []}
    refusal = {} if privileged else {"memory_error": NO_PERMISSION}
    nvml({**gpu, **refusal, "mig": [slices[0], None, *slices[1:], sibling]})
    eventually(lambda: points(server, "gpu.up"))
    assert latest(server, "gpu.memory.used", "gpu") == {
        "GPU-0": (11125 if privileged else 2296 + 1272 + 7484 + 3) * MIB
    }
    assert latest(server, "gpu.memory.process", "pid") == {
        "21180": 2296 * MIB,
        "21181": 1272 * MIB,
        "21198": 7484 * MIB,
    }
    assert latest(server, "gpu.memory.region.used", "region") == {each["uuid"]: each["used"] for each in slices}
    assert series(server, "gpu.utilisation") == series(server, "gpu.utilisation.process") == []


def test_nvml_with_eight_gpus_that_fill_up_and_fail(nvml, machine, server):
    def rack(processes):
        return [
            dict(uuid=f"GPU-{i}", total=80 << 30, used=(i + 1) * MIB, load=10 * i, memory_load=0, celsius=40)
            | {"compute": [{"pid": 1000 * (i + 1) + n, "used": n + 1} for n in range(processes)]}
            for i in range(8)
        ]

    nvml(init=18)
    assert "version mismatch" in await_state(server, "gpu-nvml", "failed")["reason"]
    for processes in (1, 300):
        nvml(*rack(processes))
        eventually(lambda: len(gauges(server, "gpu_process_memory_bytes")) == 8 * processes)
        assert sum(gauges(server, "gpu_process_memory_bytes").values()) == 8 * sum(range(processes + 1))
    assert latest(server, "gpu.utilisation", "gpu") == {f"GPU-{i}": 10 * i for i in range(8)}
    assert {total for _, total in server.get("/api/v1/gpu/memory", by="gpu")["totals"][0]["points"]} == {36 * MIB}

    gpus = rack(1)
    gpus[1].update(load=2**32 - 1, celsius=None, compute=[{"pid": 5}])
    gpus[2].update(memory_error=UNKNOWN_ERROR)
    gpus[3].update(lost=True)
    nvml(*gpus)
    eventually(lambda: latest(server, "gpu.up", "gpu")["GPU-3"] == 0)

    def lacking(metric):
        return [i for i in range(8) if not any(f"GPU-{i}" in labels for labels in gauges(server, metric))]

    assert lacking("gpu_utilisation_ratio") == lacking("gpu_temperature_celsius") == [1, 3]
    assert lacking("gpu_process_memory_bytes") == [1, 3]
    assert lacking("gpu_memory_used_bytes") == [2, 3]
    assert server.sessions()[0]["losses"]["invalid_samples"] > 0


def test_a_blocked_nvml_call_holds_up_no_other_gpu(nvml, machine, server):
    machine.write("sys/class/kgsl/kgsl-3d0/gpubusy", "1 2\n")
    gpu = dict(uuid="GPU-0", total=100, used=50, load=5, memory_load=0)
    nvml(gpu)
    eventually(lambda: len(gauges(server, "gpu_utilisation_ratio")) == 2)
    nvml(gpu, block=True)
    assert await_state(server, "gpu-nvml", "hung")["reason"] == "poll has not returned in 2 s"
    machine.write("sys/class/kgsl/kgsl-3d0/gpubusy", "1 4\n")
    eventually(lambda: gauges(server, "gpu_utilisation_ratio") == {'device="box",gpu="kgsl-3d0"': 0.25})
    eventually(lambda: latest(server, "gpu.up", "gpu") == {"GPU-0": 0, "kgsl-3d0": 1})
    assert gauges(server, "gpu_memory_used_bytes") == {}
    agent = nvml(gpu)
    await_state(server, "gpu-nvml", "on")
    eventually(lambda: list(gauges(server, "gpu_memory_used_bytes").values()) == [50])
    nvml(gpu, block=True)
    time.sleep(0.3)
    agent.stop()
    assert server.sessions()[0]["state"] == "closed"


def test_nvml_that_is_slow_or_fails_in_other_ways(nvml, server):
    gpu = dict(total=100, used=50, load=99, memory_load=0)
    in_container = [{"pid": 5, "used": 1, "sm": 99, "host_pid": 5000}]
    nvml(
        gpu | dict(uuid="slow", slow_ms=2500, compute=in_container),
        gpu | dict(uuid="broken", error=UNKNOWN_ERROR, memory_error=UNKNOWN_ERROR),
        gpu | dict(uuid="forbidden", open_error=4),
        timeout="20s",
    )
    eventually(lambda: latest(server, "gpu.up", "gpu") == {"slow": 1, "broken": 0})
    assert latest(server, "gpu.utilisation", "gpu") == {"slow": 99}
    assert series(server, "gpu.utilisation.process") == []
    reason = await_state(server, "gpu-nvml", "on")["reason"]
    assert "GPU 1: nvmlDeviceGetUtilizationRates returned 999" in reason and "GPU 2" in reason


def test_drm_clients_without_counters_have_no_load(machine, server, observe):
    machine.card(0, "0000:00:02.0", "i915")
    machine.open_gpu(7, 3, "pos:\t0\n", "/dev/dri/card0")
    machine.card(1, "0000:09:00.0", "i915")
    machine.open_gpu(8, 3, "drm-driver:\ti915\ndrm-pdev:\t0000:09:00.0\ndrm-resident-local0:\t4096\n")
    observe()
    assert latest(server, "gpu.memory.process", "pid") == {"8": 4096}
    assert series(server, "gpu.utilisation") == series(server, "gpu.utilisation.process") == []


def test_a_gpu_that_drops_out_takes_no_other_with_it(nvml, server):
    a, b, c = (dict(uuid=name, total=100, used=ord(name), load=5, memory_load=0) for name in "ABC")
    nvml(a, b, c)
    eventually(lambda: latest(server, "gpu.up", "gpu") == {"A": 1, "B": 1, "C": 1})
    nvml(a, b | dict(lost=True), c)
    eventually(lambda: latest(server, "gpu.up", "gpu")["B"] == 0)
    nvml(a, c | dict(used=1))
    eventually(lambda: latest(server, "gpu.memory.used", "gpu")["C"] == 1)
    assert gauges(server, "gpu_up") == {f'device="box",gpu="{name}"': name != "B" for name in "ABC"}
    assert {up for _, up in points(server, "gpu.up", "gpu=C")} == {1}
    nvml(a, b, c)
    eventually(lambda: latest(server, "gpu.up", "gpu") == {"A": 1, "B": 1, "C": 1})


def test_a_failing_call_and_a_junk_sample_cost_only_themselves(nvml, server):
    gpu = dict(uuid="wsl", total=100, used=50, error=UNKNOWN_ERROR, junk_sample=True)
    for load in (30, 70):
        nvml(gpu | dict(compute=[{"pid": 5, "used": 40, "sm": load}]))
        eventually(lambda: latest(server, "gpu.utilisation.process", "pid") == {"5": load})
    assert {up for _, up in points(server, "gpu.up")} == {1} and series(server, "gpu.utilisation") == []
    assert (latest(server, "gpu.memory.used"), latest(server, "gpu.memory.process")) == ({(): 50}, {(): 40})


def test_nvml_is_held_only_while_nobody_could_reset_a_gpu(nvml, server, tmp_path):
    journal, idle = tmp_path / "journal", dict(uuid="A", total=100, used=0, load=0, memory_load=0)
    busy = idle | dict(used=9, compute=[{"pid": 5, "used": 9}])

    def attachments_in_ten_samples(gpu):
        nvml(gpu, journal=str(journal))
        eventually(lambda: latest(server, "gpu.memory.used") == {(): gpu["used"]})
        before, samples = journal.read_text(), len(points(server, "gpu.up"))
        eventually(lambda: len(points(server, "gpu.up")) >= samples + 10)
        return journal.read_text().removeprefix(before)

    assert attachments_in_ten_samples(busy) == "" and journal.read_text().endswith("+")
    assert attachments_in_ten_samples(idle).count("+-") >= 3
    assert attachments_in_ten_samples(busy | dict(used=8, mig=[busy | dict(uuid="MIG")])).count("+-") >= 3


def test_an_idle_nvidia_gpu_is_left_alone_until_it_sleeps(nvml, machine, server, tmp_path):
    power, journal = "sys/bus/pci/drivers/nvidia/0000:01:00.0/power", tmp_path / "journal"
    machine.write(f"{power}/control", "auto\n")
    machine.write("sys/module/nvidia/refcnt", "1\n")
    gpu = dict(uuid="A", total=100, used=0, load=0, memory_load=0)
    nvml(gpu, journal=str(journal))
    eventually(lambda: len(points(server, "gpu.up")) > 15)
    assert journal.read_text() == "+-" * 5
    machine.write(f"{power}/runtime_status", "suspended\n")
    eventually(lambda: len(points(server, "gpu.utilisation")) > 10)
    assert journal.read_text() == "+-" * 5
    nvml(gpu | dict(load=80), journal=str(journal))
    machine.write(f"{power}/runtime_status", "active\n")
    eventually(lambda: latest(server, "gpu.utilisation") == {(): 80})


def test_an_idle_amd_gpu_is_left_alone_until_it_sleeps(machine, server, observe):
    files = {"power/control": "auto\n", "power/autosuspend_delay_ms": 5000, "gpu_busy_percent": "0\n"}
    machine.card(0, "0000:04:00.0", "amdgpu", **files, mem_info_vram_used=7)
    observe(*plugin("gpu-drm", enabled="false"))
    assert len(points(server, "gpu.utilisation")) <= 5 < len(points(server, "gpu.memory.used"))


def test_fullness_is_of_the_memory_that_work_can_have(nvml, machine, server):
    machine.write("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 100 kB\n")
    unified = dict(uuid="spark", load=0, memory_load=0, compute=[{"pid": 5, "used": 600 * 1024}])
    nvml(unified, dict(uuid="card", total=800 * MIB, reserved=50 * MIB, used=700 * MIB))
    eventually(lambda: points(server, "gpu.up"))
    found = [latest(server, f"gpu.memory.{name}", "gpu") for name in ("used", "capacity", "reserved")]
    assert [each["spark"] / 1024 for each in found] == [600, 1000, 300]
    assert [each["card"] / MIB for each in found] == [700, 800, 50]
    assert gauges(server, "gpu_memory_reserved_bytes")['device="box",gpu="card"'] == 50 * MIB


def test_a_container_that_may_not_read_mig_says_so(nvml, server):
    refused = dict(memory_error=NO_PERMISSION, process_error=NO_PERMISSION)
    nvml(dict(uuid="A", **refused, mig=[dict(uuid="MIG-0", **refused)]))
    eventually(lambda: points(server, "gpu.up"))
    assert latest(server, "gpu.up") == {(): 1} and series(server, "gpu.memory.used") == []
    assert server.sessions()[0]["losses"]["refused_gpu_readings"] > 0
    eventually(lambda: "NVIDIA_MIG_MONITOR_DEVICES=all" in sources(server)["gpu-nvml"]["reason"])


def test_outside_the_hosts_pid_namespace_memory_gets_no_strangers_name(nvml, machine, server):
    machine.link("proc/self/ns/pid", "pid:[4026532999]")
    machine.process(5, "nginx")
    machine.process(6, "train")
    machine.link("proc/6/fd/9", "/dev/nvidiactl")
    nvml(dict(uuid="A", total=100, used=50, compute=[{"pid": 5, "used": 10}, {"pid": 6, "used": 20}]))
    assert eventually(lambda: latest(server, "gpu.memory.process", "process")) == {"pid 5 of the host": 10, "train": 20}


def test_an_orin_is_one_gpu(nvml, machine, server):
    machine.write("sys/class/devfreq/17000000.gpu/device/of_node/name", "gpu\0")
    machine.write("sys/class/devfreq/17000000.gpu/device/load", "475\n")
    nvml(dict(uuid="1f0e", name="Orin (nvgpu)"))
    eventually(lambda: "gpu-jetson reads it" in sources(server).get("gpu-nvml", {}).get("reason", ""))
    assert eventually(lambda: latest(server, "gpu.up", "gpu")) == {"17000000.gpu": 1}


@pytest.mark.parametrize("busy, occupied, load", [(100, 76, 25), (100, None, None), (0, None, 0)])
def test_a_rocm_process_on_an_mi300(machine, server, observe, busy, occupied, load):
    sensors = {"hwmon/hwmon1/temp2_input": 67000, "hwmon/hwmon1/temp3_input": 40000}
    machine.card(0, "0000:c1:00.0", "amdgpu", **sensors, gpu_busy_percent=f"{busy}\n")
    machine.process(7, "train")
    machine.open_gpu(7, 4, "drm-driver:\tamdgpu\ndrm-client-id:\t1\ndrm-pdev:\t0000:c1:00.0\ndrm-memory-vram:\t1 MiB\n")
    machine.link("proc/7/fd/3", "/dev/kfd")
    kfd = "sys/class/kfd/kfd"
    machine.write(f"{kfd}/topology/nodes/1/gpu_id", "4242\n")
    machine.write(f"{kfd}/topology/nodes/1/properties", "simd_count 1216\nsimd_per_cu 4\nlocation_id 49408\ndomain 0\n")
    machine.write(f"{kfd}/proc/7/vram_4242", f"{900 * MIB}\n")
    if occupied:
        machine.write(f"{kfd}/proc/7/stats_4242/cu_occupancy", f"{occupied}\n")
    observe()
    assert latest(server, "gpu.memory.process", "pid") == {"7": 900 * MIB}
    assert latest(server, "gpu.utilisation.process", "pid").get("7") == load
    assert (latest(server, "gpu.utilisation"), latest(server, "gpu.temperature")) == ({(): busy}, {(): 67})


@pytest.mark.parametrize(
    "report, held",
    [("drm-renamed-node", {"410": 2_151_677_952, "300": MIB}), ("drm-total-only", {"300": 67_108_864})],
)
def test_drm_clients_of_bug_reports(machine, server, observe, report, held):
    with tarfile.open(reference(f"reports/{report}/a.tar")) as tar:
        tar.extractall(machine.root)
    observe()
    assert latest(server, "gpu.memory.process", "pid") == held
