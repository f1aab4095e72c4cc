"""Tokens and roles, tokens that are tied to a device, and pages from other origins."""

import http.server
import json
import re
import select
import socket
import stat
import subprocess
import threading
from pathlib import Path

import pytest
from agents import run_agent
from conftest import create_topics
from guarded import Authority, Tokens, batch, head_of, manage_guarded, message_of
from harness import BINARY, BUILD, ENVIRONMENT, blob, capture, eventually, gpu_load, number, record, refused, run
from kafka_admin import delete_topic

guarded = pytest.fixture(manage_guarded, name="guarded")
guarded_for_module = pytest.fixture(manage_guarded, name="guarded_for_module", scope="module")

EVERYONE = {None, "wrong", "a", "ingest", "read", "admin"}
PRODUCERS = {"a", "ingest", "admin"}
READERS = {"read", "admin"}
READ_BY_GET = """devices sessions sessions/{id} counters counters/names counters/series gpu/memory top processes compare
    profile timeline/lanes timeline/marks export schema rejected rejected/{partition}/{offset} status""".split()
READ_FROM_WORKERS = "progress parts fetch devices rejected status".split()
# Who may use each route. Any other that a server has is for admins alone.
ALLOWED = {
    **{("GET", path): EVERYONE for path in ("/", "/static/{file}", "/healthz", "/readyz")},
    ("GET", "/api/v1/token"): PRODUCERS | READERS,
    ("POST", "/api/v1/records"): PRODUCERS,
    ("POST", "/api/v1/captures"): PRODUCERS,
    ("POST", "/ingest"): PRODUCERS,
    ("POST", "/push.v1.PusherService/Push"): PRODUCERS,
    ("GET", "/api/v1/receipt"): PRODUCERS,
    **{("GET", path): READERS for path in ("/api/v1", "/metrics", *(f"/api/v1/{name}" for name in READ_BY_GET))},
    **{("POST", path): READERS for path in ("/api/v1/sql", "/api/v1/read")},
    **{("POST", f"/internal/v1/{name}"): READERS for name in READ_FROM_WORKERS},
}


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return Tokens(tmp_path_factory.mktemp("tokens"), odd='ingest device="a~b @/c"', both="read,ingest")


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def served(guarded, tokens, tmp_path):
    return guarded("serve", "--data", tmp_path / "data", "--tokens", tokens.file)


@pytest.fixture
def small(tmp_path):
    (tmp_path / "run.htrace").write_bytes(capture([gpu_load(1, 5), gpu_load(2, 6)]))
    return tmp_path / "run.htrace"


@pytest.fixture(scope="module")
def secure_cluster(guarded_for_module, brokers, tokens, authority, tmp_path_factory):
    """Its topics' flags, and its processes."""
    topics = create_topics(brokers, 2)
    flags = [*topics, "--tokens", tokens.file, *authority.server_flags(), "--ca-file", authority.file]
    flags += tokens.flags("admin")
    worker = guarded_for_module("worker", "--data", tmp_path_factory.mktemp("worker"), *flags, authority=authority)
    return topics, worker, guarded_for_module("query", *flags, authority=authority)


@pytest.mark.parametrize("process", ["serve", "worker", "query"])
def test_every_route_with_no_token_a_wrong_one_and_each_role(process, tokens, request):
    if process == "serve":
        server = request.getfixturevalue("served")
    else:
        server = request.getfixturevalue("secure_cluster")[1 if process == "worker" else 2]
    routes = [(each["method"], each["path"]) for each in server.get("/internal/v1/routes", tokens["admin"])["routes"]]
    assert {key for key in ALLOWED if process == "worker" or "/internal/" not in key[1]} <= set(routes)
    assert ("POST", "/internal/v1/cluster/drain") in routes
    expected, found = {}, {}
    for method, path in routes:
        for who in EVERYONE:
            is_allowed = who in ALLOWED.get((method, path), {"admin"})
            # The router refuses the parameter, which shows that the request got in, and keeps it from doing anything.
            expected[method, path, who] = 400 if is_allowed else 401 if who in (None, "wrong") else 403
            reply = server.ask(re.sub(r"\{\w+\}", "0", path) + "?misspelt=1", tokens.get(who), method=method)
            found[method, path, who] = reply.status
            assert (b"no parameter 'misspelt'" in reply.body) == (reply.status == 400)
            assert ("WWW-Authenticate" in reply.headers) == (reply.status == 401)
    assert found == expected


