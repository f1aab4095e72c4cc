"""Ways in which the page could mislead, or lose what its user did."""

import gzip
import json
import re
import signal
import time

import pytest
from browser import panel
from guarded import Tokens, batch, manage_guarded
from harness import (
    BOOTED,
    MIB,
    blob,
    capture,
    eventually,
    fetch,
    gpu_load,
    gpu_memory,
    number,
    record,
    reference,
    run,
    segment,
)
from leaky_fleet import cpu_load, log_lines
from selenium.webdriver import Keys
from web import address, assert_only_refusals, clock, parameters_of, send, slices

DAY = 86400
DEVICES = f"{panel('Devices')} .name"
RESULTS = panel("Results")
guarded = pytest.fixture(manage_guarded, name="guarded")


def present():
    return int(time.time()) - BOOTED


def held(seconds, size_at):
    """The process `job` has `size_at(second)` MiB, or is absent if that is None."""
    for second in seconds:
        own = [(10, size)] if (size := size_at(second)) is not None else []
        yield gpu_memory(second, {"0": (9000, [(1, 50), *own])}, {1: "shell", **{pid: "job" for pid, _ in own}})


def range_of(browser):
    return [float(parameters_of(browser)[side]) for side in ("from", "to")]


@pytest.mark.alone
def test_a_frozen_server_shows_within_seconds_and_so_does_its_return(server, browser):
    send(server, record("run", 0, [gpu_load(present(), 5)]))
    browser.open(address(server, "device", name="phone"))
    assert browser.texts(".facts") == ["Live Last seen just now"] and browser.texts(".dot") == [""]
    browser.see("Updated ", ".age")
    server.process.send_signal(signal.SIGSTOP)
    try:
        began = time.monotonic()
        browser.see("No answer from the server. Updated", ".age")
        browser.see("The server does not answer", "[role=alert]")
        assert time.monotonic() - began < 20
        assert (
            browser.texts(".facts")[0].startswith("Was live Last seen ") and "just now" not in browser.texts("main")[0]
        )
        assert browser.texts(".dot") == []
    finally:
        server.process.send_signal(signal.SIGCONT)
    browser.see("GPU load")
    browser.expect(".facts", lambda texts: texts[0].startswith("Live"))


def test_a_view_that_stands_still_does_not_go_on_saying_live(server, browser):
    send(server, record("run", 0, [gpu_load(present(), 5)]))
    browser.open(address(server, "device", name="phone", tab="flame"))
    browser.run("const now = Date.now; Date.now = () => now() + 300_000")
    browser.expect(".age", ["Updated 5 min ago"])
    browser.see("Was live", ".facts")


def test_signing_in_slowly_signing_out_and_a_revoked_token(guarded, browser, tmp_path):
    tokens = Tokens(tmp_path)
    server = guarded("serve", "--data", tmp_path / "data", "--tokens", tokens.file)

    def report(device):
        server.ask(
            "/api/v1/records", tokens["ingest"], batch(record(device, 0, [gpu_load(present(), 5)], device=device))
        )

    def sign_in(url):
        browser.driver.get(url)
        browser.find("dialog")
        browser.run("const now = performance.now.bind(performance); performance.now = () => now() + 15_000")
        browser.type("dialog input[name=token]", tokens["read"], "\n")
        browser.see("secretive", "main")

    report("secretive")
    sign_in(server.url)
    report("later")
    browser.expect(DEVICES, lambda names: "later" in names)

    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    sign_in(server.url)
    browser.click(".top-bar button", "Sign out")
    browser.find("dialog")
    browser.driver.close()
    browser.driver.switch_to.window(first)
    browser.expect("h1", ["Signed out"])
    assert tokens["read"] not in browser.run("return JSON.stringify([sessionStorage, localStorage])")

    # This view asks nothing by itself.
    browser.driver.get("about:blank")
    sign_in(address(server, "sql", sql="SELECT name FROM device"))
    tokens.file.write_text(f"{tokens['admin']} admin\n")
    browser.see("does not know that token", "dialog")
    assert "secretive" not in browser.run("return document.body.textContent")
    assert_only_refusals(browser, "401")


