"""Files as people really have them."""

import gzip
import io
import signal
import struct
import subprocess
import zipfile
import zlib

import pytest
from harness import BINARY, ENVIRONMENT, MIB, Place, capture, eventually, fetch, gpu_load, run

SEGMENTS = [gpu_load(second, second % 100) for second in range(1, 3001)]
CLEAN = capture(SEGMENTS)
TEXT = """# tracer: nop
#
  Jit pool-1-21  (   20) [001] d..2  7.000001: sched_switch: prev_comm=Jit pool-1 prev_pid=21 prev_prio=120 prev_state=D|K ==> next_comm=a [1] next_pid=20 next_prio=110
       a [1]-20  (   20) [001] ....  7.000002: tracing_mark_write: B|20|draw é
       a [1]-20  (   20) [001] ....  7.000007: tracing_mark_write: E|20|
"""  # noqa: E501


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return archive.getvalue()


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


@pytest.fixture
def load(tmp_path):
    def load_bytes(content, code=0):
        (tmp_path / "file.dat").write_bytes(content)
        return run("import", tmp_path / "file.dat", "--data", tmp_path / "d", "--session", "s", code=code)

    return load_bytes


@pytest.fixture
def place(tmp_path):
    return Place("--data", tmp_path / "d")


def samples(place, session="s"):
    return [ts // 10**9 for (ts,) in place.sql(session, "SELECT ts FROM gpu_utilisation")]


def test_every_packing_is_the_same_session(load, place, tmp_path):
    load(CLEAN)
    for packed in [
        gzip.compress(CLEAN),
        gzip.compress(CLEAN[:5000]) + gzip.compress(CLEAN[5000:]) + bytes(9),
        *(zlib.compress(CLEAN, level) for level in (0, 1, 5, 9)),
        zstd(CLEAN),
        gzip.compress(zstd(CLEAN)),
        zipped({"folder/": b"", "folder/a.txt": CLEAN, "__MACOSX/folder/._a.txt": b"junk"}),
    ]:
        assert "already stored" in load(packed).stdout
    assert (
        "already stored"
        in run("import", "-", "--data", tmp_path / "d", "--session", "s", input=gzip.compress(CLEAN)).stdout
    )
    assert samples(place) == list(range(1, 3001))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        b"capturing trace... done\nTRACE:\n" + zlib.compress(TEXT.encode()),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("(   20)", "").split("#\n")[1].rstrip().encode(),
        f"capturing trace... done\nTRACE:\n{TEXT}".encode(),
        f'<!DOCTYPE html>\n<script>{"x" * 100_000}</script>\n'
        f'<script class="trace-data" type="application/text">\n{TEXT}  </script>\n'
        '<script class="trace-data" type="application/text">\n{"traceEvents": []}  </script>\n'.encode(),
    ],
    ids=["clean", "atrace-z", "cr", "crlf-bom", "utf-16", "pipe-without-tgid", "atrace", "html"],
)
def test_text_traces(load, place, content):
    assert load(content).stderr == ""
    assert place.sql("s", "SELECT ts, dur, c.name, t.name, tid FROM callstack c JOIN thread t ON t.id = callid") == [
        (7_000_002_000, 5000, "draw é", "a [1]", 20)
    ]
    assert place.sql("s", "SELECT name, state FROM thread_state JOIN thread USING (itid)") == [
        ("a [1]", "Running"),
        ("Jit pool-1", "DK"),
    ]