def test_no_spelling_of_a_request_gets_past_the_gate(served, tokens):
    for target in (
        "/api/v1/%73essions",
        "/nowhere",
        "//api/v1/sessions",
        "http://x/api/v1/sessions",
        "/healthz/../metrics",
    ):
        assert served.ask(target).status == 401
    assert served.ask("/static/../api/v1/sessions").status == 404
    assert served.ask("/api/v1/acknowledge", tokens["read"], method="GET").status == 403
    assert served.ask("/healthz", body=b"x").status == 401
    for header in "Bearer", "Bearer ", f"Basic {tokens['admin']}", tokens["admin"], f"Bearer {tokens['admin'][:-1]}":
        assert served.ask("/api/v1/sessions", headers={"Authorization": header}).status == 401
    assert served.ask("/api/v1/sessions", headers={"Authorization": f"bearer  {tokens['read']}"}).status == 200
    assert served.get("/api/v1/token", tokens["both"]) == {"roles": ["ingest", "read"], "device": None}
    # A token counts for its request, and not for the connection.
    with served.connect() as connection:
        connection.sendall(head_of("/api/v1/token", tokens["admin"]) + head_of("/api/v1/token"))
        assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"200", b"401"]


def test_a_refusal_does_not_wait_for_the_body(served, tokens):
    for path in "/api/v1/records", "/api/v1/captures":
        for token, status in (None, 401), (tokens["wrong"], 401), (tokens["read"], 403):
            with served.connect() as connection:
                connection.sendall(head_of(path, token, 1 << 20, headers={"Expect": "100-continue"}))
                assert connection.recv(12) == b"HTTP/1.1 %d" % status
    assert [served.refusals(each, tokens["read"]) for each in ("no_token", "wrong_token", "wrong_role")] == [2, 2, 2]


def test_a_tied_token_cannot_append_to_close_or_shadow_anothers_session(served, tokens, small):
    def send(who, *records):
        return served.ask("/api/v1/records", tokens[who], batch(*records))

    assert send("b", record("s", 0, [gpu_load(1, 10)], device="b")).status == 200
    assert send("ingest", record("plain", 0, [gpu_load(1, 10)], device="b")).status == 200
    before = served.sessions(tokens["read"])
    assert set(before) == {"b~s", "plain"}

    for name in "s", "b~s", "plain":
        closing = record(name, 1, [gpu_load(2, 99)], close=True, device="b")
        refused = send("a", record("own", 0, [], device="a"), closing)
        assert refused.status == 403 and "for the device 'a', and the session is of 'b'" in message_of(refused)
        assert served.ask(f"/api/v1/captures?session={name}&device=b", tokens["a"], small.read_bytes()).status == 403
        assert served.ask(f"/api/v1/receipt?session={name}@1", tokens["a"]).status == 404
    assert served.sessions(tokens["read"]) == before and served.refusals("other_device", tokens["read"]) == 6

    # With its own device in the header, the others' ids lead only to sessions of its own.
    for name in "s", "b~s", "plain":
        assert send("a", record(name, 1, [gpu_load(2, 99)], close=True, device="a")).status == 200
        assert served.ask(f"/api/v1/captures?session={name}", tokens["a"], small.read_bytes()).status == 200
    two_headers = record("b~s", 1, [], close=True, device="b") + blob(2, blob(1, "x") + blob(2, "1") + blob(3, "a"))
    assert send("a", two_headers).status == 200
    assert send("a", record("b~s", 0, [], device="a") + blob(6, number(1, 0))).status == 400
    assert send("odd", record("s", 0, [], device="unknown")).status == 200
    after = served.sessions(tokens["read"])
    assert {name: after.pop(name) for name in before} == before
    assert {name: each["device"] for name, each in after.items()} == {
        **dict.fromkeys(["a~s", "a~b~s", "a~plain", "a~x"], "a"),
        "a%7Eb %40%2Fc~s": "a~b @/c",
    }


