#include "ingest/log/embedded/embedded_log.h"

#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <numeric>

#include "base/files.h"
#include "ingest/log/embedded/eraser.h"
#include "ingest/log/embedded/log_database.h"
#include "ingest/log/log_page.h"

namespace fleetprof {
namespace {

constexpr Partition kOnlyPartition = 0;
// Each trim rewrites a file.
constexpr Nanos kLeastTrimInterval = 3 * kSecond;
constexpr Nanos kPauseAfterFailedTrim = 15 * kSecond;

// The first offset from `low` to `high` for which `holds` is true, which it then stays; or `high`.
absl::StatusOr<Offset> FindFirst(Offset low, Offset high, const std::function<absl::StatusOr<bool>(Offset)>& holds) {
  while (low < high) {
    const Offset middle = std::midpoint(low, high);
    FP_ASSIGN_OR_RETURN(const bool is_past, holds(middle));
    (is_past ? high : low) = is_past ? middle : middle + 1;
  }
  return low;
}

class RocksLog final : public EmbeddedLog {
 public:
  explicit RocksLog(std::unique_ptr<LogDatabase> database) : database_(std::move(database)) {}

  absl::Status Load() {
    for (const auto& [key, offset] : {std::pair(log_keys::kOldest, &oldest_), std::pair(log_keys::kEnd, &end_),
                                      std::pair(log_keys::kEntries, &entries_end_)}) {
      FP_ASSIGN_OR_RETURN(const std::optional<Offset> stored, database_->GetOffset(key));
      *offset = stored.value_or(0);
    }
    return absl::OkStatus();
  }

  bool WasCutOff() const { return database_->had_damaged_tail() || database_->NotedEnd() > end_; }

  absl::Status RecordCutOff() {
    LogWarning(fmt::format("the embedded log was damaged, and has lost whatever it had from offset {} on", end_));
    pb::EndedEntry entry;
    entry.mutable_lost()->set_begin(end_);
    entry.mutable_lost()->set_end(end_);
    entry.mutable_lost()->set_damaged_ns(UnixNow());
    FP_RETURN_IF_ERROR(AppendEnded(kOnlyPartition, NameOfLoss(entry.lost()), entry));
    database_->NoteEnd(end_);
    return absl::OkStatus();
  }

  // Those that arrive during a sync share the next, which one of them makes.
  absl::Status Append(std::span<const OutgoingRecord> records) override {
    Appender own{records};
    std::unique_lock lock(appenders_mutex_);
    appenders_.push_back(&own);
    appended_.wait(lock, [&] { return own.outcome || !is_appending_; });
    if (own.outcome) return *own.outcome;
    is_appending_ = true;
    const std::vector<Appender*> group = std::exchange(appenders_, {});
    lock.unlock();
    absl::Status outcome = Write(group);
    lock.lock();
    for (Appender* appender : group) appender->outcome = outcome;
    is_appending_ = false;
    appended_.notify_all();
    return outcome;
  }

  absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) override {
    return std::make_unique<Consumer>(*this, listener);
  }

  absl::StatusOr<EndOffsets> ReadEndOffsets() override { return EndOffsets{{kOnlyPartition, bounds().second}}; }

  absl::StatusOr<std::map<Partition, Offset>> FindFirstAfter(const std::map<Partition, Nanos>& times) override {
    std::map<Partition, Offset> found;
    if (!times.contains(kOnlyPartition)) return found;
    const auto [oldest, end] = bounds();
    FP_ASSIGN_OR_RETURN(const Offset first, FindFirstAfter(times.at(kOnlyPartition), oldest, end));
    if (first < end) found[kOnlyPartition] = first;
    return found;
  }

  absl::Status Erase(Partition /*partition*/, std::span<const Offset> offsets) override {
    return eraser_.Erase(offsets);
  }
  absl::Status EraseDeleted() override { return eraser_.EraseDeleted(); }

