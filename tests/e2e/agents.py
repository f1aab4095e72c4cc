"""Runs the real agent, and lays out a /proc and a /sys for it to read."""

import json
import subprocess
from decimal import Decimal

from harness import BUILD, ENVIRONMENT, SECOND, eventually, fetch, run

AGENT = BUILD / "fleetprof-agent"
STANDINS = BUILD / "standins"
BOOT = "11111111-2222-3333-4444-555555555555"


def plugin(name, **settings):
    return [part for key, value in settings.items() for part in ("--plugin", f"{name}.{key}={value}")]


def counting(name, **settings):
    """The test plugin, as the counter `name`."""
    return plugin(name, library=STANDINS / "test_plugin.so", **settings) + ["--plugin", f"{name}.name={name}"]


def run_agent(*arguments, code=0, env=None, **options):
    done = subprocess.run(
        [AGENT, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=120,
        env={**ENVIRONMENT, **(env or {})},
        **options,
    )
    assert done.returncode == code, done.stderr
    return done


def read_journal(path):
    """What the test plugin sampled, as (Unix ns, value)."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [(int(line.split()[1]), int(line.split()[0])) for line in lines]


def series(server, name, query=""):
    """With times as exact Unix ns."""
    code, body = fetch(f"{server.url}/api/v1/counters/series?wait=30&name={name}&{query}")
    assert code == 200, body
    found = json.loads(body, parse_float=Decimal)["series"]
    for each in found:
        each["points"] = [(int(time * SECOND), value) for time, value in each["points"]]
    return found


def points(server, name, query=""):
    return [point for each in series(server, name, query) for point in each["points"]]


def latest(server, name, *keys):
    """Each series' last value, by the values of those labels."""
    found = server.get("/api/v1/counters", name=name)["counters"]
    labels = [tuple(each["labels"].get(key) for key in keys) for each in found]
    assert len(set(labels)) == len(labels), found
    return {label[0] if len(keys) == 1 else label: each["last"] for label, each in zip(labels, found)}


def sources(server):
    """Those of the newest session."""
    sessions = sorted(server.get("/api/v1/sessions")["sessions"], key=lambda session: session["first_received"])
    return {source["name"]: source for source in sessions[-1]["sources"]} if sessions else {}


def await_state(server, name, state):
    return eventually(lambda: (found := sources(server).get(name, {})).get("state") == state and found)


class Agent:
    def __init__(self, log, *arguments, env=None, **options):
        self.log = log
        with log.open("w") as said:
            self.process = subprocess.Popen(
                [AGENT, *map(str, arguments)], stderr=said, env={**ENVIRONMENT, **(env or {})}, **options
            )

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class Machine:
    def __init__(self, root):
        self.root = root
        # Without NVML, in case the machine that runs the tests has a real GPU.
        self.flags = ["--root", root, "--device", "box", "--interval", "100ms", *plugin("gpu-nvml", enabled="false")]
        self.write("proc/sys/kernel/random/boot_id", BOOT + "\n")
        self.write("proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0\n")

    def write(self, path, text):
        """The agent never sees half of it."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        (self.root / "new").write_bytes(text if isinstance(text, bytes) else str(text).encode())
        (self.root / "new").rename(file)
        return file

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(target)

    def process(self, pid, name, started=100, ticks=0, rss_kb=1000, cgroup="0::/\n", command=None):
        self.write(f"proc/{pid}/cgroup", cgroup)
        self.write(f"proc/{pid}/cmdline", command or name)
        self.write(f"proc/{pid}/status", f"Uid:\t1000\t0\t0\t0\nVmSize:\t{2 * rss_kb} kB\nVmRSS:\t{rss_kb} kB\n")
        self.write(f"proc/{pid}/io", "rchar: 1\nread_bytes: 4096\nwrite_bytes: 8192\n")
        fields = f"S 1 1 1 0 -1 0 0 0 0 0 {ticks} 0 0 0 20 0 3 0 {started} {rss_kb * 2048} {rss_kb // 4} 0 0"
        self.write(f"proc/{pid}/stat", f"{pid} ({name[:15]}) {fields}\n")

    def card(self, number, address, driver, **files):
        device = f"sys/devices/{address}"
        for name, text in files.items():
            self.write(f"{device}/{name}", text)
        self.link(f"{device}/driver", f"../../bus/drivers/{driver}")
        self.link(f"sys/class/drm/card{number}/device", f"../../../devices/{address}")
        return device

    def open_gpu(self, pid, descriptor, fdinfo, node="/dev/dri/renderD128"):
        self.write(f"proc/{pid}/fdinfo/{descriptor}", fdinfo)
        self.link(f"proc/{pid}/fd/{descriptor}", node)


def listed_source(name, *flags, **options):
    """Its state and the reason, as --list-sources has them."""
    lines = run_agent("--list-sources", *flags, **options).stdout.splitlines()
    return next(line.split(maxsplit=2)[1:] for line in lines if line.split()[0] == name)


def rows_so_far(server, query):
    """Over all sessions, oldest first, whether or not they have ended."""
    sessions = sorted(server.sessions_so_far(), key=lambda session: session["first_received"])
    return [row for session in sessions for row in server.sql(session["id"], query)]


def lost(server, name, catch_up="30s"):
    listed = json.loads(run("sessions", "--format", "json", "--catch-up", catch_up, *server.where).stdout)
    return sum(session["losses"].get(name, 0) for session in listed["sessions"])
