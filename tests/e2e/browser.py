"""Drives headless Chromium. Every step waits for its condition."""

import contextlib
import os
import shutil
import time

from harness import eventually, unavailable
from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service

PATIENCE_SECONDS = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1000",
]
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter((element) => element.checkVisibility())"
TEXT = "element.innerText.replace(/\\s+/g, ' ').trim()"


def panel(title):
    return f'section[aria-label="{title}"]'


class Browser:
    def __init__(self, directory, *flags):
        binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not binary or not driver:
            unavailable("chromium and chromedriver are not on the PATH")
        options = webdriver.ChromeOptions()
        options.binary_location = binary
        # Chromium's sandbox refuses to run as root.
        for flag in [*FLAGS, *flags, f"--user-data-dir={directory}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        self.driver = webdriver.Chrome(service=Service(driver, env={**os.environ, "TZ": "UTC"}), options=options)
        self.downloads = directory / "downloads"
        self.driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(self.downloads)}
        )

    def open(self, url):
        """As in a new tab: a change of just the fragment would keep the page's state."""
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self):
        self.find("main[data-activity=idle]")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(f"return {VISIBLE}.map((element) => {TEXT})", selector)

    def expect(self, selector, wanted):
        """Waits until the texts are the list `wanted`, or pass that check. Returns them."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        passes = wanted if callable(wanted) else lambda texts: texts == wanted
        while not passes(texts := self.texts(selector)):
            assert time.monotonic() < deadline, f"{selector} shows {texts}, not {wanted}, in {self.texts('body')}"
            time.sleep(0.05)
        return texts

    def see(self, text, selector="body"):
        self.expect(selector, lambda texts: any(text in each for each in texts))

    def find(self, selector, text=""):
        """The first visible element that has the text."""
        script = f"return {VISIBLE}.find((element) => {TEXT}.includes(arguments[1]))"
        while not (element := self.run(script, selector, text)):
            self.see(text, selector)
        return element

    def act(self, selector, text, action):
        """Tries again if a refresh replaced or moved the element."""

        def attempt():
            try:
                element = self.find(selector, text)
                self.run("arguments[0].scrollIntoView({block: 'center'})", element)
                action(element)
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False
            return True

        eventually(attempt, PATIENCE_SECONDS)

    def click(self, selector, text=""):
        self.act(selector, text, lambda element: element.click())

    def type(self, selector, *keys):
        self.act(selector, "", lambda element: element.send_keys(*keys))

    def choose(self, label, title):
        self.act(
            f'select[aria-label="{label}"]',
            title,
            lambda select: select.find_element("xpath", f'option[.="{title}"]').click(),
        )

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def drag(self, selector, start, end):
        """Between two fractions of the element's width."""

        def across(element):
            left, right = (round((fraction - 0.5) * element.size["width"]) for fraction in (start, end))
            chain = webdriver.ActionChains(self.driver, duration=0).move_to_element_with_offset(element, left, 0)
            chain.click_and_hold().move_by_offset(right - left, 0).release().perform()

        self.act(selector, "", across)

    @contextlib.contextmanager
    def emulating(self, what, settings, undone):
        self.driver.execute_cdp_cmd(f"Emulation.{what}", settings)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd(f"Emulation.{what}", undone)

    def drop(self, *paths):
        """As from a file manager."""
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 300, "data": data})

    def download(self, selector, text):
        """The bytes of the file that a click saves."""
        shutil.rmtree(self.downloads, ignore_errors=True)
        self.downloads.mkdir()
        self.click(selector, text)

        def finished():
            files = list(self.downloads.iterdir())
            is_done = len(files) == 1 and files[0].suffix != ".crdownload" and not files[0].name.startswith(".")
            return is_done and files[0].read_bytes()

        return eventually(finished, PATIENCE_SECONDS)

    def take_console(self):
        """The warnings and errors since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
