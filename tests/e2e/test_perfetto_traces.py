"""Perfetto's format, with values worked out by hand, and checked against its own importer."""

import struct
import zlib

import pytest
from harness import BOOTED, SECOND, blob, number, reference, varint
from other_tools import ask_perfetto
from stacks import folded

SLICES = "SELECT name, tid, depth, dur FROM slice ORDER BY name"


def packet(*fields):
    return blob(1, b"".join(fields))


def packed(field, values):
    return blob(field, b"".join(map(varint, values)))


def clocks(**readings):
    ids = {"real": 1, "mono": 3, "boot": 6}
    return packet(blob(6, b"".join(blob(1, number(1, ids[name]) + number(2, at)) for name, at in readings.items())))


def track_event(ts, kind, track, *fields, clock=6):
    return packet(
        number(8, ts),
        number(58, clock),
        number(10, 1),
        blob(11, number(9, kind) + number(11, track) + b"".join(fields)),
    )


def kernel(cpu, ts, tid, kind, *fields):
    return packet(blob(1, number(1, cpu) + blob(2, number(1, ts) + number(2, tid) + blob(kind, b"".join(fields)))))


START = clocks(boot=1000, mono=400, real=BOOTED * SECOND + 1000)
THREAD = packet(blob(60, number(1, 1) + blob(4, number(1, 40) + number(2, 41) + blob(5, "render"))))


@pytest.mark.parametrize("name", ["perfetto-compressed-packets", "perfetto-incremental-clock"])
def test_sequences_and_compressed_packets(name, load):
    place = load(reference(f"reports/{name}/a.pftrace").read_bytes())
    assert place.sql("s", SLICES) == [("inflate", 50, 1, 700), ("load", 50, 0, 2000), ("upload", 51, 0, 4000)]


def test_compact_scheduling_gives_perfettos_thread_states(load, tmp_path):
    names = b"".join(blob(5, name) for name in ("swapper", "decoder", "mixer"))
    # By column: time, the state of who leaves, and who comes.
    switches = packed(1, [1000, 100, 200, 300, 50, 400]) + packed(2, [0, 0, 256, 1, 2, 0])
    switches += packed(3, [0, 41, 42, 41, 0, 42]) + packed(4, [120] * 6) + packed(6, [0, 1, 2, 1, 0, 2])
    wakings = packed(7, [1900]) + packed(8, [42]) + packed(9, [0]) + packed(10, [120]) + packed(11, [2])
    place = load(
        START
        + packet(blob(45, blob(1, blob(1, "Linux") + blob(3, "5.10.0"))))
        + packet(blob(1, number(1, 0) + blob(4, names + switches + wakings)))
        + packet(
            blob(
                2,
                blob(1, number(1, 41) + blob(3, "/system/bin/a-long-media-decoder"))
                + blob(2, number(1, 42) + number(3, 41)),
            )
        )
    )
    states = "thread_state JOIN thread USING ({}) WHERE dur > 0 AND thread.tid > 0 GROUP BY thread.tid, state"
    ours = place.sql("s", "SELECT thread.tid, state, sum(dur) FROM " + states.format("itid"))
    assert ours == [(41, "R+", 300), (41, "Running", 250), (42, "R", 150), (42, "Running", 300), (42, "S", 300)]
    assert [ours] == ask_perfetto(tmp_path / "file", ("tid, state, sum(dur)", states.format("utid")))
    owners = (
        "SELECT DISTINCT tid, p.name FROM sched_slice JOIN thread USING (itid) JOIN process p USING (ipid) WHERE tid"
    )
    assert place.sql("s", owners) == [
        (41, "/system/bin/a-long-media-decoder"),
        (42, "/system/bin/a-long-media-decoder"),
    ]


def test_an_old_kernels_preemption(load):
    def switch(ts, before, state, after):
        return kernel(0, ts, before, 4, number(2, before), number(4, state), number(6, after))

    release = packet(blob(45, blob(1, blob(3, "4.9.270-g1"))))
    place = load(START + release + switch(10, 0, 0, 7) + switch(20, 7, 4096, 0))
    assert place.sql("s", "SELECT end_state FROM sched_slice WHERE dur") == [("R+",)]