def test_a_rise_is_told_as_it_was(server, browser):
    end = present() // 60 * 60
    hour = range(end - 3600, end + 1, 10)

    def rising(second):
        return 100 + max(0, second - (end - 2400)) // 10

    week = [*range(end - 6 * DAY, end - 1200, 600), *range(end - 1200, end + 1, 10)]
    devices = {
        "exited": held(hour, lambda second: rising(second) if second <= end - 600 else None),
        "just-exited": held(hour, lambda second: rising(second) if second <= end - 20 else None),
        "freed": held(hour, lambda second: rising(second) if second <= end - 600 else 100),
        "short-lived": held(hour, lambda second: rising(second) if second >= end - 2400 else None),
        "late": held(week, lambda second: 100 + max(0, second - (end - 900))),
    }
    send(server, *(record(name, 0, segments, device=name) for name, segments in devices.items()))

    def finding(name, **more):
        browser.open(address(server, "device", name=name, process="pid=10", **{"from": "-7d", **more}))
        return browser.texts(".finding span")[0].replace(
            f"{time.strftime('%-d %b', time.gmtime(time.time() - DAY))}, ", ""
        )

    began, ended = clock(BOOTED + end - 2400), clock(BOOTED + end - 600)
    rose = f"Rose by 180 MiB from {began} to {ended}, about 6 MiB a minute"
    assert finding("exited") == f"{rose}. Its samples end at {ended}."
    assert finding("freed") == f"{rose}, then fell to 100 MiB."
    assert finding("short-lived") == f"Climbing since {began} or earlier: up 240 MiB, about 6 MiB a minute."
    late = re.fullmatch(r"Climbing since (.*): up (.*) MiB, about (.*) MiB a minute\.", finding("late")).groups()
    assert late[0] == clock(BOOTED + end - 900) and list(map(float, late[1:])) == pytest.approx([900, 60], rel=0.01)
    assert finding("just-exited").endswith(f"Its samples end at {clock(BOOTED + end - 20)}.")
    assert finding("short-lived", to=BOOTED + end - 600).startswith("Rose by 180 MiB")

    browser.open(address(server, top=10, **{"from": "-1h"}))
    marked = [entry for entry in browser.texts(f"{panel('Growing fastest')} li") if "Ended" in entry]
    assert [entry.split()[1] for entry in sorted(marked)] == ["exited", "just-exited"] and min(marked).endswith(ended)


def test_a_click_on_a_long_chart_marks_a_moment_with_data(server, browser):
    start = (present() + BOOTED - 3 * DAY) // 1800 * 1800 + 700 - BOOTED
    send(server, record("run", 0, [gpu_load(second, 5) for second in range(start, start + 60)], close=True))
    browser.open(address(server, "device", name="phone", **{"from": "-7d"}))
    browser.click(".chart-surface")
    eventually(lambda: parameters_of(browser).get("at") == str(BOOTED + start), 20)


def test_a_past_range_shows_the_fleet_as_it_was(server, browser):
    def memory(device, seconds, mib, build):
        samples = [gpu_memory(second, {"0": (mib, [(10, mib)])}, {10: f"job{build}"}) for second in seconds]
        return record(f"{device}-{build}", 0, samples, close=True, device=device, labels={"build": build})

    then, now = range(100, 701, 10), [present()]
    send(server, memory("a", then, 100, "1"), memory("early", then[:5], 7, "1"))
    send(server, memory("a", now, 900, "2"), memory("new", now, 900, "2"))
    send(server, record("trace", 0, [slices(5, ("frame", 1))], close=True, device="traced"))
    browser.open(address(server, **{"from": BOOTED, "to": BOOTED + DAY}))
    assert sorted(browser.texts(DEVICES)) == ["a", "early", "traced"]
    browser.open(address(server, **{"from": BOOTED + 10, "to": BOOTED + 600}))
    when = "at 14 Nov 2023, 22:23:20"
    tiles = [
        "Devices 2 with data in this range",
        f"Reporting 1 {when}",
        f"Silent 1 {when}",
        f"GPU memory in use 100 MiB {when}",
    ]
    assert browser.texts(".tile") == tiles
    assert browser.texts(f"{panel('Devices')} tbody tr")[0].startswith("a Reporting build=1 – – 100 MiB job1")


