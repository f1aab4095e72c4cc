"""A real S3 server, and the two kinds of bucket behind one interface. curl is the tests' own client."""

import contextlib
import http.client
import http.server
import subprocess
import threading
import urllib.parse
import uuid
import xml.etree.ElementTree as xml

import pytest
from harness import ENVIRONMENT, ROOT, free_ports, unavailable

KEY, SECRET = "tester", "a/secret+key"


class S3:
    def __init__(self, directory):
        self.directory, self.port = directory, free_ports(8)
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def script(self, name, *arguments):
        command = [ROOT / "deploy/s3" / name, "--dir", self.directory, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=900)

    def start(self):
        started = self.script("start", "--port", self.port, "--key", f"{KEY}:{SECRET}")
        if started.returncode != 0:
            unavailable(f"the S3 server did not start: {started.stderr}")
        assert started.stdout.splitlines()[-1] == self.endpoint

    def stop(self, *flags):
        assert self.script("stop", *flags).returncode == 0

    @property
    def pid(self):
        return int((self.directory / "pid").read_text())

    def request(self, path, *flags, body=None):
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
        signed += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        command = ["curl", "-sf", "--noproxy", "*", *signed, *flags, f"{self.endpoint}/fleetprof/{path}"]
        return subprocess.run(command, input=body, capture_output=True, check=True).stdout


@pytest.fixture(scope="module", name="s3")
def s3_fixture(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    before = dict(ENVIRONMENT)
    try:
        server.start()
        ENVIRONMENT.update(AWS_ENDPOINT_URL=server.endpoint, AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET)
        yield server
    finally:
        ENVIRONMENT.clear()
        ENVIRONMENT.update(before)
        server.stop("--wipe")


class Bucket:
    def flags(self, interval="100ms", cache_mb=0):
        """By default the disk keeps nothing, so that answers must come from the bucket."""
        return ["--bucket", self.url, "--upload-interval", interval, "--cache-mb", cache_mb]

    def objects(self):
        return [name for name in self.sizes() if name.endswith(".parts")]

    def bytes(self):
        return sum(self.sizes().values())


class S3Bucket(Bucket):
    def __init__(self, server):
        self.server, self.prefix = server, f"team a/é={uuid.uuid4().hex[:8]}/"
        self.url = f"s3://fleetprof/{self.prefix[:-1]}"

    def sizes(self):
        query = f"?list-type=2&prefix={urllib.parse.quote(self.prefix, safe='')}"
        listed = xml.fromstring(self.server.request(query)).iterfind("{*}Contents")
        sizes = {each.findtext("{*}Key").removeprefix(self.prefix): int(each.findtext("{*}Size")) for each in listed}
        return dict(sorted(item for item in sizes.items() if not item[0].endswith("/")))

    def read(self, name):
        return self.server.request(urllib.parse.quote(self.prefix + name))

    def write(self, name, content):
        flags = ["-X", "PUT", "-H", "Content-Type: application/octet-stream", "--data-binary", "@-"]
        self.server.request(urllib.parse.quote(self.prefix + name), *flags, body=content)

    def remove(self, name):
        self.server.request(urllib.parse.quote(self.prefix + name), "-X", "DELETE")


class FileBucket(Bucket):
    def __init__(self, directory):
        self.directory, self.url = directory, f"file://{directory}"

    def sizes(self):
        sizes = {}
        for path in sorted(self.directory.glob("*/*/*")):
            with contextlib.suppress(FileNotFoundError):
                sizes[str(path.relative_to(self.directory))] = path.stat().st_size
        return sizes

    def read(self, name):
        return (self.directory / name).read_bytes()

    def write(self, name, content):
        (self.directory / name).write_bytes(content)

    def remove(self, name):
        (self.directory / name).unlink()


@pytest.fixture(params=["s3", "file"], name="bucket")
def bucket_fixture(request, tmp_path):
    return S3Bucket(request.getfixturevalue("s3")) if request.param == "s3" else FileBucket(tmp_path / "bucket")


@contextlib.contextmanager
def answering(answer):
    """A server whose `answer(request, body)` gives a status and a body. Yields its URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            status, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forward(s3, request, body):
    """With the headers as they were signed."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", s3.port, timeout=60)) as connection:
        connection.request(request.command, request.path, body or None, dict(request.headers))
        reply = connection.getresponse()
        return reply.status, reply.read()
