"""The Parquet export, as DuckDB, pandas and a Spark cluster read it."""

import json
import os
import subprocess
import time

import pytest
from buckets import S3Bucket
from harness import BINARY, BOOTED, ENVIRONMENT, MIB, ROOT, eventually, fetch, free_ports, gpu_memory, record, run
from leaky_fleet import LeakyFleet
from other_tools import from_pypi

DAY = 86400
# In the SQL that all three have in common.
QUERIES = [
    "SELECT program, labels['build'], count(*), max(bytes) FROM gpu_memory GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT device, sum(value * held) FROM counter WHERE name = 'gpu.utilisation' GROUP BY 1 ORDER BY 1",
    "SELECT device, time, minute(utc), level, tag, pid, message FROM log_line ORDER BY message",
    """SELECT s.labels['site'], count(DISTINCT p.device), count(*) FROM process p JOIN session s USING (session_id)
       WHERE p.process = 'batch-job' GROUP BY 1 ORDER BY 1""",
    """SELECT name, max_by(bytes, time) - min_by(bytes, time) FROM gpu_memory JOIN device USING (device)
       WHERE process = 'tile-renderer' GROUP BY 1""",
]
IN_DUCKDB = """import duckdb, glob, json, os, sys
for table in glob.glob(sys.argv[1] + "/[a-z]*"):
    if glob.glob(table + "/**/*.parquet", recursive=True):
        duckdb.sql(f"CREATE VIEW {os.path.basename(table)} AS FROM '{table}/**/*.parquet'")
print(json.dumps([duckdb.sql(query).fetchall() for query in sys.argv[2:]]))"""
IN_SPARK = """import json, os, runpy, sys, time
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
job, directory, *queries = sys.argv[1:]
for table in set(os.listdir(directory)) - {"_fleetprof"}:
    spark.read.parquet(f"{directory}/{table}").createOrReplaceTempView(table)
print(json.dumps([spark.sql(query).collect() for query in queries]))
sys.argv = [job, directory, "--limit", "50"]
runpy.run_path(job, run_name="__main__")
print(spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1)"""


def readers():
    return from_pypi("parquet-readers", "duckdb==1.5.6", "pandas==2.3.3", "pyarrow==21.0.0", "pyspark==4.0.4") / "bin"


def in_duckdb(directory, *queries):
    return json.loads(subprocess.check_output([readers() / "python", "-c", IN_DUCKDB, directory, *queries]))


def in_fleetprof(place, *queries):
    return [json.loads(run("sql", query, "--format", "json", *place.where).stdout)["rows"] for query in queries]


def export(place, directory, *flags, **options):
    return run("export", "--format", "parquet", "--output", directory, *flags or ["--all"], *place.where, **options)


def sizes(session, sequence, seconds, **options):
    """Process 10 has 1 MiB more at each of these Unix times."""
    segments = [gpu_memory(at - BOOTED, {"0": (n, [(10, n)])}, {10: "game"}) for n, at in enumerate(seconds, 1)]
    return record(session, sequence, segments, **options)


def files_in(directory):
    return {path: path.stat().st_ino for path in directory.glob("*/day=*/*")}


