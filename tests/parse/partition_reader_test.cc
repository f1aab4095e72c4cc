#include "parse/worker/partition_reader.h"

#include <fmt/format.h>

#include <random>

#include "ingest/log/deletion_records.h"
#include "ingest/log/embedded/embedded_log.h"
#include "parse/retention/deletion_feed.h"
#include "parse/worker/importer.h"
#include "proto/hiprofiler/samplers.pb.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

// Drives a reader by hand over a list of records, with a real log for its entries and seals.
class PartitionReaderTest : public testing::Test, private LogConsumer::Listener {
 protected:
  // Record n holds one GPU sample of the value n.
  static std::vector<std::string> Session(const std::string& id, int records) {
    std::vector<std::string> segments(records);
    for (int n = 0; n < records; ++n) {
      segments[n] = MakeSegment("gpu-plugin",
                                Encode<hiprofiler::GpuData>(fmt::format("boottime_ms: {} utilisation: {}", n + 1, n)));
    }
    return MakeRecords(MakeSessionHeader(id), segments, 30);
  }

  void Append(const std::string& record) { ASSERT_OK(log_->Append(std::vector<OutgoingRecord>{{"", record}})); }

  // As after kill -9: open parts are gone, and reading goes on from the committed offset.
  void Restart() {
    consumer_.reset();
    reader_.reset();
    consumer_ = Unwrap(log_->Join(*this));
    ASSERT_OK(consumer_->Poll(0));
  }
  void SetUp() override { Restart(); }
  void Commit() { ASSERT_OK(consumer_->Commit(0, reader_->committable())); }
  void ReadWithoutSettling() {
    while (reader_->progress().next_offset() < Unwrap(log_->ReadEndOffsets())[0]) ASSERT_OK(consumer_->Poll(0));
  }
  void ReadAll() {
    ReadWithoutSettling();
    ASSERT_OK(reader_->Settle());
  }

  // A new owner, who knows only what the log says.
  std::unique_ptr<PartitionReader> Succeed(std::optional<Offset> committed, Offset oldest) {
    PartitionHistory& history = histories_.emplace_back(0, *log_, *store_);
    EXPECT_EQ(history.Refresh(), absl::OkStatus());
    auto reader = std::make_unique<PartitionReader>(0, *log_, *store_, history);
    EXPECT_EQ(reader->Start(committed, oldest), absl::OkStatus());
    return reader;
  }

  // "state: values" for each part.
  Rows Parts(const std::string& id) {
    pb::Selector selector;
    selector.set_session_id(id);
    Rows parts;
    const pb::PartList listed = Unwrap(store_->ListParts(selector));
    for (const pb::PartList::Entry& entry : listed.entries()) {
      const auto part = Unwrap(store_->ReadPart(PartKey(entry.part())));
      const Rows values = RowsOf(Unwrap(SessionEngine().Run(*part, "SELECT group_concat(value) FROM gpu_utilisation")));
      parts.push_back(pb::PartInfo::State_Name(entry.part().state()) + ": " + values[0]);
    }
    return parts;
  }

  // Of the parts that the store lists now.
  std::vector<OutgoingRecord> DeletionOf(const std::string& id, bool is_expiry) {
    pb::Selector selector;
    selector.set_session_id(id);
    std::vector<pb::PartInfo> parts;
    const pb::PartList listed = Unwrap(store_->ListParts(selector));
    for (const pb::PartList::Entry& entry : listed.entries()) parts.push_back(entry.part());
    std::vector<OutgoingRecord> records;
    AddDeletionRecords(parts, 1, is_expiry, records);
    return records;
  }

  size_t CountEntries() {
    size_t count = 0;
    Unwrap(log_->ReadEnded(0, 0, [&](const pb::EndedEntry& entry) {
      count += entry.has_mark() ? 0 : 1;
      return absl::OkStatus();
    }));
    return count;
  }

  ScratchDirectory directory_;
  std::unique_ptr<EmbeddedLog> log_ = Unwrap(OpenEmbeddedLog(directory_.path() / "log"));
  std::unique_ptr<Store> store_ = Unwrap(Store::Open(directory_.path() / "store", {}));
  std::deque<PartitionHistory> histories_;
  std::unique_ptr<PartitionReader> reader_;
  std::unique_ptr<LogConsumer> consumer_;
  pb::WorkerCounters counters_;

 private:
  absl::StatusOr<std::vector<Offset>> OnAssigned(std::span<const Assignment> assignments) override {
    reader_ = Succeed(assignments[0].committed, assignments[0].oldest);
    return std::vector{reader_->progress().next_offset()};
  }
  void OnRevoked() override {}
  absl::Status OnMessage(LogMessage message) override {
    if (message.is_erased) return reader_->Skip({0, message.offset, message.receipt_ns});
    const auto bytes = std::make_shared<const std::string>(std::move(message.bytes));
    absl::StatusOr<DecodedRecord> record = DecodeRecord(bytes);
    return reader_->Apply({0, message.offset, message.receipt_ns}, record, *bytes, counters_);
  }
};