def test_a_folder_with_split_and_concatenated_captures(place, tmp_path):
    (tmp_path / "in/deeper").mkdir(parents=True)
    for name, content in {
        "a_20260101_100000_9.htrace": capture(SEGMENTS[:1]),
        "a_20260101_100500_10.htrace": capture(SEGMENTS[1:2]),
        "a_20260102_080000_1.htrace": capture(SEGMENTS[2:3]),
        "a_20260101_101000_11.htrace": capture([]),
        "both.htrace": capture(SEGMENTS[5:6]),
        "README": b"notes",
        ".hidden": b"",
        "deeper/both.htrace.gz": gzip.compress(capture(SEGMENTS[3:4]) + capture(SEGMENTS[4:5])),
    }.items():
        (tmp_path / "in" / name).write_bytes(content)
    said = run("import", tmp_path / "in", "--data", tmp_path / "d").stderr
    assert "README" in said and ".hidden" not in said
    assert {each["id"]: samples(place, each["id"]) for each in place.sessions()} == {
        "a_20260101_100000_9": [1, 2],
        "a_20260102_080000_1": [3],
        "deeper-both": [4, 5],
        "in-both": [6],
    }


def test_damage_keeps_every_whole_segment_and_marks_the_session(route, tmp_path):
    at = len(capture(SEGMENTS[:10]))
    (tmp_path / "bad").write_bytes(CLEAN[:at] + struct.pack("<I", 0xDEADBEEF) + CLEAN[at + 4:-3])
    said = route.load(tmp_path / "bad", "damaged", code=3).stderr
    assert (
        f"at byte {at}" in said and f"skipped {4 + len(SEGMENTS[10])} bytes" in said and "ends inside a segment" in said
    )
    assert samples(route.place, "damaged") == [second for second in range(1, 3000) if second != 11]
    (session,) = (each for each in route.place.sessions() if each["id"] == "damaged")
    assert [each["offset"] for each in session["damage"]] == [at, len(capture(SEGMENTS[:-1]))]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a": content})], ids=["gzip", "zip"])
def test_a_cut_archive_keeps_its_start(load, place, pack):
    packed = pack(CLEAN)
    load(packed[: len(packed) // 2], code=3)
    kept = samples(place)
    assert 1000 < len(kept) < 2000 and kept == list(range(1, len(kept) + 1))


def test_an_overlong_line_is_set_aside(load, place):
    assert "over the limit of 64 KiB" in load(TEXT.replace("#\n", "#\n" + "x" * 200_000 + "\n").encode(), code=3).stderr
    assert place.sql("s", "SELECT (SELECT count(*) FROM callstack), sum(size) FROM raw_segment") == [(1, 200_001)]


@pytest.mark.parametrize(
    "content, cause",
    [
        (lambda: b"", "the file is empty"),
        (lambda: b"SQLite format 3\0", "a SQLite database"),
        (lambda: b"hello, world\n", 'it starts with "hello, world\\n"'),
        (lambda: CLEAN[:500], "inside its 1024-byte header"),
        (lambda: capture([]), "a header but no data"),
        (lambda: zipped({"a": CLEAN, "b": CLEAN}), "several files"),
        (
            lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(CLEAN))))),
            "packed over 4 times",
        ),
        (lambda: zstd(CLEAN) + zstd(bytes(64 * MIB)) * 1000, "over 200 times its size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_used_leave_no_session(load, tmp_path, content, cause):
    assert cause in load(content(), code=1).stderr
    assert not (tmp_path / "d").exists()


@pytest.mark.parametrize("ending", ["header", "signal"])
def test_following_a_capture_that_is_being_written(server, tmp_path, ending):
    growing = capture(SEGMENTS[:3], finished=False)
    path = tmp_path / "live.htrace"
    path.write_bytes(growing[:-5])
    with subprocess.Popen([BINARY, "publish", path, "--follow", "--wait", *server.where], env=ENVIRONMENT) as follower:
        try:
            eventually(
                lambda: fetch(f"{server.url}/api/v1/sessions/live")[0] == 200 and samples(server, "live") == [1, 2]
            )
            with path.open("r+b", buffering=0) as file:
                file.write(growing)
                eventually(lambda: samples(server, "live") == [1, 2, 3])
                if ending == "signal":
                    follower.send_signal(signal.SIGINT)
                else:
                    file.seek(244)
                    file.write(struct.pack("<Q", 1))
            assert follower.wait(30) == 0
        finally:
            follower.kill()
    assert server.get("/api/v1/sessions/live")["state"] == "closed"