def test_spark_duckdb_and_the_server_agree_on_rows_and_leaks(server, tmp_path):
    fleet, directory = LeakyFleet(140, seed=4), tmp_path / "fleet"
    fleet.send_to(server)
    export(server, directory)
    ours = in_fleetprof(server, *QUERIES)
    assert all(ours) and in_duckdb(directory, *QUERIES) == ours
    samples = sum(size is not None for each in fleet.processes.values() for _, sizes in each.values() for size in sizes)
    count = "import pandas, sys; print(len(pandas.read_parquet(sys.argv[1])))"
    assert int(subprocess.check_output([readers() / "python", "-c", count, directory / "gpu_memory"])) == samples

    (tmp_path / "driver.py").write_text(IN_SPARK)
    settings = ["ui.enabled=false", "sql.shuffle.partitions=2", "driver.host=127.0.0.1", f"local.dir={tmp_path}"]
    (home,) = readers().parent.glob("lib/*/site-packages/pyspark")
    environment = {"SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"}
    printed = subprocess.check_output(
        [readers() / "spark-submit", "--master", "local-cluster[2,1,1024]"]
        + [word for each in settings for word in ("--conf", f"spark.{each}")]
        + [tmp_path / "driver.py", ROOT / "deploy/spark/rank_leaks.py", directory, *QUERIES],
        env={**os.environ, **environment, "PYSPARK_PYTHON": readers() / "python"},
        cwd=tmp_path,
        timeout=600,
    )
    rows, *leaks, executors = map(json.loads, printed.splitlines())
    assert rows == ours and executors == 2
    top = json.loads(run(*"top --rank growth --from -2h --limit 50 --format json".split(), *server.where).stdout)["top"]
    assert [(each["device"], str(each["pid"]), each["growth"]) for each in leaks] == [
        (each["device"], each["labels"]["pid"], each["growth"]) for each in top
    ]
    assert len(leaks) == 50 and leaks[0]["process"] == fleet.leak.process


def test_rows_lie_in_their_days_and_selectors_choose_them(server, tmp_path):
    midnight = (int(time.time()) // DAY + 2) * DAY
    name = 'it\'s \\ "odd"'
    server.append(sizes(name, 0, [midnight - 1, midnight, midnight + 9, midnight + 400 * DAY], close=True, device="a"))
    server.append(sizes("other", 0, [midnight], device="b"))
    export(server, tmp_path / "a", "--device", "a")
    day = [time.strftime("%Y-%m-%d", time.gmtime(midnight + n * DAY)) for n in (-1, 0, 0, 400)]
    query = "SELECT session_id, day::VARCHAR, bytes FROM gpu_memory ORDER BY time"
    assert in_duckdb(tmp_path / "a", query) == [[[name, each, n * MIB] for n, each in enumerate(day, 1)]]
    export(server, tmp_path / "cut", "--from", midnight, "--to", midnight + 5)
    assert in_duckdb(tmp_path / "cut", "SELECT device, bytes FROM gpu_memory ORDER BY 1") == [
        [["a", 2 * MIB], ["b", MIB]]
    ]

    before = files_in(tmp_path / "a")
    assert "0 written" in export(server, tmp_path / "a", "--device", "a").stdout
    assert "other selectors" in export(server, tmp_path / "a", "--device", "b", code=2).stderr
    assert "has other files" in export(server, tmp_path, code=2).stderr
    assert files_in(tmp_path / "a") == before
    export(server, tmp_path / "typo", "--label", "nothing", code=2)
    assert "no session is chosen" in export(server, tmp_path / "typo", "--device", "nope").stderr
    export(server, tmp_path / "typo")


def test_an_hour_that_is_gone_is_removed_but_another_server_removes_nothing(server, start, tmp_path):
    server.append(sizes("s", 0, [int(time.time())], close=True))
    directory = tmp_path / "out"
    export(server, directory)
    before = files_in(directory)
    assert "other sessions" in export(start("serve", "--data", tmp_path / "empty"), directory, code=1).stderr
    assert files_in(directory) == before
    (directory / "_fleetprof/2020-01-01T00.version").write_text("a b\ncounter/day=2020-01-01")
    (directory / "counter/day=2020-01-01").mkdir()
    (directory / "counter/day=2020-01-01/2020-01-01T00.parquet").touch()
    assert "1 removed" in export(server, directory).stdout and files_in(directory) == before


def test_every_table_of_a_trace_comes_whole_also_without_a_server(generated, tmp_path):
    class Offline:
        where = ["--data", tmp_path / "data"]

    run("import", generated("sched")[0], *Offline.where)
    export(Offline, tmp_path / "out")
    queries = [
        f"SELECT count(*), sum(hash({columns}) % 1000000) FROM {table}"
        for table, columns in [("sched", "utc, dur, cpu, thread"), ("slice", "ts, dur, name"), ("process", "pid")]
    ]
    ours = in_fleetprof(Offline, *queries)
    assert in_duckdb(tmp_path / "out", *queries) == ours and ours[0][0][0] > 1000


def test_follow_has_each_row_once_through_kills_an_outage_and_a_deletion(start, tmp_path):
    server = start("serve", "--data", tmp_path / "data", port=free_ports(1))
    directory, now = tmp_path / "out", int(time.time())
    command = [BINARY, "export", "--format=parquet", "--all", "--follow", "--interval=50ms", "--output", directory]

    def follow():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, *server.where], env=ENVIRONMENT, text=True, **quiet)

    def has(rows):
        query = "SELECT session_id, count(*), count(DISTINCT time) FROM gpu_memory GROUP BY 1 ORDER BY 1"
        is_settled = [" " in path.read_text() for path in directory.glob("_fleetprof/*.version")]
        return is_settled and all(is_settled) and in_duckdb(directory, query) == [rows]

    server.append(sizes("doomed", 0, [now + 3 * DAY], close=True))
    for sequence in range(8):
        server.append(sizes("open", sequence, [now + 2 * sequence, now + 2 * sequence + 1]))
        with follow() as follower:
            time.sleep(0.1 + 0.15 * sequence)
            follower.kill()
    with follow() as follower:
        try:
            eventually(lambda: has([["doomed", 1, 1], ["open", 16, 16]]))
            assert "another export" in export(server, directory, code=1).stderr
            server.stop()
            assert "not up to date" in follower.stderr.readline()
            server.start()
            run("delete", "--session", "doomed", "--yes", *server.where)
            server.append(sizes("open", 8, [now + 20], close=True))
            eventually(lambda: not list(directory.glob(f"*/day={time.strftime('%F', time.gmtime(now + 3 * DAY))}")))
            eventually(lambda: has([["open", 17, 17]]))
        finally:
            follower.kill()


