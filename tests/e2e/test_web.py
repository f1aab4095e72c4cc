"""The web page, in Chromium. Every test also fails on a warning or error in the browser's console."""

import csv
import gzip
import http.server
import io
import re
import sqlite3
import threading
import time
import urllib.parse
import urllib.request

import pytest
from browser import panel
from harness import (
    BOOTED,
    LONG_GAUGES,
    blob,
    capture,
    eventually,
    fetch,
    gpu_load,
    gpu_memory,
    number,
    record,
    segment,
)
from leaky_fleet import INTERVAL, SAMPLES, LeakyFleet, log_lines
from selenium.webdriver import Keys
from web import address, assert_only_refusals, clock, parameters_of, send, slices

GPU_MEMORY = panel("GPU memory by process")
GROWING = panel("Growing fastest")
RESULTS = panel("Results")
FUNCTIONS = panel("Functions")


@pytest.fixture(scope="module")
def fleet(start_for_session, tmp_path_factory):
    generated = LeakyFleet(devices=200, seed=1)
    generated.server = start_for_session("serve", "--data", tmp_path_factory.mktemp("fleet"), *LONG_GAUGES)
    generated.send_to(generated.server)
    yield generated
    generated.server.stop()


def test_the_leak_ranks_first_and_clicks_lead_to_its_chart_its_minute_and_its_trace(fleet, browser):
    leak = fleet.leak
    browser.open(fleet.server.url)
    assert browser.texts(".tile")[:3] == ["Devices 200", "Live 200", "Silent 0"]
    assert browser.texts(f"{GROWING} li")[0].startswith(f"{leak.process} {leak.device} · pid {leak.pid} +")
    assert browser.texts(f"{panel('Largest')} .name") == ["model-server"] * 5

    browser.click(f"{GROWING} li a")
    browser.expect("h1", [leak.device])
    browser.see("eviction thread exited", panel("What it logged"))
    browser.click(".tabs a", "Charts")
    browser.see(f"GPU memory of {leak.process}", "h2")
    began = fleet.time_of(leak.first_sample)
    browser.see(f"{clock(began)}: up 5.7", ".finding")
    browser.see("about 240 MiB a minute", ".finding")
    held = {name for name, sizes in fleet.processes[leak.device].values()}
    browser.expect(f"{GPU_MEMORY} a.legend-name", lambda names: {name.split()[0] for name in names} == held)
    browser.see("eviction thread exited", panel("Logs"))

    # The line is drawn, level at first and high at the end.
    level, end = browser.run(
        """const canvas = document.querySelector(arguments[0]), {width, height} = canvas;
        const {data} = canvas.getContext('2d').getImageData(0, 0, width, height);
        const isBlue = (x, y) => data[4 * (y * width + x) + 2] > 230 && data[4 * (y * width + x) + 3] > 128;
        const tops = Array.from({length: width}, (_, x) => [...Array(height).keys()].find((y) => isBlue(x, y)));
        const heights = tops.filter((y) => y !== undefined).map((y) => 1 - y / height);
        return [heights[heights.length >> 2], heights.at(-1)];""",
        f"{panel('Process')} canvas",
    )
    assert level < 0.35 and end > 0.75

    browser.open(browser.driver.current_url + f"&at={began}")
    browser.see(clock(began, "%H:%M:%S"), ".moment")
    trace = fetch(f"{fleet.server.url}/api/v1/export?session={leak.device}-2&format=perfetto")[1]
    assert leak.process.encode() in trace
    assert browser.download(".moment button", "Perfetto trace") == trace
    browser.click(".moment a", f"{leak.device}-2")
    browser.expect("h1", [f"{leak.device}-2"])
    browser.see(f"GPU memory of {leak.process}", "h2")
    browser.click(".moment a", "Show it on the timeline")
    browser.see("GPU memory of 4242", ".lane-name")


def test_the_fleet_is_searched_sorted_paged_and_grouped(fleet, browser):
    names = f"{panel('Devices')} .name"
    browser.open(fleet.server.url)
    used = {name: sum(sizes[-1] or 0 for _, sizes in held.values()) for name, held in fleet.processes.items()}
    assert browser.texts(names) == sorted(used, key=lambda name: -used[name])[:50]

    browser.click("th button", "Device")
    browser.expect(names, sorted(used)[:50])
    browser.click('[aria-label="Next page"]')
    browser.expect(names, sorted(used)[50:100])
    browser.press("/", fleet.leak.process)
    browser.expect(names, [fleet.leak.device])

    browser.choose("Group by label", "Grouped by build")
    browser.see(f"{fleet.leak.process} build=42 · mean of 1 process", f"{GROWING} li:first-child")

    browser.open(address(fleet.server, label=["build=41", "site=oslo"]))
    assert browser.texts(".tile")[0] == "Devices 34"
    assert len(browser.texts(f"{GROWING} li")) == 5 and fleet.leak.process not in browser.texts(GROWING)[0]


