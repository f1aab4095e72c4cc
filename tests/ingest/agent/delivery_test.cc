#include <fstream>
#include <random>

#include "base/compression.h"
#include "base/files.h"
#include "ingest/delivery/session_sink.h"
#include "ingest/delivery/spool.h"
#include "proto/envelope.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

using Sequences = std::vector<uint64_t>;

// With `size` bytes that do not compress.
OutgoingRecord NumberedRecord(const std::string& session, uint64_t sequence, size_t size = 20) {
  pb::Record record;
  record.set_format_version(1);
  *record.mutable_session() = MakeSessionHeader(session);
  record.set_sequence(sequence);
  std::mt19937 random(sequence);
  std::generate_n(std::back_inserter(*record.add_segments()->mutable_data()), size, std::ref(random));
  return {session, record.SerializeAsString()};
}

Sequences DrainFlow(Spool& spool, Spool::Flow flow) {
  Sequences sequences;
  while (const std::optional<Spool::Batch> batch = spool.Peek(flow, 1000)) {
    for (const OutgoingRecord& record : batch->records) sequences.push_back(Unwrap(ParseRecord(record.bytes)).sequence);
    spool.Acknowledge(*batch);
  }
  return sequences;
}

class SpoolTest : public testing::Test {
 protected:
  std::unique_ptr<Spool> Open(uint64_t max_bytes = 1 << 20) { return Unwrap(Spool::Open(path(), max_bytes)); }
  std::filesystem::path path() const { return directory_.path() / "spool"; }
  std::filesystem::path first_file() const { return path() / "000000000001.spool"; }

  // Returns the file's size after each record.
  std::vector<size_t> WriteThree() {
    const auto spool = Open();
    std::vector<size_t> ends;
    for (const uint64_t sequence : {0, 1, 2}) {
      spool->Append(NumberedRecord("s", sequence));
      ends.push_back(std::filesystem::file_size(first_file()));
    }
    return ends;
  }

 private:
  ScratchDirectory directory_;
};

TEST_F(SpoolTest, KeepsRecordsUntilTheyAreAcknowledged) {
  const auto spool = Open();
  for (const uint64_t sequence : {0, 1}) spool->Append(NumberedRecord("old", sequence));
  spool->Append(NumberedRecord("new", 7));
  EXPECT_EQ(spool->Peek(Spool::Flow::kBacklog, 1)->records[0].bytes, NumberedRecord("old", 0).bytes);
  EXPECT_THAT(DrainFlow(*spool, Spool::Flow::kCurrent), ElementsAre(7));
  EXPECT_THAT(DrainFlow(*spool, Spool::Flow::kBacklog), ElementsAre(0, 1));
  EXPECT_TRUE(std::filesystem::is_empty(path()));
}

