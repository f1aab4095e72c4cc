"""One server whose history is in a bucket."""

import json
import os
import random
import shutil
import signal
import time

import pytest
from buckets import FileBucket, S3Bucket, answering, forward
from cluster import numbered
from harness import BOOTED, ENVIRONMENT, Place, eventually, gpu_load, record, run, segment

DELAY = "fleetprof_bucket_upload_delay_seconds"


@pytest.fixture
def serve(start, tmp_path):
    return lambda *flags, data="data": start("serve", "--data", tmp_path / data, *flags)


def fill(server, names, each=5):
    server.append(*(every for name in names for every in numbered(name, range(each), close=True)))
    return {name: list(range(each)) for name in names}


def names(count):
    return [f"s{n}" for n in range(count)]


def loads(server, **parameters):
    """The values by device, and what the answer lacks."""
    answer = server.get("/api/v1/counters/series", name="gpu.utilisation", wait=30, **parameters)
    found = {series["device"]: [value for _, value in series["points"]] for series in answer["series"]}
    return found, " ".join(missing["message"] for missing in answer["missing"])


def noise(session, size):
    """A session that stores about so many bytes, which are returned too."""
    payload = random.Random(session).randbytes(size)
    return record(session, 0, [gpu_load(1, 0), segment("unknown-plugin", payload)], True, session), payload


def await_eviction(server, bucket):
    eventually(lambda: bucket.objects() and server.metrics()["fleetprof_bucket_cache_bytes"] == 0)


def test_a_new_server_has_every_table_of_an_existing_store(bucket, serve, generated, tmp_path):
    """The store is from before the flag, and has imported, closed and open sessions."""
    run("import", generated("sched")[0], "--session", "imported", "--label", "build=7", "--data", tmp_path / "data")
    plain = serve()
    run("publish", generated("memory")[0], "--session", "published", "--wait", *plain.where)
    plain.append(*numbered("open", range(4)))
    expected = {name: plain.digests(name) for name in ("imported", "published")}
    plain.stop()
    serve(*bucket.flags(interval="1h")).stop()

    new = serve(*bucket.flags(), data="new")
    listed = new.get("/api/v1/sessions")
    assert listed["complete"] and {each["id"]: each["labels"] for each in listed["sessions"]} == {
        "imported": {"build": "7"},
        "open": {},
        "published": {},
    }
    assert {name: new.digests(name) for name in expected} == expected
    count = "SELECT count(*) FROM sched"
    assert run("sql", count, *new.where).stdout == run("sql", count, "--data", tmp_path / "data").stdout
    # What is sent again counts once, and an open session goes on.
    run("publish", generated("memory")[0], "--session", "published", "--wait", *new.where)
    new.append(*numbered("open", range(2, 7), close=True))
    assert loads(new, device="open") == ({"open": list(range(7))}, "")
    assert [len(each["parts"]) for each in new.sessions()] == [1, 2, 1]
    assert "no damage" in run("check", *new.where).stdout


def test_requests_do_not_grow_with_devices_and_small_objects_are_merged(bucket, serve):
    server = serve(*bucket.flags(interval="1h"))
    expected = fill(server, names(300))
    server.stop()
    assert len(bucket.objects()) == 1

    server = serve(*bucket.flags())
    for number in range(34):
        before = bucket.objects()
        expected |= fill(server, [f"late{number}"])
        eventually(lambda: bucket.objects() != before)
        assert loads(server) == (expected, "")
    eventually(lambda: len(bucket.objects()) < 18)
    server.stop()
    assert loads(serve(*bucket.flags(), data="new")) == (expected, "")


def test_an_hour_of_one_device_takes_a_request_for_each_session(s3, serve, monkeypatch):
    bucket, asked = S3Bucket(s3), []
    server = serve(*bucket.flags())
    for quarter in range(8):
        for device in ("a", "b"):
            samples = [gpu_load(900 * quarter + n, n % 100) for n in range(1, 901)]
            # A session that lacks its first record is in no summary, so nothing reads these in the background.
            server.append(record(f"{device}{quarter}", 1, samples, True, device))
    server.stop()
    with answering(lambda request, body: asked.append(request.path) or forward(s3, request, body)) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        new = serve(*bucket.flags(interval="1h", cache_mb=100), data="new")
        eventually(lambda: new.metrics()["fleetprof_bucket_failing"] == 0 and len(new.sessions_so_far()) == 16)
        for requests in (5, 0):
            asked.clear()
            found, _ = loads(new, device="a", **{"from": BOOTED + 1001, "to": BOOTED + 4600})
            assert len(found["a"]) == 3600 and len([path for path in asked if "list-type" not in path]) == requests
        new.stop()


