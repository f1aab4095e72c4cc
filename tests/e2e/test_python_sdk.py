"""The SDK's C interface, and the wheel on it."""

import json
import os
import re
import subprocess
import sys

import pytest
from agents import plugin
from harness import ENVIRONMENT, MIB, ROOT, eventually, locked, run
from shipping import from_conda_forge
from stacks import folded

PROGRAM = """
import asyncio, os, sys, threading, time, fleetprof

fleetprof.Counter("ignored").set(1)
fleetprof.start(url=sys.argv[1], device="host", labels={"build": 42})
depth = fleetprof.Counter("queue.depth", "count")

@fleetprof.slice("recurse")
def recurse(n):
    "Its own doc."
    return n and recurse(n - 1)

@fleetprof.slice("fetch")
async def fetch():
    await asyncio.sleep(0.05)

@fleetprof.slice("batches")
def batches():
    yield from map(time.sleep, [0.02] * 3)

async def both():
    await asyncio.gather(fetch(), fetch())

assert recurse.__doc__ == "Its own doc."
try:
    with fleetprof.slice("läd", 7):
        depth.set(2.5)
        recurse(2), asyncio.run(both()), list(batches())
        raise KeyError
except KeyError:
    pass

def churn():
    while not done:
        fleetprof.Counter("churn").set(1), time.sleep(0.001)

done = False
thread = threading.Thread(target=churn)
thread.start()
for child in range(20):
    with fleetprof.slice("around a fork"):
        if not (pid := os.fork()):
            depth.set(99)
            if child == 0:
                fleetprof.start(url=sys.argv[1], device="child")
                depth.set(3)
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
done = True
"""
TRAINING = """import sys, time, torch
import fleetprof; fleetprof.watch_torch(url=sys.argv[1], device="host", allocations=True)
model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1024))
optimizer, history = torch.optim.SGD(model.parameters(), 0.01), []
def train_step():
    scratch = torch.ones(4096, 1024)
    output = model(torch.randn(512, 256))
    history.append(output.detach().clone())
    output.mean().backward()
    optimizer.step(), optimizer.zero_grad()
print("ready", flush=True)
input()
for _ in range(100):
    train_step(), time.sleep(0.1)
fleetprof.flush()
print("done", flush=True)
input()
"""
C_PROGRAM = r"""
#include <fleetprof/sdk_c.h>
#include <stdio.h>
int main(int count, char** options) {
  const char* const wrong[] = {"colour=red", NULL};
  if (count < 2 || fleetprof_sdk_start(wrong) != FLEETPROF_SDK_INVALID) return 1;
  puts(fleetprof_sdk_error());
  if (fleetprof_sdk_start((const char* const*)options + 1) != FLEETPROF_SDK_OK) return 2;
  const fleetprof_sdk_counter none = {0};
  fleetprof_sdk_set(none, 1);
  fleetprof_sdk_set(fleetprof_sdk_find_counter("load", NULL), 0.5);
  const int64_t start = fleetprof_sdk_now();
  fleetprof_sdk_record(fleetprof_sdk_find_slice("work"), start, start + 1000, 0);
  return fleetprof_sdk_dropped() == 1 ? (int)fleetprof_sdk_stop() : 3;
}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the wheel installed."""
    with locked(ROOT / "build/wheel.lock"):
        wheel = subprocess.check_output([ROOT / "deploy/python-wheel"], text=True).strip()
        folder = tmp_path_factory.mktemp("site")
        pip = [ROOT / "build/wheel-tools/bin/pip", "install", "-q", "--no-index", "--target", folder, wheel]
        subprocess.run(pip, check=True)
    return folder


def rows(server, query, *flags):
    return [
        tuple(row) for row in json.loads(run("sql", query, *flags, "--format", "json", *server.where).stdout)["rows"]
    ]


def test_the_c_interface(server, tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM)
    library = ROOT / "build"
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/ingest/sdk/include", f"-L{library}"]
    subprocess.run(["gcc", "main.c", *flags, f"-Wl,-rpath,{library}", "-lfleetprof-sdk"], cwd=tmp_path, check=True)
    said = subprocess.check_output(
        [tmp_path / "a.out", f"url={server.url}", "label.site=lab"], text=True, env=ENVIRONMENT
    )
    assert said == "there is no option 'colour'\n"
    assert rows(server, "SELECT name, value, labels['site'] FROM counter") == [("load", 0.5, "lab")]
    assert rows(server, "SELECT name, dur FROM slice") == [("work", 1000)]


def test_the_wheel_needs_only_the_c_and_cpp_runtimes(installed):
    listed = subprocess.check_output(["ldd", installed / "fleetprof/_native.abi3.so"], text=True)
    outside = {name for name, path in re.findall(r"(\S+) => (\S+)", listed) if not path.startswith(str(installed))}
    # What manylinux promises of every distribution.
    assert {name.split(".")[0] for name in outside} <= {"libc", "libm", "libresolv", "libstdc++", "libgcc_s", "libz"}
    assert "libfleetprof-sdk" in listed and "not found" not in listed


