"""Collects the sanitizer reports of every process that the tests start, however that process ends."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

# The preset whose programs are under test, if any.
SANITIZER = os.environ.get("FLEETPROF_TEST_SANITIZER")


def skip_the_rest_if_sanitized(what):
    """Goes before a test's last assertions, where those are about `what` a program uses."""
    if SANITIZER:
        pytest.skip(f"only the check of {what} is left out, since it would measure the sanitizer")


class Reports:
    """A pytest plugin that fails the step of a test during which a report was written."""

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="fleetprof-reports-"))
        # Some tests run the agent as another user.
        self.directory.chmod(0o1777)
        self.seen = {}

    def environment(self):
        return {
            name: f"{os.environ.get(name, '')}:log_path={self.directory}/report:log_exe_name=1"
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")
        }

    def take_new(self):
        """An empty file counts: its process was killed, or could not write."""
        found = []
        for path in sorted(self.directory.iterdir()):
            text, seen = path.read_bytes(), self.seen.get(path)
            if seen != len(text):
                found.append(f"Sanitizer {path.name}:\n{text[seen:].decode(errors='replace')}")
                self.seen[path] = len(text)
        return found

    # Not a fixture, since those of a module or the session stop their servers after a test's own have ended.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self):
        result = (yield).get_result()
        if found := self.take_new():
            result.longrepr = "\n".join(found + [result.longreprtext] * result.failed)
            result.outcome = "failed"

    def pytest_unconfigure(self):
        shutil.rmtree(self.directory)


# For tests of what is shipped, which is never built with one.
unsanitized = pytest.mark.skipif(bool(SANITIZER), reason="it tests a release build")