def test_times_in_the_address_are_read_or_refused_and_kept(server, browser):
    samples = [gpu_load(present() - ago, 5) for ago in (5000, 10)]
    send(
        server, record("run", 0, samples, labels={"site": "oslo"}), record("silent", 0, samples, device="silent-night")
    )

    def queried_range(**times):
        browser.open(address(server, "device", name="phone", **times))
        browser.click("a", "Query with SQL")
        browser.settle()
        script = "return [...document.querySelectorAll('.range-picker input')].map((each) => each.valueAsNumber / 1000)"
        return browser.run(script)

    for text in ("-1.5h", "-1h30m", "-5400"):
        assert queried_range(**{"from": text}) == pytest.approx([time.time() - 5400, time.time()], abs=60)
    assert queried_range(to=BOOTED + 7200) == [BOOTED + 3600, BOOTED + 7200]
    for times in [{"from": "yesterday"}, {"to": "2026-02-30T00:00:00Z"}, {"from": "May 5"}, {"from": 9, "to": 8}]:
        browser.open(address(server, **times))
        assert browser.texts("h1") == ["Check the address"]
    browser.click("a", "Go on without it")
    browser.expect("h1", ["Fleet"])

    browser.click('[aria-label="Zoom out"]')
    start, end = eventually(lambda: "to" in parameters_of(browser) and range_of(browser))
    assert end - start == pytest.approx(3 * 3600, abs=1) and end <= time.time() + 1

    browser.open(address(server, label="site=oslo", q="pho", **{"from": "-6h"}))
    browser.click(DEVICES)
    browser.click(".crumbs a", "Fleet")
    assert parameters_of(browser) == {"label": "site=oslo", "q": "pho", "from": "-6h"}

    browser.open(server.url)
    browser.click(".tile:nth-child(3) a")
    browser.see("No device matches")


def test_apply_keeps_a_range_in_the_hour_that_daylight_saving_repeats(server, browser):
    send(server, record("run", 0, [gpu_load(1, 5)]))
    second_half_past_two = 1698543000
    times = {"from": second_half_past_two, "to": second_half_past_two + 600}
    with browser.emulating("setTimezoneOverride", {"timezoneId": "Europe/Berlin"}, {"timezoneId": ""}):
        browser.open(address(server, "device", name="phone", page=2, **times))
        browser.click(".range-picker summary", "02:30")
        browser.click("button", "Apply")
        eventually(lambda: "page" not in parameters_of(browser))
    assert range_of(browser) == list(times.values())


def test_a_fleet_without_gpus_shows_its_processes(server, browser, start_agent):
    agent = start_agent("--url", server.url, "--device", "host", "--plugin", "process.names=*")
    eventually(
        lambda: [each for each in server.get("/api/v1/processes")["processes"] if each["cpu_percent"] is not None]
    )
    send(server, record("other", 0, [cpu_load(present(), 5)], device="other"))
    browser.open(server.url)
    assert "Resident" in browser.run("return document.querySelector('main select').selectedOptions[0].text")
    assert len(browser.texts(f"{panel('Largest')} li")) == 5 and "GPU" not in browser.texts(panel("Devices"))[0]
    browser.see("Mean CPU load", ".tile")
    browser.press("/", "FLEETPROF")
    browser.expect(DEVICES, ["host"])
    browser.click(DEVICES)
    browser.expect(f"{panel('Processes')} th", ["Process", "CPU", "Memory"])
    browser.click(f"{panel('Processes')} td:last-child a")
    browser.see("Resident memory of", "h2")
    browser.open(address(server, "device", name="host", tab="timeline", search="fleetprof-agent"))
    browser.see(f"fleetprof-agent {agent.process.pid}", ".lane-name.heading")
    agent.stop()


def test_imported_profiles_open_on_their_stacks_and_compare_as_measured(server, browser, tmp_path):
    for name, build, text in [("old", 1, "main;a 20\nmain;b 50\n"), ("new", 2, "main;a 40\nmain;b 100\n")]:
        (tmp_path / name).write_text(text)
        run("publish", tmp_path / name, "--device", "host", "--label", f"build={build}", "--wait", *server.where)
    browser.open(address(server, "session", id="new"))
    browser.click("summary", "Download")
    assert [text.split()[0] for text in browser.texts(".menu-items button")] == ["SQLite", "pprof", "JSON"]
    browser.press(Keys.ESCAPE)
    browser.click("a", "Merge or compare")
    browser.choose("Compare with", "Other labels or devices")
    browser.type('[aria-label="Baseline"]', "build")
    suggested = "return [...document.querySelectorAll('#base_suggestions option')].map((each) => each.value).sort()"
    eventually(lambda: browser.run(suggested) == ["build=1", "build=2"], 20)
    browser.press("=1", Keys.ENTER)
    browser.expect(f"{panel('Functions')} tbody tr", ["b 100 50 +50 71.4% → 71.4%", "a 40 20 +20 28.6% → 28.6%"])
    browser.see("140 in all, against 70 in the baseline")


