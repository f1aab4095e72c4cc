#include <random>

#include "proto/envelope.h"
#include "tests/support/fixtures.h"
#include "tests/support/wire_builder.h"

namespace fleetprof {
namespace {

std::string TraceEvent(Nanos ts, int tid, int number, const std::string& body, int tgid = 0) {
  return Sub(2, Num(1, ts) + Num(2, tgid) + Sub(50, Num(4, tid)) + Sub(number, body));
}
std::string CpuBatch(int cpu, const std::string& events) {
  return MakeSegment("ftrace-plugin", Sub(2, Num(1, cpu) + events));
}
std::string Mark(Nanos ts, int tid, const std::string& text) { return TraceEvent(ts, tid, 1109, Sub(2, text + "\n")); }
std::string Switch(Nanos ts, int from, int state, int to, const std::string& name = "t") {
  return TraceEvent(ts, from, 2417, Num(2, from) + Num(4, state) + Sub(5, name) + Num(6, to));
}
std::string TextTrace(const std::string& lines) { return MakeSegment(std::string(kTextTracePlugin), lines); }

TEST(FtracePlugin, ReadsEveryFormOfMarker) {
  ImportedSession session({CpuBatch(
      0, Mark(1, 11, "B|10|a|b|I30|k=v") + Mark(2, 11, "B|10|H:[c,s,p]#C##x") + Mark(3, 11, "E") +
             Mark(4, 11, "S|10|cat$$new|7|M62|kind|k=1") + Mark(5, 12, "S|10|cat$$new|7") +
             Mark(6, 12, "F|10|cat$$new|7|M62") + Mark(7, 11, "S|10|H:[a,b,c]#old one 8") +
             Mark(8, 11, "F|10|H:[d,e,f]#old one 8") + Mark(9, 11, "G|10|g|n|1") + Mark(10, 11, "G|10|g|n|1") +
             Mark(11, 11, "H|10|g|n|1") + Mark(12, 11, "C|10|depth|-9223372036854775808|I1") +
             Mark(13, 11, "C|10|depth 5") + Mark(14, 12, "E|10|") + Mark(15, 11, "hello"))});
  EXPECT_THAT(session.Query("SELECT ts, dur, tid, cat, c.name, depth, cookie, parent_id, chainId, flag, trace_level, "
                            "trace_tag, custom_category, custom_args "
                            "FROM callstack c JOIN thread t ON t.id = callid ORDER BY ts"),
              ElementsAre("1|NULL|11|NULL|a|b|I30|k=v|0|NULL|NULL|NULL|NULL|I|30|NULL|k=v",
                          "2|1|11|NULL|H:[c,s,p]#C##x|1|NULL|0|c|C|NULL|NULL|NULL|NULL",
                          "4|2|10|cat|new|0|7|NULL|NULL|NULL|M|62|kind|k=1",
                          "7|1|10|NULL|H:old one|0|8|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
                          "9|NULL|10|g|n|0|1|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
                          "10|1|10|g|n|0|1|NULL|NULL|NULL|NULL|NULL|NULL|NULL"));
  EXPECT_THAT(session.Query("SELECT value FROM process_measure"), ElementsAre("-9223372036854775808", "5"));
  EXPECT_THAT(session.Query("SELECT stat_type, count FROM stat WHERE event_name = 'tracing_mark_write' AND count"),
              ElementsAre("received|15", "not_match|2", "invalid_data|1"));
  EXPECT_THAT(session.Query("SELECT fields ->> 'buf' FROM event"), ElementsAre("hello\n"));
}

TEST(FtracePlugin, AMarkerWithoutAPhaseIsInvalid) {
  ImportedSession session({CpuBatch(0, Mark(1, 5, "|") + Mark(2, 5, "||5|name"))});
  EXPECT_THAT(session.Query("SELECT event_name, count FROM stat WHERE stat_type = 'invalid_data' AND count"),
              ElementsAre("tracing_mark_write|2"));
}

TEST(FtracePlugin, ReadsAndroidsMarkers) {
  ImportedSession session(
      {TextTrace("a-5 [000] 1.0: print: G|5|track|work|7\na-5 [000] 2.0: print: I|5|dump TRACE:\n"
                 "a-5 [000] 3.0: print: N|5|track|point\na-5 [000] 4.0: print: H|5|track|7\n")});
  EXPECT_THAT(session.Query("SELECT cat, name, dur FROM callstack"),
              ElementsAre("track|work|3000000000", "NULL|dump TRACE:|0", "track|point|0"));
}

TEST(FtracePlugin, ABinderCallWithoutAReplyIsNobodysParent) {
  ImportedSession session(
      {CpuBatch(0, Mark(1, 5, "B|5|f") + TraceEvent(2, 5, 113, Num(1, 1)) + TraceEvent(3, 5, 113, Num(1, 2)) +
                       Mark(4, 5, "E|5") + Mark(5, 5, "B|5|g"))});
  EXPECT_THAT(session.Query("SELECT name, depth, dur FROM callstack"),
              ElementsAre("f|0|3", "binder transaction|1|NULL", "binder transaction|1|NULL", "g|0|NULL"));
}

TEST(ReportsPlugin, ASystemEventHasItsOwnTimeNameAndThread) {
  ImportedSession session(
      {MakeSegment("hisysevent-plugin", Sub(1, Sub(1, R"({"name_":"JANK","time_":1000005000,"tid_":9})")))});
  EXPECT_THAT(session.Query("SELECT ts, name, tid FROM event"), ElementsAre("5000000000|JANK|9"));
}

TEST(FtracePlugin, BinaryAndTextGiveTheSameRows) {
  const std::string fence = Sub(1, "drv") + Sub(2, "line") + Num(3, 1) + Num(4, 2);
  ImportedSession binary({CpuBatch(
      2, TraceEvent(1, 5, 1500, Num(1, 30) + Sub(2, "arch timer")) + TraceEvent(2, 5, 1400, Sub(1, "(Rescheduling)")) +
             TraceEvent(3, 5, 1401, "") + TraceEvent(4, 5, 1501, Num(1, 30) + Num(2, 1)) +
             TraceEvent(5, 5, 1502, Num(1, 9)) + TraceEvent(7, 5, 1503, Num(1, 9)) +
             TraceEvent(8, 5, 2005, Num(1, 4294967295) + Num(2, 1)) +
             TraceEvent(9, 5, 2004, Num(1, 300) + Num(2, 900) + Num(3, 1)) +
             TraceEvent(10, 5, 2001, Sub(1, "ddr clk") + Num(2, 1) + Num(3, 3)) +
             TraceEvent(11, 5, 410, Sub(1, "gpu") + Num(2, 800)) + TraceEvent(12, 5, 703, fence) +
             TraceEvent(15, 5, 704, fence) + TraceEvent(16, 5, 2422, Num(2, 6) + Num(5, 3)) +
             TraceEvent(17, 5, 4003, Num(1, 0) + Num(2, 6) + Num(3, 4096)) + TraceEvent(18, 5, 4003, Num(3, 8192)) +
             TraceEvent(19, 5, 113, Num(1, 77) + Num(6, 3) + Num(7, 0x11)) + TraceEvent(20, 6, 119, Num(1, 77)))});
  std::string lines;
  for (const auto& [ts, event] : std::initializer_list<std::pair<int, const char*>>{
           {1, "irq_handler_entry: irq=30 name=arch timer"},
           {2, "ipi_entry: (Rescheduling)"},
           {3, "ipi_exit: (Rescheduling)"},
           {4, "irq_handler_exit: irq=30 ret=handled"},
           {5, "softirq_entry: vec=9 [action=RCU]"},
           {7, "softirq_exit: vec=9 [action=RCU]"},
           {8, "cpu_idle: state=4294967295 cpu_id=1"},
           {9, "cpu_frequency_limits: min=300 max=900 cpu_id=1"},
           {10, "clock_enable: ddr clk state=1 cpu_id=3"},
           {11, "clk_set_rate: gpu 800"},
           {12, "dma_fence_init: driver=drv timeline=line context=1 seqno=2"},
           {15, "dma_fence_signaled: driver=drv timeline=line context=1 seqno=2"},
           {16, "sched_waking: comm=x pid=6 prio=1 target_cpu=003"},
           {17, "gpu_mem_total: gpu_id=0 pid=6 size=4096"},
           {18, "gpu_mem_total: gpu_id=0 pid=0 size=8192"},
           {19, "binder_transaction: transaction=77 dest_node=0 dest_proc=0 dest_thread=0 reply=0 flags=0x11 code=0x3"},
           {20, "binder_transaction_received: transaction=77"}}) {
    lines += fmt::format("<...>-{} [002] 0.{:09}: {}\n", ts == 20 ? 6 : 5, ts, event);
  }
  ImportedSession text({TextTrace(lines)});
  for (ImportedSession* session : {&binary, &text}) {
    EXPECT_THAT(session->Query("SELECT ts, dur, callid, cat, name, flag, (SELECT group_concat(strValue) FROM args_view "
                               "WHERE argset = argsetid) FROM irq"),
                ElementsAre("1|3|2|irq|arch timer|1|30,handled", "2|1|2|ipi|(Rescheduling)|NULL|NULL",
                            "5|2|2|softirq|RCU|NULL|9,RCU"));
    EXPECT_THAT(session->Query("SELECT f.type, name, source_arg_set_id, value FROM measure JOIN measure_filter f ON "
                               "f.id = filter_id ORDER BY ts, value"),
                ElementsAre("cpu_measure_filter|cpu_idle|1|0", "cpu_measure_filter|cpu_frequency_limits_min|1|300",
                            "cpu_measure_filter|cpu_frequency_limits_max|1|900", "clock_enable_filter|ddr clk|3|1",
                            "clk_rate_filter|gpu|2|800"));
    EXPECT_THAT(session->Query("SELECT type, name, cpu FROM clk_event_filter"), ElementsAre("clk_set_rate|gpu|2"));
    EXPECT_THAT(session->Query("SELECT * FROM dma_fence"),
                ElementsAre("0|12|0|dma_fence_init|drv|line|1|2", "1|15|3|dma_fence_signaled|drv|line|1|2"));
    EXPECT_THAT(session->Query("SELECT r.name, cpu, tid FROM raw r JOIN thread USING (itid) ORDER BY ts"),
                ElementsAre("cpu_idle|1|0", "sched_waking|3|5"));
    EXPECT_THAT(session->Query("SELECT tid FROM instant JOIN thread ON id = ref"), ElementsAre("6"));
    EXPECT_THAT(session->Query("SELECT t.name, pid, value FROM track t JOIN track_sample ON track_id = t.id LEFT JOIN "
                               "process USING (ipid) WHERE unit = 'bytes' ORDER BY ts"),
                ElementsAre("gpu.memory.process|6|4096", "gpu.memory.used|NULL|8192"));
    EXPECT_THAT(session->Query("SELECT name, dur, strValue FROM callstack JOIN args_view ON argset = argsetid WHERE "
                               "keyName = 'flags' ORDER BY ts"),
                ElementsAre("binder transaction async|0|0x11 one-way accepts-fds",
                            "binder async rcv|0|0x11 one-way accepts-fds"));
  }
}

TEST(FtracePlugin, WorkItemsTakeTheSymbolAtOrBelowTheirFunction) {
  ImportedSession session(
      {MakeSegment("ftrace-plugin", Sub(5, Num(1, 0x100) + Sub(2, "low")) + Sub(5, Num(1, 0x200) + Sub(2, "high"))),
       CpuBatch(0, TraceEvent(1, 5, 3102, Num(2, 0x1F0)) + Mark(2, 5, "B|5|inner") + TraceEvent(3, 5, 3101, "") +
                       TraceEvent(4, 5, 3102, Num(2, 0x10)))});
  EXPECT_THAT(session.Query("SELECT name, dur FROM callstack"), ElementsAre("low|2", "inner|NULL", "0x10|NULL"));
  EXPECT_THAT(session.Query("SELECT funcname, addr FROM symbols"), ElementsAre("low|256", "high|512"));
}

TEST(FtracePlugin, OtherEventsHaveNamedFieldsAndUnknownOnesKeepTheirBytes) {
  ImportedSession session({CpuBatch(1, TraceEvent(1, 5, 2407, Num(4, -6) + Sub(1, "a\"b") + Num(9, 1)) +
                                           TraceEvent(2, 5, 9999, "\x01\x02")),
                           TextTrace("x-5 [001] 0.000000003: my_event: two words size=0x10 path=/a b\n???\n"),
                           MakeSegment("hisysevent-plugin", Sub(1, Sub(1, "{}") + Num(2, 4))),
                           MakeSegment("xpower-plugin", Sub(5, Num(5, 80) + Sub(7, "\x01\x02") + Num(7, 3))),
                           MakeSegment("ffrt-profiler_config", Num(4, 1)),
                           MakeSegment("ffrt-profiler", Sub(1, Num(1, 9) + Num(5, 6) + Sub(8, Sub(3, "task"))))});
  EXPECT_THAT(
      session.Query("SELECT ts, name, cpu, tid, fields, data FROM event WHERE source = 'ftrace'"),
      ElementsAre(
          R"(1|sched_process_fork|1|5|{"parent_comm":"a\"b","parent_pid":0,"child_comm":"","child_pid":-6,"field_9":1}|NULL)",
          "2|unknown_9999|1|5|NULL|0102", R"(3|my_event|1|5|{"text":"two words","size":16,"path":"/a b"}|NULL)"));
  EXPECT_THAT(session.Query("SELECT source, ts / 1000000000, coalesce(fields ->> 'id', fields ->> "
                            "'$.real_battery.real_current', fields ->> '$.trace.label') "
                            "FROM event WHERE source != 'ftrace'"),
              ElementsAre("hisysevent|1|4", "xpower|1|[1,2,3]", "ffrt|9|task"));
  EXPECT_THAT(session.Query("SELECT CAST(data AS TEXT) FROM raw_segment"), ElementsAre("???"));
}