def test_an_export_to_a_bucket_is_the_same_and_is_kept_current(server, s3, tmp_path):
    bucket = S3Bucket(s3)
    server.append(sizes("kept", 0, [BOOTED + 5], close=True), sizes("doomed", 0, [BOOTED + 3 * DAY], close=True))
    for step, sessions in enumerate([["doomed", "kept"], ["kept"]]):
        export(server, bucket.url)
        export(server, tmp_path / "local")
        copy = tmp_path / f"copy{step}"
        for name in bucket.sizes():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(bucket.read(name))
        names = [{path.relative_to(root) for path in files_in(root)} for root in (copy, tmp_path / "local")]
        assert names[0] == names[1]
        assert in_duckdb(copy, "SELECT session_id FROM gpu_memory ORDER BY 1") == [[[each] for each in sessions]]
        assert "0 written" in export(server, bucket.url).stdout
        run("delete", "--session", sessions[0], *server.where)
    assert "has other files" in export(server, f"{bucket.url}/gpu_memory", code=2).stderr


def test_sessions_that_are_out_of_reach_do_not_pass_for_deleted(make_cluster, tmp_path):
    cluster = make_cluster(1)
    worker = cluster.add_worker("a")
    cluster.append(sizes("s", 0, [int(time.time())], close=True))
    cluster.settle(1)
    export(cluster.query, tmp_path / "out", "--all", "--catch-up", "30s")
    before = files_in(tmp_path / "out")
    worker.kill()
    assert "partition 0" in export(cluster.query, tmp_path / "out", code=1).stderr
    assert files_in(tmp_path / "out") == before != {}
    assert fetch(f"{cluster.query.url}/api/v1/sql?format=parquet&wait=0", b'{"sql": "FROM gpu_memory"}')[0] == 503


@pytest.mark.parametrize("sql", ["FROM read_text('/etc/passwd')", "FROM range(1)) TO 'x' --", "SELECT error('no')"])
def test_a_faulty_or_forbidden_query_gives_no_file(sql, server):
    status, answer = fetch(f"{server.url}/api/v1/sql?format=parquet", json.dumps({"sql": sql}).encode())
    assert status == 400 and json.loads(answer)["error"]["message"].startswith("SQL: ")