def test_examples_run_on_a_session_and_leave_an_unsent_query(server, browser):
    for name in ("scheduler", "other"):
        run(
            "publish",
            reference("openharmony/scheduler.htrace"),
            "--session",
            name,
            "--device",
            name,
            "--wait",
            *server.where,
        )
    browser.open(address(server, "sql", session="scheduler"))
    editor = "label:nth-of-type(1) textarea"
    browser.type(editor, "SELECT 'unsent'")
    browser.click(".schema summary", "trace_range")
    browser.click(".schema details[open] button")
    browser.see("1 row of trace_range", RESULTS)
    assert browser.find(editor).get_property("value") == "SELECT 'unsent'"
    for title in browser.texts(f"{panel('Examples')} button"):
        browser.click(f"{panel('Examples')} button", title)
        browser.expect(RESULTS, lambda texts: " in " in texts[0] and "Loading" not in texts[0])
        assert browser.texts("[role=alert]") == []
    assert browser.texts(f"{RESULTS} tbody tr")[0] == "scheduler SaInit0 2192 148.9"
    assert set(browser.texts(f"{RESULTS} td:first-child")) == {"scheduler"}
    browser.click("button", "Bring back what you typed")
    assert browser.find(editor).get_property("value") == "SELECT 'unsent'"