def test_the_agent_the_sdk_and_publish_work_with_a_tied_token(guarded, tokens, authority, machine, small, tmp_path):
    flags = ["--tokens", tokens.file, *authority.server_flags("producers")]
    server = guarded("serve", "--data", tmp_path / "data", *flags, authority=authority)
    client = [*server.where, *tokens.flags("a")]
    agent = [*client, "--spool", tmp_path / "spool", "--duration", "300ms", *machine.flags[:2], *machine.flags[4:]]
    # What it has spooled under a wrong name must not hold up the rest.
    assert "the token is for the device 'a'" in run_agent(*agent, "--device", "typo").stderr
    run_agent(*agent[2:], "--url", "http://127.0.0.1:1", "--device", "a")
    subprocess.run(
        [BUILD / "sdk-example"],
        env={
            **ENVIRONMENT,
            "FLEETPROF_URL": server.url,
            "FLEETPROF_DEVICE": "a",
            "FLEETPROF_CA_FILE": authority.file,
            "FLEETPROF_TOKEN_FILE": tokens.path("a"),
        },
        check=True,
        timeout=60,
    )
    assert run("publish", small, "--wait", *client).stdout.startswith("published a~run@")
    assert run("publish", small, *client).stdout.startswith("already stored: a~run@")
    assert "for the device 'a'" in run("publish", small, "--device", "b", *client, code=1).stderr
    assert "role read" in run("sessions", *client, code=1).stderr
    assert "--token-file" in run("publish", small, *server.where, code=1).stderr

    agent[agent.index("300ms")] = "2s"
    run_agent(*agent, "--device", "a")
    stored = server.sessions(tokens["read"]).values()
    assert sorted(each["id"].split("-")[0] for each in stored) == ["a~a", "a~a", "a~run", "a~train"]
    assert {(each["device"], each["state"]) for each in stored} == {("a", "closed")}


def test_a_cluster_works_with_tokens_and_tls_on_every_link(secure_cluster, guarded, tokens, authority, small):
    topics, worker, query = secure_cluster
    run("publish", small, "--wait", *query.where, *tokens.flags("ingest"))
    count = ["sql", "SELECT count(*) AS n FROM gpu_utilisation", "--session", "run"]
    assert run(*count, *query.where, *tokens.flags("read")).stdout.split() == ["n", "2"]
    trust = ["--ca-file", authority.file]
    assert (
        worker.url.startswith("https://") and worker.url in run("status", *topics, *trust, *tokens.flags("read")).stdout
    )
    assert "role admin" in run("replay", "--all", *query.where, *tokens.flags("read"), code=1).stderr
    assert "replayed 1 session" in run("replay", "--all", *query.where, *tokens.flags("admin")).stdout
    # The reader's token is fine, so it must not be told 401.
    for flags, cause in (
        ([*trust, *tokens.flags("wrong")], "has not proved that it knows its caller's --token-file"),
        (tokens.flags("read"), "not trusted"),
    ):
        answer = guarded("query", *topics, *flags).get("/api/v1/sessions?wait=0")
        assert not answer["complete"] and cause in json.dumps(answer)


def test_a_worker_that_has_not_proved_the_token_is_not_sent_it(guarded, brokers, tokens, tmp_path):
    topics = create_topics(brokers, 1)
    flags = [*topics, "--tokens", tokens.file, *tokens.flags("admin")]
    worker, query = guarded("worker", "--data", tmp_path / "w", *flags), guarded("query", *flags)
    eventually(lambda: query.get("/api/v1/status", tokens["read"])["complete"])
    kcat = ["kcat", "-b", brokers, "-t", f"{topics[3]}.workers"]
    genuine = subprocess.check_output([*kcat, "-Cqe", "-o", "-1", "-c", "1", "-f", "%s"])
    with socket.create_server(("127.0.0.1", 0)) as impostor:
        url = f"http://127.0.0.1:{impostor.getsockname()[1]}"
        # The second has the genuine worker's proofs, under its own address.
        for name, rest in (("plain", blob(3, "default")), ("copied", genuine)):
            (tmp_path / name).write_bytes(rest + blob(1, name) + blob(2, url))
            subprocess.run([*kcat, "-P", "-k", name, tmp_path / name], check=True)
        eventually(lambda: len(query.get("/api/v1/status", tokens["read"])["workers"]) == 3)
        assert url in run("status", *topics, *tokens.flags("admin"), code=3).stderr
        assert query.ask("/api/v1/records", tokens["ingest"], batch(record("s", 0, [], True))).status == 200
        assert list(query.sessions(tokens["read"])) == list(worker.sessions(tokens["read"])) == ["s"]
        assert select.select([impostor], [], [], 0)[0] == []