def test_charts_zoom_together_and_the_address_reproduces_the_view(fleet, browser):
    start, end = fleet.time_of(0), fleet.time_of(SAMPLES - 1)
    browser.open(address(fleet.server, "device", name=fleet.leak.device, **{"from": start, "to": end}))
    browser.see("eviction thread exited", panel("Logs"))
    browser.drag(f"{panel('CPU load')} .chart-surface", 0.25, 0.5)
    browser.see("No log lines in this range")
    zoom = parameters_of(browser)
    assert float(zoom["from"]) == pytest.approx(start + 0.25 * (end - start), abs=10)
    assert float(zoom["to"]) == pytest.approx(start + 0.5 * (end - start), abs=10)

    browser.click("button", "Add a counter")
    browser.see("gpu.memory.capacity", "dialog")
    browser.press("capacity", Keys.ENTER)
    browser.see("48 GiB", f"{panel('gpu.memory.capacity')} .legend")

    # The keyboard on one chart moves the cursor of all.
    browser.settle()
    browser.type(f"{GPU_MEMORY} .chart-surface", Keys.HOME, Keys.RIGHT, Keys.ENTER)
    marked = (int(float(zoom["from"]) - 0.001) // INTERVAL + 2) * INTERVAL
    browser.see(clock(marked, "%H:%M:%S"), ".moment")
    legends = browser.expect(".legend", lambda texts: all(clock(marked, "%H:%M:%S") in text for text in texts))
    assert len(legends) == 4

    browser.open(browser.driver.current_url)
    browser.expect(".legend", legends)


def test_a_chart_keeps_a_spike_and_follows_live_data(server, browser):
    now = int(time.time()) - BOOTED
    loads = [gpu_load(second, 97 if second == now - 1000 else 5) for second in range(now - 3000, now - 20)]
    send(server, record("run", 0, loads))
    browser.open(address(server, "device", name="phone"))
    legend = f"{panel('GPU load')} .legend tbody"
    assert browser.texts(legend) == ["GPU load 5% 97%"]
    send(server, record("run", 1, [gpu_load(now, 42)]))
    browser.expect(legend, ["GPU load 42% 97%"])


def test_charts_with_many_processes_a_gap_a_rate_and_a_typed_range(server, browser):
    def sample(second):
        held = [(pid, pid) for pid in range(1, 10)] + [(10, 100 + second % 5 * 20)]
        return gpu_memory(second, {"0": (1000 + 3 * second, held)}, {pid: f"job{pid}" for pid, _ in held})

    send(server, record("run", 0, [sample(second) for second in [*range(1, 41), *range(61, 101)]], close=True))
    browser.open(address(server, "session", id="run", counter="gpu.memory.used"))
    legend = f"{GPU_MEMORY} .legend tbody tr"
    assert browser.texts(legend)[:3] == [
        "All in use 1.27 GiB 1.27 GiB",
        "Other processes 3 MiB 3 MiB",
        "job3 pid 3 3 MiB 3 MiB",
    ]
    browser.click(f"{GPU_MEMORY} a", "job10")
    browser.see("No steady rise in this range", ".finding")
    browser.click(".check", "Per second")
    browser.see("gpu 0 3 MiB 3 MiB", panel("GPU memory"))

    browser.click(".range-picker summary")
    for name, second in [("From", 30), ("To", 70)]:
        field = browser.find(".range-picker label", name)
        browser.run("arguments[0].control.value = arguments[1]", field, clock(BOOTED + second, "%Y-%m-%dT%H:%M:%S"))
    browser.click("button", "Apply")
    browser.see("All in use 1.18 GiB", legend)
    browser.open(browser.driver.current_url + f"&at={BOOTED + 50}")
    assert browser.texts(legend)[0] == "All in use – 1.18 GiB"


def test_old_data_is_shown_or_offered(server, browser):
    samples = [gpu_memory(second, {"0": (100, [(10, 64)])}, {10: "game"}) for second in range(1, 20)]
    send(server, record("old", 0, samples, close=True))
    browser.open(server.url)
    browser.see("No device has data from the last hour")
    browser.see("game", panel("Largest"))
    browser.see("Nothing grew", GROWING)

    browser.open(address(server, "device", name="phone", **{"from": "-1h"}))
    browser.see("data ends at 14 Nov 2023, 22:13:39")
    browser.click("a", "Show its newest data")
    browser.see("game pid 10 64 MiB 64 MiB", GPU_MEMORY)


def test_text_from_devices_stays_text(server, browser):
    hostile = "<img src=x onerror=alert(1)>&amp;'\"?#%/"
    samples = [gpu_memory(at, {hostile: (900, [(10, 10 * at)])}, {10: hostile}) for at in range(1, 20)]
    samples += [log_lines(6, ("E", hostile, hostile)), slices(6, (hostile, 5), process=hostile)]
    send(server, record("run", 0, samples, close=True, device=hostile, labels={"note": hostile}))

    def shows_it_in(*selectors):
        for selector in selectors:
            browser.see(hostile, selector)
        assert browser.run("return document.querySelectorAll('main img').length") == 0

    browser.open(server.url)
    shows_it_in(GROWING, f"{panel('Devices')} .name", ".chip")
    browser.click(f"{GROWING} li a")
    shows_it_in("h1", "h2", panel("What it ran"), panel("The same leak elsewhere"))
    browser.click(f"{panel('What it ran')} a")
    shows_it_in(".lane-name", panel("Details"))
    browser.type('[aria-label="Search slices, logs, threads"]', "'\"?")
    shows_it_in(panel("Found"))
    browser.click(".tabs a", "Charts")
    shows_it_in(f"{GPU_MEMORY} .legend", ".log", panel("Processes"))
    browser.type('[aria-label="Search text, tag or pid"]', "'\"?")
    eventually(lambda: "log" in parameters_of(browser))
    browser.settle()
    shows_it_in(".log")
    browser.click(".tabs a", "Flame graph")
    shows_it_in(".frame", FUNCTIONS)
    browser.open(address(server, "sql", device=hostile, sql="SELECT message FROM log_line"))
    shows_it_in(RESULTS, ".chip")


def test_the_page_may_load_only_its_own_files(server):
    with urllib.request.urlopen(server.url) as reply:
        policy = reply.headers["Content-Security-Policy"]
    sources = {source for directive in policy.split("; ") if "-src" in directive for source in directive.split()[1:]}
    assert policy.startswith("default-src 'none'") and sources == {"'none'", "'self'"}
    assert fetch(f"{server.url}/static/tsconfig.json")[0] == 404


def test_a_dropped_capture_is_imported_and_can_be_downloaded(server, browser, generated, tmp_path):
    path, totals = generated("sched")
    browser.open(server.url)
    browser.see("No device has reported yet")
    browser.drop(path)
    browser.expect("h1", ["sched"])
    browser.click(".tabs a", "Flame graph")
    browser.expect(".frame", lambda names: names[:1] == ["All"] and len(names) > 50)

    browser.click("summary", "Download")
    (tmp_path / "saved.db").write_bytes(browser.download(".menu-item", "SQLite"))
    database = sqlite3.connect(tmp_path / "saved.db")
    assert database.execute("SELECT count(*) FROM sched_slice").fetchone() == (totals["sched_slices"],)
    database.close()


def test_a_chosen_capture_gets_its_device_and_tells_its_losses(server, browser, tmp_path):
    (tmp_path / "cut.htrace").write_bytes(capture([gpu_load(second, 50) for second in range(1, 9)])[:-5])
    browser.open(server.url)
    browser.click(".top-bar button", "Import")
    browser.type("dialog [name=device]", "pixel-7")
    browser.type("dialog [name=labels]", "build=42")
    browser.type("dialog [type=file]", str(tmp_path / "cut.htrace"))
    browser.click("dialog button", "Import")
    browser.expect(".crumbs a", ["Fleet", "pixel-7"])
    browser.see("build=42", ".facts")
    browser.see("1 Places where a capture was cut or damaged.", ".notice")

    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(2000))
    browser.drop(tmp_path / "photo.png")
    browser.see("fleetprof reads hiprofiler captures", "dialog [role=alert]")
    assert_only_refusals(browser, "400")


