"""MindSpore jobs, against the files that MindSpore's own profiler made of them."""

import csv
import gzip
import random
import shutil

import pytest
from harness import Place, reference, run

QUERIES = [
    f"SELECT * FROM {name}" for name in ("ascend_framework", "ascend_op_summary", "ascend_op_run", "ascend_step")
]
POINTS = "Framework.host.vm_point.0.slice_"


def expected(name):
    with reference(f"ascend/expected/JOB3/{name}").open(newline="") as file:
        return list(csv.reader(file))


def job3_streams():
    """By name, without the slice's number."""
    return {
        file.name.partition(".slice_")[0]: (gzip.decompress if file.suffix == ".gz" else bytes)(file.read_bytes())
        for file in reference("ascend/JOB3").rglob("*.slice_*")
    }


def write(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def test_job3_gives_mindspores_results(route):
    route.load(reference("ascend/JOB3"), "job3")
    place = route.place

    header, *framework = expected("framework_raw_1.csv")
    printed = run(
        "sql", f"SELECT {','.join(header)} FROM ascend_framework", "--session", "job3", "--format", "csv", *place.where
    )
    assert list(csv.reader(printed.stdout.splitlines())) == [header, *framework] and len(framework) == 199

    runs = place.sql("job3", "SELECT full_op_name, stream_id, ts, dur FROM ascend_op_run ORDER BY ts")
    timeline = [
        (n, int(s), round(float(at) * 1e6), round(float(ms) * 1e6))
        for n, s, at, ms in expected("output_timeline_data_1.txt")[1:]
    ]
    assert len(runs) == 2817 and sorted(runs) == sorted(timeline)

    means = dict(place.sql("job3", "SELECT full_op_name, execution_time FROM ascend_op_summary"))
    detail = {name: float(ms) for name, ms in expected("aicore_intermediate_1_detail.csv")[1:]}
    assert means == pytest.approx(detail, abs=1e-9) and sum(means.values()) == pytest.approx(126.43631757, abs=1e-8)
    by_type = place.sql("job3", "SELECT op_type, sum(execution_time), count(*) FROM ascend_op_summary GROUP BY 1")
    types = expected("aicore_intermediate_1_type.csv")[1:]
    assert by_type == [(name, pytest.approx(float(ms), abs=1e-9), int(count)) for name, ms, count, _ in sorted(types)]

    header, *steps, _averages = expected("step_trace_raw_1_detail_time.csv")
    assert len(steps) == 322
    assert place.sql("job3", f"SELECT {','.join(header[:9])} FROM ascend_step") == [
        tuple(map(int, row[:9])) for row in steps
    ]
    assert place.sql("job3", "SELECT count(*) FROM ascend_task_run") == [(31462,)]
    assert place.sql("job3", "SELECT count(*) FROM ascend_step_point") == [(8372,)]
    assert place.sql("job3", "SELECT count(*) FROM desc_line WHERE length(text) >= 1024") == [(11,)]


def test_job4_gives_its_keys_and_points(route):
    route.load(reference("ascend/JOB4"), "job4")
    assert route.place.sql("job4", "SELECT task_key FROM ascend_task") == [(f"0_{n}",) for n in (1, 2, 3, 4)]
    points = [(1, "Default/Cast-op6"), (2, "Default/TransData-op7")]
    assert route.place.sql("job4", "SELECT point_id, full_op_name FROM ascend_point") == points


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_job3_is_the_same_however_it_is_sliced(by_import, tmp_path, seed):
    chance, files = random.Random(seed), {}
    for name, content in job3_streams().items():
        cuts = sorted(chance.choices(range(len(content)), k=chance.randrange(11, 25)))
        for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, None])):
            path = f"{chance.choice(['', 'data/'])}{name}.slice_{number}"
            packed = chance.random() < 0.3
            files[path + ".gz" * packed] = gzip.compress(content[start:end]) if packed else content[start:end]
            files[path + ".done"] = ""
    whole = by_import.load(reference("ascend/JOB3"), "whole")
    sliced = by_import.load(write(tmp_path / "JOB3", files), f"sliced{seed}")
    assert "skipped" not in whole.stderr + sliced.stderr
    for query in [*QUERIES, "SELECT * FROM desc_line"]:
        assert by_import.place.sql(f"sliced{seed}", query) == by_import.place.sql("whole", query) != []


def test_a_container_layout_with_two_jobs_and_two_digit_devices(tmp_path):
    streams = job3_streams()
    files = {
        "JOBA/hwts.log.data.45.dev.profiler_default_tag.12.slice_0": streams[
            "hwts.log.data.45.dev.profiler_default_tag.1"
        ]
    }
    for tag in ("task_desc_info", "graph_desc_info"):
        files[f"container/12/data/Framework.host.vm.{tag}.12.JOBA.slice_0"] = streams[f"Framework.host.vm.{tag}.1"]
    files["container/12/data/Framework.vm_point.12.JOBB.slice_0"] = "1 twelve\n"
    files["container/2/data/Framework.vm_point.2.JOBB.slice_0"] = "1 two\n"
    root = write(tmp_path / "profiling", files)
    place = Place("--data", tmp_path / "data")
    run("import", root / "JOBA", *place.where)
    assert place.sql("JOBA", "SELECT device_id, count(*) FROM ascend_op_run GROUP BY 1") == [(12, 2817)]
    assert run("import", root, *place.where).stdout.startswith("already stored: JOBA")
    assert place.sql("JOBB", "SELECT device_id, full_op_name FROM ascend_point") == [(2, "two"), (12, "twelve")]


