"""The routes of one server."""

import http.client
import json

import pytest
from harness import BOOTED, MIB, blob, eventually, fetch, gpu_load, record, run

pytestmark = pytest.mark.concurrent


def test_an_open_session_can_be_queried_and_says_what_it_lacks(server):
    server.append(record("s", 0, [gpu_load(1, 10)]), record("s", 2, [gpu_load(3, 30)]))
    session = server.get("/api/v1/sessions/s")
    assert (session["state"], session["gaps"], session["complete"]) == ("open", [[1, 1]], False)
    assert (session["plugins"], session["rows"]["track_sample"]) == ({"gpu-plugin": 2}, 2)
    assert (session["start"], session["end"], session["anchor"]) == (BOOTED + 1, BOOTED + 3, "snapshot")
    partial = run("sql", "SELECT sum(value) AS v FROM gpu_utilisation", "--session", "s", *server.where, code=3)
    assert partial.stdout.split() == ["v", "40"] and "lacks records 1 to 1" in partial.stderr

    server.append(record("s", 1, [gpu_load(2, 20)]), record("s", 3, [], close=True))
    assert server.sql("s", "SELECT sum(value) FROM gpu_utilisation") == [(60,)]
    (series,) = server.get("/api/v1/counters/series", session="s", name="gpu.utilisation")["series"]
    assert series["points"] == [[BOOTED + 1, 10], [BOOTED + 2, 20], [BOOTED + 3, 30]]
    assert server.get("/api/v1/sessions/s")["state"] == "closed"


def test_a_silent_session_is_sealed_and_can_go_on(start, tmp_path):
    server = start("serve", "--data", tmp_path, "--seal-after", "200ms")
    first = record("s", 0, [gpu_load(1, 10)])
    server.append(first)
    eventually(lambda: server.get("/api/v1/sessions/s")["state"] == "sealed")
    assert "may be cut short" in run("sql", "SELECT 1", "--session", "s", *server.where).stderr
    server.append(first, record("s", 1, [gpu_load(2, 20)], close=True))
    assert server.sql("s", "SELECT value FROM gpu_utilisation") == [(10,), (20,)]
    assert server.sql("s", "SELECT count(*), sum(value) FROM gpu_utilisation") == [(2, 30)]


def test_counters_and_their_aggregates(server):
    values = [(second, second * 7 % 50) for second in range(1, 200)]
    server.append(record("s", 0, [gpu_load(*value) for value in values], close=True))
    (counter,) = server.get("/api/v1/counters", device="phone")["counters"]
    loads = [load for _, load in values]
    assert counter == {
        "device": "phone",
        "name": "gpu.utilisation",
        "unit": "percent",
        "labels": {},
        "start": BOOTED + 1,
        "end": BOOTED + 199,
        "count": 199,
        "min": 0,
        "max": 49,
        "mean": sum(loads) / 199,
        "last": loads[-1],
    }
    for step in 50, 1000:
        for name, aggregate in {
            "min": min,
            "max": max,
            "sum": sum,
            "count": len,
            "last": lambda v: v[-1],
            "mean": lambda v: sum(v) / len(v),
        }.items():
            (series,) = server.get("/api/v1/counters/series", name="gpu.utilisation", step=step, agg=name)["series"]
            assert series["points"] == [
                [BOOTED + first, aggregate([load for second, load in values if first <= second < first + step])]
                for first in range(0, 200, step)
            ]


def test_lists_are_filtered_and_paged(server):
    server.append(*(record(f"s {n}é", 0, [gpu_load(n + 1, 0)], close=n % 2, device=f"d{n % 3}") for n in range(7)))

    def pages(path, member, field, **filters):
        found = []
        while True:
            page = server.get(path, limit=2, **filters)
            found.append([each[field] for each in page[member]])
            if page["next"] is None:
                return found
            filters["after"] = page["next"]

    assert pages("/api/v1/devices", "devices", "name") == [["d0", "d1"], ["d2"]]
    assert pages("/api/v1/sessions", "sessions", "id", device="d0") == [["s 0é", "s 3é"], ["s 6é"]]
    assert pages("/api/v1/sessions", "sessions", "id", **{"from": BOOTED + 2, "to": BOOTED + 3}) == [["s 1é", "s 2é"]]
    assert pages("/api/v1/sessions", "sessions", "id", label="no=such") == [[]]
    assert server.get("/api/v1/sessions/s%203%C3%A9")["device"] == "d0"


@pytest.mark.parametrize(
    "target, body, status, cause",
    [
        ("/nowhere", None, 404, "no route /nowhere"),
        ("/api/v1/sessions/nobody", None, 404, "no session 'nobody'"),
        ("/api/v1/sessions?devise=x", None, 400, "no parameter 'devise'"),
        ("/api/v1/sessions?from=soon", None, 400, "'soon' is no time"),
        ("/api/v1/sessions?limit=0", None, 400, "limit is '0'"),
        ("/api/v1/counters/series", None, 400, "name is required"),
        ("/api/v1/gpu/memory?by=colour", None, 400, "by is 'colour'"),
        ("/api/v1/gpu/memory?step=1&agg=median", None, 400, "agg is 'median'"),
        ("/api/v1/sql", None, 405, "takes POST"),
        ("/api/v1/sql", b"[1]", 400, "must be JSON"),
        ("/api/v1/records", b"OHOSPROF", 400, "RecordBatch"),
        ("/api/v1/records", blob(1, record("s", 0, [])) + blob(1, b"junk"), 400, "record 1 of the batch"),
        ("/api/v1/records", blob(1, record("s", 0, [bytes(MIB)])), 400, "fragment large segments"),
        ("/api/v1/records", bytes(17 * MIB), 413, "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause_and_store_nothing(server, target, body, status, cause):
    code, reply = fetch(server.url + target, body)
    assert code == status and cause in json.loads(reply)["error"]["message"]
    assert server.sessions() == []


def test_many_idle_connections_do_not_block_others(server):
    connections = [http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30) for _ in range(100)]
    for path in "/healthz", "/readyz":
        for connection in connections:
            connection.request("GET", path)
            reply = connection.getresponse()
            assert reply.status == 200 and reply.read()
    for connection in connections:
        connection.close()
