"""Workers that keep nothing but a cache."""

import random
import shutil
import time

import pytest
from buckets import FileBucket
from cluster import Cluster, numbered
from conftest import create_topics
from harness import eventually, fetch, record, run, segment


@pytest.fixture
def bucket(tmp_path):
    return FileBucket(tmp_path / "bucket")


@pytest.fixture
def make(brokers, start, bucket, tmp_path):
    return lambda count: Cluster(start, create_topics(brokers, count), tmp_path, "--bucket", bucket.url)


def erase(cluster, worker, name):
    worker.kill()
    shutil.rmtree(cluster.directory / name)


def test_a_disk_is_erased_before_and_after_its_upload(make, bucket):
    cluster = make(4)
    worker = cluster.add_worker("a", *bucket.flags())
    expected = cluster.fill(20)
    cluster.settle(1)
    eventually(lambda: len({name.split("/")[1] for name in bucket.objects()}) == 4)
    worker.stop()
    assert cluster.status()["workers"] == []

    worker = cluster.add_worker("b", *bucket.flags(interval="1h"))
    assert cluster.loads() == (expected, [])
    uploaded = bucket.objects()
    cluster.append(*numbered("ended", range(5), close=True), *numbered("open", range(3)))
    expected |= {"ended": list(range(5)), "open": list(range(3))}
    assert cluster.loads() == (expected, []) and bucket.objects() == uploaded
    erase(cluster, worker, "b")

    cluster.add_worker("c", *bucket.flags())
    eventually(lambda: cluster.loads() == (expected, []))
    assert cluster.query.get("/api/v1/devices")["complete"]
    assert "gpu.utilisation" in cluster.run("sql", "SELECT DISTINCT name FROM counter").stdout
    # Nobody has to say that it is gone.
    eventually(lambda: cluster.status()["complete"])


def test_the_bucket_alone_is_enough_for_a_new_cluster_of_any_size(make, bucket, start, generated, tmp_path):
    run("import", generated("memory")[0], "--session", "imported", "--data", tmp_path / "a")
    old = make(5)
    worker = old.add_worker("a", *bucket.flags())
    expected = old.fill(30)
    old.settle(1)
    digests = old.query.digests("imported")
    worker.stop()

    new = make(2)
    assert new.loads(wait=0) == ({}, ["partition 0 has no worker", "partition 1 has no worker"])
    for name in "bc":
        new.add_worker(name, *bucket.flags())
    new.settle(2)

    def loads():
        found, missing = new.loads()
        return {name: values for name, values in found.items() if name in expected}, missing

    assert loads() == (expected, []) and new.query.digests("imported") == digests
    for name in ["imported", *list(expected)[:10]]:
        new.run("delete", "--session", name)
    alone = start("serve", "--data", tmp_path / "alone", *bucket.flags())
    assert {each["id"] for each in alone.sessions()} == set(list(expected)[10:])


def test_a_cluster_gets_a_bucket_worker_by_worker_and_shrinks(make, bucket):
    cluster = make(4)
    first = cluster.add_worker("a")
    expected = cluster.fill(20)
    cluster.settle(1)
    second = cluster.add_worker("b", *bucket.flags())
    cluster.settle(2)
    assert any("has --bucket" in warning for warning in cluster.status()["warnings"])
    first.stop()
    first = cluster.add_worker("a", *bucket.flags())
    cluster.settle(2)
    cluster.run("drain", first.url)
    erase(cluster, first, "a")
    eventually(lambda: cluster.loads() == (expected, []))
    second.stop()
    cluster.add_worker("c", *bucket.flags())
    assert cluster.loads() == (expected, [])


def test_the_size_limit_is_for_all_workers_so_a_handover_deletes_nothing(make, bucket):
    cluster = make(4)
    workers = [cluster.add_worker(name, *bucket.flags(), "--retain-mb", 5) for name in "ab"]
    cluster.settle(2)

    def add(numbers):
        for n in numbers:
            cluster.append(record(f"s{n}", 0, [segment("x", random.Random(n).randbytes(100_000))], close=True))

    add(range(45))
    workers[0].stop()
    cluster.settle(1)
    time.sleep(3)
    workers[0].start()
    cluster.settle(2)
    assert len(cluster.query.sessions()) == 45
    add(range(45, 80))
    eventually(lambda: len(cluster.query.sessions_so_far()) <= 50)
    time.sleep(3)
    assert 35 <= len(cluster.query.sessions()) <= 50


def test_a_former_owner_is_not_troubled_by_what_the_next_one_rewrites(make, bucket):
    cluster = make(4)
    first = cluster.add_worker("a", *bucket.flags(interval="1h"))
    expected = cluster.fill(24)
    cluster.settle(1)
    first.stop()
    first = cluster.add_worker("a", *bucket.flags())
    eventually(lambda: cluster.loads() == (expected, []) and first.metrics()["fleetprof_bucket_cache_bytes"] == 0)
    cluster.add_worker("b", *bucket.flags())
    cluster.settle(2)
    for name in list(expected)[:12]:
        cluster.run("delete", "--session", name)
        del expected[name]
    cluster.run("check")
    for name in expected:
        assert fetch(f"{cluster.query.url}/api/v1/relabel?session={name}&label=a=b", b"")[0] == 200
    # It hears of them within 10 seconds.
    time.sleep(12)
    eventually(lambda: first.metrics()["fleetprof_bucket_failing"] == 0)
    assert cluster.loads() == (expected, []) and all(each["labels"] for each in cluster.query.sessions())


def test_replicas_keep_their_own_copies_and_a_deletion_reaches_both(make, bucket):
    cluster = make(2)
    for replica in "ab":
        cluster.add_worker(replica, "--replica", replica, *bucket.flags())
    expected = cluster.fill(4)
    eventually(lambda: {name[0] for name in bucket.objects()} == {"a", "b"})
    for name in expected:
        cluster.run("delete", "--session", name)
    eventually(lambda: bucket.bytes() < 3000)
    assert cluster.loads() == ({}, [])