TEST(FtracePlugin, EveryEventNumberCanBeRead) {
  std::string events;
  for (int number = 100; number < 4100; ++number) events += TraceEvent(number, 5, number, "");
  // hiprofiler has 410; 38 of them have tables, but a marker without text is no marker.
  EXPECT_THAT(ImportedSession({CpuBatch(0, events)})
                  .Query("SELECT count(*), min(json_valid(fields)) FROM event WHERE name NOT LIKE 'unknown%'"),
              ElementsAre("373|1"));
}

TEST(FtracePlugin, WhatTheKernelLostIsCounted) {
  const auto stats = [](int status, int overrun) {
    return MakeSegment("ftrace-plugin", Sub(1, Num(1, status) + Sub(2, Num(1, 2) + Num(3, overrun))));
  };
  ImportedSession session({stats(0, 100), CpuBatch(0, Num(3, 1)), stats(1, 130),
                           TextTrace("# entries-in-buffer/entries-written: 5/9   #P:4\nCPU:1 [LOST 7 EVENTS]\n")});
  EXPECT_EQ(session.Lost("kernel_events_lost"), 30 + 4 + 7);
  EXPECT_EQ(session.Lost("kernel_event_gaps"), 1);
  EXPECT_THAT(session.Query("SELECT event_name, stat_type, count FROM stat WHERE count"),
              ElementsAre("other|data_lost|42"));
}