def test_a_job_that_was_moved_about(tmp_path):
    streams = job3_streams()
    hwts, trace = (f"{next(name for name in streams if word in name)}.slice_0" for word in ("hwts", "trace"))
    records = streams[hwts.removesuffix(".slice_0")]
    tasks = {
        "container/1/data/Framework.vm.task_desc_info.1.JOB3.slice_0": streams["Framework.host.vm.task_desc_info.1"]
    }
    # Renamed, half unpacked, and with its data/ elsewhere.
    job = write(tmp_path / "resnet", {hwts: records[:6400], hwts + ".gz": gzip.compress(records), **tasks})
    (job / "data").symlink_to(write(tmp_path / "far", {trace: streams[trace.removesuffix(".slice_0")]}))
    place = Place("--data", tmp_path / "store")
    run("import", job, *place.where)
    assert [(each["id"], each["rows"]["ascend_step"]) for each in place.sessions()] == [("resnet", 322)]
    assert place.sql("resnet", "SELECT count(*) FROM ascend_op_run") == [(2817,)]
    lacking = write(tmp_path / "lacking", {hwts: records, f"{trace}.zip": "PK"})
    said = run("import", lacking, *place.where).stderr
    assert "without any task line" in said and f"{trace}.zip" in said


def test_files_as_windows_saves_them(by_import, tmp_path):
    by_import.load(reference("ascend/JOB4"), "clean4")
    for encoding in ("utf-8-sig", "utf-16"):
        job = shutil.copytree(reference("ascend/JOB4"), tmp_path / encoding, copy_function=shutil.copyfile)
        for file in job.rglob("*slice_0"):
            file.write_bytes(file.read_text().strip().replace("\n", "\r\n").encode(encoding))
        by_import.load(job, encoding)
        for query in (QUERIES[0], "SELECT * FROM ascend_point", "SELECT text FROM desc_line ORDER BY tag, id"):
            assert by_import.place.sql(encoding, query) == by_import.place.sql("clean4", query)


def test_a_missing_slice_is_damage(by_import, tmp_path):
    hwts = "hwts.log.data.45.dev.profiler_default_tag.0.slice_"
    job = write(
        tmp_path / "JOB",
        {POINTS + "0": "1 a\n2 b", POINTS + "2": "3 c\n4 d\n", hwts + "0": bytes(70), hwts + "5": bytes(128)},
    )
    assert f"slice_1 is missing before {POINTS}2" in by_import.load(job, "holed", code=3).stderr
    assert by_import.place.sql("holed", "SELECT point_id FROM ascend_point") == [(1,), (4,)]
    assert by_import.place.sql("holed", "SELECT count(*) FROM ascend_task_run") == [(1,)]
    assert by_import.place.sql("holed", "SELECT sum(length(data)) FROM raw_segment") == [(6 + 128,)]


def test_a_job_that_cannot_be_read_leaves_no_session(tmp_path):
    twice = write(tmp_path / "twice", {POINTS + "0": "1 a\n", f"data/{POINTS}0": "1 b\n"})
    assert "are the same slice" in run("import", twice, "--data", tmp_path / "data", code=1).stderr
    empty = write(tmp_path / "empty", {POINTS + "0": ""})
    assert "files are empty" in run("import", empty, "--data", tmp_path / "data", code=1).stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "numbers, flags, names",
    [
        ([40, 39, 34], [], ["FLOAT32", "FLOAT16", "UINT8"]),
        ([43, 42, 34], [], ["FLOAT32", "FLOAT16", "INT32"]),
        ([34], [], ["UNKNOWN"]),
        ([34], ["--ascend-type-base", 30], ["INT32"]),
    ],
)
def test_the_type_base_is_told_from_the_job(tmp_path, numbers, flags, names):
    line = 'op_name:op{0} op_type:A input_id:0 input_format:ND input_data_type:{0} input_shape:"1"\n'
    job = write(tmp_path / "JOB", {"Framework.host.vm_graph_desc_info.0.slice_0": "".join(map(line.format, numbers))})
    place = Place("--data", tmp_path / "data")
    said = run("import", job, *flags, *place.where).stderr
    found = place.sql("JOB", "SELECT data_type FROM ascend_tensor")
    assert [name.removeprefix("NUMBER_TYPE_") for (name,) in found] == names
    assert ("--ascend-type-base" in said) == (names == ["UNKNOWN"])


def test_a_type_base_that_contradicts_the_job_is_refused(tmp_path):
    said = run("import", reference("ascend/JOB4"), "--ascend-type-base", 30, "--data", tmp_path, code=1).stderr
    assert "numbered from 27, not 30" in said
