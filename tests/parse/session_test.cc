#include <random>

#include "proto/hiprofiler/memory.pb.h"
#include "proto/hiprofiler/samplers.pb.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

std::vector<std::string> MixedSegments() {
  std::mt19937 random(1);
  std::vector<std::string> segments;
  for (int second = 1; second <= 40; ++second) {
    const uint32_t pid = 1 + (random() % 6);
    const std::string memory = fmt::format(
        "processes {{pid: {0} name: 'p{1}' vm_rss_kb: {1}}} meminfo {{key: 2 value: {1}}} window_owners {{window_name: "
        "'w{1}' pid: {0}}} "
        "gpus {{gpu_name: 'g' contexts {{pid: {0} tid: {2} used_gpu_size: {1}}}}} windows {{window_name: 'w{0}' "
        "modules {{categories {{size: 1}}}}}}",
        pid, random() % 5, random() % 9);
    segments.push_back(MakeSegment("memory-plugin", Encode<hiprofiler::MemoryData>(memory), second));
    segments.push_back(MakeSegment(
        "hilog-plugin", Encode<hiprofiler::HilogData>(fmt::format("lines {{id: {} context: 'x'}}", 2 * second))));
    segments.push_back(MakeSegment(
        "process-plugin", Encode<hiprofiler::ProcessData>(fmt::format("processes {{pid: {} name: 'q' cpu {{}}}}", pid)),
        second));
    if (second % 9 == 0) segments.push_back(MakeSegment("strange", std::string(random() % 300, 's')));
  }
  return segments;
}

TEST(Session, RowsDoNotDependOnRecordSizesThreadsOrMemory) {
  const std::vector<std::string> segments = MixedSegments();
  const Rows expected = DumpPart(ImportedSession(segments).part());
  ASSERT_GT(expected.size(), 1500);
  for (const size_t payload_bytes : {7, 100, 1000}) {
    for (const size_t budget : {1, 20'000}) {
      ImportedSession session(MakeRecords(MakeSessionHeader("s"), segments, payload_bytes),
                              {.memory_budget_bytes = budget}, 1 + (payload_bytes % 4));
      ASSERT_EQ(DumpPart(session.part()), expected) << payload_bytes << ' ' << budget;
    }
  }
}

TEST(Session, AMalformedPayloadLeavesNoRowAndIsKeptWhole) {
  const std::string good = Encode<hiprofiler::HilogData>("lines {id: 1}");
  const std::string cut = MakeSegment("hilog-plugin", good + "\x0a\x7f");
  ImportedSession session({cut, MakeSegment("hilog-plugin", "\x08\x01"), MakeSegment("cpu-plugin_config", "")});
  EXPECT_THAT(session.Query("SELECT * FROM log"), IsEmpty());
  EXPECT_THAT(session.Query("SELECT plugin, reason FROM raw_segment"),
              ElementsAre("hilog-plugin|malformed payload: a field runs past the end of its message",
                          "hilog-plugin|malformed payload: a field has the wrong wire type",
                          "cpu-plugin_config|a configuration, which no table shows"));
  EXPECT_THAT(session.Query("SELECT CAST(data AS TEXT) FROM raw_segment WHERE offset = 1024"), ElementsAre(cut));
  EXPECT_EQ(session.Lost("malformed_segments"), 2);
}

TEST(Session, FragmentsAroundAGapAreKeptAndNeverGlued) {
  std::vector<std::string> records =
      MakeRecords(MakeSessionHeader("s"), {std::string(100, 'a') + std::string(100, 'b') + std::string(50, 'c')}, 100);
  records.erase(records.begin() + 1);
  ImportedSession session(records, {});
  EXPECT_THAT(session.Query("SELECT size, CAST(substr(data, -1) AS TEXT) FROM raw_segment"),
              ElementsAre("100|a", "50|c"));
  EXPECT_EQ(session.Lost("orphan_fragments"), 2);
}

TEST(Session, WithoutAnyWallTimeItIsAnchoredAtItsReceipt) {
  pb::SessionHeader header = MakeSessionHeader("s");
  header.clear_clocks();
  const Nanos before = UnixNow();
  ImportedSession session(
      MakeRecords(header, {MakeSegment("gpu-plugin", Encode<hiprofiler::GpuData>("boottime_ms: 5"))}), {});
  EXPECT_EQ(session.part().info().anchor(), pb::PartInfo::RECEIPT);
  EXPECT_THAT(session.part().info().start_ns(), testing::AllOf(testing::Ge(before), testing::Le(UnixNow())));
  EXPECT_THAT(session.Query("SELECT ts FROM gpu_utilisation"), ElementsAre("5000000"));
}

}  // namespace
}  // namespace fleetprof
