"""Holds docs/openapi.yaml and the server together."""

import functools
import json
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request

import jsonschema
import pytest
import yaml
from agents import await_state
from harness import BOOTED, ROOT, blob, capture, eventually, gpu_load, gpu_memory, record, run

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = {(method.upper(), path): each for path, item in SPEC["paths"].items() for method, each in item.items()}
JSON = "application/json"
WEB_FILES = (".html", ".js", ".css", ".svg")
# A ReadRequest without queries: Snappy's form of no bytes.
EMPTY_READ = b"\0"


def resolve(item):
    if "$ref" not in item:
        return item
    return resolve(functools.reduce(dict.__getitem__, item["$ref"].split("/")[1:], SPEC))


def parameters_of(operation, where):
    return {each["name"]: each for each in map(resolve, operation.get("parameters", [])) if each["in"] == where}


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from objects_in(each)


def validate(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


class Client:
    """Checks each request and answer against the file."""

    def __init__(self, server):
        self.server, self.answered = server, set()

    def ask(self, path, status=200, body=None, **parameters):
        ((method, operation),) = SPEC["paths"][path].items()
        places = {name: parameters.pop(name) for name in parameters_of(operation, "path")}
        if isinstance(body, dict):
            validate(body, operation["requestBody"]["content"][JSON]["schema"])
            body = json.dumps(body).encode()
        assert status != 200 or (body is not None) == ("requestBody" in operation)
        url = f"{self.server.url}{path.format(**places)}?{urllib.parse.urlencode(parameters, doseq=True)}"
        try:
            reply = urllib.request.urlopen(urllib.request.Request(url, body, method=method.upper()), timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            answer, kind = reply.read(), reply.headers.get_content_type()
        assert reply.status == status, answer
        response = resolve(operation["responses"][str(status)])
        assert kind in response["content"]
        assert "Fleetprof-Coverage" not in reply.headers or "Fleetprof-Coverage" in response["headers"]
        if status == 200:
            self.answered.add((path, kind))
        if kind != JSON:
            return answer
        validate(json.loads(answer), response["content"][JSON]["schema"])
        return json.loads(answer)


def test_the_file_is_well_formed_and_strict():
    for each in objects_in(SPEC):
        resolve(each)
        if isinstance(each.get("schema"), dict):
            jsonschema.Draft202012Validator.check_schema(each["schema"])
        if each.get("type") == "object":
            assert (each["additionalProperties"] is False) == ("properties" in each)
            assert set(each.get("required", [])) <= set(each.get("properties", []))
    for schema in SPEC["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
    assert len({each["operationId"] for each in OPERATIONS.values()}) == len(OPERATIONS)
    failure = {"error": {"code": "not_found", "message": "no"}}
    validate(failure, SPEC["components"]["schemas"]["Failure"])
    with pytest.raises(jsonschema.ValidationError):
        validate({"error": {**failure["error"], "more": 1}}, SPEC["components"]["schemas"]["Failure"])


def check_routes(server):
    listed = Client(server).ask("/api/v1")["routes"]
    assert {(route["method"], route["path"]): sorted(route["parameters"]) for route in listed} == {
        key: sorted(parameters_of(operation, "query")) for key, operation in OPERATIONS.items()
    }


def test_the_routes_methods_and_parameters_are_the_servers(server):
    check_routes(server)
    for (_, path), operation in OPERATIONS.items():
        Client(server).ask(path, 400, misspelt=1, **dict.fromkeys(parameters_of(operation, "path"), 0))


def test_the_members_of_a_sql_request_are_the_servers(server):
    refusal = Client(server).ask("/api/v1/sql", 400, b'{"sql": "SELECT 1", "misspelt": 1}')["error"]["message"]
    members = refusal.partition("it takes: ")[2].split(", ")
    assert sorted(members) == sorted(SPEC["components"]["schemas"]["SqlRequest"]["properties"])


def sample(session, sequence, **options):
    now = int(time.time()) - BOOTED
    segments = [gpu_memory(now - n, {"g": (50, [(10, 9 - n), (20, 3)])}, {10: "game"}) for n in (2, 1, 0)]
    return record(session, sequence, [*segments, gpu_load(now, 40)], labels={"build": "1"}, **options)


def test_choices_limits_and_required_parameters_are_the_servers(server, generated):
    client = Client(server)
    published = run("publish", generated("sched")[0], "--session", "s", "--wait", *server.where).stdout
    needed = {"name": "gpu.utilisation", "session": published.split()[1].rstrip(":"), "format": "csv"}
    needed |= {"lane": "cpu:0", "from": 0, "to": "now"}
    for (_, path), operation in OPERATIONS.items():
        parameters = parameters_of(operation, "query")
        body = {"/api/v1/sql": {"sql": "SELECT 1"}, "/api/v1/read": EMPTY_READ}.get(path)
        base = {name: needed[name] for name, each in parameters.items() if each.get("required")} | {"wait": 30}
        base = {name: value for name, value in (base | {"baseline": "build=1"}).items() if name in parameters}
        for name, parameter in parameters.items():
            schema = parameter["schema"]
            cases = {value: 200 for value in schema.get("enum", ["true", "false"] * (schema["type"] == "boolean"))}
            if cases:
                cases["other"] = 400
            if "maximum" in schema:
                least, most = schema["minimum"], schema["maximum"]
                cases = {least - 1: 400, least: 200, most: 200, most + 1: 400}
            if path in ("/api/v1/timeline/marks", "/api/v1/export"):
                base["session"] = "s"
            if path == "/api/v1/delete":
                base["session"] = "absent"
                cases = {value: 404 if status == 200 else status for value, status in cases.items()}
            for value, status in cases.items():
                client.ask(path, status, body, **{**base, name: value})
            if parameter.get("required"):
                client.ask(path, 400, body, **{key: value for key, value in base.items() if key != name})


def test_real_answers_fit_the_schemas(start, generated, machine, start_agent, tmp_path):
    small = capture([gpu_load(1, 5), gpu_load(2, 6)])
    (tmp_path / "imported.htrace").write_bytes(small)
    run("import", tmp_path / "imported.htrace", "--data", tmp_path / "data")
    server = start("serve", "--data", tmp_path / "data")
    client = Client(server)
    ask = client.ask
    agent = start_agent("--url", server.url, *machine.flags)
    await_state(server, "cpu", "on")
    agent.stop()

    records = [sample("s", 0), sample("s", 2, close=True), record("empty", 0, [], device="idle")]
    assert ask("/api/v1/records", body=b"".join(blob(1, each) for each in records))["accepted"] == 3
    assert ask("/api/v1/captures", body=small[:-3], file="cut.htrace", label="a=b")["damage"]
    ask("/api/v1/captures", body=generated("sched")[0].read_bytes(), session="stacks")
    devices = ask("/api/v1/devices", wait=30)["devices"]
    assert any(each["current"] for each in devices) and ask("/api/v1/devices", limit=1)["next"]
    sessions = ask("/api/v1/sessions")["sessions"]
    assert all(any(each[member] for each in sessions) for member in ("gaps", "damage", "sources", "boot", "losses"))
    assert {part["partition"] for each in sessions for part in each["parts"]} == {0, None}
    assert ask("/api/v1/sessions/{id}", id="s")["missing"]
    assert ask("/api/v1/receipt", session="s@1")["gaps"] and ask("/api/v1/token")["roles"]
    ask("/api/v1/receipt", 400, session="s")
    assert ask("/api/v1/counters", limit=1)["next"] and ask("/api/v1/counters/names")["names"]
    assert ask("/api/v1/compare", baseline="build=1")["comparison"]
    assert ask("/api/v1/counters/series", name="gpu.utilisation")["series"]
    assert ask("/api/v1/counters/series", name="gpu.memory.process", top=1, step="1s", agg="min,rate")["other"]
    assert all(map(ask("/api/v1/gpu/memory", top=1).get, ("series", "other", "totals")))
    assert ask("/api/v1/processes")["processes"]
    lanes = [each["id"] for each in ask("/api/v1/timeline/lanes", session="stacks")["lanes"][:5]]
    assert ask("/api/v1/timeline/marks", session="stacks", lane=lanes, to="now", **{"from": 0})["lanes"][0]["marks"]
    assert ask("/api/v1/relabel", session="stacks", label="a=c")["labels"] == {"a": "c"}
    assert ask("/api/v1/top")["top"] and ask("/api/v1/top", rank="growth", group="build")["top"]
    assert ask("/api/v1/profile", session="stacks")["stacks"] and ask("/api/v1/profile", session="s")["type"] is None
    for name in ("folded", "pprof"):
        assert ask("/api/v1/profile", session="stacks", format=name)
    for name in ("sqlite", "perfetto", "csv", "json"):
        assert ask("/api/v1/export", session="imported", format=name)
    pprof = ask("/api/v1/export", session="stacks", format="pprof")
    ask("/ingest", body=pprof, name="api{build=2}", format="pprof")
    ask(
        "/push.v1.PusherService/Push",
        body=blob(1, blob(1, blob(1, "service_name") + blob(2, "api")) + blob(2, blob(1, pprof))),
    )
    assert ask("/api/v1/export", session="imported", format="json", table="counter")["rows"]
    query = {"session": "imported", "sql": "SELECT 1, 1.5, 'a', NULL, x'00'"}
    for name in ("json", "jsonl", "csv"):
        assert ask("/api/v1/sql", body=query, format=name)
    assert ask("/api/v1/sql", body={"sql": "FROM session", "device": ["idle"]}, format="parquet").endswith(b"PAR1")
    assert "lacks records" in ask("/api/v1/sql", 503, {"sql": "FROM session"}, format="parquet")["error"]["message"]
    many = {"device": ["phone"], "label": "build=1", "from": "-1h", "sql": "SELECT * FROM counter", "max_rows": 2}
    assert ask("/api/v1/sql", body=many)["error"]["code"] == "resource_exhausted"
    assert ask("/api/v1/status")["workers"] and ask("/api/v1/schema")["tables"]
    ask("/api/v1/read", body=EMPTY_READ)
    for path in ("/api/v1", "/api/v1/acknowledge", "/api/v1/rejected", "/metrics", "/healthz", "/readyz", "/"):
        assert ask(path)
    for file in {path.suffix: path.name for path in ROOT.glob("query/web/*") if path.suffix in WEB_FILES}.values():
        assert ask("/static/{file}", file=file)

    assert ask("/api/v1/check")["stores"] and ask("/api/v1/backup") and ask("/api/v1/delete", device="idle")["sessions"]

    ask("/api/v1/sessions/{id}", 404, id="absent")
    ask("/api/v1/export", 404, session="imported", format="pprof")
    ask("/static/{file}", 404, file="absent")
    ask("/api/v1/captures", 400, b"no capture")
    ask("/api/v1/records", 400, b"no batch")
    ask("/api/v1/read", 400, b"no request")
    ask("/api/v1/sql", 413, {**many, "reduce": "SELECT zeroblob(2e9)"})
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    ask("/api/v1/sql", 504, {**query, "sql": endless, "timeout": "100ms"})

    described = {(path, kind) for (_, path), each in OPERATIONS.items() for kind in each["responses"]["200"]["content"]}
    # Only Kafka can hold a message that is no record.
    assert described - client.answered == {("/api/v1/rejected/{partition}/{offset}", "application/octet-stream")}


def test_a_clusters_answers_fit_the_schemas(make_cluster):
    cluster = make_cluster(1)
    check_routes(cluster.query)
    ask = Client(cluster.query).ask
    worker = cluster.add_worker("a")
    kcat = ["kcat", "-P", "-b", cluster.brokers, "-t", cluster.segments]
    subprocess.run(kcat, input=b"first\nsecond\n", check=True, timeout=60)
    cluster.append(sample("s", 0, close=True))
    cluster.settle(1)
    assert ask("/api/v1/rejected", limit=1, wait=30)["next"]
    assert ask("/api/v1/rejected/{partition}/{offset}", partition=0, offset=1) == b"second"
    ask("/api/v1/rejected/{partition}/{offset}", 404, partition=0, offset=2)

    worker.kill()
    eventually(lambda: [each["state"] for each in ask("/api/v1/status")["workers"]] == ["unreachable"])
    assert ask("/api/v1/devices", wait=0)["missing"]
    ask("/api/v1/sessions/{id}", 503, id="s", wait=0)
    ask("/api/v1/acknowledge", 503)
