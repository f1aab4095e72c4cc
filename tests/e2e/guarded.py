"""Servers with tokens and TLS, and the certificates for them."""

import http.client
import json
import re
import secrets
import socket
import ssl
import subprocess
import urllib.parse
from collections import namedtuple

from harness import BINARY, ENVIRONMENT, blob

Reply = namedtuple("Reply", "status headers body")


def batch(*records):
    return b"".join(blob(1, each) for each in records)


def message_of(reply):
    return json.loads(reply.body)["error"]["message"]


class Authority:
    def __init__(self, directory, name="authority"):
        self.directory = directory
        self.file, self.key = self.make(name)

    def make(self, name, *options):
        certificate, key = self.directory / f"{name}.pem", self.directory / f"{name}.key"
        request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}".split()
        subprocess.run([*request, "-keyout", key, "-out", certificate, *options], check=True, capture_output=True)
        return certificate, key

    def issue(self, name, hosts="IP:127.0.0.1"):
        """A certificate and its key."""
        extensions = ["-addext", f"subjectAltName={hosts}", "-addext", "basicConstraints=CA:FALSE"]
        return self.make(name, "-CA", self.file, "-CAkey", self.key, *extensions)

    def server_flags(self, name="server", **options):
        certificate, key = self.issue(name, **options)
        return ["--tls-cert", certificate, "--tls-key", key]


class Tokens(dict):
    """A token for each role and for two devices; `file` is the server's, and `flags` are a client's."""

    GRANTS = dict(ingest="ingest", read="read", admin="admin", a="ingest device=a", b="ingest device=b")

    def __init__(self, directory, **more):
        grants = {**self.GRANTS, **more}
        super().__init__({name: secrets.token_hex(16) for name in [*grants, "wrong"]})
        self.directory, self.file = directory, directory / "tokens"
        self.file.write_text("".join(f"{self[name]} {grant}\n" for name, grant in grants.items()))
        for name, token in self.items():
            self.path(name).write_text(token + "\n")

    def path(self, name):
        return self.directory / f"{name}.token"

    def flags(self, name):
        return ["--token-file", self.path(name)]


class Guarded:
    """A serve, worker or query process, which keeps its log. `authority` is whom its clients trust."""

    def __init__(self, log, *arguments, listen="127.0.0.1:0", authority=None, env=None, within=()):
        self.log = log
        with log.open("w") as said:
            self.process = subprocess.Popen(
                [*within, BINARY, *map(str, arguments), "--listen", listen],
                stdout=subprocess.PIPE,
                stderr=said,
                env={**ENVIRONMENT, **(env or {})},
            )
        with self.process.stdout as printed:
            self.url = printed.readline().decode().removeprefix("listening on ").strip()
        assert self.url, log.read_text()
        self.port = urllib.parse.urlsplit(self.url).port
        self.tls = ssl.create_default_context(cafile=authority.file) if authority else None
        self.where = ["--url", self.url, *(["--ca-file", authority.file] if authority else [])]

    def connect(self, receive_buffer=None):
        plain = socket.socket()
        plain.settimeout(60)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        plain.connect(("127.0.0.1", self.port))
        return self.tls.wrap_socket(plain, server_hostname="127.0.0.1") if self.tls else plain

    def ask(self, target, token=None, body=None, **options):
        with self.connect() as connection:
            return exchange(connection, target, token, body, **options)

    def get(self, target, token=None):
        reply = self.ask(target, token)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)

    def sessions(self, token=None):
        return {each["id"]: each for each in self.get("/api/v1/sessions?wait=30", token)["sessions"]}

    def metric(self, series, token=None):
        text = self.ask("/metrics", token).body.decode()
        return float(re.search(rf"^fleetprof_{re.escape(series)} (.*)$", text, re.MULTILINE)[1])

    def refusals(self, reason, token=None):
        return self.metric(f'refusals_total{{reason="{reason}"}}', token)

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0
        finally:
            self.process.kill()
            print(self.log.read_text())


def manage_guarded(tmp_path_factory):
    """For a fixture of any scope."""
    started = []

    def start_one(*arguments, **options):
        started.append(Guarded(tmp_path_factory.mktemp("log") / "server.log", *arguments, **options))
        return started[-1]

    yield start_one
    try:
        for server in started:
            server.stop()
    finally:
        for server in started:
            server.process.kill()


def head_of(target, token=None, length=None, method=None, headers=None):
    fields = {"Host": "127.0.0.1", "Authorization": token and f"Bearer {token}", "Content-Length": length}
    lines = [f"{name}: {value}\r\n" for name, value in {**fields, **(headers or {})}.items() if value is not None]
    return f"{method or ('GET' if length is None else 'POST')} {target} HTTP/1.1\r\n{''.join(lines)}\r\n".encode()


def read_reply(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return Reply(reply.status, reply.headers, reply.read())


def exchange(connection, target, token=None, body=None, **options):
    connection.sendall(head_of(target, token, None if body is None else len(body), **options) + (body or b""))
    return read_reply(connection)