def test_the_disk_keeps_only_its_share_and_commands_read_the_rest(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags(cache_mb=2), "--log-retain-mb", 1)
    payloads = {}
    for name in names(24):
        sent, payloads[name] = noise(name, 700_000)
        server.append(sent)

    def table_bytes():
        return server.metrics()["fleetprof_store_size_bytes"]

    def has_all(place):
        query = "SELECT instr(hex(data), '{}') > 0 FROM raw_segment"
        return all(place.sql(name, query.format(each[-40:].hex().upper())) == [(1,)] for name, each in payloads.items())

    eventually(lambda: bucket.bytes() > 24 * 700_000 and table_bytes() < 4e6)
    assert has_all(server)
    eventually(lambda: table_bytes() < 4e6)
    server.stop()
    assert has_all(Place("--data", tmp_path / "data"))


def test_a_large_session_is_read_in_pieces(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags())
    chance = random.Random(1)
    for n in range(40):
        server.append(record("big", n, [gpu_load(n + 1, n), segment("x", chance.randbytes(600_000))], n == 39, "big"))
    expected = server.digests("big")
    server.stop()
    new, gets = serve(*bucket.flags(), data="new"), 'fleetprof_bucket_requests_total{kind="get"}'
    assert new.digests("big") == expected and new.metrics()[gets] > 4


def test_a_deleted_session_leaves_the_bucket_and_no_store_brings_it_back(bucket, serve, tmp_path):
    server = serve(*bucket.flags(interval="1h", cache_mb=100))
    sent = {name: noise(name, 2000) for name in ("kept", "doomed", "offline")}
    server.append(*(each for each, _ in sent.values()))
    server.stop()
    shutil.copytree(tmp_path / "data", tmp_path / "stale")

    def in_bucket():
        content = b"".join(map(bucket.read, bucket.objects()))
        return [name for name, (_, payload) in sent.items() if payload[-100:] in content]

    assert in_bucket() == ["kept", "doomed", "offline"]
    server.start()
    run("delete", "--session", "doomed", *server.where)
    assert in_bucket() == ["kept", "offline"]
    server.stop()
    run("delete", "--session", "offline", "--data", tmp_path / "data")
    assert in_bucket() == ["kept"]
    for data in ("stale", "new"):
        other = serve(*bucket.flags(), data=data)
        assert loads(other) == ({"kept": [0]}, "")
        other.stop()
    assert in_bucket() == ["kept"]


@pytest.mark.parametrize("limit", [("--retain", "3s"), ("--retain-mb", 1)])
def test_retention_reaches_the_bucket(serve, tmp_path, limit):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags())
    server.append(*(noise(name, 400_000)[0] for name in names(8)))
    server.stop()
    assert bucket.bytes() > 3e6
    server = serve(*bucket.flags(), *limit, data="new")
    kept = 0 if limit[0] == "--retain" else 2
    eventually(lambda: len(server.sessions_so_far()) == kept and bucket.bytes() < kept * 410_000 + 1)
    server.stop()
    assert len(serve(*bucket.flags(), data="third").sessions()) == kept


def test_new_labels_and_a_rebuilt_session_replace_the_old_copy(bucket, serve, generated):
    server = serve(*bucket.flags())
    run("publish", generated("memory")[0], "--session", "s", "--label", "build=1", "--wait", *server.where)
    await_eviction(server, bucket)
    expected, size = server.digests("s"), bucket.bytes()
    changes = [("publish", generated("memory")[0], "--session", "s", "--label", "build=2"), ("replay", "--all")]
    for change in changes:
        before = bucket.objects()
        run(*change, *server.where)
        eventually(lambda: not set(before) & set(bucket.objects()))
        assert bucket.bytes() == pytest.approx(size, rel=0.2)
    server.kill()
    new = serve(*bucket.flags(), data="new")
    assert new.sessions()[0]["labels"] == {"build": "2"} and new.digests("s") == expected


