"""What `topics create` makes, and corrects. Kafka's own tools say what the topics are."""

import re
import subprocess
import uuid

from cluster import Cluster
from conftest import create_topics
from harness import ENVIRONMENT, blob, eventually, fetch, record, run
from kafka_admin import TO_THE_END, create_topic, delete_topic, expire, settings_of

DAY = 86_400_000


def copies_of(brokers, topic):
    listed = subprocess.check_output(["kcat", "-L", "-b", brokers, "-t", topic], text=True)
    return {len(each.split(",")) for each in re.findall(r"replicas: (\S+), isrs", listed)}


def test_new_topics_outlast_a_broker_and_too_few_copies_are_named(three_brokers):
    prefix = create_topics(three_brokers, 2)[3]
    for topic in (f"{prefix}.{name}" for name in ("segments", "ended", "workers")):
        assert copies_of(three_brokers, topic) == {3}
        assert settings_of(three_brokers, topic)["min.insync.replicas"] == "2"
    lone = ["topics", "create", "--brokers", three_brokers, "--topic-prefix", "lone"]
    assert run(*lone, "--replication-factor", 1).stderr == ""
    assert "replication factor of 1, not 3" in run(*lone).stderr
    assert "replication factor of 1, not 2" in run(*lone, "--replication-factor", 2, code=1).stderr


def test_topics_that_exist_are_corrected_and_keep_their_other_settings(brokers):
    prefix = uuid.uuid4().hex
    for name in ("segments", "ended", "workers"):
        create_topic(brokers, f"{prefix}.{name}", {"retention.ms": str(3 * DAY), "max.message.bytes": "2000000"})
    create = ["topics", "create", "--brokers", brokers, "--topic-prefix", prefix]

    def has(name, wanted):
        return eventually(lambda: wanted.items() <= settings_of(brokers, f"{prefix}.{name}").items(), 20)

    assert "cleanup.policy is now compact" in run(*create).stdout
    for name in ("ended", "workers"):
        assert has(name, {"cleanup.policy": "compact", "max.message.bytes": "2000000"})
    assert has("segments", {"message.timestamp.type": "LogAppendTime", "retention.ms": str(3 * DAY)})
    assert "needs a unit" in run(*create, "--retention", 30, code=2).stderr
    run(*create, "--retention", "30d")
    assert has("segments", {"retention.ms": str(30 * DAY), "max.message.bytes": "2000000"})
    assert "is now" not in run(*create).stdout


def test_a_query_service_outlives_a_topic_that_is_made_anew_many_times(make_cluster, monkeypatch):
    """Some releases of librdkafka then use freed memory, which jemalloc here overwrites."""
    monkeypatch.setitem(ENVIRONMENT, "MALLOC_CONF", "junk:true")
    cluster = make_cluster(1)
    for _ in range(6):
        delete_topic(cluster.brokers, cluster.segments)
        run("topics", "create", *cluster.flags)
        eventually(lambda: fetch(f"{cluster.query.url}/api/v1/records", blob(1, record("s", 0, [])))[0] == 200)
        eventually(lambda: cluster.query.metrics()["fleetprof_log_up"] == 1, 8)


def test_a_worker_announces_itself_again_when_its_announcement_is_dropped(brokers, start, tmp_path):
    prefix = uuid.uuid4().hex
    for name in ("segments", "ended", "workers"):
        create_topic(brokers, f"{prefix}.{name}", {})
    cluster = Cluster(start, ["--brokers", brokers, "--topic-prefix", prefix], tmp_path)
    worker = cluster.add_worker("w")
    cluster.settle(1)
    expire(brokers, f"{prefix}.workers", {0: TO_THE_END})
    later = start("query", *cluster.flags)
    eventually(lambda: [each["url"] for each in later.get("/api/v1/status")["workers"]] == [worker.url], 30)
