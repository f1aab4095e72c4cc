"""Real traces, row by row against SmartPerf. docs/smartperf.md lists each difference."""

import pytest
from harness import run
from smartperf import Comparison

BOOKKEEPING = {"process", "thread", "trace_range", "data_type", "stat", "meta", "data_dict", "device_info"}
NO_ID = 4294967295


def tid(itid):
    return f"(SELECT tid FROM thread WHERE thread.id = {itid})"


def pid(ipid):
    return f"(SELECT pid FROM process WHERE process.id = {ipid})"


def text(key):
    return f"(SELECT data FROM data_dict WHERE data_dict.id = {key})"


def stat_differences(both):
    """(event, type): (ours, SmartPerf's)."""
    extra, lacking = both.differences("SELECT event_name, stat_type, count FROM stat")
    return {ours[:2]: (ours[2], theirs[2]) for ours, theirs in zip(extra, lacking)}


def slices(where, ts="c.ts", dur="c.dur"):
    return (
        f"SELECT {ts}, {dur}, {tid('c.callid')}, c.cat, replace(c.name, '\"', ''''), c.depth, c.cookie, "
        "iif(c.cookie IS NULL, parent.name IS NOT NULL, NULL), c.chainId, c.spanId, c.parentSpanId, "
        "nullif(c.flag, ''), "
        f"c.custom_category, {tid('c.child_callid')} "
        f"FROM callstack c LEFT JOIN callstack parent ON parent.id = c.parent_id WHERE {where}"
    )


def same_levels(both):
    """SmartPerf takes whatever follows a bar in a name for a level. These captures have bars, but no level."""
    detailed = "FROM callstack WHERE coalesce(trace_level, trace_tag, custom_args) IS NOT NULL"
    assert both.ours(f"SELECT count(*) {detailed}") == [(0,)]
    assert both.theirs(
        f"SELECT count(*) > 0, min(instr(name, '|') > 0), max(trace_level || trace_tag GLOB '[A-Z][0-9]*') {detailed}"
    ) in ([(1, 1, 0)], [(1, 1, None)])


def unmatched_markers(both):
    """Those that neither opened nor closed one of SmartPerf's slices, less the two for clock sync."""
    ((used,),) = both.theirs("SELECT count(*) + count(dur) FROM callstack WHERE cat IS NULL")
    ((received,),) = both.theirs(
        "SELECT count FROM stat WHERE event_name = 'tracing_mark_write' AND stat_type = 'received'"
    )
    return received - used - 2


@pytest.fixture
def scheduler(by_import):
    return Comparison(by_import, "scheduler.htrace", "scheduler")


def test_every_smartperf_table_exists_and_unfilled_ones_warn(scheduler, by_import):
    tables = [name for (name,) in scheduler.theirs("SELECT name FROM sqlite_master")]
    assert len(tables) == 89 + 1, "and args_view"
    scheduler.same_columns(tables)

    def said(query):
        return run("sql", query, "--session", "scheduler.htrace", *by_import.place.where).stderr

    assert "never fills js_heap_nodes" in said("SELECT count(*) FROM JS_HEAP_NODES")
    assert "never fills animation" in said("SELECT c.name FROM callstack c JOIN animation a ON a.start_point = c.ts")
    assert said("SELECT count(*) FROM callstack") == ""


def test_scheduling(scheduler):
    assert scheduler.filled_tables() == BOOKKEEPING | {
        "args",
        "args_view",
        "clock_snapshot",
        "measure",
        "cpu_measure_filter",
        "measure_filter",
        "clock_event_filter",
        "raw",
        "instant",
        "sched_slice",
        "thread_state",
        "callstack",
    }
    scheduler.same_constants()
    scheduler.same("SELECT * FROM clock_snapshot")
    scheduler.same(
        f"SELECT ts, dur, cpu, {tid('s.itid')}, {pid('s.ipid')}, iif(dur IS NULL, NULL, end_state), priority, "
        "arg_setid "
        "FROM sched_slice s"
    )
    # SmartPerf leaves ts_end 0, and gives a CPU's last slice the state R.
    assert scheduler.ours("SELECT count(*) FROM sched_slice WHERE ts_end IS NOT ts + dur") == [(0,)]
    assert scheduler.ours("SELECT DISTINCT end_state FROM sched_slice WHERE dur IS NULL") == [(None,)]
    scheduler.same(
        "SELECT ts, dur, cpu, tid, pid, state, keyName, strValue "
        "FROM thread_state LEFT JOIN args_view ON argset = arg_setid"
    )
    scheduler.same(f"SELECT ts, name, {tid('i.ref')}, {tid('i.wakeup_from')}, ref_type, value FROM instant i")
    scheduler.same(f"SELECT ts, name, cpu, {tid('r.itid')} FROM raw r")


def test_measures(scheduler):
    for table in "cpu_measure_filter", "clock_event_filter":
        scheduler.same(f"SELECT m.type, ts, dur, value, name, cpu FROM measure m JOIN {table} f ON f.id = filter_id")
    scheduler.same("SELECT count(*) FROM measure")
    scheduler.same("SELECT type, name, cpu FROM clock_event_filter")
    scheduler.same("SELECT type, name, source_arg_set_id FROM measure_filter")