TEST_F(PartitionReaderTest, ResendsAreDroppedAndLateRecordsAccepted) {
  const std::vector<std::string> records = Session("s", 4);
  for (const int n : {0, 0, 2, 0, 1, 3, 3, 1}) Append(records[n]);
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre("CLOSED: 0,2,1,3"));
  EXPECT_EQ(counters_.duplicate_records(), 4);
}

TEST_F(PartitionReaderTest, TheCommitStaysAtTheOldestOpenPart) {
  for (const std::string& record : {Session("done", 1)[0], Session("open", 2)[0], Session("later", 1)[0]})
    Append(record);
  ReadAll();
  EXPECT_EQ(reader_->committable(), 1);
  Append(Session("open", 2)[1]);
  ReadAll();
  EXPECT_EQ(reader_->committable(), 4);
}

TEST_F(PartitionReaderTest, AnEndedPartHoldsTheCommitBackUntilItIsSettled) {
  for (const char* id : {"a", "b", "a"}) Append(Session(id, 1)[0]);
  ReadWithoutSettling();
  EXPECT_EQ(reader_->committable(), 0);
  EXPECT_EQ(CountEntries(), 0);
  EXPECT_EQ(counters_.duplicate_records(), 1);
  Restart();
  ReadAll();
  EXPECT_EQ(reader_->committable(), 3);
  EXPECT_EQ(CountEntries(), 2);
  EXPECT_THAT(Parts("a"), ElementsAre("CLOSED: 0"));
}

TEST_F(PartitionReaderTest, ASealCountsOnlyIfNothingCameBeforeIt) {
  const std::vector<std::string> records = Session("s", 4);
  Append(records[0]);
  ReadAll();
  Append(records[1]);
  ASSERT_OK(reader_->SealStaleParts({.silence = 0}));
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre("OPEN: 0,1"));
  ASSERT_OK(reader_->SealStaleParts({.silence = 0}));
  for (const std::string& record : records) Append(record);
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre("SEALED: 0,1", "CLOSED: 2,3"));
}

TEST_F(PartitionReaderTest, AnOldPartIsSealedEvenWhileRecordsFlow) {
  const std::vector<std::string> records = Session("s", 3);
  Append(records[0]);
  ReadAll();
  ASSERT_OK(reader_->SealStaleParts({}));
  Append(records[1]);
  ASSERT_OK(reader_->SealStaleParts({.max_age = 0}));
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre("SEALED: 0,1"));
}

TEST_F(PartitionReaderTest, OffsetsThatTheLogDroppedAreRememberedByTheNextOwner) {
  Succeed(/*committed=*/3, /*oldest=*/8);
  Restart();
  ASSERT_EQ(reader_->progress().lost_size(), 1);
  EXPECT_EQ(reader_->progress().lost(0).ShortDebugString(), "begin: 3 end: 8");
  ASSERT_OK(histories_.back().AcknowledgeLosses());
  EXPECT_EQ(Succeed(3, 8)->progress().lost_size(), 0);
  EXPECT_EQ(Succeed(3, 9)->progress().lost_size(), 1);
}

TEST_F(PartitionReaderTest, WithoutACommittedOffsetTheLossStartsAfterTheLastEndedPart) {
  for (const std::string& record : Session("s", 2)) Append(record);
  ReadAll();
  const pb::PartitionProgress progress = Succeed(/*committed=*/std::nullopt, /*oldest=*/8)->progress();
  ASSERT_EQ(progress.lost_size(), 1);
  EXPECT_EQ(progress.lost(0).ShortDebugString(), "begin: 2 end: 8");
}

TEST_F(PartitionReaderTest, APartFromTheLogReplacesItsImportedCopy) {
  const std::vector<std::string> records = Session("s", 2);
  Pipeline pipeline(1);
  const auto source = [&](const auto& emit) {
    return emit(records[0]).ok() ? emit(records[1]) : absl::UnknownError("");
  };
  ASSERT_OK(ImportSession(source, *store_, pipeline).status());
  for (const std::string& record : records) Append(record);
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre("CLOSED: 0,1"));
  EXPECT_EQ(counters_.duplicate_records(), 0);
}

TEST_F(PartitionReaderTest, EachRecordCountsOnceThroughRandomResendsSealsAndRestarts) {
  constexpr int kRecords = 12;
  std::mt19937 random(1);
  std::vector<std::vector<std::string>> sessions(6);
  for (size_t i = 0; i < sessions.size(); ++i) sessions[i] = Session(std::to_string(i), kRecords);
  std::vector<int> sent(sessions.size());
  while (std::ranges::min(sent) < kRecords) {
    const size_t i = random() % sessions.size();
    switch (random() % 12) {
      case 0: Restart(); break;
      case 1: Commit(); break;
      case 2: ASSERT_OK(reader_->SealStaleParts({.silence = 0})); break;
      case 3: ReadAll(); break;
      case 4: ASSERT_OK(consumer_->Poll(0)); break;
      case 5: Append(sessions[i][random() % std::clamp(sent[i], 1, kRecords)]); break;
      default: Append(sessions[i][std::min(sent[i]++, kRecords - 1)]);
    }
  }
  ReadAll();
  size_t parts = 0;
  for (size_t i = 0; i < sessions.size(); ++i) {
    std::string values;
    for (const std::string& part : Parts(std::to_string(i))) {
      values += part.substr(part.find(' ') + 1) + ',';
      ++parts;
    }
    EXPECT_EQ(values, "0,1,2,3,4,5,6,7,8,9,10,11,");
  }
  EXPECT_GT(parts, sessions.size()) << "no seal took effect";
}

