"""The page's timeline, and the way to it from a leak."""

import base64
import hashlib
import json
import subprocess

import pytest
from browser import Browser, panel
from conftest import create_topics
from guarded import Authority, Tokens, batch, manage_guarded
from harness import LONG_GAUGES, eventually, record, run
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from traced_fleet import DEVICES, LEAKY_SLICE, LOADER, PID, TracedFleet, app_slices
from web import address, clock, parameters_of, send

DETAILS = panel("Details")
guarded = pytest.fixture(manage_guarded, name="guarded")


@pytest.fixture(scope="module")
def fleet(start_for_session, tmp_path_factory):
    generated = TracedFleet()
    generated.server = start_for_session("serve", "--data", tmp_path_factory.mktemp("fleet"), *LONG_GAUGES)
    send(generated.server, *generated.records())
    yield generated
    generated.server.stop()


def shown_range(browser):
    return tuple(float(parameters_of(browser).get(side, "nan")) for side in ("from", "to"))


def place_of(browser, lane, time, level=0):
    """On the canvas, of a time in the lane with that name, which is scrolled onto the screen."""
    browser.find(".board:not([aria-busy])")
    start, end = shown_range(browser)
    name, canvas = browser.find(".lane-name:not(.heading)", lane), browser.find(".lane-canvas")
    return canvas.rect["width"] * (time - start) / (end - start), name.rect["y"] - canvas.rect["y"] + 10 + 18 * level


def point_at(browser, *place):
    canvas = browser.find(".lane-canvas")
    x, y = place_of(browser, *place)
    x, y = x - canvas.rect["width"] / 2, y - canvas.rect["height"] / 2
    return ActionChains(browser.driver, duration=0).move_to_element_with_offset(canvas, round(x), round(y))


def is_painted(browser, *place):
    script = """const copy = new OffscreenCanvas(1, 1).getContext('2d');
        copy.drawImage(document.querySelector('.lane-canvas'), -arguments[0], -arguments[1]);
        const [red, green, blue, alpha] = copy.getImageData(0, 0, 1, 1).data;
        return alpha > 200 && Math.max(red, green, blue) - Math.min(red, green, blue) > 40"""
    x, y = place_of(browser, *place)
    return browser.run(script, round(x), round(y) - 6)


def go_from_the_ranking_to_the_slice(browser, fleet):
    onset = fleet.start + DEVICES["gpu-6"][1]
    browser.see(f"trainer gpu-6 · pid {PID}", f"{panel('Growing fastest')} li:first-child")
    browser.run("window.hasStayed = true")
    browser.click(f"{panel('Growing fastest')} li a")
    browser.see(f"Climbing since {clock(onset)}", ".finding")
    browser.see("about 480 MiB a minute", ".finding")
    browser.see(
        f"{LEAKY_SLICE} New at {clock(onset - 1, '%H:%M:%S')} 0 ", f"{panel('What it ran')} tbody tr:first-child"
    )
    browser.see("load batch #", panel("What it ran"))
    browser.see("this process evaluation cache enabled New at", f"{panel('What it logged')} tbody tr:first-child")
    elsewhere = panel("The same leak elsewhere")
    browser.see("on 1 of the 5 other devices with trainer", elsewhere)
    rows = browser.texts(f"{elsewhere} tbody tr")
    assert rows[:2] == ["42 2 3 devices", "41 0 3 devices"] and rows[2].startswith("gpu-5 build=42") and len(rows) == 3

    browser.click("a", "Show its start on the timeline")
    running = f"{panel('Running at this moment')} td:first-child"
    browser.expect(running, ["train_step", LEAKY_SLICE, "On CPU 0"])
    browser.click(f"{running} a", LEAKY_SLICE)
    browser.see(f"Name {LEAKY_SLICE} Start {clock(onset - 1, '%H:%M:%S')}.000000 Length 3 s", DETAILS)
    browser.click(".tabs a", "Cause")
    browser.see(f"Climbing since {clock(onset)}: up 3.9", ".finding")
    assert browser.run("return window.hasStayed")


def test_from_the_leak_ranking_to_the_slice_that_was_running(fleet, browser):
    browser.open(fleet.server.url)
    go_from_the_ranking_to_the_slice(browser, fleet)


def test_a_long_range_finds_the_same_leak_elsewhere(fleet, browser):
    browser.open(address(fleet.server, "device", name="gpu-6", tab="cause", process=f"pid={PID}", **{"from": "-7d"}))
    browser.see("on 1 of the 5 other devices", panel("The same leak elsewhere"))


