#include <random>

#include "store/catalog/devices.h"
#include "store/catalog/keys.h"
#include "store/read/column_reader.h"
#include "store/read/track_reader.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

const Table& EventTable() {
  static const Table table("event", "", {Column::Time(), Column::Int("dur", ""), Column::Symbol("name", "")});
  return table;
}

class StoreTest : public testing::Test {
 protected:
  void Reopen(const StoreOptions& options = {}) {
    store_.reset();
    store_ = Unwrap(Store::Open(directory_.path(), options));
  }
  void SetUp() override { Reopen(); }

  std::shared_ptr<PartWriter> Begin(const std::string& id, Cell dur = 0, const std::string& device = "phone") {
    pb::PartInfo info;
    *info.mutable_session() = MakeSessionHeader(id, device);
    info.add_sequences();
    info.set_start_ns(dur);
    info.set_end_ns(dur + 10);
    std::shared_ptr<PartWriter> writer = Unwrap(store_->BeginPart(info));
    writer->table(EventTable()).Append(0, dur, Symbol{});
    return writer;
  }
  std::string Finish(const std::shared_ptr<PartWriter>& writer) {
    return PartKey(Unwrap(store_->FinishPart(*writer, pb::PartInfo::CLOSED)));
  }

  static std::vector<Cell> Durs(PartReader& part) {
    ColumnReader column(part, EventTable(), "dur");
    std::vector<Cell> cells(part.table(EventTable()).rows());
    for (size_t row = 0; row < cells.size(); ++row) cells[row] = column.Number(static_cast<RowId>(row));
    EXPECT_EQ(column.status(), absl::OkStatus());
    return cells;
  }

  // Closes the store.
  size_t CountStoredColumns() {
    store_.reset();
    size_t count = 0;
    EXPECT_TRUE(
        Unwrap(Database::Open(directory_.path(), true))->Scan("c", "", [&](auto, auto) { return ++count != 0; }).ok());
    return count;
  }

  ScratchDirectory directory_;
  std::unique_ptr<Store> store_;
};

TEST_F(StoreTest, EverySnapshotKeepsItsRowsThroughLaterAppendsPatchesAndFlushes) {
  std::mt19937 random(1);
  std::shared_ptr<PartWriter> writer = Begin("s");
  TableWriter& table = writer->table(EventTable());
  std::vector<Cell> model = {0};
  std::vector<std::pair<std::unique_ptr<PartReader>, std::vector<Cell>>> snapshots;
  for (Cell step = 0; step < 3000; ++step) {
    const uint32_t draw = random() % 100;
    if (draw < 50) {
      EXPECT_EQ(table.Append(step, kNull, Symbol{}), std::ssize(model));
      model.push_back(kNull);
    } else if (draw < 96) {
      const size_t row = random() % model.size();
      table.Set(static_cast<RowId>(row), 1, model[row] = step);
    } else if (draw < 98) {
      writer->Flush();
    } else {
      snapshots.emplace_back(Unwrap(store_->ReadPart(writer->key())), model);
    }
  }
  const std::string key = Finish(writer);
  for (const auto& [part, expected] : snapshots) ASSERT_EQ(Durs(*part), expected);
  snapshots.clear();
  writer.reset();
  Reopen();
  EXPECT_EQ(Durs(*Unwrap(store_->ReadPart(key))), model);
}

