"""Devices publish while workers, brokers, disks and the bucket fail.

FLEETPROF_TEST_FAULTS and FLEETPROF_TEST_SEED make a longer run."""

import collections
import itertools
import json
import os
import random
import shutil
import signal
import threading
import time

import pytest
from agents import counting, points, read_journal
from buckets import S3Bucket
from cluster import Cluster, numbered_segments
from conftest import create_topics, kafka_script
from harness import Place, blob, capture, eventually, fetch, number, record, run

# On busy cores there are fewer complete answers, while an incomplete one takes its second all the same.
pytestmark = [pytest.mark.concurrent, pytest.mark.alone]

FAULTS = int(os.environ.get("FLEETPROF_TEST_FAULTS", 10))
SEED = int(os.environ.get("FLEETPROF_TEST_SEED", 1))
SEAL_SECONDS = 6


class Device(threading.Thread):
    """Sends sessions of numbered samples. It sends again when in doubt or at random, and is sometimes silent."""

    def __init__(self, name, url, ending):
        super().__init__(name=name)
        self.url, self.ending, self.chance = url, ending, random.Random(f"{SEED} {name}")
        # The samples that it has begun to send, and that were acknowledged; and each session's segments.
        self.sent, self.acknowledged, self.sessions = 0, 0, {}

    def run(self):
        while not self.ending.is_set():
            session, length = f"{self.name}-{len(self.sessions)}", self.chance.randrange(5, 80)
            segments = [numbered_segments(self.sent + n) for n in range(length)]
            self.sessions[session] = sum(segments, [])
            records = [record(session, n, each, n == length - 1, self.name) for n, each in enumerate(segments)]
            records[-1] += number(7, len(capture(self.sessions[session])))
            for n in range(length):
                self.sent += 1
                body = b"".join(blob(1, each) for each in records[: n + 1][-self.chance.choice([1, 1, 1, 4]):])
                while fetch(f"{self.url}/api/v1/records", body)[0] != 200:
                    time.sleep(0.2)
                self.acknowledged += 1
                self.ending.wait(SEAL_SECONDS + 2 if self.chance.random() < 0.003 else 0.25)


class Auditor(threading.Thread):
    """Holds each answer against what the devices had sent before and after it."""

    def __init__(self, url, devices, ending, faults):
        super().__init__()
        self.url, self.devices, self.ending, self.faults = url, devices, ending, faults
        self.answers, self.wrong = collections.Counter(), []

    def run(self):
        while not self.ending.wait(0.1):
            for device in self.devices:
                least, was_without_bucket = device.acknowledged, self.faults.is_bucket_stopped
                code, body = fetch(
                    f"{self.url}/api/v1/counters/series?name=gpu.utilisation&wait=1&device={device.name}"
                )
                answer = json.loads(body)
                values = [value for series in answer.get("series", []) for _, value in series["points"]]
                kind = "failed" if code != 200 else "complete" if answer["complete"] else "incomplete"
                # With no cache, every answer lacks something while the bucket is stopped, and says so at once.
                is_expected = kind == "incomplete" and (was_without_bucket or self.faults.is_bucket_stopped)
                self.answers["incomplete without the bucket" if is_expected else kind] += 1
                is_short = kind == "complete" and values[:least] != list(range(least))
                if is_short or len(set(values)) != len(values) or len(values) > device.sent:
                    self.wrong.append(
                        (device.name, least, sorted(set(range(least)) - set(values)), len(values), answer["warnings"])
                    )