@pytest.mark.parametrize("harm", ["flipped", "cut", "removed"])
def test_a_damaged_or_missing_object_is_named_and_replay_mends_it(bucket, serve, harm):
    server = serve(*bucket.flags())
    server.append(noise("harmed", 5000)[0])
    await_eviction(server, bucket)
    (name,) = bucket.objects()
    expected = fill(server, ["sound"])
    # Or it could share an object with the replayed session.
    eventually(lambda: len(bucket.objects()) == 2)
    content = bucket.read(name)
    flipped = content[:100] + bytes([content[100] ^ 1]) + content[101:]
    bucket.remove(name) if harm == "removed" else bucket.write(name, flipped if harm == "flipped" else content[:99])
    found, missing = loads(server)
    assert found == expected and f"{bucket.url}/{name} is {'missing' if harm == 'removed' else 'damaged'}" in missing
    assert name in run("check", *server.where, code=3).stdout
    run("replay", "--session", "harmed", *server.where)
    eventually(lambda: name not in bucket.objects() and len(bucket.objects()) == 2)
    server.stop()
    assert loads(serve(*bucket.flags(), data="new")) == (expected | {"harmed": [0]}, "")


@pytest.mark.parametrize("place, said", [(-30, "is damaged"), (-1, "has format")])
def test_a_new_server_names_an_object_whose_index_it_cannot_read(bucket, serve, place, said):
    for name in ("harmed", "sound"):
        server = serve(*bucket.flags())
        expected = fill(server, [name])
        server.stop()
    name = bucket.objects()[0]
    content = bytearray(bucket.read(name))
    content[place] ^= 2
    bucket.write(name, bytes(content))
    bucket.write(name.rpartition("/")[0] + "/README", b"not ours")
    new = serve(*bucket.flags(), data="new")
    found, missing = loads(new)
    assert found == expected and f"{name} {said}" in missing


@pytest.mark.parametrize("next_one", ["first", "second"])
def test_what_the_disk_still_has_is_uploaded_again_to_a_bucket_that_lacks_it(serve, tmp_path, next_one):
    first, second = FileBucket(tmp_path / "first"), FileBucket(tmp_path / next_one)
    server = serve(*first.flags(cache_mb=100))
    expected = fill(server, names(3))
    server.stop()
    shutil.rmtree(first.directory / "default")
    server = serve(*second.flags())
    await_eviction(server, second)
    assert loads(server) == loads(serve(*second.flags(), data="new")) == (expected, "")


def test_what_was_fetched_makes_up_for_a_missing_object_too(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags())
    expected = fill(server, names(2))
    server.stop()
    server = serve(*bucket.flags(cache_mb=100), data="second")
    assert server.digests("s0") and server.digests("s1")
    server.stop()
    shutil.rmtree(bucket.directory / "default")
    server.start()
    server.stop()
    assert loads(serve(*bucket.flags(), data="third")) == (expected, "")


def test_a_share_that_is_not_mounted_is_down_and_not_empty(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags())
    expected = fill(server, ["before"])
    await_eviction(server, bucket)
    bucket.directory.rename(tmp_path / "away")
    bucket.directory.mkdir()
    expected |= fill(server, ["during"])
    eventually(lambda: server.metrics()["fleetprof_bucket_failing"] == 1)
    assert "mount its disk" in loads(server)[1]
    (tmp_path / "away").rename(bucket.directory)
    server.stop()
    assert loads(serve(*bucket.flags(), data="new")) == (expected, "")


