"""Reads stored profiles, and pprof files with Go's own tool."""

import os
import re
import shutil
import subprocess
from collections import Counter

from harness import ROOT, run, unavailable


def folded(place, *selectors, value_type="samples"):
    """The total of each stack, as a tuple that starts with the process if that is known."""
    totals = Counter()
    patience = [] if "--catch-up" in selectors else ["--catch-up", "30s"]
    printed = run("profile", *selectors, *patience, "--type", value_type, "--format", "folded", *place.where).stdout
    for line in printed.splitlines():
        stack, _, value = line.rpartition(" ")
        totals[tuple(stack.split(";"))] += int(value)
    return totals


def within(stacks, *frames):
    """The total of the stacks in which those frames follow each other."""
    return sum(count for stack, count in stacks.items() if f";{';'.join(frames)};" in f";{';'.join(stack)};")


def go(directory, *arguments):
    # Debian's, since some other builds compile pprof when it is first used.
    program = shutil.which("go", path=f"/usr/bin:{os.environ['PATH']}") or unavailable("Go is not installed")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GO")}
    environment |= {"GOCACHE": str(ROOT / "build/go-cache"), "GOPATH": str(directory / "go"), "GOPROXY": "off"}
    return subprocess.check_output([program, *map(str, arguments)], cwd=directory, env=environment, text=True)


def pprof_top(directory, file, *flags):
    return go(directory, "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none", *flags, file)


def pprof_functions(top):
    """Each one's own and total value."""
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.+?)(?: \((?:partial-)?inline\))?$", top, re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}
