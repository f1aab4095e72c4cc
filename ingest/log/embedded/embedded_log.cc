#include "ingest/log/embedded/embedded_log.h"

#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <array>
#include <condition_variable>
#include <mutex>
#include <numeric>

#include "ingest/log/log_page.h"
#include "proto/support/big_endian.h"
#include "proto/support/files.h"

namespace fleetprof {
namespace {

constexpr Partition kOnlyPartition = 0;
constexpr char kFormatKey[] = "!format";
constexpr char kFormatVersion[] = "1";
constexpr char kEndKey[] = "!end";
constexpr char kCommittedKey[] = "!committed";
constexpr char kEndedPrefix[] = "e";
constexpr size_t kReceiptBytes = 8;

std::string RecordKey(Offset offset) { return "r" + BigEndian(offset); }

absl::Status ToStatus(const rocksdb::Status& status) {
  return status.ok() ? absl::OkStatus() : Error(Code::kUnavailable, "embedded log: {}", status.ToString());
}

absl::StatusOr<std::optional<std::string>> Get(rocksdb::DB& db, const std::string& key) {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  std::string value;
  const rocksdb::Status status = db.Get(options, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  FP_RETURN_IF_ERROR(ToStatus(status));
  return value;
}

absl::StatusOr<std::optional<Offset>> GetOffset(rocksdb::DB& db, const std::string& key) {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, Get(db, key));
  if (!value) return std::nullopt;
  return static_cast<Offset>(FromBigEndian(*value));
}

class EmbeddedLog final : public Log {
 public:
  EmbeddedLog(std::unique_ptr<rocksdb::DB> db, Offset end) : db_(std::move(db)), written_end_(end), durable_end_(end) {}
  // Spares the next open a replay of the write-ahead log.
  ~EmbeddedLog() override { db_->Flush({}).PermitUncheckedError(); }

  absl::Status Append(std::span<const OutgoingRecord> records) override {
    FP_ASSIGN_OR_RETURN(const Offset end, Write(records));
    // Outside the lock, so that writers that arrive together share a sync.
    FP_RETURN_IF_ERROR(ToStatus(db_->SyncWAL()));
    const std::lock_guard lock(durable_mutex_);
    durable_end_ = std::max(durable_end_, end);
    grown_.notify_all();
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<LogConsumer>> Join(LogConsumer::Listener& listener) override {
    return std::make_unique<Consumer>(*this, listener);
  }

  absl::StatusOr<EndOffsets> ReadEndOffsets() override {
    const std::lock_guard lock(durable_mutex_);
    return EndOffsets{{kOnlyPartition, durable_end_}};
  }

  // It has no index by time.
  absl::StatusOr<std::map<Partition, Offset>> FindFirstAfter(const std::map<Partition, Nanos>& times) override {
    std::map<Partition, Offset> found;
    for (const auto& [partition, time] : times) {
      pb::LogRange range;
      range.set_partition(partition);
      FP_ASSIGN_OR_RETURN(const pb::LogPage bounds, ReadPage(range));
      Offset low = bounds.oldest();
      for (Offset high = bounds.end(); low < high;) {
        range.set_begin(std::midpoint(low, high));
        range.set_end(range.begin() + 1);
        FP_ASSIGN_OR_RETURN(const pb::LogPage page, ReadPage(range));
        const bool is_after = !page.messages().empty() && page.messages(0).receipt_ns() > time;
        (is_after ? high : low) = is_after ? range.begin() : range.end();
      }
      if (low < bounds.end()) found[partition] = low;
    }
    return found;
  }

  absl::Status AppendEnded(Partition /*partition*/, const std::string& name, const pb::EndedEntry& entry) override {
    FP_RETURN_IF_ERROR(ToStatus(db_->Put({}, kEndedPrefix + name, entry.SerializeAsString())));
    return ToStatus(db_->SyncWAL());
  }

  absl::StatusOr<Offset> ReadEnded(Partition /*partition*/, Offset /*from*/, const EndedVisitor& visit) override {
    const std::unique_ptr<rocksdb::Iterator> it(db_->NewIterator({}));
    for (it->Seek(kEndedPrefix); it->Valid() && it->key().starts_with(kEndedPrefix); it->Next()) {
      pb::EndedEntry entry;
      if (!entry.ParseFromString(it->value().ToString()))
        return absl::DataLossError("embedded log: an ended entry is damaged");
      FP_RETURN_IF_ERROR(visit(entry));
    }
    FP_RETURN_IF_ERROR(ToStatus(it->status()));
    return 0;
  }

  absl::StatusOr<pb::LogPage> ReadPage(const pb::LogRange& range) override {
    FP_ASSIGN_OR_RETURN(const EndOffsets ends, ReadEndOffsets());
    const Offset end = range.partition() == kOnlyPartition ? ends.begin()->second : 0;
    LogPageBuilder page(range);
    Offset next = std::max<Offset>(range.begin(), 0);
    for (bool has_room = true; has_room && next < std::min(range.end(), end); ++next) {
      FP_ASSIGN_OR_RETURN(const LogMessage message, Read(next));
      has_room = page.Add(next, message.receipt_ns, message.bytes);
    }
    return page.Finish(next, 0, end);
  }

 private:
  class Consumer final : public LogConsumer {
   public:
    Consumer(EmbeddedLog& log, Listener& listener) : log_(log), listener_(listener) {}

    absl::Status Poll(Nanos timeout) override {
      if (!next_) {
        FP_ASSIGN_OR_RETURN(const std::optional<Offset> committed, GetOffset(*log_.db_, kCommittedKey));
        const Assignment whole{kOnlyPartition, committed, 0, log_.ReadEndOffsets()->begin()->second};
        FP_ASSIGN_OR_RETURN(const std::vector<Offset> starts, listener_.OnAssigned({&whole, 1}));
        next_ = starts[0];
        return absl::OkStatus();
      }
      if (is_paused_ || !log_.Await(*next_, timeout)) return absl::OkStatus();
      FP_ASSIGN_OR_RETURN(LogMessage message, log_.Read((*next_)++));
      return listener_.OnMessage(std::move(message));
    }

    absl::Status SetPaused(bool paused) override {
      is_paused_ = paused;
      return absl::OkStatus();
    }

    // Not synced: if it is lost, some records are read again and dropped.
    absl::Status Commit(Partition /*partition*/, Offset offset) override {
      return ToStatus(log_.db_->Put({}, kCommittedKey, BigEndian(offset)));
    }

   private:
    EmbeddedLog& log_;
    Listener& listener_;
    std::optional<Offset> next_;
    bool is_paused_ = false;
  };

  absl::StatusOr<LogMessage> Read(Offset offset) {
    FP_ASSIGN_OR_RETURN(std::optional<std::string> value, Get(*db_, RecordKey(offset)));
    if (!value || value->size() < kReceiptBytes)
      return Error(Code::kDataLoss, "embedded log: record {} is gone", offset);
    const size_t size = value->size() - kReceiptBytes;
    const auto receipt_ns = static_cast<Nanos>(FromBigEndian(std::string_view(*value).substr(size)));
    value->resize(size);
    return LogMessage{kOnlyPartition, offset, receipt_ns, *std::move(value)};
  }

  absl::StatusOr<Offset> Write(std::span<const OutgoingRecord> records) {
    const std::string receipt = BigEndian(UnixNow());
    const std::lock_guard lock(write_mutex_);
    rocksdb::WriteBatch batch;
    Offset end = written_end_;
    for (const OutgoingRecord& record : records) {
      const std::string key = RecordKey(end++);
      const rocksdb::Slice key_slice = key;
      const std::array<rocksdb::Slice, 2> value = {record.bytes, receipt};
      FP_RETURN_IF_ERROR(ToStatus(batch.Put({&key_slice, 1}, {value.data(), value.size()})));
    }
    FP_RETURN_IF_ERROR(ToStatus(batch.Put(kEndKey, BigEndian(end))));
    FP_RETURN_IF_ERROR(ToStatus(db_->Write({}, &batch)));
    return written_end_ = end;
  }

  // Readers see only what is durable, or a power cut could give one offset to two records.
  bool Await(Offset offset, Nanos timeout) {
    std::unique_lock lock(durable_mutex_);
    return grown_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] { return offset < durable_end_; });
  }