TEST(FtracePlugin, APidThatIsUsedAgainIsANewProcessWithItsOwnSeries) {
  ImportedSession session(
      {CpuBatch(0, Switch(1, 0, 0, 7, "first") + Mark(2, 7, "C|7|n|1") + TraceEvent(3, 7, 2406, Num(2, 7)) +
                       Switch(4, 7, 32, 0) + TraceEvent(5, 0, 2421, Num(2, 7)) + Switch(6, 0, 0, 7, "second") +
                       TraceEvent(7, 0, 2408, Sub(1, "first") + Num(2, 7)) + Mark(8, 7, "C|7|n|2"))});
  EXPECT_THAT(session.Query("SELECT p.name, t.end_ts, value, m.dur FROM process p JOIN thread t USING (ipid) JOIN "
                            "process_measure_filter f USING (ipid) "
                            "JOIN process_measure m ON filter_id = f.id ORDER BY value"),
              ElementsAre("first|3|1|NULL", "second|NULL|2|NULL"));
  EXPECT_THAT(session.Query("SELECT state, dur FROM thread_state"),
              ElementsAre("Running|3", "Z|NULL", "R|1", "Running|NULL"));
}

TEST(FtracePlugin, ALateEventIsCountedAndStoredWhereOrderDoesNotMatter) {
  ImportedSession session({CpuBatch(0, Switch(5, 0, 0, 7)), CpuBatch(0, Switch(3 * kSecond, 7, 1, 0)),
                           CpuBatch(1, Switch(1, 0, 0, 8) + TraceEvent(2, 8, 2003, Num(1, 600) + Num(2, 1)) +
                                           TraceEvent(3, 8, 2420, Num(2, 7)))});
  EXPECT_EQ(session.Lost("late_events"), 3);
  EXPECT_THAT(session.Query("SELECT ts, cpu FROM sched_slice"), ElementsAre("5|0", "3000000000|0"));
  EXPECT_THAT(session.Query("SELECT e.name, fields ->> 'next_pid', m.value, i.ts FROM event e, measure m, instant i"),
              ElementsAre("sched_switch|8|600|3"));
}