  absl::Status AppendEntries(Partition /*partition*/, std::span<const NamedEntry> entries) override {
    const std::lock_guard lock(write_mutex_);
    rocksdb::WriteBatch batch;
    std::map<std::string_view, Offset> numbers;
    Offset end = entries_end_;
    for (const auto& [name, entry] : entries) {
      FP_RETURN_IF_ERROR(RemoveEntry(name, batch));
      if (const auto [earlier, is_new] = numbers.try_emplace(name, end); !is_new)
        FP_CHECK(batch.Delete(database_->entries(), log_keys::Entry(std::exchange(earlier->second, end))).ok());
      FP_CHECK(batch.Put(database_->entries(), log_keys::Entry(end), entry.SerializeAsString()).ok());
      FP_CHECK(batch.Put(database_->entries(), log_keys::EntryName(name), log_keys::Entry(end++)).ok());
    }
    FP_CHECK(batch.Put(log_keys::kEntries, BigEndian(end)).ok());
    FP_RETURN_IF_ERROR(database_->Write(batch));
    entries_end_ = end;
    return absl::OkStatus();
  }

  absl::Status RemoveEnded(Partition /*partition*/, std::span<const std::string> names) override {
    const std::lock_guard lock(write_mutex_);
    rocksdb::WriteBatch batch;
    for (const std::string& name : names) FP_RETURN_IF_ERROR(RemoveEntry(name, batch));
    return database_->Write(batch);
  }

  absl::StatusOr<Offset> ReadEnded(Partition /*partition*/, Offset from, const EndedVisitor& visit) override {
    std::unique_lock lock(write_mutex_);
    const Offset end = entries_end_;
    lock.unlock();
    if (from == end) return end;
    const std::unique_ptr<rocksdb::Iterator> it(database_->db().NewIterator({}, database_->entries()));
    // A cursor past the end is from another log.
    for (it->Seek(log_keys::Entry(from > end ? 0 : from)); it->Valid() && it->key().starts_with(log_keys::kEntryPrefix);
         it->Next()) {
      pb::EndedEntry entry;
      if (!entry.ParseFromString(it->value().ToString()))
        return absl::DataLossError("embedded log: an ended entry is damaged");
      FP_RETURN_IF_ERROR(visit(entry));
    }
    FP_RETURN_IF_ERROR(LogDatabase::ToStatus(it->status()));
    return end;
  }

  absl::StatusOr<pb::LogPage> ReadPage(const pb::LogRange& range) override {
    const auto [oldest, end] = range.partition() == kOnlyPartition ? bounds() : std::pair<Offset, Offset>();
    LogPageBuilder page(range);
    Offset next = std::max(range.begin(), oldest);
    for (bool has_room = true; has_room && next < std::min(range.end(), end); ++next) {
      FP_ASSIGN_OR_RETURN(const std::optional<LogMessage> message, Read(next));
      if (message && !message->is_erased) has_room = page.Add(next, message->receipt_ns, message->bytes);
    }
    return page.Finish(next, oldest, end);
  }

  absl::Status Trim(const RetentionLimits& limits) override {
    if (SteadyNow() < next_trim_) return freed_;
    FP_ASSIGN_OR_RETURN(const Offset wanted, FirstToKeep(limits));
    FP_ASSIGN_OR_RETURN(const std::optional<Offset> committed, database_->GetOffset(log_keys::kCommitted));
    const Offset first = std::min(wanted, committed.value_or(0));
    if (first > bounds().first) {
      // This sync also makes the committed offset durable.
      FP_RETURN_IF_ERROR(PutOffset(log_keys::kOldest, first, /*is_durable=*/true));
      const std::lock_guard lock(bounds_mutex_);
      oldest_ = first;
    }
    const Offset oldest = bounds().first;
    if (freed_until_ == oldest) return absl::OkStatus();
    freed_ = database_->DropRecordsBefore(oldest);
    next_trim_ = SteadyNow() + (freed_.ok() ? kLeastTrimInterval : kPauseAfterFailedTrim);
    if (freed_.ok()) freed_until_ = oldest;
    return freed_;
  }