def test_flame_graphs_merge_devices_and_compare_labels_and_times(server, browser):
    def run(device, build, second, draw_ms, *others):
        trace = slices(second, ("frame", 10, ("layout", 30), ("draw", draw_ms), *others))
        return record(f"{device}-{second}", 0, [trace], close=True, device=device, labels={"build": build})

    old, new = ("41", 100, 40, ("blur", 20)), ("42", 200, 160)
    send(server, run("a", *old), run("b", *old), run("a", *new))
    rows = f"{FUNCTIONS} tbody tr"
    browser.open(address(server, "flame"))
    assert browser.texts(rows) == [
        "draw 240 ms 60.0% 240 ms",
        "layout 90 ms 22.5% 90 ms",
        "blur 40 ms 10.0% 40 ms",
        "frame 30 ms 7.5% 400 ms",
    ]
    widths = [browser.find(".frame", name).size["width"] for name in ("All", "draw")]
    assert widths[1] / widths[0] == pytest.approx(0.6, abs=0.01)
    assert b"layout" in gzip.decompress(browser.download("button", "pprof"))

    browser.type(".frame[tabindex='0']", Keys.DOWN)
    browser.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    browser.expect(".frame", ["All", "app", "frame", "layout"])
    browser.driver.back()

    browser.type('[aria-label="Devices and labels"]', "build=42", Keys.ENTER)
    browser.choose("Compare with", "Other labels or devices")
    browser.type('[aria-label="Baseline"]', "build=41", Keys.ENTER)
    browser.expect(
        rows,
        [
            "draw 160 ms 80 ms +80 ms 40.0% → 80.0%",
            "blur 0 ns 40 ms −40 ms 20.0% → 0.0%",
            "layout 30 ms 60 ms −30 ms 30.0% → 15.0%",
            "frame 10 ms 20 ms −10 ms 10.0% → 5.0%",
        ],
    )

    # The baseline is the 100 s before, in which this device took half as long in all.
    later = {"from": BOOTED + 150, "to": BOOTED + 250}
    browser.open(address(server, "flame", device="a", compare="time", **later))
    changes = ["draw 160 ms 40 ms +120 ms 40.0% → 80.0%", "blur 0 ns 20 ms −20 ms 20.0% → 0.0%"]
    assert browser.texts(rows)[:3] == [*changes, "layout 30 ms 30 ms 0 ns 30.0% → 15.0%"]
    browser.choose("How to compare", "By amount")
    browser.expect(rows, changes)


