"""Import, the embedded log and Kafka give the same rows, and the right ones."""

import random

import pytest
from harness import MIB, blob, capture, gpu_load, number, reference, segment

pytestmark = pytest.mark.concurrent

TOTALS = {
    "memory": {
        (
            "process_samples",
            "rss_kb_sum",
        ): "SELECT count(*), sum(value) FROM process_measure JOIN process_measure_filter f ON f.id = filter_id "
        "WHERE name = 'mem.rss'",
        (
            "gpu_memory_rows",
            "gpu_memory_bytes_sum",
            "gpu_memory_bytes_max",
        ): "SELECT count(*), sum(used_gpu_size), max(used_gpu_size) FROM memory_process_gpu",
        ("gpu_load_samples", "gpu_load_sum"): "SELECT count(*), sum(value) FROM gpu_utilisation",
    },
    "sched": {
        ("sched_slices",): "SELECT count(*) FROM sched_slice",
        ("closed_busy_slices", "closed_busy_ns"): "SELECT count(dur), sum(dur) FROM sched_slice WHERE itid != 0",
        (
            "marker_slices",
            "closed_marker_slices",
            "closed_marker_ns",
        ): "SELECT count(*), count(dur), sum(dur) FROM callstack",
        ("marker_counters",): "SELECT count(*) FROM process_measure",
        ("wakeups",): "SELECT count(*) FROM instant",
        ("irqs", "softirqs"): "SELECT sum(cat = 'irq'), sum(cat = 'softirq') FROM irq WHERE dur > 0",
        (
            "frequency_changes",
        ): "SELECT count(*) FROM measure JOIN cpu_measure_filter f ON f.id = filter_id WHERE name = 'cpu_frequency'",
        ("events",): "SELECT sum(count) FROM stat WHERE stat_type = 'received' AND event_name != 'print'",
    },
    "log": {
        (
            "log_lines",
            "log_text_bytes",
            "log_errors",
        ): "SELECT count(*), sum(length(context)), sum(level = 'E') FROM log",
    },
}


@pytest.mark.parametrize("workload", TOTALS)
def test_generated_totals(route, generated, workload):
    path, truth = generated(workload)
    route.load(path, workload)
    (session,) = (each for each in route.place.sessions() if each["id"] == workload)
    found = {
        "segments": sum(session["plugins"].values()),
        "bytes": int(route.place.sql(workload, "SELECT value FROM meta WHERE name = 'datasize'")[0][0]),
    }
    for names, query in TOTALS[workload].items():
        found.update(zip(names, *route.place.sql(workload, query)))
    assert found == truth
    assert session["losses"] == {}


@pytest.mark.parametrize("name", [*TOTALS, "hiprofiler_data_ability.htrace", "scheduler.htrace", "zlib.htrace"])
def test_every_row_is_equal_by_every_route(by_import, by_serve, by_kafka, generated, name):
    path = generated(name)[0] if name in TOTALS else reference(f"openharmony/{name}")
    for route in by_import, by_serve, by_kafka:
        route.load(path, name)
    expected = by_import.place.digests(name)
    assert by_serve.place.digests(name) == expected
    assert by_kafka.place.digests(name) == expected


def test_loading_a_file_twice_stores_it_once(route, tmp_path):
    path = tmp_path / "twice.htrace"
    path.write_bytes(capture([gpu_load(1, 10)]))
    route.load(path, "twice")
    route.load(path, "twice")
    (first,) = (each for each in route.place.sessions() if each["id"] == "twice")
    assert route.place.sql("twice", "SELECT value FROM gpu_utilisation") == [(10,)]

    path.write_bytes(capture([gpu_load(1, 20)]))
    route.load(path, "twice")
    assert route.place.sql("twice", "SELECT value FROM gpu_utilisation") == [(20,)]
    assert route.place.sql(f"twice@{first['instance']}", "SELECT value FROM gpu_utilisation") == [(10,)]


def test_bad_segments_are_listed_and_the_good_ones_stored(route, tmp_path):
    # Random, so that no compression brings it under Kafka's limit.
    text = random.Random(1).randbytes(2 * MIB).hex()
    large = segment("hilog-plugin", blob(1, blob(1, number(5, ord("I"))) + blob(2, text) + number(3, 1)))
    unknown = segment("future-plugin", b"payload")
    segments = [gpu_load(1, 10), b"\xff\xfe garbage", b"", unknown, large, gpu_load(2, 20)]
    path = tmp_path / "mixed.htrace"
    path.write_bytes(capture(segments))
    said = route.load(path, "mixed", code=3).stderr
    assert "future-plugin" in said and "2 segment(s) cannot be read" in said

    offsets = [len(capture(segments[:index])) for index in range(len(segments))]
    assert route.place.sql("mixed", "SELECT value FROM gpu_utilisation") == [(10,), (20,)]
    assert route.place.sql("mixed", "SELECT context FROM log") == [(text,)]
    assert route.place.sql("mixed", "SELECT offset, plugin, reason, data FROM raw_segment") == [
        (offsets[1], None, "the bytes are not protobuf", segments[1].hex()),
        (offsets[2], None, "the segment is empty", ""),
        (offsets[3], "future-plugin", "no decoder for this plugin", unknown.hex()),
    ]
    (session,) = (each for each in route.place.sessions() if each["id"] == "mixed")
    assert session["losses"] == {"malformed_segments": 2, "unknown_plugin_segments": 1}