def test_a_partial_answer_is_saved_as_one_and_a_link_opens_the_rows_own_session(server, browser, tmp_path):
    send(server, record("holed", 0, [gpu_load(1, 5)]), record("holed", 3, [gpu_load(4, 6)], close=True))
    browser.open(address(server, "sql", sql="SELECT value FROM counter ORDER BY 1"))
    assert browser.download("button", "CSV").decode("utf-8-sig").split() == ["value", "5.0", "6.0"]
    assert [file.name for file in browser.downloads.iterdir()] == ["result-partial.csv"]

    for second in (100, 200):
        (tmp_path / "run.htrace").write_bytes(capture([gpu_load(second, second // 10)]))
        run("publish", tmp_path / "run.htrace", "--device", "lab", "--wait", *server.where)
    browser.open(address(server, "sql", device="lab", sql="SELECT session_id, time FROM counter ORDER BY time"))
    browser.click(f"{RESULTS} td a")
    browser.see("GPU load 10%", ".legend")
    browser.open(address(server, "sql", device="lab", sql="SELECT session_id FROM counter"))
    browser.click(f"{RESULTS} td a")
    browser.expect(f"{panel('Sessions of this name')} .name", ["run", "run"])


def test_imports_keep_what_was_typed_and_tell_of_a_repeat(server, browser, tmp_path):
    folder = tmp_path / "captures"
    (folder / "deeper").mkdir(parents=True)
    for index, name in enumerate(["a.htrace", "deeper/b.htrace", "c.htrace", ".DS_Store"]):
        (folder / name).write_bytes(capture([gpu_load(1, index)]))
    browser.open(server.url)
    # Uploads but the first wait until they are let go.
    browser.run("""const send = XMLHttpRequest.prototype.send, gate = new Promise((resolve) => window.letGo = resolve);
        let count = 0;
        XMLHttpRequest.prototype.send = function(file) {
          (count++ ? gate : Promise.resolve()).then(() => send.call(this, file));
        }""")
    browser.click(".top-bar button", "Import")
    browser.type("dialog [name=device]", "pixel-7")
    browser.type("dialog [name=labels]", "a=1,b=2, cpus=0,1")
    browser.drop(folder)
    browser.click("dialog a", "Open the session")
    browser.expect("h1", ["a"])
    browser.run("letGo()")
    browser.expect(".import-status", ["Imported. Open the session"] * 3)
    labels = {"a": "1", "b": "2", "cpus": "0,1"}
    assert [(each["id"], each["device"], each["labels"]) for each in server.sessions()] == [
        (name, "pixel-7", labels) for name in "abc"
    ]

    browser.open(server.url)
    browser.drop(folder / "a.htrace")
    browser.see("was already stored", ".import-status")


def test_a_session_is_relabelled_and_deleted(start, browser, tmp_path):
    (tmp_path / "copied.htrace").write_bytes(capture([gpu_load(1, 9)]))
    run("import", tmp_path / "copied.htrace", "--data", tmp_path / "data")
    server = start("serve", "--data", tmp_path / "data")
    send(server, record("run", 0, [gpu_load(1, 5)]), record("run", 1, [gpu_load(2, 6)], close=True, labels={"a": "1"}))
    send(server, record("open", 0, [gpu_load(1, 5)], device="tablet"))
    browser.open(address(server, "session", id="run"))
    browser.click("button", "Relabel")
    browser.type("dialog [name=device]", Keys.END, "-2")
    browser.type("dialog [name=labels]", Keys.END, " build=42", Keys.ENTER)
    browser.see("build=42", ".facts")
    browser.driver.get("about:blank")
    server.kill()
    server.start()
    session = server.get("/api/v1/sessions/run", wait=30)
    assert (session["device"], session["labels"], len(session["parts"])) == ("phone-2", {"a": "1", "build": "42"}, 1)
    assert server.sql("run", "SELECT value FROM counter") == [(5,), (6,)]
    for name, reason in [("copied", "came from `fleetprof import`"), ("open", "is not finished")]:
        status, body = fetch(f"{server.url}/api/v1/relabel?session={name}&label=a=2", b"")
        assert status == 400 and reason in json.loads(body)["error"]["message"]

    browser.open(address(server, "session", id="run"))
    browser.click("button", "Delete")
    browser.click("dialog button", "Delete")
    browser.expect("h1", ["Fleet"])
    assert [each["id"] for each in server.sessions()] == ["copied", "open"]
    browser.driver.get("about:blank")


def test_downloads_have_the_chosen_type_and_their_own_name_and_logs_fold_any_case(server, browser):
    def event(field, *parts):
        return blob(1, number(1, 5) + number(2, field) + blob(field, number(1, 10) + number(2, 10) + b"".join(parts)))

    allocation = event(3, number(3, 64), number(4, MIB), blob(5, number(1, 6) + blob(3, "decode") + blob(4, "/app")))
    hooks = [segment("nativehook_config", blob(23, "boot")), segment("nativehook", allocation)]
    lines = log_lines(1, ("E", "app", "ОШИБКА на Éther"), ("I", "app", "fine"))
    send(server, record("游戏-1", 0, [*hooks, slices(2, ("frame", 5)), lines], close=True))
    for kind, function, other in [("native_allocated", b"decode", b"frame"), ("slices", b"frame", b"decode")]:
        browser.open(address(server, "session", id="游戏-1", tab="flame", type=kind))
        browser.click("summary", "Download")
        saved = gzip.decompress(browser.download(".menu-item", "pprof"))
        assert function in saved and other not in saved
        assert [file.name for file in browser.downloads.iterdir()] == ["游戏-1.pb.gz"]
    browser.open(address(server, "session", id="游戏-1", tab="charts", log="ошибка на éther"))
    assert browser.texts(".log td:last-child") == ["ОШИБКА на Éther"]


def test_no_view_scrolls_sideways_on_a_phone(server, browser):
    name = "a-device-with-a-name-that-goes-on-" + "and_on" * 8
    samples = [*held(range(1, 100), lambda second: second), slices(50, (name, 5)), log_lines(50, ("E", name, name))]
    send(server, record(name, 0, samples, close=True, device=name, labels={"note": name}))
    times = {"from": BOOTED - 2 * DAY + 0.5, "to": BOOTED + 100}
    views = [("", {"label": f"note={name}"}), ("sql", {"sql": "SELECT * FROM counter"}), ("sessions", {"id": "none"})]
    views += [(view, {"device": name, "compare": how}) for view in ("flame", "compare") for how in ("labels", "time")]
    tabs = {"at": BOOTED + 50, "select": f"{BOOTED},{BOOTED + 99}", "search": "a", "process": "pid=10"}
    views += [
        ("device", {"name": name, "tab": tab, **tabs}) for tab in ("charts", "cause", "timeline", "flame", "sessions")
    ]
    views += [("session", {"id": name, "tab": tab}) for tab in ("charts", "details")]
    phone = {"width": 320, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    widths = "return [document.documentElement.scrollWidth, document.documentElement.clientWidth]"
    with browser.emulating("setDeviceMetricsOverride", phone, {**phone, "width": 0, "height": 0}):
        for view, parameters in views:
            browser.open(address(server, view, **parameters, **times))
            browser.run("document.querySelector('.menu')?.setAttribute('open', '')")
            whole, shown = browser.run(widths)
            assert whole <= shown, (view, parameters)
