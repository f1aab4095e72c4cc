"""A real capture of the sampling plugins, row by row against SmartPerf. docs/smartperf.md lists each difference."""

import pytest
from smartperf import Comparison


@pytest.fixture
def both(route):
    return Comparison(route, "hiprofiler_data_ability.htrace", "hiprofiler_data_ability")


def test_every_table_that_smartperf_fills_is_compared_here(both):
    compared = {
        "process",
        "thread",
        "trace_range",
        "data_type",
        "stat",
        "meta",
        "data_dict",
        "datasource_clockid",
        "sys_mem_measure",
        "process_measure",
        "measure_filter",
        "process_measure_filter",
        "device_info",
        "network",
        "sys_event_filter",
        "diskio",
        "cpu_usage",
        "live_process",
    }
    assert both.filled_tables() == compared
    both.same_columns(compared)
    both.same_constants()
    assert both.said == ""


def test_processes_and_threads(both):
    sampled = "WHERE mem_count = 1 OR p.pid = 0"
    both.same(f"SELECT pid, name, start_ts, switch_count, slice_count, mem_count FROM process p {sampled}")
    both.same(
        "SELECT tid, t.name, t.start_ts, end_ts, p.pid, is_main_thread, t.switch_count "
        f"FROM thread t JOIN process p USING (ipid) {sampled}"
    )
    # SmartPerf's count is one short.
    both.same(f"SELECT pid, thread_count FROM process p {sampled}", "SELECT pid, thread_count + 1 FROM process")
    # Those that only process-plugin saw are processes too, since they have tracks.
    assert set(both.ours("SELECT pid FROM process WHERE mem_count = 0 AND pid != 0")) == set(
        both.theirs("SELECT process_id FROM live_process EXCEPT SELECT pid FROM process")
    )


def test_memory(both):
    both.same(
        "SELECT m.type, ts, dur, value, f.name, pid FROM process_measure m "
        "JOIN process_measure_filter f ON f.id = filter_id JOIN process USING (ipid)"
    )
    both.same("SELECT f.name, pid FROM process_measure_filter f JOIN process USING (ipid)")
    system = (
        "SELECT m.type, ts, dur, value, f.type, name FROM sys_mem_measure m JOIN sys_event_filter f ON f.id = filter_id"
    )
    # SmartPerf invents zeros for a GPU limit and use that the device did not report.
    extra, lacking = both.differences(system)
    assert extra == []
    assert sorted((row[5], row[3]) for row in lacking) == [("sys.mem.gpu.limit", 0)] * 9 + [("sys.mem.gpu.used", 0)] * 9
    assert both.differences(
        "SELECT f.type, f.name, coalesce(pid, source_arg_set_id) FROM measure_filter f "
        "LEFT JOIN process ON ipid = source_arg_set_id"
    ) == ([], [("sys_memory_filter", "sys.mem.gpu.limit", -1), ("sys_memory_filter", "sys.mem.gpu.used", -1)])


def test_cpu_disk_and_network(both):
    def close(query):
        ours, theirs = both.ours(query), both.theirs(query)
        assert len(ours) == len(theirs) == 48
        for row, expected in zip(ours, theirs):
            assert row == tuple(
                pytest.approx(cell, rel=1e-12) if isinstance(cell, float) else cell for cell in expected
            )

    close("SELECT * FROM network ORDER BY ts")
    # SmartPerf cuts three columns to whole numbers; we keep the fractions.
    close("SELECT ts, dur, CAST(total_load AS INT), user_load, system_load, process_num FROM cpu_usage ORDER BY ts")
    close(
        "SELECT ts, dur, rd, wr, CAST(rd_speed AS INT), CAST(wr_speed AS INT), rd_count, wr_count, "
        "rd_count_speed, wr_count_speed FROM diskio ORDER BY ts"
    )
    assert both.ours("SELECT count(*) FROM cpu_usage WHERE abs(total_load - user_load - system_load) > 1e-9") == [(0,)]
    assert both.ours("SELECT rd_speed FROM diskio LIMIT 1") == [(pytest.approx(4 / 0.996109517),)]


def test_live_processes(both):
    extra, lacking = both.differences(
        "SELECT ts, cpu_time, process_id, process_name, parent_process_id, uid, user_name, cpu_usage, pss_info, "
        "thread_num, disk_writes, disk_reads FROM live_process"
    )
    # SmartPerf drops the first process of the first sample.
    assert lacking == []
    assert [(row[0], row[2]) for row in extra] == [(both.theirs("SELECT min(ts) FROM live_process")[0][0], 1)]
    # It gives a sample's dur to its first row only.
    both.same(
        "SELECT DISTINCT ts, dur FROM live_process", "SELECT ts, nullif(max(dur), 0) FROM live_process GROUP BY ts"
    )


def test_bookkeeping(both):
    # SmartPerf counts the four configurations that it does not read as invalid; we keep them.
    assert both.differences("SELECT * FROM stat") == (
        [("other", "invalid_data", 0, "error", "trace")],
        [("other", "invalid_data", 4, "error", "trace")],
    )
    assert sorted(both.ours("SELECT plugin FROM raw_segment")) == [
        (f"{plugin}-plugin_config",) for plugin in ("cpu", "diskio", "network", "process")
    ]
    # It converts process-plugin's times from realtime like the others', but lists boot time.
    assert both.differences("SELECT data_source_name, clock_id FROM datasource_clockid") == (
        [("process-plugin", 2)],
        [("process-plugin", 1)],
    )