def test_slices_are_not_new_because_tracing_began_late(server, browser):
    late = TracedFleet()
    steps = app_slices(PID, {(PID, "main"): [("forward", late.ts(at), 9 * 10**9) for at in range(1000, 1060, 10)]})
    send(server, record("agent", 0, late.agent_segments(700, 8), close=True), record("sdk", 0, [steps], close=True))
    browser.open(address(server, "device", name="phone", tab="cause", process=f"pid={PID}"))
    assert browser.texts(f"{panel('What it ran')} tbody tr") == ["forward – 6.1"]
    browser.see("with nothing recorded before", panel("What it ran"))


def test_the_same_on_a_cluster_behind_tls(guarded, brokers, tmp_path):
    authority, tokens, fleet = Authority(tmp_path), Tokens(tmp_path), TracedFleet()
    flags = [*create_topics(brokers, 4), "--tokens", tokens.file, *authority.server_flags()]
    flags += ["--ca-file", authority.file, *tokens.flags("admin")]
    for name in "ab":
        guarded("worker", "--data", tmp_path / name, *flags, authority=authority)
    query = guarded("query", *flags, *LONG_GAUGES, authority=authority)

    def has_two_workers():
        partitions = query.get("/api/v1/status", tokens["read"])["partitions"]
        return len({each["worker"] for each in partitions} - {None}) == 2

    eventually(has_two_workers)
    assert query.ask("/api/v1/records", tokens["ingest"], batch(*fleet.records())).status == 200
    eventually(lambda: len(query.sessions(tokens["read"])) == 3 * len(DEVICES))
    key = subprocess.check_output(["openssl", "pkey", "-in", tmp_path / "server.key", "-pubout", "-outform", "der"])
    trusted = base64.b64encode(hashlib.sha256(key).digest()).decode()
    browser = Browser(tmp_path, f"--ignore-certificate-errors-spki-list={trusted}")
    try:
        assert query.url.startswith("https:")
        browser.driver.get(query.url)
        browser.type("dialog input[name=token]", tokens["read"], "\n")
        go_from_the_ranking_to_the_slice(browser, fleet)
    finally:
        browser.driver.quit()


def open_a_minute(fleet, browser, **parameters):
    """Returns the start of a step in it."""
    minute = {"from": fleet.start + 720, "to": fleet.start + 780}
    browser.open(address(fleet.server, "device", name="gpu-6", tab="timeline", **minute, **parameters))
    return fleet.start + 748


def test_sessions_of_a_device_share_one_axis_and_a_click_tells_all_of_a_row(fleet, browser):
    step = open_a_minute(fleet, browser, closed="overview")
    main = f"trainer {PID}"
    assert browser.texts(".lane-name")[:11] == [
        "Device",
        "CPUs",
        "CPU 0",
        "CPU 1",
        "Logs",
        "Info",
        main,
        f"{main} state",
        main,
        f"data-loader {LOADER} state",
        f"data-loader {LOADER}",
    ]
    assert [is_painted(browser, "CPU 1", step + at) for at in (1.2, 3, 7)] == [True, False, True]
    point_at(browser, "CPU 1", step + 7).click().perform()
    browser.see(f"Length 4 s Process trainer {PID} Thread data-loader {LOADER} CPU 1 Priority 120 Then Asleep", DETAILS)
    point_at(browser, f"{main} state", step + 7).click().perform()
    browser.see(f"State Running Start {clock(step, '%H:%M:%S')}.000000 Length 9 s", DETAILS)
    point_at(browser, "Info", fleet.start + 740).click().perform()
    browser.see("Message step 74 done Tag trainer", DETAILS)
    browser.open(browser.driver.current_url)
    browser.see("Message step 74 done", DETAILS)

    browser.click(".lane-name.heading", "Device")
    point_at(browser, "GPU memory", step + 1).perform()
    (readout,) = browser.expect(".flame-readout", lambda texts: "GiB · metrics 400 MiB" in texts[0])
    assert float(readout.split()[3]) * 1024 == pytest.approx(2000 + 8 * 45, abs=19)


def test_the_mouse_and_the_keys_zoom_and_move_and_the_address_follows(fleet, browser):
    step = open_a_minute(fleet, browser)

    def expect_range(start, end):
        eventually(lambda: shown_range(browser) == pytest.approx((fleet.start + start, fleet.start + end), abs=0.1), 20)
        browser.settle()

    browser.press("w")
    expect_range(730, 770)
    browser.press("d")
    expect_range(736, 776)
    browser.press("a", "s")
    expect_range(720, 780)
    canvas = browser.find(".lane-canvas")
    wheel = ActionChains(browser.driver).key_down(Keys.CONTROL)
    wheel.scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -250).key_up(Keys.CONTROL).perform()
    expect_range(735, 765)
    browser.drag(".lane-axis", 0.6, 0.5)
    expect_range(738, 768)

    # Between two samples, a counter has the value of the first.
    between = {"from": step + 3.00001, "to": step + 3.00006}
    browser.open(address(fleet.server, "device", name="gpu-6", tab="timeline", **{"from": step - 60, "to": step + 60}))
    browser.run("location = arguments[0]", address(fleet.server, "device", name="gpu-6", tab="timeline", **between))
    eventually(
        lambda: is_painted(browser, "CPU 0", step + 3.00003) and not is_painted(browser, "CPU 1", step + 3.00003), 20
    )
    point_at(browser, "GPU memory", step + 3.00003).perform()
    browser.see("metrics 400 MiB", ".flame-readout")


