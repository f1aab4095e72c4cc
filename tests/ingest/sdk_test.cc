#include <sys/wait.h>

#include <thread>

#include "ingest/capture/capture.h"
#include "ingest/sdk/descriptor_lines.h"
#include "ingest/sdk/descriptor_streams.h"
#include "ingest/sdk/event_ring.h"
#include "tests/support/fixtures.h"

namespace fleetprof::sdk {
namespace {

class SdkTest : public testing::Test {
 protected:
  Options ToFile(const std::string& name = "run") const {
    Options options;
    options.file = directory_.path() / name;
    return options;
  }

  std::unique_ptr<ImportedSession> Import(const std::string& name = "run") const {
    std::vector<std::string> records;
    const auto keep = [&](std::string record) {
      records.push_back(std::move(record));
      return absl::OkStatus();
    };
    Unwrap(Unwrap(Capture::Open({.files = {ToFile(name).file}})).Pack(MakeSessionHeader("s"), keep, [](uint64_t) {}));
    return std::make_unique<ImportedSession>(records, StoreOptions());
  }

  Session session_;

 private:
  ScratchDirectory directory_;
};

TEST_F(SdkTest, ValuesKeepTheirPrecision) {
  const Counter whole("whole", "bytes");
  whole.Set(1);
  ASSERT_TRUE(session_.Start(ToFile()).ok());
  for (const int64_t value : {INT64_MAX, INT64_MIN, (int64_t{1} << 53) + 1}) whole.Set(value);
  for (const double value : {0.1, 4.9e-324, std::nan("")}) RealCounter("real").Set(value);
  Slice("span").Record(1000, 1250, INT64_MAX);
  Slice("backwards").Record(2, 1);
  ASSERT_TRUE(session_.Stop().ok());
  whole.Set(2);
  const auto imported = Import();
  EXPECT_THAT(imported->Query("SELECT value, unit FROM app_counter WHERE name = 'whole'"),
              ElementsAre("9223372036854775807|bytes", "-9223372036854775808|bytes", "9007199254740993|bytes"));
  EXPECT_THAT(
      imported->Query("SELECT value = 0.1, value > 0 FROM counter_table JOIN gpu_counter_object USING (counter_id) "
                      "WHERE counter_name = 'real'"),
      ElementsAre("1|1", "0|1"));
  EXPECT_THAT(imported->Query("SELECT ts, dur, name, value FROM app_slice"),
              ElementsAre("1000|250|span|9223372036854775807"));
  EXPECT_EQ(imported->Lost("invalid_samples"), 2);
}

TEST_F(SdkTest, EachEventOfEachThreadIsStoredOrCountedAsDropped) {
  Options options = ToFile();
  options.buffer_events = 64;
  ASSERT_TRUE(session_.Start(options).ok());
  const uint64_t dropped_before = Dropped();
  for (int wave = 0; wave < 3; ++wave) {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        static const Slice slice("work");
        for (int i = 0; i < 5000; ++i) const ScopedSlice scope(slice, gettid());
      });
    }
    ASSERT_TRUE(session_.Flush().ok());
  }
  ASSERT_TRUE(session_.Stop().ok());
  const auto imported = Import();
  const uint64_t dropped = imported->Lost("app_dropped_events");
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(dropped, Dropped() - dropped_before);
  EXPECT_THAT(imported->Query(
                  "SELECT count(*), count(DISTINCT tid), sum(value != tid) FROM app_slice JOIN thread USING (itid)"),
              ElementsAre(fmt::format("{}|12|0", 60'000 - dropped)));
}

TEST(EventRing, DropsOnlyWhatDoesNotFit) {
  EventRing ring(4);
  std::vector<int64_t> drained;
  for (int64_t value = 0; value < 12; ++value) {
    ring.Add({.value = value});
    if (value % 6 == 5) ring.Drain([&](const Event& event) { drained.push_back(event.value); });
  }
  EXPECT_THAT(drained, ElementsAre(0, 1, 2, 3, 6, 7, 8, 9));
  EXPECT_EQ(ring.dropped(), 4);
}

TEST_F(SdkTest, AForkedChildRecordsNothingUntilItStartsItsOwn) {
  const Counter counter("forked");
  ASSERT_TRUE(session_.Start(ToFile()).ok());
  EXPECT_EQ(Session().Start(ToFile("second")).message, "a session is already running");
  counter.Set(1);
  const pid_t child = fork();
  if (child == 0) {
    counter.Set(2);
    const bool started = !session_.Flush().ok() && session_.Start(ToFile("child")).ok();
    counter.Set(3);
    _exit(started && session_.Stop().ok() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
  ASSERT_TRUE(session_.Stop().ok());
  const std::string query = "SELECT value, pid FROM app_counter JOIN process_identity USING (ipid)";
  EXPECT_THAT(Import()->Query(query), ElementsAre(fmt::format("1|{}", getpid())));
  EXPECT_THAT(Import("child")->Query(query), ElementsAre(fmt::format("3|{}", child)));
}

TEST_F(SdkTest, StopMayComeWhileOtherThreadsReport) {
  ASSERT_TRUE(session_.Start(ToFile()).ok());
  std::atomic<int> reported = 0;
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        while (session_.Report(0, "tag", {TextDescriptor{"x"}}).ok()) ++reported;
      });
    }
    while (reported < 100) std::this_thread::yield();
    ASSERT_TRUE(session_.Stop().ok());
  }
  EXPECT_THAT(Import()->Query("SELECT count(*) FROM desc_line"), ElementsAre(std::to_string(reported)));
}