def test_a_query_service_keeps_its_connections_to_every_worker(guarded, brokers, authority, tmp_path):
    flags = [*create_topics(brokers, 2), *authority.server_flags("kept"), "--ca-file", authority.file]
    workers = [guarded("worker", "--data", tmp_path / name, *flags, authority=authority) for name in "ab"]
    query = guarded("query", *flags, authority=authority)

    def callers():
        """The ports that are connected to each worker, after a query."""
        query.sessions()
        table = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return [{row[1] for row in table if row[2:4] == [f"0100007F:{each.port:04X}", "01"]} for each in workers]

    eventually(lambda: all(before & after for before, after in zip(callers(), callers())), 20)


def test_readyz_tells_only_readers_why(guarded, brokers, tokens):
    topics = create_topics(brokers, 1)
    query = guarded("query", *topics, "--tokens", tokens.file)
    assert query.ask("/readyz").body == b"ready\n"
    delete_topic(brokers, f"{topics[3]}.segments")
    eventually(lambda: topics[3].encode() in query.ask("/readyz", tokens["read"]).body)
    for token in None, tokens["wrong"], tokens["ingest"]:
        reply = query.ask("/readyz", token)
        assert reply.status == 503 and topics[3].encode() not in reply.body and brokers.encode() not in reply.body


def test_data_reaches_a_server_with_tokens_and_a_certificate_for_another_name(
    guarded, tokens, authority, small, tmp_path
):
    data = tmp_path / "data"
    flags = ["--tokens", tokens.file, *authority.server_flags("named", hosts="DNS:fleetprof.example")]
    server = guarded("serve", "--data", data, *flags)
    assert run("import", small, "--data", data).stdout.startswith("imported run@")
    assert "run" in run("sessions", "--data", data).stdout
    assert stat.S_IMODE((data / "server.token").stat().st_mode) == 0o600
    # As for a user who may not read it.
    (data / "server.token").unlink()
    assert "needs a token" in run("sessions", "--data", data, code=1).stderr
    assert "run" in run("sessions", "--data", data, *tokens.flags("read")).stdout
    (data / "server.pub").write_bytes(subprocess.check_output(["openssl", "pkey", "-pubout", "-in", authority.key]))
    assert "public key" in run("sessions", "--data", data, *tokens.flags("read"), code=1).stderr
    server.stop()
    assert list(data.glob("server.*")) == []


def test_tokens_follow_their_files_and_a_broken_edit_changes_nothing(guarded, machine, start_agent, tmp_path):
    tokens = Tokens(tmp_path)
    server = guarded("serve", "--data", tmp_path / "data", env={"FLEETPROF_TOKENS": tokens.file})
    (tmp_path / "agent.toml").write_text(f'token-file = "{tokens.path("wrong")}"')
    agent = start_agent(*server.where, *machine.flags, "--config", tmp_path / "agent.toml")
    eventually(lambda: "does not know the token" in agent.log.read_text())
    tokens.path("wrong").write_text(tokens["ingest"])
    eventually(lambda: server.sessions(tokens["read"]))

    tokens.file.write_text(f"{tokens['admin']} admin\n{tokens['wrong']} reed\n")
    eventually(lambda: re.search("tokens: line 2: .*keeping the old tokens", server.log.read_text()))
    assert [server.ask("/api/v1", tokens[who]).status for who in ("read", "wrong")] == [200, 401]
    (tmp_path / "next").write_text(f"{tokens['wrong']} read\n")
    (tmp_path / "next").rename(tokens.file)
    eventually(lambda: server.ask("/api/v1", tokens["wrong"]).status == 200)
    assert server.ask("/api/v1", tokens["read"]).status == 401
    shown = server.log.read_text() + agent.log.read_text() + server.ask("/metrics", tokens["wrong"]).body.decode()
    assert [name for name, token in tokens.items() if token in shown] == []
    tokens.file.write_text("# nobody\n")
    eventually(lambda: server.ask("/api/v1", tokens["wrong"]).status == 401)
    assert server.ask("/api/v1").status == 401