TEST_F(StoreTest, TracksKeepEverySampleInOrder) {
  std::mt19937 random(2);
  const std::shared_ptr<PartWriter> writer = Begin("s");
  TrackGroup& group = writer->NewGroup(TrackGroup::Kind::kSnapshots);
  std::vector<TrackSlot> slots(5);
  for (TrackSlot& slot : slots) slot = writer->DefineTrack(group, {"t"});
  std::vector<std::vector<std::pair<Nanos, int64_t>>> model(slots.size());
  for (Nanos frame = 0; frame < 2000; ++frame) {
    if (random() % 200 == 0) writer->Flush();
    group.BeginFrame(frame / 2);
    for (uint32_t n = random() % 7; n > 0; --n) {
      const size_t track = random() % slots.size();
      const int64_t value = random() % 50 == 0 ? INT64_MIN : static_cast<int64_t>(random() % 2);
      group.Add(slots[track], value);
      model[track].emplace_back(frame / 2, value);
    }
  }
  const std::unique_ptr<PartReader> part = Unwrap(store_->ReadPart(writer->key()));
  for (const TrackInfo& track : Unwrap(ListTracks(*part))) {
    const TrackReader reader(*part, track);
    std::vector<Sample> samples;
    for (size_t chunk = 0; chunk < reader.chunks(); ++chunk) {
      ASSERT_OK(reader.Read(chunk, samples));
    }
    const auto& expected = model[track.id];
    ASSERT_EQ(samples.size(), expected.size());
    for (size_t i = 0; i < samples.size(); ++i) ASSERT_EQ(std::pair(samples[i].time, samples[i].value), expected[i]);
  }
}

TEST_F(StoreTest, AFinishedCopyStaysUntilItsSuccessorIsFinishedAndItsReadersAreDone) {
  const std::string key = Finish(Begin("s", 1));
  std::unique_ptr<PartReader> old_reader = Unwrap(store_->ReadPart(key));
  {
    const std::shared_ptr<PartWriter> successor = Begin("s", 2);
    EXPECT_THAT(Durs(*Unwrap(store_->ReadPart(key))), ElementsAre(1));
    Finish(successor);
  }
  EXPECT_THAT(Durs(*Unwrap(store_->ReadPart(key))), ElementsAre(2));
  EXPECT_EQ(ColumnReader(*old_reader, EventTable(), "ts").Number(0), 0);
  old_reader.reset();
  EXPECT_EQ(CountStoredColumns(), 4) << "one copy of event's three columns, and of data_dict's one";
}

TEST_F(StoreTest, APartThatWasNeverFinishedIsErasedAtTheNextStart) {
  Begin("s")->Flush();
  EXPECT_EQ(CountStoredColumns(), 4);
  Reopen();
  EXPECT_THAT(Unwrap(store_->ListParts({})).entries(), IsEmpty());
  EXPECT_EQ(CountStoredColumns(), 0);
}

