"""Chrome's JSON format, with values worked out by hand or by a model."""

import gzip
import json
import random

import pytest
from harness import Place, fetch, reference, run

TOTALS = "SELECT count(*), sum(dur), sum(depth * dur) FROM callstack"
REPORTS = {
    "json-children-first": (4, 230_000, 160_000),
    # Only `work` lies wholly inside another.
    "json-overlapping-slices": (4, 530_000, 50_000),
    "json-raw-control-chars": (3, 60_000, 0),
    "json-string-epoch-time": (3, 3620, 0),
    "json-string-ids": (4, 850_000, 0),
    "json-unclosed-array": (3, 3_440_500, 40_000),
}


def event(ph, ts, name="", **more):
    return {"ph": ph, "ts": ts, "name": name, "pid": 5, "tid": 6, **more}


def trace(*events, **more):
    return json.dumps({"traceEvents": events, **more})


@pytest.mark.parametrize("name", REPORTS)
def test_a_trace_gives_its_values_however_it_was_saved(name, load):
    clean = reference(f"reports/{name}/a.json").read_bytes()
    saved = [gzip.compress(clean), b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"), clean.decode().encode("utf-16")]
    for content in clean, *saved, b"\n  " + clean:
        place = load(content)
        assert place.sql("s", TOTALS) == [REPORTS[name]]
        assert place.sessions()[0]["losses"] == {}


def test_unix_times_keep_their_nanoseconds(load):
    place = load(reference("reports/json-string-epoch-time/a.json").read_bytes())
    assert place.sql("s", "SELECT ts - 1760000000123456010 FROM callstack") == [(0,), (1130,), (1220,)]
    assert place.sql("s", "SELECT min(time) FROM slice") == [(pytest.approx(1760000000.123456, abs=1e-6),)]


def test_pytorchs_kernels_are_on_their_stream(route):
    route.load(reference("traces/pytorch-mi250.json.gz"), "mi250")
    by_category = "SELECT cat, count(*), sum(dur) FROM callstack WHERE cat IN ('kernel', 'cpu_op') GROUP BY 1"
    assert route.place.sql("mi250", by_category) == [("cpu_op", 70, 24_917_340), ("kernel", 14, 110_881)]
    assert route.place.sql("mi250", "SELECT count(*), sum(dur = 0) FROM callstack") == [(115, 2)]
    owners = "SELECT DISTINCT p.name, t.name FROM callstack JOIN thread t ON callid = itid JOIN process p USING (ipid)"
    assert route.place.sql("mi250", owners + " WHERE cat = 'kernel'") == [("GPU 2", "stream 0")]
    launches = "FROM flow JOIN callstack a ON a.id = slice_out JOIN callstack b ON b.id = slice_in"
    assert route.place.sql("mi250", f"SELECT a.cat, count(*) {launches} WHERE b.cat = 'kernel'") == [
        ("cuda_runtime", 14)
    ]
    # Its baseTimeNanoseconds comes after its events.
    first = route.place.sql("mi250", "SELECT min(time) FROM slice")
    assert first == [(pytest.approx(1735632360 + 4203669.603018756, abs=1e-6),)]


def test_pytorchs_memory_events_are_gpu_memory(load):
    def memory(ts, kind, device, allocated):
        args = {"Device Type": kind, "Device Id": device, "Total Allocated": allocated, "Total Reserved": 4096}
        return event("i", ts, "[memory]", args=args)

    place = load(trace(memory(1, 1, 0, 512), memory(2, 1, 3, 100), memory(3, 0, -1, 7), memory(4, 1, 0, 1024)))
    assert place.sql("s", "SELECT gpu, pid, bytes FROM gpu_memory ORDER BY time") == [
        ("0", 5, 512),
        ("3", 5, 100),
        ("0", 5, 1024),
    ]
    others = "SELECT name, max(value) FROM counter WHERE name LIKE 'torch%' GROUP BY 1"
    assert place.sql("s", others) == [("torch.cpu.allocated", 7), ("torch.gpu.reserved", 4096)]


def test_each_kind_of_event(load):
    place = load(
        trace(
            event("E", 30, args={"result": True}),
            event("B", 10, "outer", args={"n": -3, "text": 'a"b', "real": 1.5, "list": [1, {"x": 2}]}),
            event("i", 12, "mark"),
            event("b", 11, "request", cat="net", id="0x1"),
            event("b", 12, "request", cat="net", id2={"local": "0x2"}),
            event("b", 13, "dns", cat="net", id="0x1"),
            event("e", 14, "dns", cat="net", id="0x1", tid=9),
            event("e", 40, "request", cat="net", id="0x1"),
            event("X", 50, "unfinished"),
            event("C", 15, "heap", args={"used": 7, "free": 0.5}),
            event("C", 16, "heap", args={"used": 8, "free": 1, "bad": float("nan")}),
            event("M", 0, "thread_name", args={"name": "worker"}),
            event("M", 0, "process_name", args={"name": "app"}),
            event("N", 1, "an object"),
            event("X", -5, "before all time", dur=1),
        )
    )
    assert place.sql(
        "s", "SELECT name, ts / 1000, dur / 1000, depth, process, thread, track FROM slice ORDER BY 2, 1"
    ) == [
        ("outer", 10, 20, 0, "app", "worker", None),
        ("request", 11, 29, 0, "app", "app", "request"),
        ("mark", 12, 0, 1, "app", "worker", None),
        ("request", 12, None, 0, "app", "app", "request"),
        ("dns", 13, 1, 1, "app", "app", "dns"),
        ("unfinished", 50, None, 0, "app", "worker", None),
    ]
    args = dict(place.sql("s", "SELECT keyName, strValue FROM args_view JOIN callstack ON argset = argsetid"))
    assert args == {"n": -3, "text": 'a"b', "real": "1.5", "list": '[1, {"x": 2}]', "result": 1}
    counters = "SELECT name, sum(value) FROM counter GROUP BY 1"
    assert place.sql("s", counters) == [("heap free", 1.5), ("heap used", 15)]
    assert place.sessions()[0]["losses"] == {"invalid_samples": 2, "unsupported_events": 1}


def test_texts_that_strict_json_forbids(load):
    place = load('[{"ph": "X", "ts": 1, "dur": 1, "pid": 1, "name": "C:\\Users\\me\t\\"\\ud800"}]')
    assert place.sql("s", "SELECT name FROM callstack") == [('C:\\Users\\me\t"\\ud800',)]


def nested(rng, count, start, end, depth=0):
    """Slices as (ts, dur, depth), in no order."""
    if count == 0 or end - start < 4 * count:
        return []
    left = rng.randrange(count)
    cut = start + (end - start) * (left + 1) // count
    inside = nested(rng, left, start + 1, cut, depth + 1)
    return [(start, cut - start, depth), *inside, *nested(rng, count - 1 - left, cut, end, depth)]


def test_more_events_than_are_sorted_in_memory_nest_as_they_were_made(load, tmp_path):
    rng = random.Random(1)
    slices = nested(rng, 150_000, 0, 10**12)
    rng.shuffle(slices)
    content = trace(*(event("X", ts, "n" * 400, dur=dur) for ts, dur, _ in slices))
    expected = (len(slices), sum(depth * ts % 1009 for ts, _, depth in slices), max(depth for *_, depth in slices))
    assert load(content).sql("s", "SELECT count(*), sum(depth * ts / 1000 % 1009), max(depth) FROM callstack") == [
        expected
    ]
    place = load(content, code=1, env={"TMPDIR": str(tmp_path / "file")})
    assert "temporary" in place.said and place.sessions() == []


def test_a_cut_file_keeps_its_whole_events_and_never_replaces_the_whole(tmp_path):
    whole = trace(*(event("X", 1000 - n, "step", dur=1) for n in range(1000)))
    place = Place("--data", tmp_path / "d")

    def send(content, code):
        (tmp_path / "run.json").write_text(content)
        said = run("import", tmp_path / "run.json", *place.where, code=code).stderr
        rows = json.loads(run("sql", "SELECT count(*) FROM slice", "--format", "json", *place.where).stdout)["rows"]
        return said, rows[0][0]

    said, count = send(whole[:20_000], 3)
    assert "the JSON is cut" in said and count == whole[:20_000].count("}")
    assert send(whole, 0)[1] == 1000
    assert send(whole[:30_000], 3)[1] == 1000


@pytest.mark.parametrize(
    "content, why",
    [
        ('{"name": "a package", "version": 1}', "without traceEvents"),
        ('[{"id": 1}, {"id": 2}]', "without a trace event"),
        ('{"traceEvents": []}', "without a trace event"),
        ('{"traceEvents": [{"ph": "X", "na', "cut or damaged"),
        ('{"nodes": [1, 2, 3]}', "V8"),
        ('{"profiles": {"dev": 1}}', "speedscope"),
        ('[{"args": ' + "[" * 100_000, "cut or damaged"),
    ],
    ids=range(7),
)
def test_other_json_is_refused(content, why, load):
    assert why in load(content, code=1).said


def test_the_page_can_upload_one(server):
    code, body = fetch(
        f"{server.url}/api/v1/captures?file=t.json.gz", gzip.compress(trace(event("X", 1, "a", dur=2)).encode())
    )
    assert code == 200, body
    assert server.sql("t", "SELECT name, dur FROM slice") == [("a", 2000)]