TEST(FtracePlugin, NeitherADelayedCpuNorTheSplitIntoRecordsChangesARow) {
  constexpr int kCpus = 3;
  constexpr int kRounds = 30;
  std::mt19937 random(1);
  std::vector<std::string> batches;
  std::array<int, kCpus> running{};
  for (int batch = 0; batch < kCpus * kRounds; ++batch) {
    std::string events;
    for (int i = 0; i < 10; ++i) {
      // The CPUs share their timestamps, so that every tie is tried.
      const Nanos ts = ((Nanos{batch / kCpus} * 10) + i) * 20 * kMillisecond;
      const int other = 1 + static_cast<int>(random() % 9);
      int& current = running[batch % kCpus];
      const std::array choices = {Switch(ts, current, 1, other), Mark(ts, other, fmt::format("B|1|n{}", random() % 50)),
                                  Mark(ts, other, "E|1"), TraceEvent(ts, current, 2420, Num(2, other)),
                                  Mark(ts, other, fmt::format("C|1|c|{}", i))};
      const size_t choice = random() % choices.size();
      events += choices[choice];
      if (choice == 0) current = other;
    }
    batches.push_back(CpuBatch(batch % kCpus, events));
  }
  const Rows expected = DumpPart(ImportedSession(batches).part());
  for (int cpu = 0; cpu < kCpus; ++cpu) {
    const int delay = kCpus * (1 + static_cast<int>(random() % 8));
    std::multimap<int, std::string> by_arrival;
    for (int batch = 0; batch < kCpus * kRounds; ++batch)
      by_arrival.emplace(batch + (batch % kCpus == cpu ? delay + 1 : 0), batches[batch]);
    std::vector<std::string> delayed;
    for (const auto& [arrival, batch] : by_arrival) delayed.push_back(batch);
    ImportedSession session(MakeRecords(MakeSessionHeader("s"), delayed, 50 + (random() % 2000)),
                            {.memory_budget_bytes = 30'000});
    ASSERT_EQ(DumpPart(session.part()), expected) << cpu;
  }
}

}  // namespace
}  // namespace fleetprof
