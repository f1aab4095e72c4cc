"""A query service and its workers, on topics of their own."""

import json

from harness import eventually, fetch, gpu_load, gpu_memory, record, run

QUICK_HANDOVER = ["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300"]


def numbered_segments(n):
    """Those of a session's record n, whose GPU load is n."""
    contexts = [(10 + (n + i) % 7, n + i) for i in range(5)]
    return [gpu_load(n + 1, n), gpu_memory(n + 1, {"g": (n, contexts)}, {pid: f"p{pid}" for pid, _ in contexts})]


def numbered(session, numbers, close=False):
    """Each session is its own device."""
    numbers = list(numbers)
    return [record(session, n, numbered_segments(n), close and n == numbers[-1], device=session) for n in numbers]


class Cluster:
    def __init__(self, start, flags, directory, *query_flags):
        self.start, self.flags, self.directory = start, flags, directory
        self.brokers, self.segments = flags[1], f"{flags[3]}.segments"
        self.query = start("query", *flags, *query_flags)
        self.append = self.query.append

    def add_worker(self, name, *flags, **options):
        return self.start("worker", "--data", self.directory / name, *self.flags, *QUICK_HANDOVER, *flags, **options)

    def run(self, *arguments, **options):
        return run(*arguments, *self.query.where, **options)

    def status(self):
        return self.query.get("/api/v1/status")

    def settle(self, workers):
        """Waits until that many share the partitions, and have read all."""

        def is_settled():
            status = self.status()
            at_work = [each for each in status["workers"] if each["partitions"] and each["state"] == "ready"]
            return len(at_work) == workers and all(each["lag"] == 0 for each in status["partitions"])

        eventually(is_settled)

    def loads(self, wait=30):
        """The values by device, and what the answer lacks."""
        code, body = fetch(f"{self.query.url}/api/v1/counters/series?name=gpu.utilisation&wait={wait}")
        assert code == 200, body
        answer = json.loads(body)
        assert answer["complete"] == (answer["missing"] == [])
        found = {series["device"]: [value for _, value in series["points"]] for series in answer["series"]}
        return found, [missing["message"] for missing in answer["missing"]]

    def fill(self, sessions=12, each=10):
        """Returns what `loads` should give."""
        self.append(*(every for s in range(sessions) for every in numbered(f"s{s}", range(each), close=True)))
        return {f"s{s}": list(range(each)) for s in range(sessions)}
