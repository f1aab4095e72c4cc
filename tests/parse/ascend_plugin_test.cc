#include <random>

#include "ingest/capture/file_source.h"
#include "ingest/capture/unpack.h"
#include "proto/app.pb.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

pb::AscendData::Chunk MakeChunk(const std::string& tag, const std::string& data, uint64_t offset = 0,
                                uint32_t device = 0) {
  pb::AscendData::Chunk chunk;
  chunk.set_device_id(device);
  chunk.set_tag(tag);
  chunk.set_data(data);
  chunk.set_offset(offset);
  return chunk;
}

std::string ChunkSegment(const std::vector<pb::AscendData::Chunk>& chunks, uint32_t type_base = 27) {
  pb::AscendData data;
  data.set_type_base(type_base);
  data.mutable_chunks()->Add(chunks.begin(), chunks.end());
  return MakeSegment("fleetprof.ascend", data.SerializeAsString());
}

template <typename... Numbers>
std::string Packed(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof(numbers)), ...);
  return bytes;
}
std::string Hwts(uint8_t type, uint32_t stream, uint16_t task, uint64_t ticks) {
  return Packed(type, uint8_t{0}, uint16_t{0x6BD3}, uint16_t{0}, task, ticks, stream) + std::string(44, '\0');
}
std::string StepTrace(std::initializer_list<std::pair<uint64_t, uint64_t>> points) {
  std::string bytes;
  for (const auto& [point, ticks] : points) bytes += Packed(point, uint16_t{1}, uint16_t{2}, ticks);
  return bytes;
}

std::string ReadUnpacked(const std::filesystem::path& path) {
  const std::unique_ptr<Lookahead> input = Unwrap(Unpack(Unwrap(InputFile::Open(path)).Read()));
  return std::string(input->Peek(size_t{8} << 20));
}

// Without the ids, which follow the order of arrival across streams.
Rows AscendRows(ImportedSession& session) {
  Rows all;
  for (const char* query :
       {"SELECT device_id, tag, line_number, text, state FROM desc_line ORDER BY 1, 2, 3",
        "SELECT * FROM ascend_framework", "SELECT * FROM ascend_op_summary",
        "SELECT * FROM ascend_step ORDER BY device_id, step_num",
        "SELECT device_id, point_id, full_op_name FROM ascend_point ORDER BY device_id, id",
        "SELECT device_id, ts, dur, stream_id, task_id, full_op_name FROM ascend_task_run ORDER BY device_id, id"}) {
    std::ranges::move(session.Query(query), std::back_inserter(all));
  }
  return all;
}

TEST(Ascend, Job3GivesTheSameRowsWhereverItIsCutAndHoweverItIsInterleaved) {
  REFERENCE_OR_SKIP(job, "ascend/JOB3");
  std::vector<pb::AscendData::Chunk> streams;
  for (const uint32_t device : {1, 12}) {
    for (const std::string tag : {"vm.task_desc_info", "vm.graph_desc_info", "vm.point"})
      streams.push_back(MakeChunk(tag, ReadUnpacked(job / ("Framework.host." + tag + ".1.slice_0")), 0, device));
    streams.push_back(MakeChunk(
        "training_trace", ReadUnpacked(job / "data/training_trace.46.dev.profiler_default_tag.1.slice_0"), 0, device));
  }
  streams.push_back(
      MakeChunk("hwts", ReadUnpacked(job / "hwts.log.data.45.dev.profiler_default_tag.1.slice_0.gz"), 0, 1));
  ImportedSession whole({ChunkSegment(streams)});
  ASSERT_THAT(whole.Query("SELECT count(*) FROM ascend_op_run"), ElementsAre("2817"));
  const Rows expected = AscendRows(whole);

  for (uint32_t seed = 1; seed <= 5; ++seed) {
    std::mt19937 random(seed);
    std::vector<size_t> sent(streams.size());
    std::vector<std::string> segments;
    for (size_t unfinished = streams.size(); unfinished != 0;) {
      std::vector<pb::AscendData::Chunk> chunks;
      for (size_t count = random() % 200; count-- > 0;) {
        const size_t i = random() % streams.size();
        const std::string data = streams[i].data().substr(sent[i], random() % (size_t{2} << random() % 13));
        chunks.push_back(MakeChunk(streams[i].tag(), data, sent[i], streams[i].device_id()));
        sent[i] += data.size();
        unfinished -= !data.empty() && sent[i] == streams[i].data().size() ? 1 : 0;
      }
      segments.push_back(ChunkSegment(chunks));
    }
    ImportedSession cut(segments);
    ASSERT_TRUE(AscendRows(cut) == expected) << seed;
    ASSERT_EQ(cut.Lost("stream_gaps") + cut.Lost("unreadable_descriptors") + cut.Lost("damaged_bytes"), 0);
  }
}