def test_a_flame_graph_of_native_allocations(server, browser):
    def event(field, address, *parts):
        return blob(1, number(1, 5) + number(2, address + field) + blob(field, b"".join(parts)))

    def allocate(address, size, function):
        stack = b"".join(blob(5, number(1, len(name)) + blob(3, name) + blob(4, "/app")) for name in (function, "main"))
        return event(3, address, number(1, 10), number(2, 10), number(3, address), number(4, size), stack)

    release = event(4, 64, number(1, 10), number(2, 10), number(3, 64))
    hooks = segment("nativehook", allocate(64, 3072, "decode") + release + allocate(128, 1024, "remember"))
    send(server, record("heap", 0, [segment("nativehook_config", blob(23, "boot")), hooks], close=True))
    browser.open(address(server, "session", id="heap", tab="flame", type="native_allocated"))
    rows = f"{FUNCTIONS} tbody tr"
    assert browser.texts(rows) == ["decode 3 KiB 75.0% 3 KiB", "remember 1 KiB 25.0% 1 KiB"]
    browser.choose("Kind of profile", "Native memory still held")
    browser.expect(rows, ["remember 1 KiB 100.0% 1 KiB"])


def test_the_sql_console(fleet, browser):
    leak, cells = fleet.leak, f"{RESULTS} td"
    browser.open(address(fleet.server, "sql", device=leak.device))
    browser.see("Run a query", RESULTS)
    browser.type('[aria-label="Search tables and columns"]', "log_line")
    browser.click(".schema summary", "log_line")
    browser.see("message", ".schema dt")

    browser.type("label:nth-of-type(1) textarea", "SELECT time, val", Keys.TAB, " / 2 ** 20 AS mib FROM cou", Keys.TAB)
    browser.type("label:nth-of-type(1) textarea", " WHERE name = 'gpu.memory.u")
    browser.click(".completions button", "gpu.memory.used")
    browser.type("label:nth-of-type(1) textarea", "' ORDER BY time", Keys.CONTROL, Keys.ENTER)
    last = 300 + sum(sizes[-1] or 0 for _, sizes in fleet.processes[leak.device].values())
    browser.expect(f"{RESULTS} .legend td", lambda texts: texts[:2] == ["mib", f"{last / 1000:.3g}k"])

    browser.open(address(fleet.server, "sql", device=leak.device))
    browser.click("label.check", "On each session")
    browser.type("label:nth-of-type(1) textarea", f"SELECT bytes FROM gpu_memory WHERE pid = {leak.pid}")
    browser.type("label:nth-of-type(2) textarea", "SELECT max(bytes) >> 20, 9007199254740993, NULL FROM results")
    browser.type("textarea", Keys.CONTROL, Keys.ENTER)
    expected = [str(max(fleet.processes[leak.device][leak.pid][1])), "9007199254740993", "NULL"]
    browser.expect(cells, expected)
    browser.open(browser.driver.current_url)
    assert browser.texts(cells) == expected
    saved = browser.download("button", "CSV").decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(saved)))[1] == [*expected[:2], ""]

    answers = []
    for title in browser.texts(f"{panel('Examples')} button"):
        browser.click(f"{panel('Examples')} button", title)
        browser.expect(RESULTS, lambda texts: " in " in texts[0] and "Loading" not in texts[0])
        assert browser.texts("[role=alert]") == []
        answers += browser.texts(cells)
    assert {leak.process, "eviction thread exited"} <= set(answers)

    # A recursive query would take DuckDB 9 s of CPU before its first row.
    endless = "SELECT {} FROM range(1::BIGINT << 62) AS n(i)"
    browser.run("location = arguments[0]", address(fleet.server, "sql", device=leak.device, sql=endless.format("i")))
    browser.see("The page shows 10,000 rows", RESULTS)
    assert "workers" not in browser.texts("main")[0]
    browser.run(
        "location = arguments[0]", address(fleet.server, "sql", device=leak.device, sql=endless.format("max(i)"))
    )
    browser.click("button", "Cancel")
    browser.see("The query was cancelled", RESULTS)

    browser.open(address(fleet.server, "sql", device=leak.device, sql="SELECT nonsense FROM gpu_memory"))
    browser.see('column "nonsense" not found', f"{RESULTS} [role=alert]")
    assert_only_refusals(browser, "400")