  const std::unique_ptr<rocksdb::DB> db_;
  std::mutex write_mutex_;
  Offset written_end_;
  std::mutex durable_mutex_;
  std::condition_variable grown_;
  Offset durable_end_;
};

rocksdb::Options MakeOptions() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.compression = rocksdb::kLZ4Compression;
  // Small buffers, so that a quiet server's memory levels off early. In a burst, those that wait are flushed as one.
  options.write_buffer_size = size_t{1} << 20;
  options.max_write_buffer_number = 16;
  options.level0_file_num_compaction_trigger = 24;
  options.level0_slowdown_writes_trigger = 160;
  options.level0_stop_writes_trigger = 200;
  options.max_open_files = 128;
  options.keep_log_file_num = 2;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.stats_dump_period_sec = 0;
  // Every file holds the bookkeeping keys too, so all files overlap, and levelled compaction would rewrite them all.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  rocksdb::BlockBasedTableOptions table;
  table.checksum = rocksdb::kXXH3;
  table.block_size = size_t{64} << 10;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Log>> OpenEmbeddedLog(const std::filesystem::path& directory) {
  FP_RETURN_IF_ERROR(MakeDirectories(directory));
  rocksdb::DB* opened = nullptr;
  FP_RETURN_IF_ERROR(ToStatus(rocksdb::DB::Open(MakeOptions(), directory, &opened)));
  std::unique_ptr<rocksdb::DB> db(opened);
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> format, Get(*db, kFormatKey));
  if (format && *format != kFormatVersion) {
    return Error(Code::kFailedPrecondition,
                 "the log in {} has format {}, and this fleetprof reads format {}; upgrade it", directory.string(),
                 *format, kFormatVersion);
  }
  FP_RETURN_IF_ERROR(ToStatus(db->Put({}, kFormatKey, kFormatVersion)));
  FP_ASSIGN_OR_RETURN(const std::optional<Offset> end, GetOffset(*db, kEndKey));
  return std::make_unique<EmbeddedLog>(std::move(db), end.value_or(0));
}

}  // namespace fleetprof
