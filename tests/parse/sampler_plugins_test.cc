#include "proto/hiprofiler/samplers.pb.h"
#include "proto/version.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

TEST(GpuPlugin, ReadsSingleSamplesAndArraysAndCountsFailedOnes) {
  const auto gpu = [](const std::string& text) { return MakeSegment("gpu-plugin", Encode<hiprofiler::GpuData>(text)); };
  ImportedSession session({gpu("boottime_ms: 1 utilisation: 40"), gpu("boottime_ms: 2 utilisation: 4294967295"),
                           gpu(""), gpu("samples {boottime_ms: 3} samples {boottime_ms: 4 utilisation: 60}")});
  EXPECT_THAT(session.Query("SELECT * FROM gpu_utilisation"),
              ElementsAre("1000000|40|NULL", "3000000|0|NULL", "4000000|60|NULL"));
  EXPECT_EQ(session.Lost("invalid_samples"), 1);
  EXPECT_EQ(session.Lost("empty_samples"), 1);
}

TEST(HilogPlugin, KeepsEveryLevelAndAnyBytesAndCountsGaps) {
  ImportedSession session({MakeSegment("hilog-plugin", Encode<hiprofiler::HilogData>(R"(
      lines {id: 1 context: 'a\'b\377' detail {tv_sec: 1000002 tv_nsec: 5 pid: 3 tid: 4 level: 70 tag: 't'}}
      lines {id: 5 detail {tv_sec: 1000003 level: 2}})"))});
  EXPECT_THAT(session.Query("SELECT * FROM log"),
              ElementsAre("1|2000000005|3|4|F|t|a'b\377|1000002000000005", "5|3000000000|0|0|NULL|||1000003000000000"));
  EXPECT_EQ(session.Lost("log_lines_lost"), 3);
  EXPECT_THAT(session.Query("SELECT stat_type, count FROM stat WHERE count > 0"),
              ElementsAre("received|2", "data_lost|1", "invalid_data|1"));
}

TEST(HidumpPlugin, ConvertsFromTheStatedClock) {
  ImportedSession session({MakeSegment(
      "hidump-plugin",
      Encode<hiprofiler::HidumpData>(
          "events {clock: 2 time {tv_sec: 1000002} fps: 60} events {clock: 4 time {tv_sec: 3} fps: 30}"))});
  EXPECT_THAT(session.Query("SELECT * FROM hidump"), ElementsAre("0|2000000000|60", "1|3500000000|30"));
}

TEST(CpuPlugin, TheTableDropsTheFirstSampleAndTheTrackKeepsIt) {
  const auto cpu = [](double load, int64_t seconds) {
    return MakeSegment("cpu-plugin", Encode<hiprofiler::CpuData>(fmt::format("usage {{}} total_load: {}", load)),
                       seconds);
  };
  ImportedSession session({cpu(1.5, 1), cpu(2.5, 3), cpu(3.5, 2), cpu(std::nan(""), 4)});
  EXPECT_THAT(session.Query("SELECT dur, total_load FROM cpu_usage"),
              ElementsAre("2000000000|2.5", "NULL|3.5", "2000000000|NULL"));
  EXPECT_THAT(session.Query("SELECT value FROM track_sample JOIN track ON id = track_id WHERE name = 'cpu.load.total'"),
              ElementsAre("1.5", "2.5", "3.5"));
  EXPECT_EQ(session.Lost("unordered_samples"), 1);
}

TEST(CpuPlugin, HonoursTheEnvelopesClockAndAnAbsentSecond) {
  const std::string payload = Encode<hiprofiler::CpuData>("usage {}");
  hiprofiler::ProfilerPluginData monotonic;
  monotonic.set_name("cpu-plugin");
  monotonic.set_data(payload);
  monotonic.set_clock_id(1);
  monotonic.set_tv_nsec(7);
  EXPECT_THAT(ImportedSession({monotonic.SerializeAsString()}).Query("SELECT * FROM trace_range"),
              ElementsAre("500000007|500000007"));
}

TEST(ProcessPlugin, KeepsSixtyFourBitsAndLeavesWhatWasNotReportedNull) {
  ImportedSession session({MakeSegment(
      "process-plugin",
      Encode<hiprofiler::ProcessData>(
          "processes {name: 'idle'} processes {pid: 2 name: 'a' ppid: 1 uid: 1000 disk {rbytes: 8000000000}}"))});
  EXPECT_THAT(session.Query("SELECT * FROM live_process"),
              ElementsAre("1000000000|NULL|NULL|2|a|1|1000|1000|NULL|NULL|NULL|0|8000000000"));
}

TEST(DiskioPlugin, RatesAreNullOnAResetOrWithoutTime) {
  const auto disk = [](const std::string& text, int64_t seconds) {
    return MakeSegment("diskio-plugin", Encode<hiprofiler::DiskioData>(text), seconds);
  };
  ImportedSession session(
      {disk("rd_kb: 10", 1),
       disk("prev_rd_kb: 10 rd_kb: 15 prev_wr_kb: 9 wr_kb: 1 stats {disks {rd_kb: 1} disks {rd_kb: 2}}", 3),
       disk("rd_kb: 20", 3)});
  EXPECT_THAT(session.Query("SELECT rd, rd_speed, wr_speed, rd_count FROM diskio"),
              ElementsAre("15|2.5|NULL|3", "20|NULL|NULL|0"));
}

TEST(NetworkPlugin, TotalsAndDifferencesGiveTheSameRows) {
  const auto totals = [](int bytes, int64_t seconds) {
    return MakeSegment("network-plugin",
                       Encode<hiprofiler::NetworkData>(fmt::format("system {{rx_bytes: {} tx_packets: 1}}", bytes)),
                       seconds);
  };
  const auto flow = [](const std::string& text, int64_t seconds) {
    return MakeSegment("network-plugin", Encode<hiprofiler::NetworkFlowData>("tv_sec: 9 " + text), seconds);
  };
  const Rows expected = {"3000000000|2000000000|0|160|0|30|0|0|1|0|undefined"};
  EXPECT_EQ(ImportedSession({totals(100, 1), totals(160, 3)}).Query("SELECT * FROM network"), expected);
  EXPECT_EQ(
      ImportedSession({flow("rx_bytes: 100 tx_packets: 1", 1), flow("rx_bytes: 60", 3)}).Query("SELECT * FROM network"),
      expected);
}

TEST(CountersPlugin, ReadsSingleMessagesAndListsOfAnyLength) {
  const std::string samples =
      "counters {id: 0 value: -5 ts: 1000002000000000} counters {id: 3 value: 6 ts: 1000002000000000}";
  const std::string names = "counter_names {id: 0 name: 'busy'}";
  const std::string slices =
      "slice_names {id: 1 name: 'draw'} slices {id: 1 value: 9 start_time: 1000002000000000 end_time: "
      "1000003000000000}";
  const auto single = [](const std::string& text) {
    return MakeSegment("mock-plugin", Encode<hiprofiler::MockData>(text));
  };
  const auto list = [](const std::string& text) {
    return MakeSegment("mock-plugin", Encode<hiprofiler::MockDataArray>("items {" + text + "}"));
  };
  for (const std::vector<std::string>& segments :
       {std::vector{single(samples), single(names), single(slices)},
        std::vector{list(samples), list(names), list(slices)},
        std::vector{list(fmt::format("{}}} items {{{} {}", names, samples, slices))}}) {
    ImportedSession session(segments);
    for (const std::string table : {"gpu_counter", "counter_table", "mock_plugin_counter_table"}) {
      EXPECT_THAT(session.Query("SELECT * FROM " + table), ElementsAre("2000000000|0|-5", "2000000000|3|6"));
    }
    EXPECT_THAT(session.Query("SELECT * FROM gpu_counter_object"), ElementsAre("0|busy"));
    EXPECT_THAT(session.Query("SELECT name FROM track"), ElementsAre("busy", "counter.3"));
    EXPECT_THAT(session.Query("SELECT * FROM slice_table JOIN slice_object_table USING (slice_id)"),
                ElementsAre("2000000000|3000000000|9|1|draw"));
    EXPECT_THAT(
        session.Query("SELECT value FROM meta WHERE name IN ('tool_version', 'tool_publish_time') ORDER BY name DESC"),
        ElementsAre(kVersion, kReleaseDate));
  }
}

}  // namespace
}  // namespace fleetprof