SECRET = "s3cret-0123456789abcdef"


def test_token_files_may_be_written_as_people_write_them(guarded, tmp_path):
    lines = ["\ufeff# who", "", f'\tingest  {SECRET}1\tdevice="Pixel 7 é" # a phone ', f"{SECRET}#2== read"]
    (tmp_path / "tokens").write_bytes("\r\n".join(lines).encode())
    server = guarded("serve", "--data", tmp_path / "data", "--tokens", tmp_path / "tokens")
    assert server.get("/api/v1/token", SECRET + "1") == {"roles": ["ingest"], "device": "Pixel 7 é"}
    (tmp_path / "token").write_bytes(f"\ufeff# mine\r\n {SECRET}#2== \r\n\r\n".encode())
    run("sessions", *server.where, "--token-file", tmp_path / "token")
    run("sessions", *server.where, "--token-file", "/dev/stdin", input=f"{SECRET}#2==".encode())


@pytest.mark.parametrize(
    "flag, text, cause",
    [
        ("--tokens", f"# one\n{SECRET}", "line 2: write a token, then"),
        ("--tokens", f"{SECRET} {SECRET}x read", "line 1: write a token, then"),
        ("--tokens", f"{SECRET} ingest devise=a", "line 1: write a token, then"),
        ("--tokens", "s3cret read", "16 or more"),
        ("--tokens", f"{SECRET} read\n{SECRET} admin", "line 2: an earlier line"),
        ("--tokens", f"{SECRET} admin device=a", "no role but ingest"),
        ("--tokens", f"{SECRET} ingest device=", "name is empty"),
        ("--tokens", f"{SECRET} ingest device={'d' * 77}", "over 76 bytes"),
        ("--tokens", f"{SECRET} read".encode("utf-16").decode("latin-1"), "UTF-16"),
        ("--token-file", f"{SECRET} read", "one token and nothing else"),
        ("--token-file", "\n", "holds no token"),
    ],
    ids=range(11),
)
def test_a_wrong_token_file_is_refused_without_quoting_it(flag, text, cause, tmp_path):
    (tmp_path / "file").write_text(text, "latin-1")
    said = run("serve", "--data", tmp_path / "data", "--listen", "127.0.0.1:0", flag, tmp_path / "file", code=2).stderr
    assert cause in said and "s3cret" not in said


def test_passwords_on_the_command_line_are_not_repeated(served, machine, small, tmp_path):
    address = f"127.0.0.1:{served.port}"
    said = [
        run("sessions", "--url", f"http://me:{SECRET}@{address}/static", code=2),
        run("sessions", "--url", f"http://me:x?{SECRET}/@{address}", code=1),
        run("publish", small, "--url", f"http://me:{SECRET}@{address}", code=1),
        run("replay", "--all", "--url", f"me:{SECRET}@{address}", code=1),
        run("sessions", "-X", f"sasl.password={SECRET}", f"http://me:{SECRET}@{address}", code=2),
        run("status", "--brokers", address, "-X", f"sasl.password={SECRET}", "-X", f"acks={SECRET}", code=1),
        run("worker", "--brokers", address, "--data", tmp_path / "w", "--advertise", f"me:{SECRET}@{address}", code=2),
        run("query", "--help", env={"FLEETPROF_KAFKA": f"sasl.password={SECRET}"}),
        run_agent("--url", f"http://me:{SECRET}@{address}", "--spool", tmp_path, "--duration", "100ms", *machine.flags),
    ]
    assert [each.args for each in said if SECRET in each.stdout + each.stderr] == []


def test_a_token_for_loopback_goes_to_no_proxy(served, tokens):
    seen = []

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path.split("/")[2])
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        env = {"http_proxy": f"http://127.0.0.1:{proxy.server_port}", "no_proxy": "", "NO_PROXY": ""}
        for host in "127.0.0.1", "localhost":
            run("sessions", "--url", f"{host}:{served.port}", *tokens.flags("read"), env=env)
        run("sessions", "--url", "127.0.0.1.invalid", env=env, code=1)
        proxy.shutdown()
    assert seen == ["127.0.0.1.invalid"]