class Faults:
    """Of two replicas, which keep their disks."""

    replicas, flags, is_bucket_stopped = "aab", [], False

    def __init__(self, cluster, kafka):
        self.cluster, self.kafka, self.chance = cluster, kafka, random.Random(SEED)
        self.numbers, self.workers, self.applied = itertools.count(), {}, collections.Counter()
        for replica in self.replicas:
            self.add_worker(replica)

    def add_worker(self, replica=None):
        name = f"{replica or self.chance.choice(self.replicas[1:])}{next(self.numbers)}"
        flags = ["--replica", name[0], "--seal-after", SEAL_SECONDS, "--memory-mb", 4, *self.flags]
        self.workers[name] = eventually(lambda: self.attempt(self.cluster.add_worker, name, *flags))

    @staticmethod
    def attempt(action, *arguments):
        """A command may fail while Kafka elects a leader. An operator would run it again."""
        try:
            return action(*arguments) or True
        except AssertionError:
            return None

    def some_workers(self):
        """Sometimes two, which can leave no whole replica."""
        return self.chance.sample(list(self.workers.values()), self.chance.choice([1, 1, 2]))

    def kill_worker(self):
        victims = self.some_workers()
        for victim in victims:
            victim.kill()
        time.sleep(self.chance.choice([0, 1, 4]))
        for victim in victims:
            eventually(lambda: self.attempt(victim.start))

    def freeze_worker(self):
        victims = self.some_workers()
        for sign in (signal.SIGSTOP, signal.SIGCONT):
            for victim in victims:
                victim.process.send_signal(sign)
            time.sleep(4.5 if sign == signal.SIGSTOP else 0)

    def remove_worker(self):
        name = self.chance.choice(
            [one for one in self.workers if sum(one[0] == other[0] for other in self.workers) > 1]
        )
        worker = self.workers.pop(name)
        eventually(lambda: self.attempt(self.cluster.run, "drain", worker.url), 300)
        worker.stop()
        shutil.rmtree(self.cluster.directory / name)

    def kill_broker(self):
        os.kill(int((self.kafka / f"{self.chance.randrange(1, 4)}.pid").read_text()), signal.SIGKILL)
        time.sleep(self.chance.choice([0.5, 12]))
        port = self.cluster.brokers.split(",")[0].rpartition(":")[2]
        assert kafka_script("start", self.kafka, "--port", port, "--nodes", 3).returncode == 0

    def weights(self):
        return {
            self.add_worker: 3,
            self.kill_worker: 8,
            self.freeze_worker: 6,
            self.kill_broker: 1,
            self.remove_worker: 3,
        }

    def each_alone(self):
        """Yields with each replica stopped in turn."""
        for stopped in "ab":
            resting = [worker for name, worker in self.workers.items() if name[0] == stopped]
            for worker in resting:
                worker.stop()
            yield
            for worker in resting:
                worker.start()
            eventually(lambda: self.cluster.status()["complete"])

    def run(self, count):
        """Yields how many it has applied, after each."""
        kinds = list(self.weights())
        for fault in kinds + self.chance.choices(kinds, self.weights().values(), k=count - len(kinds)):
            if fault == self.add_worker and len(self.workers) == 5:
                fault = self.remove_worker
            elif fault == self.remove_worker and len(self.workers) == 2:
                fault = self.add_worker
            fault()
            self.applied[fault.__name__] += 1
            time.sleep(self.chance.random() * 2)
            yield self.applied.total()


class FaultsWithABucket(Faults):
    """Of one replica, which is never drained."""

    replicas = "aaa"

    def __init__(self, cluster, kafka, bucket):
        self.s3, self.flags = bucket.server, bucket.flags(interval="2s")
        super().__init__(cluster, kafka)

    def erase_disk(self):
        victims = self.some_workers()
        for victim in victims:
            victim.kill()
            shutil.rmtree(victim.arguments[victim.arguments.index("--data") + 1])
        for victim in victims:
            eventually(lambda: self.attempt(victim.start))

    def remove_worker(self):
        name = self.chance.choice(list(self.workers))
        self.workers.pop(name).kill()
        shutil.rmtree(self.cluster.directory / name)

    def stop_bucket(self):
        self.is_bucket_stopped = True
        self.s3.stop()
        self.chance.choice([self.erase_disk, lambda: time.sleep(3)])()
        self.s3.start()
        self.is_bucket_stopped = False

    def weights(self):
        return {
            **super().weights(),
            self.kill_worker: 3,
            self.freeze_worker: 3,
            self.erase_disk: 6,
            self.stop_bucket: 3,
        }

    def each_alone(self):
        """Yields with workers that have never had a disk."""
        for worker in self.workers.values():
            worker.kill()
        self.workers.clear()
        self.add_worker()
        eventually(lambda: self.cluster.loads()[1] == [])
        yield