def test_a_selection_has_its_busiest_threads_longest_slices_and_flame_graph(fleet, browser):
    step = open_a_minute(fleet, browser)
    browser.drag(".lane-canvas", 0.25, 0.75)
    browser.see("trainer", panel("Busiest threads"))
    selected = [float(time) - fleet.start for time in parameters_of(browser)["select"].split(",")]
    assert selected == pytest.approx([735, 765], abs=0.1)

    open_a_minute(fleet, browser, select=f"{step + 2},{step + 12}")
    threads = f"{panel('Busiest threads')} tbody tr"
    busiest = [f"trainer {PID} trainer 9 s 90.0%", f"data-loader {LOADER} trainer 4 s 40.0%"]
    assert browser.texts(threads) == [*busiest, "metrics 900 metrics 500 ms 5.0%"]
    assert browser.texts(f"{panel('Longest slices')} td:first-child")[:3] == ["train_step"] * 2 + ["load batch 748"]
    assert f"{LEAKY_SLICE} 3 s 23.1% 3 s" in browser.texts(f"{panel('Functions')} tbody tr")

    # Without scheduling, slices tell.
    browser.open(address(fleet.server, "session", id="gpu-6-sdk", select=f"{step + 2},{step + 12}"))
    assert browser.texts(threads) == busiest


def test_a_search_finds_slices_and_logs_and_leads_to_them(fleet, browser):
    browser.open(address(fleet.server, "device", name="gpu-6", tab="timeline"))
    browser.press("/", "CACHE")
    browser.see("50 of 51", panel("Found"))
    assert browser.texts(f"{panel('Found')} td:first-child")[:2] == [LEAKY_SLICE, "evaluation cache enabled"]
    browser.click(f"{panel('Found')} a")
    browser.see(f"Name {LEAKY_SLICE}", DETAILS)
    assert shown_range(browser) == (fleet.start + 696, fleet.start + 705)

    # The last match is reached by moving there, and the address gives the same list.
    browser.run(
        "location.hash = location.hash.replace(/from=[^&]*&to=[^&]*/, arguments[0])",
        f"from={fleet.start + 1185}&to={fleet.start + 1190}",
    )
    starts = f"{panel('Found')} td:nth-child(3)"
    listed = browser.expect(starts, lambda texts: texts[0].startswith(clock(fleet.start + 1189, "%H:%M:%S")))
    browser.open(browser.driver.current_url)
    assert browser.texts(starts) == listed


def test_a_capture_opens_on_its_timeline_and_only_what_is_on_the_screen_is_fetched(
    server, browser, generated, tmp_path
):
    run("publish", generated("sched")[0], "--session", "s", "--wait", *server.where)
    browser.open(address(server, "session", id="s"))
    lanes = server.get("/api/v1/timeline/lanes", session="s")["lanes"]
    script = "return performance.getEntriesByType('resource').map(({name}) => name)"
    asked = [url.count("lane=") for url in browser.run(script) if "timeline/marks" in url]
    assert 0 < max(asked) <= len(browser.texts(".lane-name")) < 40 < len(lanes)
    browser.run("document.querySelector('.lanes').scrollTop = 1e9")
    browser.expect(".lane-name", lambda names: "CPU 0" not in names)

    events = [
        {"ph": "X", "pid": pid, "tid": 100 * pid + n, "ts": 5.5, "dur": 100, "name": "matmul", "args": {"shard": n}}
        for pid in (1, 2, 3)
        for n in range(30)
    ]
    events += [{"ph": "C", "pid": pid, "ts": 6, "name": f"queue{pid}", "args": {"size": 1}} for pid in (1, 2, 3)]
    (tmp_path / "torch.json").write_text(json.dumps(events))
    browser.drop(tmp_path / "torch.json")
    browser.expect("h1", ["torch"])
    browser.see("Thread 100", ".lane-name")
    browser.press("/", "329")
    browser.see("Thread 329", ".lane-name")
    browser.see("queue3", ".lane-name")
    browser.settle()
    browser.run(
        "location.hash += `&from=${arguments[0]}&to=${arguments[0] + 0.0001}`",
        start := server.get("/api/v1/sessions/torch")["start"],
    )
    browser.settle()
    point_at(browser, "Thread 329", start + 0.00005).click().perform()
    browser.see("shard 29", DETAILS)