TEST_F(PartitionReaderTest, AnExpiryDoesNotCountIfTheSessionHasGoneOn) {
  const std::vector<std::string> records = Session("s", 2);
  Append(records[0]);
  ReadAll();
  ASSERT_OK(reader_->SealStaleParts({.silence = 0}));
  ReadAll();
  Append(records[1]);
  ASSERT_OK(log_->Append(DeletionOf("s", /*is_expiry=*/true)));
  for (int reads = 0; reads < 2; ++reads, Restart()) {
    ReadAll();
    EXPECT_THAT(Parts("s"), ElementsAre("SEALED: 0", "CLOSED: 1"));
  }
}

TEST_F(PartitionReaderTest, ASecondReplicasExpiryLeavesWhatWasSentAgainMeanwhile) {
  Append(Session("s", 1)[0]);
  ReadAll();
  const std::vector<OutgoingRecord> expiry = DeletionOf("s", /*is_expiry=*/true);
  ASSERT_OK(log_->Append(expiry));
  ReadAll();
  EXPECT_THAT(Parts("s"), ElementsAre());
  Append(Session("s", 1)[0]);
  ASSERT_OK(log_->Append(expiry));
  for (int reads = 0; reads < 2; ++reads, Restart()) {
    ReadAll();
    EXPECT_THAT(Parts("s"), ElementsAre("CLOSED: 0"));
  }
}

TEST_F(PartitionReaderTest, AnExpiryIsForgottenOnlyOnceTheLogHasDroppedIt) {
  for (const char* id : {"expired", "deleted"}) Append(Session(id, 1)[0]);
  ReadAll();
  ASSERT_OK(log_->Append(DeletionOf("expired", /*is_expiry=*/true)));
  ASSERT_OK(log_->Append(DeletionOf("deleted", /*is_expiry=*/false)));
  ReadAll();
  ASSERT_OK(ForgetOldExpiries(*log_, *store_, 0));
  EXPECT_EQ(CountEntries(), 4);
  Commit();
  ASSERT_OK(log_->Trim({.age = 1}));
  ASSERT_OK(ForgetOldExpiries(*log_, *store_, 60 * kMinute));
  EXPECT_EQ(CountEntries(), 4);
  ASSERT_OK(ForgetOldExpiries(*log_, *store_, 0));
  EXPECT_EQ(CountEntries(), 2);
  EXPECT_EQ(Unwrap(store_->catalog().DeletionsOf(SessionKey(MakeSessionHeader("expired")))).size(), 0);
  EXPECT_EQ(Unwrap(store_->catalog().DeletionsOf(SessionKey(MakeSessionHeader("deleted")))).size(), 1);
}

TEST_F(PartitionReaderTest, WhatIsLeftFollowsFromTheLogThroughRandomDeletionsSealsAndRestarts) {
  constexpr int kRecords = 5;
  std::mt19937 random(1);
  struct Model {
    std::string id;
    int next = 0;
    bool is_deleted = false;
    std::set<int> held;
  };
  std::vector<Model> sessions = {{"a"}, {"b"}, {"c"}};
  for (int step = 0; step < 400; ++step) {
    Model& session = sessions[random() % sessions.size()];
    switch (random() % 14) {
      case 0: Restart(); break;
      case 1: Commit(); break;
      case 2: ASSERT_OK(reader_->SealStaleParts({.silence = 0})); break;
      case 3: ASSERT_OK(consumer_->Poll(0)); break;
      case 4:
        // The reader may be behind, and then the deletion names too few parts.
        if (const auto deletion = DeletionOf(session.id, /*is_expiry=*/false); !deletion.empty()) {
          ASSERT_OK(log_->Append(deletion));
          session = {session.id, session.next, /*is_deleted=*/true};
        }
        break;
      case 6: ASSERT_OK(log_->EraseDeleted()); break;
      case 5: {
        ReadAll();
        std::string values;
        for (const std::string& part : Parts(session.id)) values += part.substr(part.find(' ') + 1) + ',';
        ASSERT_EQ(values, session.held.empty() ? "" : fmt::format("{},", fmt::join(session.held, ","))) << step;
        break;
      }
      default:
        Append(Session(session.id, kRecords)[session.next]);
        session.is_deleted &= session.next != 0;
        if (!session.is_deleted) session.held.insert(session.next);
        session.next = (session.next + 1) % kRecords;
    }
  }
  EXPECT_GT(counters_.deleted_sessions(), 10);
}

}  // namespace
}  // namespace fleetprof