@pytest.mark.parametrize("is_down_at_first", [False, True])
def test_a_restored_backup_takes_the_later_history_and_spoils_none(s3, serve, tmp_path, monkeypatch, is_down_at_first):
    bucket, is_down = S3Bucket(s3), [True] * is_down_at_first
    server = serve(*bucket.flags())
    server.append(*numbered("x", range(3)))
    run("backup", "--output", tmp_path / "backup.tar", *server.where)
    server.append(*numbered("x", range(3, 10), close=True))
    expected = fill(server, ["later"]) | {"x": list(range(10))}
    server.stop()
    run("restore", tmp_path / "backup.tar", "--data", tmp_path / "restored")
    with answering(lambda request, body: (503, b"") if is_down else forward(s3, request, body)) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        restored = serve(*bucket.flags(), data="restored")
        if is_down:
            found, missing = loads(restored)
            assert found == {"x": [0, 1, 2]} and "history that cannot be read" in missing
            is_down.clear()
        eventually(lambda: loads(restored) == (expected, ""))
        restored.stop()
        new = serve(*bucket.flags(), data="new")
        assert loads(new) == (expected, "")
        new.stop()


def test_a_stop_and_a_start_wait_out_a_short_outage_and_a_stop_tells_of_a_long_one(s3, serve, monkeypatch):
    bucket, down_until = S3Bucket(s3), [0]

    def answer(request, body):
        return (503, b"") if time.monotonic() < down_until[0] else forward(s3, request, body)

    with answering(answer) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        server = serve(*bucket.flags(interval="1h"))
        expected = fill(server, ["closed"])
        server.append(*numbered("open", range(6)))
        down_until[0] = time.monotonic() + 2
        server.stop()
        down_until[0] = time.monotonic() + 5
        new = serve(*bucket.flags(interval="1h"), data="new")
        new.append(*numbered("open", range(5, 9), close=True))
        eventually(lambda: loads(new) == (expected | {"open": list(range(9))}, ""))
        fill(new, ["last"])
        down_until[0] = time.monotonic() + 600
        new.process.terminate()
        assert new.process.wait(60) == 3


def test_a_bit_that_flips_on_its_way_is_not_written_back(s3, serve, monkeypatch):
    bucket, flips = S3Bucket(s3), []

    def answer(request, body):
        status, content = forward(s3, request, body)
        if flips and request.headers.get("Range") == "bytes=0-8388607":
            content = bytes([content[0] ^ flips.pop()]) + content[1:]
        return status, content

    with answering(answer) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        server = serve(*bucket.flags(interval="1h"))
        expected = fill(server, ["a-kept"])
        fill(server, ["b-doomed"])
        server.stop()
        server.start()
        flips.append(1)
        run("delete", "--session", "b-doomed", *server.where)
        assert not flips and "no damage" in run("check", *server.where).stdout and loads(server) == (expected, "")
        server.stop()


def test_a_deletion_does_not_believe_a_listing_that_is_wrongly_empty(s3, serve, monkeypatch):
    bucket, is_blind = S3Bucket(s3), []

    def answer(request, body):
        return (200, b"<ListBucketResult/>") if is_blind and "list-type" in request.path else forward(s3, request, body)

    with answering(answer) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        server = serve(*bucket.flags())
        fill(server, ["doomed"])
        await_eviction(server, bucket)
        (name,) = bucket.objects()
        is_blind.append(True)
        assert "a listing has left out" in run("delete", "--session", "doomed", *server.where, code=3).stderr
        is_blind.clear()
        eventually(lambda: name not in bucket.objects())
        server.stop()


def test_a_session_can_be_deleted_from_an_object_whose_index_is_damaged(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags(interval="1h"))
    expected = fill(server, ["kept"])
    fill(server, ["doomed"])
    server.stop()
    server.start()
    await_eviction(server, bucket)
    (name,) = bucket.objects()
    bucket.write(name, bucket.read(name)[:-30])
    run("delete", "--session", "doomed", *server.where)
    assert name not in bucket.objects() and loads(serve(*bucket.flags(), data="new")) == (expected, "")