def test_a_kafka_property_adds_to_those_of_the_config_file(brokers, tmp_path):
    (tmp_path / "config.toml").write_text('kafka = { "security.protocol" = "unheard-of" }')
    flags = ["--config", tmp_path / "config.toml", "--brokers", brokers, "--topic-prefix", tmp_path.name]
    assert "security.protocol" in run("topics", "create", *flags, "-X", "client.id=me", code=1).stderr
    run("topics", "create", *flags, "-X", "security.protocol=plaintext")


def test_other_addresses_need_tokens_or_no_auth(guarded, tokens, tmp_path):
    serve = ["serve", "--data", tmp_path]
    assert "not both" in run(*serve, "--tokens", tokens.file, "--no-auth", code=2).stderr
    assert "--tokens is empty" in run(*serve, "--tokens", "", code=2).stderr
    # In a network of their own, so that nobody else reaches them.
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", 'PATH=$PATH:/sbin ip link set lo up && exec "$@"', "sh"]
    if subprocess.run([*alone, "true"]).returncode != 0:
        refused("the kernel does not let this user make a network namespace")

    def status(server, *headers):
        enter = ["nsenter", f"--target={server.process.pid}", "--net", "--user", "--preserve-credentials"]
        curl = ["curl", "-so/dev/null", "-w%{http_code}", "--noproxy", "*", *(f"-H{each}" for each in headers)]
        return int(subprocess.check_output([*enter, *curl, f"http://127.0.0.1:{server.port}/api/v1"], timeout=60))

    exposed = subprocess.run(
        [*alone, BINARY, *serve, "--listen", "0.0.0.0:0"], capture_output=True, text=True, timeout=60
    )
    assert exposed.returncode == 2 and "give --tokens FILE; or --no-auth" in exposed.stderr
    closed = guarded(*serve, "--tokens", tokens.file, listen="0.0.0.0:0", within=alone)
    assert "in the clear" in closed.log.read_text() and status(closed) == 401
    closed.stop()
    exposed = guarded(*serve, "--no-auth", listen="0.0.0.0:0", within=alone)
    assert "no access control" in exposed.log.read_text()
    assert status(exposed, "Host: any.example") == 200
    assert status(exposed, "Host: any.example", "Origin: http://other.example") == 403


