"""Python's frames in the agent's samples."""

import subprocess
from collections import Counter

import pytest
from agents import plugin, sources
from harness import SECOND, eventually
from other_tools import from_pypi
from sampling import go, stacks_of
from shipping import from_conda_forge
from stacks import folded, within

pytestmark = pytest.mark.alone

VERSIONS = ["3.9.23", "3.10.22", "3.12.15", "3.13.16"]
JOB = (
    """import ctypes, sys, threading, time
def count(rounds):
    for _ in range(rounds): pass
def seventy():
    count(1_750_000)
def dreißig_三十():
    yield count(750_000)
def shares(until):
    while time.thread_time() < until:
        seventy()
"""
    # A step of lines that takes several entries of each kind of table.
    + "\n" * 300
    + """        list(dreißig_三十())
def compare(a, b):
    count(20_000)
    return 0
def through_c(until):
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    while time.thread_time() < until:
        ctypes.CDLL(None).qsort(ctypes.create_string_buffer(16), 16, 1, callback)
print("ready", flush=True)
input()
shares(float(sys.argv[1]))
worker = threading.Thread(target=through_c, args=[0.5])
worker.start()
worker.join()
print("done", flush=True)
input()
"""
)
SEVENTY = ("<module> (job.py:321)", "shares (job.py:10)", "seventy (job.py:5)", "count (job.py:3)")
THIRTY = ("<module> (job.py:321)", "shares (job.py:311)", "dreißig_三十 (job.py:7)", "count (job.py:3)")


def python(version):
    if version == "Debian's":
        return "/usr/bin/python3"
    return from_conda_forge(f"python-{version}", f"python={version}") / "bin/python"


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    return tmp_path / "job.py"


def only_python(stacks):
    kept = Counter()
    for stack, count in stacks.items():
        kept[tuple(frame for frame in stack if ".py:" in frame)] += count
    return kept


@pytest.mark.parametrize("version", ["Debian's", *VERSIONS])
def test_functions_files_and_lines_lie_between_the_native_frames(version, sample, server, launch, job):
    # It was running before the agent.
    program = launch(python(version), job, 1.5)
    agent = sample(*plugin("profile", pids=program.pid))
    go(program)
    agent.stop()
    stacks = folded(server, "--all")
    in_shares = sum(count for stack, count in stacks.items() if "<module> (job.py:321)" in stack)
    assert in_shares > 1300 and within(stacks, "[incomplete]") <= 0.01 * stacks.total()
    assert within(stacks, *SEVENTY) / in_shares == pytest.approx(0.7, abs=0.06)
    assert within(stacks, *THIRTY) / in_shares == pytest.approx(0.3, abs=0.06)
    assert all("Py_BytesMain" in stack[: stack.index(SEVENTY[0])] for stack in stacks if SEVENTY[0] in stack)

    def is_through_c(stack):
        ends = [stack.index(frame) for frame in ("through_c (job.py:318)", "compare (job.py:313)") if frame in stack]
        return len(ends) == 2 and any("qsort" in frame for frame in stack[ends[0]: ends[1]])

    assert sum(count for stack, count in stacks.items() if is_through_c(stack)) > 430


def test_py_spy_agrees(sample, server, launch, job, tmp_path):
    program = launch("/usr/bin/python3", job, 4)
    agent = sample(*plugin("profile", pids=program.pid))
    spy = from_pypi("py-spy", "py-spy==0.4.4") / "bin/py-spy"
    record = [spy, "record", "--nonblocking", "-r", "499", "-d", "3", "-f", "raw", "-o", tmp_path / "raw", "-p"]
    with subprocess.Popen([*record, str(program.pid)], stdout=subprocess.DEVNULL):
        go(program)
    agent.stop()
    lines = (line.rpartition(" ") for line in (tmp_path / "raw").read_text().splitlines())
    theirs = Counter({tuple(stack.split(";")): int(count) for stack, _, count in lines})
    ours = only_python(folded(server, "--all"))
    assert theirs[SEVENTY] + theirs[THIRTY] > 1000
    ratios = [each[SEVENTY] / (each[SEVENTY] + each[THIRTY]) for each in (ours, theirs)]
    assert ratios[0] == pytest.approx(ratios[1], abs=0.05)


def test_a_python_that_is_not_known_has_native_frames_and_a_reason(sample, server, launch, job):
    program = launch(python("3.8.20"), job, 0.3)
    agent = sample(*plugin("profile", pids=program.pid))
    go(program)
    eventually(lambda: "Python 3.8 has only native frames" in sources(server)["profile"]["reason"])
    agent.stop()
    stacks = folded(server, "--all")
    assert within(stacks, "_PyEval_EvalFrameDefault") > 0.9 * stacks.total() and set(only_python(stacks)) == {()}


def test_waits_have_their_python_lines(sample, server, launch, tmp_path):
    (tmp_path / "naps.py").write_text("import time\nfor _ in range(75):\n    time.sleep(0.03)\n    time.sleep(0.01)\n")
    program = launch("sh", "-c", 'echo ready; read go; exec /usr/bin/python3 "$0"', tmp_path / "naps.py")
    agent = sample(*plugin("profile", pids=program.pid, frequency=199, **{"off-cpu": "true"}))
    program.communicate("\n")
    agent.stop()
    waits = only_python(folded(server, "--all", value_type="off_cpu"))
    assert [waits[(f"<module> (naps.py:{line})",)] / SECOND for line in (3, 4)] == pytest.approx([2.25, 0.75], abs=0.4)
    assert stacks_of(server, "python3").total() < 100