  absl::Status Checkpoint(const std::filesystem::path& directory,
                          const std::function<absl::Status()>& meanwhile) override {
    const std::lock_guard lock(write_mutex_);
    FP_RETURN_IF_ERROR(meanwhile());
    rocksdb::Checkpoint* made = nullptr;
    FP_RETURN_IF_ERROR(LogDatabase::ToStatus(rocksdb::Checkpoint::Create(&database_->db(), &made)));
    return LogDatabase::ToStatus(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(directory));
  }

  std::vector<std::string> VerifyFiles() override { return FindDamagedFiles(database_->db()); }
  absl::Status damage() const override { return database_->watch().damage(); }
  uint64_t SizeOnDisk() const override { return DirectorySize(database_->db().GetName()); }

 private:
  struct Appender {
    std::span<const OutgoingRecord> records;
    std::optional<absl::Status> outcome;
  };

  class Consumer final : public LogConsumer {
   public:
    Consumer(RocksLog& log, Listener& listener) : log_(log), listener_(listener) {}

    absl::Status Poll(Nanos timeout) override {
      if (!next_) {
        // In this order, since the log is trimmed up to the committed offset.
        const auto [oldest, end] = log_.bounds();
        FP_ASSIGN_OR_RETURN(const std::optional<Offset> committed, log_.database_->GetOffset(log_keys::kCommitted));
        const Assignment whole{kOnlyPartition, committed, oldest, end};
        FP_ASSIGN_OR_RETURN(const std::vector<Offset> starts, listener_.OnAssigned({&whole, 1}));
        next_ = starts[0];
        return absl::OkStatus();
      }
      if (is_paused_ || !log_.Await(*next_, timeout)) return absl::OkStatus();
      FP_ASSIGN_OR_RETURN(std::optional<LogMessage> message, log_.Read(*next_));
      const Offset offset = (*next_)++;
      return listener_.OnMessage(message ? *std::move(message) : LogMessage{.offset = offset, .is_unreadable = true});
    }

    absl::Status SetPaused(bool paused) override {
      is_paused_ = paused;
      return absl::OkStatus();
    }

    // Not synced: if it is lost, some records are read again and dropped.
    absl::Status Commit(Partition /*partition*/, Offset offset) override {
      return log_.PutOffset(log_keys::kCommitted, offset, /*is_durable=*/false);
    }

   private:
    RocksLog& log_;
    Listener& listener_;
    std::optional<Offset> next_;
    bool is_paused_ = false;
  };

  // The oldest offset, and the end.
  std::pair<Offset, Offset> bounds() {
    const std::lock_guard lock(bounds_mutex_);
    return {oldest_, end_};
  }

  // Nothing if it was trimmed, or is damaged.
  absl::StatusOr<std::optional<LogMessage>> Read(Offset offset) {
    absl::StatusOr<std::optional<std::string>> stored = database_->Get(database_->records(), log_keys::Record(offset));
    if (absl::IsDataLoss(stored.status())) return std::nullopt;
    FP_ASSIGN_OR_RETURN(std::optional<std::string> value, std::move(stored));
    if (!value || value->size() < kReceiptBytes) return std::nullopt;
    const size_t size = value->size() - kReceiptBytes;
    const auto receipt_ns = static_cast<Nanos>(FromBigEndian(std::string_view(*value).substr(size)));
    value->resize(size);
    return LogMessage{kOnlyPartition,         offset, receipt_ns, *std::move(value), /*is_unreadable=*/false,
                      /*is_erased=*/size == 0};
  }

  // There is no index by time.
  absl::StatusOr<Offset> FindFirstAfter(Nanos time, Offset begin, Offset end) {
    return FindFirst(begin, end, [&](Offset offset) -> absl::StatusOr<bool> {
      // A damaged record takes the time of the next.
      for (; offset < end; ++offset) {
        FP_ASSIGN_OR_RETURN(const std::optional<LogMessage> message, Read(offset));
        if (message) return message->receipt_ns > time;
      }
      return true;
    });
  }