@pytest.mark.parametrize("with_bucket", [False, True])
def test_no_fault_loses_or_doubles_a_row(three_brokers, start, start_agent, machine, tmp_path, with_bucket, request):
    bucket = S3Bucket(request.getfixturevalue("s3")) if with_bucket else None
    cluster = Cluster(start, create_topics(three_brokers, 6), tmp_path, *(["--bucket", bucket.url] if bucket else []))
    query, ending = cluster.query, threading.Event()
    faults = FaultsWithABucket(cluster, tmp_path / "kafka", bucket) if bucket else Faults(cluster, tmp_path / "kafka")
    devices = [Device(f"d{n}", query.url, ending) for n in range(6)]
    auditor = Auditor(query.url, devices, ending, faults)
    machine.process(7, "job")
    agents = {
        name: start_agent(
            *way, *machine.flags, *counting(name, journal=tmp_path / name), "--session-length", "20s", spool=f"{name}-s"
        )
        for name, way in {"by_http": query.where, "by_kafka": cluster.flags}.items()
    }
    for thread in (*devices, auditor):
        thread.start()
    try:
        for applied in faults.run(FAULTS):
            # Faults come faster than a lone replica recovers, and only a complete answer can be found short.
            if applied % 5 == 0 or applied == FAULTS:
                enough = auditor.answers["complete"] + 20 * 5
                eventually(lambda: auditor.answers["complete"] > enough, 120)
    finally:
        ending.set()
        for thread in (*devices, auditor):
            thread.join()
    assert auditor.wrong == [] and auditor.answers["complete"] > 20 * FAULTS
    # A fault may make an answer say that it is incomplete, but not fail; and most of the time one of two replicas is
    # whole. Nearly every fault leaves a lone one incomplete for a while.
    assert auditor.answers["failed"] == 0
    assert auditor.answers["incomplete"] < auditor.answers["complete"] * (2 if bucket else 1 / 3)
    for name, agent in agents.items():
        eventually(lambda: len(list((tmp_path / f"{name}-s").iterdir())) <= 1)
        agent.stop()
    eventually(
        lambda: (status := cluster.status())["complete"] and not any(each["lag"] for each in status["partitions"])
    )

    # The plain import: of what the devices sent, and for the agents, of what the log holds.
    files, imported = tmp_path / "files", Place("--data", tmp_path / "imported")
    cluster.run("replay", "--device", "box", "--to-file", f"{files}/")
    for file in files.iterdir():
        file.rename(files / (file.name.partition("@")[0] + ".htrace"))
    for device in devices:
        for session, segments in device.sessions.items():
            (files / f"{session}.htrace").write_bytes(capture(segments))
    run("import", files, *imported.where)
    imported, sessions = start("serve", *imported.where), query.sessions()
    unsealed = [session["id"] for session in sessions if len(session["parts"]) == 1]
    assert len(sessions) == len(list(files.iterdir())) and len(unsealed) > len(sessions) / 3

    def hashes(place):
        return {session: place.digests(session) for session in unsealed}

    expected = hashes(imported)
    for _ in faults.each_alone():
        assert hashes(query) == expected
        assert cluster.loads() == ({device.name: list(range(device.sent)) for device in devices}, [])
        for name in agents:
            assert [value for _, value in points(query, name)] == [value for _, value in read_journal(tmp_path / name)]
    print(f"faults: {dict(faults.applied)}; answers: {dict(auditor.answers)}")
    print(f"{len(unsealed)} of {len(sessions)} sessions were not sealed")