def test_nothing_expires_while_some_history_cannot_be_read(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    for numbers in (range(3), range(3, 6)):
        server = serve(*bucket.flags())
        server.append(*numbered("long", numbers))
        server.stop()
    first, second = bucket.objects()
    content = bucket.read(second)
    bucket.write(second, content[:-1])
    new = serve(*bucket.flags(), "--retain", "1s", data="new")
    time.sleep(4)
    assert bucket.objects() == [first, second]
    bucket.write(second, content)
    new.stop()
    new.start()
    eventually(lambda: not bucket.objects())


def test_repair_finds_the_history_again(serve, tmp_path):
    bucket = FileBucket(tmp_path / "bucket")
    server = serve(*bucket.flags(cache_mb=100))
    server.append(*(noise(name, 300_000)[0] for name in names(3)))
    server.stop()
    server.start()
    server.stop()
    largest = max((tmp_path / "data/store").glob("*.sst"), key=os.path.getsize)
    with largest.open("r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(b"damage")
    run("check", "--repair", "--data", tmp_path / "data", code=3)
    server.start()
    assert loads(server) == (dict.fromkeys(names(3), [0]), "") and "no damage" in run("check", *server.where).stdout


@pytest.mark.parametrize("trouble", ["down", "frozen", "full"])
def test_a_bucket_in_trouble_only_delays_uploads(s3, serve, monkeypatch, trouble):
    bucket, is_full = S3Bucket(s3), []

    def answer(request, body):
        if is_full and request.command == "PUT":
            return 507, b"<Error><Code>XMinioStorageFull</Code><Message>no room</Message></Error>"
        return forward(s3, request, body)

    with answering(answer) as proxy:
        if trouble == "full":
            monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        server = serve(*bucket.flags())
        old = fill(server, ["old"])
        await_eviction(server, bucket)
        begin, end = {
            "down": (s3.stop, s3.start),
            "frozen": (lambda: os.kill(s3.pid, signal.SIGSTOP), lambda: os.kill(s3.pid, signal.SIGCONT)),
            "full": (lambda: is_full.append(True), is_full.clear),
        }[trouble]
        begin()
        try:
            new = fill(server, ["new"])
            assert loads(server, device="new") == (new, "")
            eventually(lambda: server.metrics()[DELAY] > 1)
            assert server.get("/api/v1/devices")["complete"] and server.get("/api/v1/status")["complete"]
            if trouble == "down":
                found, missing = loads(server)
                assert found == new and f"reading {bucket.url}/" in missing
                assert "has not finished" in run("delete", "--session", "old", *server.where, code=3).stderr
                old = {}
            if trouble != "frozen":
                eventually(lambda: server.metrics()["fleetprof_bucket_failing"] == 1)
                assert "trouble with its bucket" in json.dumps(server.get("/api/v1/status")["warnings"])
        finally:
            end()
        eventually(lambda: server.metrics()[DELAY] == 0 and server.metrics()["fleetprof_bucket_failing"] == 0)
        server.kill()
        other = serve(*bucket.flags(), data="new")
        assert loads(other) == (old | new, "")
        other.stop()


def test_a_new_server_that_cannot_reach_its_bucket_says_so_and_takes_data(s3, serve, monkeypatch):
    bucket, is_down = S3Bucket(s3), [True]
    server = serve(*bucket.flags())
    old = fill(server, ["old"])
    server.stop()
    with answering(lambda request, body: (503, b"") if is_down else forward(s3, request, body)) as proxy:
        monkeypatch.setitem(ENVIRONMENT, "AWS_ENDPOINT_URL", proxy)
        server = serve(*bucket.flags(), data="new")
        new = fill(server, ["new"])
        found, missing = loads(server)
        assert found == new and "history that cannot be read" in missing and "503" in missing
        is_down.clear()
        eventually(lambda: loads(server) == (old | new, ""))
        server.stop()


def test_uploads_that_are_killed_at_any_moment_lose_and_double_nothing(serve, tmp_path):
    bucket, chance, expected = FileBucket(tmp_path / "bucket"), random.Random(1), {}
    for number in range(25):
        server = serve(*bucket.flags())
        expected |= fill(server, [f"r{number}-{n}" for n in range(20)])
        if number % 5 == 4:
            del expected[f"r{number - 2}-3"]
            run("delete", "--session", f"r{number - 2}-3", *server.where)
        time.sleep(chance.random() / 4)
        server.kill()
    serve(*bucket.flags()).stop()
    assert loads(serve(*bucket.flags(), data="new")) == (expected, "")