TEST_F(SpoolTest, APostponedSessionGoesAfterTheOthersAndKeepsItsOrder) {
  const auto spool = Open();
  // Each fills a file.
  for (const uint64_t sequence : {0, 1}) spool->Append(NumberedRecord("refused", sequence, 100'000));
  spool->Append(NumberedRecord("old", 5));
  spool->Append(NumberedRecord("new", 7));
  spool->Postpone(*spool->Peek(Spool::Flow::kBacklog, 1));
  EXPECT_THAT(DrainFlow(*spool, Spool::Flow::kBacklog), ElementsAre(5, 0, 1));
}

TEST_F(SpoolTest, AFileTornAtAnyByteGivesEachWholeRecord) {
  const std::vector<size_t> ends = WriteThree();
  const std::string whole = Unwrap(ReadFile(first_file()));
  for (size_t size = 0; size <= whole.size(); ++size) {
    ASSERT_OK(ReplaceFile(first_file(), whole.substr(0, size)));
    const auto spool = Open();
    Sequences expected(std::ranges::upper_bound(ends, size) - ends.begin());
    std::iota(expected.begin(), expected.end(), 0);
    ASSERT_EQ(DrainFlow(*spool, Spool::Flow::kBacklog), expected) << size;
    const bool is_clean = size == 0 || size == whole.find('\n') + 1 || std::ranges::binary_search(ends, size);
    ASSERT_EQ(spool->gap().records(), is_clean ? 0 : 1) << size;
    spool->ClearGap(spool->gap());
  }
}

TEST_F(SpoolTest, AFlippedByteCostsOneRecordAndIsReported) {
  const std::vector<size_t> ends = WriteThree();
  const std::string whole = Unwrap(ReadFile(first_file()));
  for (size_t at = ends[0]; at < ends[1]; ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    ASSERT_OK(ReplaceFile(first_file(), damaged));
    const auto spool = Open();
    ASSERT_THAT(DrainFlow(*spool, Spool::Flow::kBacklog), ElementsAre(0, 2)) << at;
    ASSERT_EQ(spool->gap().records(), 1);
    spool->ClearGap(spool->gap());
  }
}

TEST_F(SpoolTest, RecordsThatHardlyDifferTakeLittleRoomAndDamageToOneIsBounded) {
  constexpr int kRecords = 90;
  std::vector<std::string> written;
  auto spool = Open(100 << 20);
  pb::Record record;
  ASSERT_TRUE(record.ParseFromString(NumberedRecord("s", 0, 20'000).bytes));
  for (int sequence = 0; sequence < kRecords; ++sequence) {
    record.set_sequence(sequence);
    record.mutable_segments(0)->mutable_data()->at(size_t{100} * sequence) ^= 1;
    spool->Append({"s", written.emplace_back(record.SerializeAsString())});
  }
  std::string whole = Unwrap(ReadFile(first_file()));
  EXPECT_LT(whole.size(), kRecords * 20'000 / 20);
  // One at a time, so that bases are acknowledged before those that need them.
  for (const std::string& expected : written) {
    const Spool::Batch batch = *spool->Peek(Spool::Flow::kCurrent, 1);
    ASSERT_EQ(batch.records.at(0).bytes, expected);
    spool->Acknowledge(batch);
  }
  spool.reset();
  whole[1000] ^= 1;
  ASSERT_OK(ReplaceFile(first_file(), whole));
  spool = Open(100 << 20);
  const Sequences kept = DrainFlow(*spool, Spool::Flow::kBacklog);
  EXPECT_EQ(kept.size(), 60);
  EXPECT_EQ(kept.front(), 30);
  EXPECT_EQ(spool->gap().records(), 30);
}

TEST_F(SpoolTest, WhenFullItDropsTheOldestAndRemembersTheGap) {
  constexpr uint64_t kMaxBytes = 100'000;
  auto spool = Open(kMaxBytes);
  const Nanos start = UnixNow();
  for (uint64_t sequence = 0; sequence < 300; ++sequence) {
    spool->Append(NumberedRecord("s", sequence, 1000));
    ASSERT_LE(DirectorySize(path()), kMaxBytes + 100);  // And the gap's own file.
  }
  spool.reset();
  spool = Open(kMaxBytes);
  const Sequences kept = DrainFlow(*spool, Spool::Flow::kBacklog);
  EXPECT_GT(kept.size(), 70);
  EXPECT_EQ(kept.back(), 299);
  EXPECT_EQ(kept.front(), 300 - kept.size());
  EXPECT_EQ(spool->gap().records(), kept.front());
  EXPECT_TRUE(start <= spool->gap().from_ns() && spool->gap().from_ns() < spool->gap().to_ns());
}

TEST_F(SpoolTest, RecordsStillGetThroughWhileTheDiskRefuses) {
  const auto spool = Open(100 << 20);
  std::filesystem::remove(path());
  for (uint64_t sequence = 0; sequence < 100; ++sequence) spool->Append(NumberedRecord("s", sequence, 100'000));
  const Sequences kept = DrainFlow(*spool, Spool::Flow::kCurrent);
  EXPECT_THAT(kept.size(), testing::AllOf(testing::Gt(30), testing::Le(41)));  // 4 MiB hold 41.
  EXPECT_EQ(kept.back(), 99);
  EXPECT_EQ(spool->gap().records() + kept.size(), 100);
}

TEST_F(SpoolTest, RefusesASecondUserAndANewerFormat) {
  auto spool = Open();
  EXPECT_THAT(MessageOf(Spool::Open(path(), 1000).status()), HasSubstr("another process"));
  spool.reset();
  ASSERT_OK(ReplaceFile(first_file(), "fleetprof-spool 3 s\nwhatever"));
  EXPECT_THAT(MessageOf(Spool::Open(path(), 1000).status()), HasSubstr("format 3"));
  EXPECT_EQ(Unwrap(ReadFile(first_file())), "fleetprof-spool 3 s\nwhatever");
}

TEST(Compression, RefusesWhatIsCutOrUnpacksTooFar) {
  const std::string packed = CompressRecords(std::string(100'000, 'x'));
  EXPECT_EQ(Unwrap(DecompressRecords(packed + packed, 200'000)), std::string(200'000, 'x'));
  EXPECT_TRUE(absl::IsResourceExhausted(DecompressRecords(packed, 99'999).status()));
  for (size_t size = 0; size < packed.size(); ++size)
    EXPECT_TRUE(absl::IsInvalidArgument(DecompressRecords(packed.substr(0, size), 100'000).status())) << size;
}

class SessionSinkTest : public testing::Test {
 protected:
  SessionSinkTest() {
    Advance(100 * kSecond, 1'700'000'000 * kSecond);
    SessionOptions options{
        .header = MakeSessionHeader("a/b@c"), .max_bytes = 1000, .read_clocks = [this] { return clocks_; }};
    sink_ = Unwrap(SessionSink::Open(options, [this](const OutgoingRecord& record) {
      EXPECT_TRUE(records_.emplace_back().ParseFromString(record.bytes));
      return absl::OkStatus();
    }));
  }
  void Advance(Nanos boot, Nanos wall) {
    clocks_.set_boottime(clocks_.boottime() + boot);
    clocks_.set_realtime(clocks_.realtime() + wall);
  }

  pb::ClockSnapshot clocks_;
  std::vector<pb::Record> records_;
  std::unique_ptr<SessionSink> sink_;
};

TEST_F(SessionSinkTest, RollsAfterFifteenMinutesOrItsBytes) {
  Advance(899 * kSecond, 899 * kSecond);
  EXPECT_FALSE(sink_->WantsRoll());
  Advance(kSecond, kSecond);
  EXPECT_TRUE(sink_->WantsRoll());
  ASSERT_OK(sink_->Roll());
  ASSERT_OK(sink_->Add({"p", std::string(900, 'x')}));
  EXPECT_FALSE(sink_->WantsRoll());
  ASSERT_OK(sink_->Add({"p", std::string(100, 'x')}));
  EXPECT_TRUE(sink_->WantsRoll());
}

TEST_F(SessionSinkTest, AClockStepStartsASessionWithTheNewTime) {
  ASSERT_OK(sink_->Add({"p", "before", 101 * kSecond}));
  Advance(2 * kSecond, -3600 * kSecond);
  ASSERT_TRUE(sink_->WantsRoll());
  ASSERT_OK(sink_->Roll());
  ASSERT_OK(sink_->Add({"p", "after", 103 * kSecond}));
  ASSERT_OK(sink_->Close());
  ASSERT_EQ(records_.size(), 2);
  EXPECT_TRUE(records_[0].close() && records_[1].close());
  EXPECT_THAT(records_[0].session().id(), testing::StartsWith("a-b-c-20231114-221320-"));
  EXPECT_THAT(records_[1].session().id(), testing::StartsWith("a-b-c-20231114-211320-"));
  EXPECT_EQ(Unwrap(ParseEnvelope(records_[0].segments(0).data())).time, 1'700'000'001 * kSecond);
  EXPECT_EQ(Unwrap(ParseEnvelope(records_[1].segments(0).data())).time, (1'700'000'001 - 3600) * kSecond);
}

}  // namespace
}  // namespace fleetprof