def test_markers_and_binder(scheduler):
    scheduler.same(slices("c.cat IS NOT 'workqueue'"))
    same_levels(scheduler)
    scheduler.same(
        "SELECT c.ts, parent.ts FROM callstack c JOIN callstack parent ON parent.id = c.parent_id "
        "WHERE c.cat IS NOT 'workqueue'"
    )
    # Of code and flags only the number is compared: the words after it are our own.
    scheduler.same("""SELECT c.ts, c.name, keyName, "desc", CASE
        WHEN keyName IN ('code', 'flags') THEN substr(strValue, 1, instr(strValue || ' ', ' ') - 1)
        WHEN keyName = 'destination slice id' THEN (SELECT ts FROM callstack WHERE id = strValue) ELSE strValue END
        FROM callstack c JOIN args_view ON argset = argsetid""")
    scheduler.same(f"SELECT {text('a.key')}, datatype FROM args a")
    # SmartPerf writes a missing id as 2^32 - 1.
    assert scheduler.ours(f"SELECT count(*) FROM callstack WHERE {NO_ID} IN (parent_id, child_callid)") == [(0,)]


def test_work_items_are_on_the_threads_that_ran_them(scheduler):
    scheduler.same("SELECT ts, name FROM callstack WHERE cat = 'workqueue'")
    threads = f"SELECT count(DISTINCT {tid('c.callid')}) FROM callstack c WHERE cat = 'workqueue'"
    assert (scheduler.ours(threads), scheduler.theirs(threads)) == ([(9,)], [(1,)])
    extra, _ = scheduler.differences("SELECT ts, dur FROM callstack WHERE cat = 'workqueue'")
    assert len(extra) == 113


def test_scheduler_threads_and_stat(scheduler):
    threads = f"SELECT tid, name, start_ts, end_ts, {pid('t.ipid')}, is_main_thread, min(switch_count, 1) FROM thread t"
    # Thread 89 never ran; SmartPerf names it after the workers whose items it gave to it.
    assert scheduler.differences(threads) == (
        [(89, None, None, None, 89, 1, 0)],
        [(89, "kworker/1:3", None, None, 89, 1, 0)],
    )
    assert scheduler.differences("SELECT pid, name, start_ts, slice_count, mem_count FROM process") == (
        [(89, None, None, 9, 0)],
        [(89, "kworker/1:3", None, 1, 0)],
    )
    # The counts are the real ones: a switch for each slice that ended, and two for threads that ran at the start.
    ((ended,),) = scheduler.theirs("SELECT count(dur) FROM sched_slice WHERE itid != 0")
    for table in "thread", "process":
        assert scheduler.ours(f"SELECT sum(switch_count) FROM {table}") == [(ended + 2,)]
    assert scheduler.ours("SELECT sum(thread_count) FROM process") == scheduler.theirs("SELECT count(*) FROM thread")
    assert stat_differences(scheduler) == {
        ("sched_blocked_reason", "received"): (847, 949),
        ("workqueue_execute_end", "not_match"): (0, 302),
        ("tracing_mark_write", "invalid_data"): (0, 2),
        # SmartPerf drops these without a count. The binder events are one reply whose call came before the trace.
        ("tracing_mark_write", "not_match"): (unmatched_markers(scheduler), 0),
        ("binder_transaction", "not_match"): (1, 0),
        ("binder_transaction_received", "not_match"): (1, 0),
    }
    assert scheduler.ours("SELECT count(*) FROM event") == scheduler.theirs(
        "SELECT count FROM stat WHERE event_name = 'other' AND stat_type = 'not_supported'"
    )


@pytest.mark.parametrize("capture", ["zlib.htrace", "htrace.zip"])
def test_a_text_trace(by_import, capture):
    both = Comparison(by_import, capture, "zlib")
    assert both.filled_tables() == BOOKKEEPING | {"callstack"}
    both.same_constants()
    # SmartPerf reads times through a double, and so is sometimes 1 ns early. The file has microseconds.
    both.same(slices("1"), slices("1", "(c.ts + 1) / 1000 * 1000", "(c.dur + 1) / 1000 * 1000"))
    assert len(both.differences("SELECT ts FROM callstack")[0]) == 722
    both.same(f"SELECT tid, name, start_ts, end_ts, {pid('t.ipid')}, is_main_thread, switch_count FROM thread t")
    both.same("SELECT pid, name, (start_ts + 1) / 1000, switch_count, slice_count, mem_count FROM process")
    same_levels(both)
    assert stat_differences(both) == {
        ("tracing_mark_write", "invalid_data"): (0, 2),
        ("trace_event_clock_sync", "received"): (1, 0),
        ("tracing_mark_write", "not_match"): (unmatched_markers(both), 0),
    }


def test_native_memory(route):
    both = Comparison(route, "Mmap.htrace", "Mmap")
    assert both.filled_tables() == BOOKKEEPING | {"datasource_clockid", "native_hook", "native_hook_frame"}
    both.same_constants()
    both.same(
        f"SELECT id, callchain_id, {pid('h.ipid')}, {tid('h.itid')}, event_type, {text('sub_type_id')}, "
        "start_ts, end_ts, "
        f"dur, addr, heap_size, all_heap_size, current_size_dur, {text('last_lib_id')}, {text('last_symbol_id')} "
        "FROM native_hook h"
    )
    both.same(
        f"SELECT callchain_id, depth, ip, {text('symbol_id')}, {text('file_id')}, offset, symbol_offset, vaddr "
        "FROM native_hook_frame"
    )
    both.same(f"SELECT tid, name, {pid('t.ipid')}, is_main_thread FROM thread t")
    both.same("SELECT pid, name, start_ts FROM process")
    both.same("SELECT data_source_name, clock_id FROM datasource_clockid")
    assert stat_differences(both) == {}
    both.same(
        "SELECT ts, s.value FROM track_sample s JOIN track_label l USING (track_id) WHERE l.value = 'heap'",
        "SELECT start_ts, all_heap_size FROM native_hook WHERE event_type IN ('AllocEvent', 'FreeEvent')",
    )