@pytest.mark.parametrize("version", ["3.9.23", "3.13.16"])
def test_slices_counters_and_forks(version, installed, server, tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    python = from_conda_forge(f"python-{version}", f"python={version}") / "bin/python"
    subprocess.run(
        [python, tmp_path / "job.py", server.url], env={**ENVIRONMENT, "PYTHONPATH": installed}, check=True, timeout=100
    )
    slices = {name: rest for name, *rest in rows(server, "SELECT name, count(*), min(duration) FROM slice GROUP BY 1")}
    assert {name: count for name, (count, _) in slices.items()} == {
        "läd": 1,
        "recurse": 3,
        "fetch": 2,
        "batches": 1,
        # The child that has a session leaves the block too.
        "around a fork": 21,
    }
    assert slices["fetch"][1] >= 0.049 and slices["batches"][1] >= 0.06 and slices["läd"][1] >= 0.11
    counters = "SELECT device, name, unit, value, labels['build'] FROM counter WHERE name != 'churn' ORDER BY ALL"
    assert rows(server, counters) == [
        ("child", "queue.depth", "count", 3, None),
        ("host", "queue.depth", "count", 2.5, "42"),
    ]
    assert all(each["state"] == "closed" and each["id"].startswith("job") for each in server.sessions())


def test_a_child_of_multiprocessing_sends_what_it_has_under_any_name(installed, server):
    code = """import fleetprof, multiprocessing, os, sys
def work():
    fleetprof.start(url=sys.argv[1])
    fleetprof.Counter(os.fsdecode(b"caf\\xe9")).set(1)
child = multiprocessing.Process(target=work)
child.start(), child.join()"""
    subprocess.run([sys.executable, "-c", code, server.url], env={**ENVIRONMENT, "PYTHONPATH": installed}, check=True)
    assert rows(server, "SELECT name, value FROM counter") == [("caf?", 1)]


def test_sampling_tensors_leaves_torch_compile_and_cond_working(installed, server):
    code = """import fleetprof, sys, torch
fleetprof.watch_torch(url=sys.argv[1], allocations=True)
graphs, x = [], torch.ones(2)
double = torch.compile(lambda x: x * 2, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
print(double(x).tolist(), len(graphs), torch.cond(x.sum() > 0, torch.neg, torch.exp, (x,)).tolist())"""
    python = from_conda_forge("pytorch", "pytorch-cpu=2.13.0", "python=3.12") / "bin/python"
    said = subprocess.check_output([python, "-c", code, server.url], env={**ENVIRONMENT, "PYTHONPATH": installed})
    assert said == b"[2.0, 2.0] 1 [-1.0, -1.0]\n"


def test_wrong_use_is_named(installed):
    for code, reason in [
        ("fleetprof.start(colour='red')", "Error: there is no option 'colour'"),
        ("fleetprof.flush()", "Error: the session is not running"),
        ("s = fleetprof.slice('a')\nwith s, s: pass", "this slice is open already"),
        ("@fleetprof.slice\ndef f(): pass", "must be str, not function"),
    ]:
        done = subprocess.run(
            [sys.executable, "-c", f"import fleetprof\n{code}"],
            env={"PYTHONPATH": installed},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 1 and reason in done.stderr


def test_a_pytorch_job_that_keeps_a_tensor_is_ranked_and_its_line_is_named(
    installed, server, start_agent, launch, tmp_path
):
    (tmp_path / "train.py").write_text(TRAINING)
    python = from_conda_forge("pytorch", "pytorch-cpu=2.13.0", "python=3.12") / "bin/python"
    job = launch(
        python, tmp_path / "train.py", server.url, env={**ENVIRONMENT, "PYTHONPATH": installed, "OMP_NUM_THREADS": "1"}
    )
    steady = launch(sys.executable, "-c", "held = bytearray(b'x') * (600 << 20); print('ready', flush=True); input()")
    chosen = [f"--plugin=process.pids={pid}" for pid in (job.pid, steady.pid, os.getpid())]
    agent = start_agent("--url", server.url, "--device", "host", *chosen, *plugin("profile", pids=job.pid))
    eventually(lambda: server.get("/api/v1/counters", name="mem.rss", pid=job.pid)["counters"])
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"
    agent.stop()

    first = json.loads(run("top", "--rank", "growth", "--name", "mem.rss", "--format", "json", *server.where).stdout)[
        "top"
    ][0]
    assert (first["labels"]["pid"], first["labels"]["program"]) == (str(job.pid), "train.py")
    growth = folded(server, "--device", "host", "--pid", job.pid, value_type="tensor_growth")
    ((stack, kept),) = growth.most_common(1)
    # A hundred tensors of 512 by 1024 floats.
    assert stack[1:] == ("<module> (train.py:14)", "train_step (train.py:8)") and kept == pytest.approx(
        200 * MIB, rel=0.1
    )
    assert kept > 0.9 * growth.total()
    assert rows(server, "SELECT name, count(*) FROM slice GROUP BY 1 ORDER BY 1") == [("optimizer", 100), ("step", 100)]
    allocated = "SELECT arg_max(value, time) - arg_min(value, time) FROM counter WHERE name = 'torch.cpu.allocated'"
    assert rows(server, allocated)[0][0] == pytest.approx(200 * MIB, rel=0.3)