def test_comparing_builds(fleet, browser):
    browser.open(address(fleet.server, "compare"))
    browser.see("Choose a baseline", panel("Changes"))
    browser.type('[aria-label="Baseline"]', "build=41", Keys.ENTER)
    expected = fleet.server.get("/api/v1/compare", baseline="build=41", **{"from": "-1h"})["comparison"]
    programs = {row["program"] for row in expected}
    browser.expect(f"{panel('Changes')} td:first-child", lambda texts: set(texts) == programs)
    browser.see("No clear change", panel("Changes"))
    browser.see("Too few devices", panel("Changes"))
    browser.choose("By", "Device")
    browser.expect(f"{panel('Changes')} td:first-child", ["The whole device"])


def test_missing_things_say_what_to_do(server, browser):
    send(server, record("holed", 0, [gpu_load(1, 5)]), record("holed", 3, [gpu_load(4, 5)], close=True))
    browser.open(address(server, "session", id="holed"))
    browser.see("2 Records that the device numbered", ".notice")
    browser.see("Some data is missing from this page", ".notice")
    browser.see("Partial", panel("GPU load"))
    browser.click(".tabs a", "Flame graph")
    browser.see("No stacks in this range")

    for view, parameters, advice in [
        ("", {"q": "tablet"}, "No device matches"),
        ("device", {"name": "tablet"}, "There is no such device"),
        ("device", {"name": "phone", "at": "noon"}, "“noon” is no time"),
        ("elsewhere", {}, "There is no such view"),
        ("session", {"id": "absent"}, "Check the address"),
    ]:
        browser.open(address(server, view, **parameters))
        browser.see(advice)
    assert_only_refusals(browser, "404")


def test_the_page_recovers_when_the_server_is_back(start, browser, tmp_path):
    server = start("serve", "--data", tmp_path / "served")
    browser.open(address(server, "elsewhere"))
    server.stop()
    browser.click(".top-bar a", "Flame graphs")
    browser.see("The server cannot be reached", "[role=alert]")
    start("serve", "--data", tmp_path / "served", port=urllib.parse.urlsplit(server.url).port)
    browser.see("No stacks in this range")
    assert_only_refusals(browser, "ERR_CONNECTION")


def test_the_theme_is_remembered(fleet, browser):
    def brightness():
        return int(re.findall(r"\d+", browser.run("return getComputedStyle(document.body).backgroundColor"))[0])

    browser.open(fleet.server.url)
    assert brightness() > 200
    browser.click('[aria-label="Switch between light and dark"]')
    browser.open(browser.driver.current_url)
    assert brightness() < 50


def test_the_page_works_under_a_path_prefix(fleet, browser):
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/tools/fleetprof/"):
                return self.send_error(404)
            with urllib.request.urlopen(fleet.server.url + self.path.removeprefix("/tools/fleetprof")) as reply:
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(reply.read())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            browser.open(f"http://127.0.0.1:{proxy.server_port}/tools/fleetprof/")
            browser.see(fleet.leak.process, GROWING)
        finally:
            browser.driver.get("about:blank")
            proxy.shutdown()