  absl::StatusOr<Offset> FirstToKeep(const RetentionLimits& limits) {
    const std::pair<Offset, Offset> held = bounds();
    Offset first = held.first;
    if (limits.age != 0) {
      FP_ASSIGN_OR_RETURN(const std::optional<LogMessage> oldest, Read(first));
      if (!oldest || limits.IsOverdue(oldest->receipt_ns)) {
        FP_ASSIGN_OR_RETURN(first, FindFirstAfter(UnixNow() - limits.age, first, held.second));
      }
    }
    if (limits.bytes == 0 || database_->BytesBetween(first, held.second) <= limits.bytes) return first;
    return FindFirst(first, held.second, [&](Offset offset) {
      return database_->BytesBetween(offset, held.second) <= limits.target_bytes();
    });
  }

  absl::Status Write(const std::vector<Appender*>& group) {
    const std::string receipt = BigEndian(UnixNow());
    rocksdb::WriteBatch batch;
    Offset end = bounds().second;
    for (const Appender* appender : group) {
      for (const OutgoingRecord& record : appender->records) {
        const std::string key = log_keys::Record(end++);
        const rocksdb::Slice key_slice = key;
        const std::array<rocksdb::Slice, 2> value = {record.bytes, receipt};
        FP_CHECK(batch.Put({&key_slice, 1}, {value.data(), value.size()}).ok());
      }
    }
    FP_CHECK(batch.Put(log_keys::kEnd, BigEndian(end)).ok());
    const std::lock_guard write_lock(write_mutex_);
    FP_RETURN_IF_ERROR(database_->Write(batch));
    database_->NoteEnd(end);
    const std::lock_guard lock(bounds_mutex_);
    end_ = end;
    grown_.notify_all();
    return absl::OkStatus();
  }

  absl::Status PutOffset(const char* key, Offset offset, bool is_durable) {
    rocksdb::WriteBatch batch;
    FP_CHECK(batch.Put(key, BigEndian(offset)).ok());
    const std::lock_guard lock(write_mutex_);
    return database_->Write(batch, is_durable);
  }

  absl::Status RemoveEntry(const std::string& name, rocksdb::WriteBatch& batch) {
    FP_ASSIGN_OR_RETURN(const std::optional<std::string> key,
                        database_->Get(database_->entries(), log_keys::EntryName(name)));
    if (!key) return absl::OkStatus();
    FP_CHECK(batch.Delete(database_->entries(), *key).ok());
    FP_CHECK(batch.Delete(database_->entries(), log_keys::EntryName(name)).ok());
    return absl::OkStatus();
  }

  bool Await(Offset offset, Nanos timeout) {
    std::unique_lock lock(bounds_mutex_);
    return grown_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] { return offset < end_; });
  }

  const std::unique_ptr<LogDatabase> database_;
  Eraser eraser_{*this, *database_};
  Nanos next_trim_ = 0;
  // From 0, since a kill may have cut the last trim short.
  Offset freed_until_ = 0;
  absl::Status freed_;
  std::mutex appenders_mutex_;
  std::condition_variable appended_;
  std::vector<Appender*> appenders_;
  bool is_appending_ = false;
  std::mutex write_mutex_;
  Offset entries_end_ = 0;
  std::mutex bounds_mutex_;
  std::condition_variable grown_;
  Offset oldest_ = 0;
  // Of what is durable, or a power cut could give one offset to two records.
  Offset end_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<EmbeddedLog>> OpenEmbeddedLog(const std::filesystem::path& directory, bool read_only) {
  FP_ASSIGN_OR_RETURN(std::unique_ptr<LogDatabase> database, LogDatabase::Open(directory, read_only));
  auto log = std::make_unique<RocksLog>(std::move(database));
  FP_RETURN_IF_ERROR(log->Load());
  if (log->WasCutOff() && read_only) return absl::DataLossError("embedded log: its write-ahead log is damaged");
  if (log->WasCutOff()) FP_RETURN_IF_ERROR(log->RecordCutOff());
  return log;
}

}  // namespace fleetprof