TEST_F(StoreTest, ManyOpenPartsStayWithinTheBudgetAndLoseNothing) {
  constexpr size_t kBudget = size_t{1} << 20;
  Reopen({.memory_budget_bytes = kBudget});
  std::vector<std::shared_ptr<PartWriter>> writers(20);
  for (size_t i = 0; i < writers.size(); ++i) writers[i] = Begin(std::to_string(i));
  for (size_t turn = 0; turn < 400; ++turn) {
    PartWriter& writer = *writers[turn % writers.size()];
    for (int row = 0; row < 500; ++row) writer.table(EventTable()).Append(row, row, Symbol{});
    ASSERT_OK(store_->Account(writer));
    size_t held = 0;
    for (const auto& open : writers) held += open->head_bytes();
    ASSERT_LE(held, kBudget);
  }
  for (const auto& writer : writers) EXPECT_EQ(Durs(*Unwrap(store_->ReadPart(writer->key()))).size(), 10'001);
}

TEST_F(StoreTest, ListsByDeviceTimeAndPage) {
  Finish(Begin("a", 100));
  Finish(Begin("ab", -100, "tablet"));
  const std::shared_ptr<PartWriter> open = Begin("b", 200);
  Finish(Begin("c", 300));
  const auto list = [&](const std::string& selector_text) {
    pb::Selector selector;
    selector.ParseFromString(Encode<pb::Selector>(selector_text));
    std::string ids;
    const pb::PartList listed = Unwrap(store_->ListParts(selector));
    for (const pb::PartList::Entry& entry : listed.entries()) ids += entry.part().session().id() + ' ';
    return ids;
  };
  EXPECT_EQ(list(""), "a ab b c ");
  EXPECT_EQ(list("session_id: 'a'"), "a ");
  EXPECT_EQ(list("device: 'phone' from_ns: 110 to_ns: 299"), "a b ");
  EXPECT_EQ(list("device: 'tablet' from_ns: -95"), "ab ");
  EXPECT_EQ(list("after_id: 'a' after_instance: '1' limit: 2"), "ab b ");
  EXPECT_EQ(list("device: 'phone' after_id: 'a' after_instance: '1' limit: 2"), "b c ");
}

TEST_F(StoreTest, APartThatIsDeletedWhileItIsRebuiltAndReadDoesNotComeBack) {
  const std::string key = Finish(Begin("s", 7));
  std::shared_ptr<PartWriter> rebuilt = Begin("s", 8);
  std::unique_ptr<PartReader> reader = Unwrap(store_->ReadPart(key));
  pb::DeletionEntry deletion;
  *deletion.mutable_session() = reader->info().session();
  deletion.add_parts(key);
  ASSERT_OK(store_->ApplyDeletion(deletion));
  Finish(std::exchange(rebuilt, nullptr));
  ASSERT_OK(store_->NoteEnded(reader->info()));
  ASSERT_OK(store_->ReclaimSpace());
  EXPECT_EQ(Unwrap(store_->ListParts({})).entries_size(), 0);
  EXPECT_EQ(Unwrap(store_->ListDevices({})).devices_size(), 0);
  EXPECT_THAT(Durs(*reader), ElementsAre(7));
  reader.reset();
  EXPECT_EQ(CountStoredColumns(), 0);
}

TEST(Devices, TheMoreCurrentGaugesWinUntilTheyExpire) {
  const auto seen = [](Nanos sampled, Nanos current) {
    pb::DeviceInfo device;
    device.add_gauge_sets()->set_sampled_ns(sampled);
    device.mutable_gauge_sets(0)->set_current_ns(current);
    return device;
  };
  pb::DeviceInfo device = seen(50, kMinute);
  MergeDevice(seen(90, 0), device);
  EXPECT_EQ(device.gauge_sets(0).sampled_ns(), 50);
  MergeDevice(seen(30, 6 * kMinute), device);
  DropGaugesBefore(5 * kMinute, device);
  EXPECT_EQ(device.gauge_sets(0).sampled_ns(), 30);
  DropGaugesBefore(7 * kMinute, device);
  EXPECT_THAT(device.gauge_sets(), IsEmpty());
}

TEST(Devices, ABacklogIsOldButAWrongClockIsNot) {
  // In seconds; the last record is received at 10,000.
  const auto last_sample = [](int64_t start, int64_t end, int64_t first_receipt) {
    pb::PartInfo part;
    part.set_anchor(pb::PartInfo::SNAPSHOT);
    part.set_start_ns(start * kSecond);
    part.set_end_ns(end * kSecond);
    part.set_first_receipt_ns(first_receipt * kSecond);
    part.set_last_receipt_ns(10'000 * kSecond);
    return OnLogClock(part, part.end_ns()) / kSecond;
  };
  EXPECT_EQ(last_sample(9'999, 9'999, 10'000), 9'999) << "a new session";
  EXPECT_EQ(last_sample(1'000, 1'600, 9'995), 1'600) << "a backlog";
  EXPECT_EQ(last_sample(9'000, 9'500, 9'000), 9'500) << "catching up after an outage";
  EXPECT_EQ(last_sample(1'000, 1'600, 9'400), 10'000) << "live, with a slow clock";
  EXPECT_EQ(last_sample(50'000, 50'600, 9'400), 10'000) << "live, with a fast clock";
  EXPECT_EQ(last_sample(50'000, 50'600, 9'999), 0) << "a file from the future";
}

}  // namespace
}  // namespace fleetprof