TEST(DescriptorLines, AreMindSporesAndEachIsCutByItself) {
  const GraphDescriptor graph{"Default/Cast-op6", "Cast", {{"FracZ", 40, {32, 3}}, {"ND", 31, {}}}, {{"ND", 39, {7}}}};
  const pb::AscendData data = Unwrap(MakeChunks(
      3, "tag",
      {TaskDescriptor{"a", 32, 1, 0}, graph, TextDescriptor{std::string(2048, 'x')}, PointDescriptor{2, "b"}}));
  std::vector<std::string> chunks;
  for (const pb::AscendData::Chunk& chunk : data.chunks()) chunks.push_back(chunk.data());
  EXPECT_THAT(chunks,
              ElementsAre("a 32 1 0\n",
                          R"(op_name:Default/Cast-op6 op_type:Cast input_id:0 input_format:FracZ input_data_type:40 )"
                          R"(input_shape:"32,3" input_id:1 input_format:ND input_data_type:31 input_shape:"" )"
                          R"(output_id:0 output_format:ND output_data_type:39 output_shape:"7")"
                          "\n",
                          std::string(1024, 'x'), std::string(1024, 'x'), "\n", "2 b\n"));
}

TEST(DescriptorStreams, ANewSessionGetsTheModelAgainButNoNotes) {
  std::string sent;
  DescriptorStreams streams(0, [&](const std::string& payload) {
    pb::AscendData data;
    ASSERT_TRUE(data.ParseFromString(payload));
    for (const pb::AscendData::Chunk& chunk : data.chunks()) sent += chunk.data();
  });
  const pb::AscendData point = Unwrap(MakeChunks(0, kPointTag, {PointDescriptor{2, "b"}}));
  streams.Add(Unwrap(MakeChunks(0, kTaskTag, {TaskDescriptor{"a", 32, 1, 0}})));
  streams.Add(point);
  streams.Add(Unwrap(MakeChunks(0, "notes", {TextDescriptor{"x"}})));
  streams.RepeatIfDue();
  EXPECT_EQ(std::exchange(sent, ""), "a 32 1 0\n2 b\nx\n");
  for (const bool is_reported_again : {false, true}) {
    streams.NoteNewSession();
    is_reported_again ? streams.Add(point) : streams.RepeatIfDue();
    EXPECT_EQ(std::exchange(sent, ""), "a 32 1 0\n2 b\n");
  }
}

TEST_F(SdkTest, ARefusedReportSendsNothing) {
  const std::vector<Descriptor> good = {PointDescriptor{1, "a"}};
  EXPECT_THAT(session_.Report(0, "tag", good).message, HasSubstr("not running"));
  ASSERT_TRUE(session_.Start(ToFile()).ok());
  const Status too_long = session_.Report(0, std::string(64, 't'), good);
  EXPECT_EQ(too_long.code, Status::Code::kInvalid);
  EXPECT_EQ(too_long.message, "the tag has 64 bytes; use 1 to 63");
  EXPECT_THAT(session_.Report(0, "tag", {good[0], TaskDescriptor{"a b"}}).message,
              HasSubstr("descriptor 1: its op_name 'a b'"));
  EXPECT_FALSE(session_.Report(0, "tag", {TextDescriptor{"two\nlines"}}).ok());
  EXPECT_THAT(session_.Report(0, kTaskTag, good).message, HasSubstr("not of the kind"));
  EXPECT_THAT(session_.Report(0, "tag", {TextDescriptor{std::string(2 << 20, 'x')}}).message, HasSubstr("has over"));
  for (const size_t lines : {1000, 1}) ASSERT_TRUE(session_.Report(0, std::string(63, 't'), {lines, good[0]}).ok());
  ASSERT_TRUE(session_.Stop().ok());
  const auto imported = Import();
  EXPECT_THAT(imported->Query("SELECT count(*), text, state FROM desc_line GROUP BY 2, 3"),
              ElementsAre("1001|1 a|whole"));
  EXPECT_EQ(imported->Lost("stream_gaps"), 0);
}

TEST_F(SdkTest, AReportThatTheLogHasNotTakenIsAnError) {
  Options options;
  options.url = "http://127.0.0.1:1";
  options.timeout_ms = 300;
  ASSERT_TRUE(session_.Start(options).ok());
  const Status reported = session_.Report(0, "tag", {TextDescriptor{"x"}});
  EXPECT_EQ(reported.code, Status::Code::kDelayed);
  EXPECT_THAT(reported.message, HasSubstr("no answer from http://127.0.0.1:1"));
  EXPECT_EQ(session_.Stop().code, Status::Code::kFailed);
  options.file = "/no/such/file";
  EXPECT_THAT(session_.Start(options).message, HasSubstr("only one of"));
  options.url.clear();
  EXPECT_THAT(session_.Start(options).message, HasSubstr("cannot create /no/such/file"));
}

}  // namespace
}  // namespace fleetprof::sdk
