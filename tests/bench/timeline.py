"""How long the page's timeline takes to open a capture and to redraw, in headless Chromium on the same cores."""

import contextlib
import json
import os
import statistics
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

from measuring import FLEETPROF, Bench, Client, call, print_header, print_row, serving

MEGABYTES = 200
OPEN_MS, ZOOM_MS = 1000, 100
ZOOMS = 24
# Resolves once the board has what it shows, and has painted it.
DRAWN = """const drawn = async () => {
    while (!document.querySelector('.lane-name') || document.querySelector('.board[aria-busy]'))
      await new Promise((resolve) => setTimeout(resolve, 2));
    await new Promise((resolve) => requestAnimationFrame(resolve));
  };"""
OPEN = """const [hash, done] = arguments, start = performance.now();
  location.hash = hash;
  drawn().then(() => done(performance.now() - start));"""
ZOOM = """const [code, done] = arguments, start = performance.now();
  window.dispatchEvent(new KeyboardEvent('keydown', {code}));
  drawn().then(() => {
    const taken = performance.now() - start;
    // For the address to follow.
    setTimeout(() => done(taken), 600);
  });"""
LARGEST_ANSWER = """arguments[1](Math.max(...performance.getEntriesByType('resource')
  .filter(({name}) => name.includes('timeline/marks')).map(({decodedBodySize}) => decodedBodySize)))"""


@contextlib.contextmanager
def chromium(profile: str) -> Iterator[Callable[[str, object], Any]]:
    """Gives a function that sends a command of WebDriver."""
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--window-size=1920,1080"]
    flags += [f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout is not None
        port = next(line for line in driver.stdout if "successfully" in line).split()[-1].rstrip(".")
        url = f"http://127.0.0.1:{port}"
        try:
            wanted = {"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}
            session = json.loads(Client(url).fetch("/session", wanted))["value"]["sessionId"]
            yield lambda command, body: json.loads(Client(url).fetch(f"/session/{session}/{command}", body))["value"]
        finally:
            Client(url).fetch("/shutdown")


def timeline(bench: Bench) -> None:
    print_header("Capture", "Opens in, ms", "A zoom: median, ms", "Slowest, ms", "Largest answer, kB")
    for workload, megabytes in [("sched", MEGABYTES), ("log", MEGABYTES // 2)]:
        data = bench.scratch / workload
        call(FLEETPROF, "import", bench.capture(workload, megabytes), "--session", "s", "--data", data)
        openings, zooms = [], []
        with chromium(str(bench.scratch / "profile")) as browser:

            def run(script: str, argument: str = "") -> float:
                return float(browser("execute/async", {"script": DRAWN + script, "args": [argument]}))

            for _ in range(bench.runs):
                # A new server has nothing in its cache.
                with serving(FLEETPROF, "serve", "--data", data) as server:
                    browser("url", {"url": f"{server.url}/#/nowhere"})
                    openings.append(run(OPEN, "#/session?id=s&tab=timeline"))
                    zooms += [run(ZOOM, key) for key in ["KeyW"] * (ZOOMS // 2) + ["KeyS"] * (ZOOMS // 2)]
                    largest = run(LARGEST_ANSWER)
                    browser("url", {"url": "about:blank"})
        print_row(
            f"{workload}, {megabytes} MB",
            bench.against(statistics.median(openings), OPEN_MS, "{:.0f}"),
            bench.against(statistics.median(zooms), ZOOM_MS, "{:.0f}"),
            f"{max(zooms):.0f}",
            f"{largest / 1000:.0f}",
        )