def test_without_tokens_only_our_own_names_and_origin_are_served(guarded, tmp_path):
    server = guarded("serve", "--data", tmp_path, "--allow-host", "Proxy.example")
    own = f"127.0.0.1:{server.port}"
    cases = [
        (200, {}),
        *((200, {"Host": host}) for host in ("localhost:1", "[::1]:9470", "proxy.EXAMPLE", None)),
        *((403, {"Host": host}) for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example")),
        (403, {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}),
        *((200, {"Origin": origin}) for origin in (f"http://{own}", "https://proxy.example")),
        *((403, {"Origin": origin}) for origin in ("null", "http://127.0.0.1:1", "http://other.example")),
        *((200, {"Sec-Fetch-Site": site}) for site in ("same-origin", "none")),
        *((403, {"Sec-Fetch-Site": site}) for site in ("same-site", "cross-site")),
    ]
    for n, (status, headers) in enumerate(cases):
        headers = {"Host": own, **headers}
        assert server.ask("/api/v1/sessions", headers=headers).status == status, headers
        assert server.ask("/api/v1/records", body=batch(record(f"s{n}", 0, [])), headers=headers).status == status
    assert set(server.sessions()) == {f"s{n}" for n, (status, _) in enumerate(cases) if status == 200}
    assert server.ask("/", headers={"Sec-Fetch-Site": "cross-site"}).status == 200
    assert (server.refusals("other_host"), server.refusals("other_origin")) == (8, 10)


def test_sql_cannot_write_attach_or_read_files(served, tokens, tmp_path):
    assert served.ask("/api/v1/records", tokens["ingest"], batch(record("s", 0, [gpu_load(1, 5)], True))).status == 200
    made, known = tmp_path / "made.db", tokens.file
    statements = [
        *("DELETE FROM counter", "CREATE TEMP TABLE t(a)", "WITH n AS (SELECT 1) INSERT INTO results SELECT 1"),
        *("UPDATE sqlite_master SET sql = ''", "CREATE VIRTUAL TABLE f USING fts5(a)", "ANALYZE", "REINDEX", "BEGIN"),
        *(f"ATTACH '{made}' AS o", f"EXPLAIN ATTACH '{made}' AS o", f"VACUUM INTO '{made}'", "VACUUM"),
        *(f"PRAGMA temp_store_directory = '{tmp_path}'", "PRAGMA writable_schema = 1", "PRAGMA hard_heap_limit = 1"),
        *("SELECT * FROM pragma_database_list", f"SELECT load_extension('{known}')", "SELECT fts3_tokenizer('simple')"),
        *(f"SELECT readfile('{known}')", f"SELECT writefile('{made}', 1)", f"SELECT * FROM fsdir('{tmp_path}')"),
        f"SELECT 1; ATTACH '{made}' AS o",
    ]

    def status_of(**question):
        body = json.dumps({"each_session": True, **question}).encode()
        return served.ask("/api/v1/sql?wait=30", tokens["admin"], body).status

    assert status_of(sql="SELECT 1", reduce="SELECT * FROM results") == 200
    assert [
        each for each in statements if (status_of(sql=each), status_of(sql="SELECT 1", reduce=each)) != (400, 400)
    ] == []
    assert not made.exists()


def test_in_a_browser_a_page_from_another_port_can_neither_read_nor_write(guarded, chromium, small, tmp_path):
    server = guarded("serve", "--data", tmp_path / "data")
    script = """const [url, bytes, done] = arguments;
        const post = fetch(url + '/api/v1/captures', {method: 'POST', mode: 'no-cors', body: new Uint8Array(bytes)});
        const read = fetch(url + '/api/v1/sessions').then((reply) => reply.status);
        Promise.allSettled([post, read]).then(([, answer]) => done(answer.value ?? 'refused'));"""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        chromium.driver.get(f"http://127.0.0.1:{other.server_port}/absent")
        other.shutdown()
    assert chromium.driver.execute_async_script(script, server.url, list(small.read_bytes())) == "refused"
    assert server.sessions() == {} and server.refusals("other_origin") == 2
    chromium.open(server.url)
    assert chromium.driver.execute_async_script(script, server.url, list(small.read_bytes())) == 200
    assert list(server.sessions()) == ["capture"]
    chromium.driver.get("about:blank")


def test_the_page_asks_for_a_token_to_read_to_import_and_to_download(guarded, chromium, small, tmp_path):
    tokens = Tokens(tmp_path)
    server = guarded("serve", "--data", tmp_path / "data", "--tokens", tokens.file)
    server.ask("/api/v1/records", tokens["ingest"], batch(record("s", 0, [gpu_load(1, 5)], True, device="secretive")))
    dialog = 'dialog[aria-label="Enter a token"]'

    def enter(who, complaint):
        chromium.see(complaint, dialog)
        chromium.type(f"{dialog} input[name=token]", tokens[who], "\n")

    chromium.driver.get(server.url)
    chromium.click(f"{dialog} button", "Cancel")
    chromium.see("This server needs a token")
    chromium.click("main button", "Sign in")
    enter("wrong", "To show its data")
    enter("ingest", "does not know that token")
    enter("read", "does not have the role read")
    chromium.see("secretive", "main")
    chromium.open(server.url)
    assert chromium.texts("dialog") == []

    chromium.drop(small)
    enter("a", "does not have the role ingest")
    chromium.see("a~run", "h1")
    chromium.settle()
    chromium.click("summary", "Download")
    assert b"gpu.utilisation" in chromium.download(".menu-item", "CSV")

    tokens.file.write_text(f"{tokens['admin']} admin\n")
    eventually(lambda: server.ask("/api/v1", tokens["read"]).status == 401)
    enter("admin", "does not know that token")
    chromium.click("button", "Delete")
    chromium.click("dialog button", "Delete")
    chromium.expect("h1", ["Fleet"])
    assert list(server.sessions(tokens["admin"])) == ["s"]
    assert chromium.run("return localStorage.length") == 0 and tokens["admin"] not in chromium.driver.current_url
    chromium.driver.get("about:blank")