TEST(Ascend, ALineThatAGapBrokeIsNotGluedToTheNext) {
  pb::AscendData::Chunk at_line_start = MakeChunk("vm_point", "5 e\nnonsense\n6 last", 200);
  at_line_start.set_starts_line(true);
  ImportedSession session(
      {ChunkSegment({MakeChunk("vm_point", "1 a\n2 Defa"), MakeChunk("vm_point", "3 c\n4 d\n", 100), at_line_start})});
  EXPECT_THAT(session.Query("SELECT line_number, text, state FROM desc_line"),
              ElementsAre("1|1 a|whole", "2|2 Defa|cut", "3|3 c|headless", "4|4 d|whole", "5|5 e|whole",
                          "6|nonsense|whole", "7|6 last|unterminated"));
  EXPECT_THAT(session.Query("SELECT group_concat(point_id) FROM ascend_point"), ElementsAre("1,4,5,6"));
  EXPECT_EQ(session.Lost("stream_gaps"), 2);
  EXPECT_EQ(session.Lost("unreadable_descriptors"), 3);
}

TEST(Ascend, AnEndlessLineIsStoredInPieces) {
  ImportedSession session({ChunkSegment({MakeChunk("notes", std::string((2 << 20) + 5, 'x') + "\nnext\n")})});
  EXPECT_THAT(session.Query("SELECT length(text), state FROM desc_line"),
              ElementsAre("1048576|cut", "1048576|headless", "5|headless", "4|whole"));
}

TEST(Ascend, TheFrameworkViewJoinsAsMindSporeDoes) {
  const std::string graph =
      "op_name:Gradients/x/a op_type:A input_id:0 input_format:F\"1 input_data_type:43 input_shape:\"\"\n"
      "op_name:other/b op_type:B\nop_name:Gradients/x/a op_type:A output_id:0 output_data_type:99\n";
  const std::string tasks = "only/task 1 9 0\nGradients/x/a 1 1 0\nmodel Gradients/x/a 8 2 3\n";
  ImportedSession session({ChunkSegment({MakeChunk("vm_graph_desc_info", graph), MakeChunk("vm_task_desc_info", tasks),
                                         MakeChunk("nonsink", "other/b 4_5 4_6\n")},
                                        30)});
  EXPECT_THAT(
      session.Query(
          "SELECT task_id, stream_id, block_dim, full_op_name, op_name, op_type, subgraph FROM ascend_framework"),
      ElementsAre("2|3|8|Gradients/x/a|a|A|Gradients", "NULL|NULL|NULL|other/b|other/b|B|NULL",
                  "NULL|NULL|NULL|Gradients/x/a|a|A|Gradients", "9|0|1|only/task|NULL|NULL|NULL"));
  EXPECT_THAT(session.Query("SELECT json_extract(op_info, '$.input_0.format') FROM ascend_op WHERE id = 0"),
              ElementsAre("F\"1"));
  EXPECT_THAT(session.Query("SELECT op_id, direction, data_type, data_type_number FROM ascend_tensor"),
              ElementsAre("0|input|NUMBER_TYPE_FLOAT32|43", "2|output|UNKNOWN|99"));
  EXPECT_THAT(session.Query("SELECT task_key FROM ascend_task WHERE block_dim ISNULL"), ElementsAre("4_5", "4_6"));
  EXPECT_EQ(session.Lost("unknown_data_types"), 1);
}

TEST(Ascend, OverlappingRunsArePairedAndNamedByLinesThatComeLater) {
  const std::string records = Hwts(0, 1, 5, 100) + Hwts(0, 2, 5, 110) + Hwts(0x11, 1, 5, 130) + Hwts(1, 2, 5, 170) +
                              Hwts(1, 3, 3, 175) + Hwts(4, 0, 0, 0) + Hwts(0, 519, 30000, 180);
  // The gap takes that run's end, and the start of the next.
  const std::string later = (Hwts(0, 0, 0, 0) + Hwts(1, 519, 30000, 900)).substr(10);
  ImportedSession session({ChunkSegment({MakeChunk("hwts", records), MakeChunk("hwts", later, 6410),
                                         MakeChunk("vm_task_desc_info", "a 1 5 1\nb 1 30000 3\n")})});
  EXPECT_THAT(session.Query("SELECT ts, dur, full_op_name FROM ascend_task_run"),
              ElementsAre("1000|300|a", "1100|600|NULL", "1800|NULL|b"));
  EXPECT_THAT(session.Query("SELECT full_op_name, execution_time = 0.0003, runs FROM ascend_op_summary"),
              ElementsAre("a|1|1"));
  EXPECT_EQ(session.Lost("unmatched_task_ends"), 2);
  EXPECT_EQ(session.Lost("damaged_bytes"), 54);
}

TEST(Ascend, Point255EndsNoStepWhere65535Does) {
  const std::string trace = StepTrace({{70000, 1},
                                       {1, 10},
                                       {255, 12},
                                       {256, 13},
                                       {2, 20},
                                       {65535, 25},
                                       {70000, 26},
                                       {1, 28},
                                       {2, 40},
                                       {65535, 47},
                                       {255, 48},
                                       {0, 49},
                                       {1, 50}});
  ImportedSession session({ChunkSegment({MakeChunk("training_trace", trace)})});
  EXPECT_THAT(session.Query("SELECT ts, step_num, total, iteration_interval, fp_and_bp, tail FROM ascend_step"),
              ElementsAre("100|1|15|0|10|5", "250|2|22|3|12|7"));
  EXPECT_THAT(session.Query("SELECT count(*), max(step_num) FROM ascend_step_point"), ElementsAre("13|3"));
}

}  // namespace
}  // namespace fleetprof