def test_counters_memory_logs_and_clocks(load):
    counter = number(1, 2) + number(5, 1) + blob(2, "queued") + blob(8, number(3, 3) + number(4, 1024) + number(5, 1))
    line = (
        number(2, 40)
        + number(3, 41)
        + number(5, BOOTED * SECOND + 7000)
        + blob(6, "tag")
        + number(7, 6)
        + blob(8, "oh")
    )
    place = load(
        START
        + packet(blob(60, counter))
        + track_event(2000, 4, 2, number(30, 3))
        + track_event(3000, 4, 2, number(30, -1))
        # An end that lies before its beginning in the file, on another clock, and before its track is described.
        + track_event(2400, 2, 1, clock=3)
        + track_event(
            2500, 1, 1, blob(23, "draw"), blob(4, blob(10, "size") + blob(11, blob(10, "w") + number(4, 640)))
        )
        + THREAD
        + kernel(1, 9 * SECOND, 41, 340, number(1, 0), number(2, 40), number(3, 4096))
        + packet(number(8, 4000), blob(71, number(1, 0) + number(2, 40) + number(3, 1024)))
        + kernel(0, 5000, 41, 3, blob(2, "C|40|fps|60\n"))
        + kernel(0, 5000, 0, 11, number(1, 1_800_000), number(2, 2))
        + packet(number(8, 6000), blob(9, blob(1, number(1, 40) + number(3, 2048))))
        + packet(blob(39, blob(1, line)))
        + packet(number(8, 6000), blob(38, b""))
    )
    assert place.sql("s", "SELECT name, ts, dur, pid, thread FROM slice") == [("draw", 2500, 500, 40, "render")]
    assert place.sql("s", "SELECT keyName, strValue FROM args_view") == [("size.w", 640)]
    assert place.sql("s", "SELECT gpu, pid, bytes FROM gpu_memory") == [("0", 40, 1024), ("0", 40, 4096)]
    assert set(place.sql("s", "SELECT name, value, unit FROM counter WHERE name NOT LIKE 'gpu%'")) == {
        ("queued", 3072, "bytes"),
        ("queued", 2048, "bytes"),
        ("fps", 60, ""),
        ("cpu_frequency", 1_800_000, "kHz"),
        ("mem.rss", 2048, "KiB"),
    }
    assert place.sql("s", "SELECT ts, pid, level, tag, context FROM log") == [(7000, 40, "E", "tag", "oh")]
    assert place.sql("s", "SELECT CAST(time AS INTEGER) FROM slice") == [(BOOTED,)]
    assert place.sessions()[0]["losses"] == {"unsupported_events": 1}


def test_stack_samples(load):
    interned = blob(5, number(1, 1) + blob(2, "main")) + blob(5, number(1, 2) + blob(2, "_ZN3app4stepEv"))
    interned += b"".join(blob(6, number(1, n) + number(2, n)) for n in (1, 2))
    interned += blob(7, number(1, 1) + number(2, 1) + number(2, 2))
    defaults = blob(59, blob(12, blob(1, number(2, 100) + number(4, 1))))
    sample = packet(
        number(8, 5000), number(10, 2), number(13, 2), blob(66, number(2, 40) + number(3, 41) + number(4, 1))
    )
    place = load(START + packet(number(10, 2), number(13, 1), defaults, blob(12, interned)) + sample * 3)
    assert folded(place, "--all") == {("main", "app::step"): 3}
    assert folded(place, "--all", value_type="cpu") == {("main", "app::step"): 3 * SECOND // 100}


def test_events_whose_names_were_overwritten_are_counted(load):
    nameless = packet(number(8, 10), number(10, 5), number(13, 2), blob(11, number(9, 3) + number(10, 77)))
    place = load(START + THREAD + nameless + track_event(20, 3, 1, blob(23, "kept")))
    assert place.sql("s", "SELECT name FROM slice") == [("kept",)]
    assert place.sessions()[0]["losses"] == {"undefined_events": 1}


def test_damage_costs_only_its_packet(load):
    def instant(ts):
        return track_event(ts, 3, 1, blob(23, "tick"))

    bomb = packet(blob(50, zlib.compress(packet(blob(50, zlib.compress(instant(9)))))))
    place = load(
        START + THREAD + instant(1) + packet(struct.pack("<I", 0xFFFFFFFF)) + bomb + instant(2) + instant(3)[:-2], 3
    )
    assert "a packet cannot be read" in place.said and "cut inside a packet" in place.said
    assert place.sql("s", "SELECT ts FROM slice") == [(1,), (2,)]
