"""What the tests of the web page share."""

import re
import time
import urllib.parse

from harness import SECOND, blob, number, segment

MILLISECOND = SECOND // 1000


def address(server, view="", **parameters):
    return f"{server.url}/#/{view}?{urllib.parse.urlencode(parameters, doseq=True)}"


def parameters_of(browser):
    return dict(urllib.parse.parse_qsl(browser.driver.current_url.partition("?")[2]))


def clock(unix_time, pattern="%H:%M"):
    return time.strftime(pattern, time.gmtime(unix_time))


def send(server, *records):
    server.append(*records)
    server.get("/api/v1/devices", wait="1m")


def assert_only_refusals(browser, pattern):
    """Chromium logs each failed request."""
    messages = browser.take_console()
    assert messages and all(re.search(f"Failed to load resource.*({pattern})", each) for each in messages), messages


def slices(second, *calls, process="app"):
    """A trace of one thread. A call is (name, milliseconds of its own, callees...)."""
    events, now = [], second * SECOND

    def mark(text):
        marker = blob(50, number(4, 10)) + blob(1109, blob(2, text + "\n"))
        events.append(blob(2, number(1, now) + number(2, 10) + blob(3, process) + marker))

    def run(name, own_ms, *callees):
        nonlocal now
        mark(f"B|10|{name}")
        for callee in callees:
            run(*callee)
        now += own_ms * MILLISECOND
        mark("E|10|")

    for call in calls:
        run(*call)
    return segment("ftrace-plugin", blob(2, b"".join(events)), second)
