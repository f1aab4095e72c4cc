#include "ingest/log/embedded/log_database.h"

#include <fcntl.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/flush_block_policy.h>
#include <rocksdb/table.h>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr char kLogFormatVersion[] = "1";
constexpr char kEntriesFamily[] = "entries";

// The keys that opening needs get blocks of their own, so that a damaged record loses only records.
class BlocksByKind final : public rocksdb::FlushBlockBySizePolicyFactory {
 public:
  rocksdb::FlushBlockPolicy* NewFlushBlockPolicy(const rocksdb::BlockBasedTableOptions& options,
                                                 const rocksdb::BlockBuilder& block) const override {
    return new Policy(FlushBlockBySizePolicyFactory::NewFlushBlockPolicy(options, block));
  }

 private:
  class Policy final : public rocksdb::FlushBlockPolicy {
   public:
    explicit Policy(FlushBlockPolicy* by_size) : by_size_(by_size) {}

    bool Update(const rocksdb::Slice& key, const rocksdb::Slice& value) override {
      const std::optional<char> before = std::exchange(kind_, key[0]);
      return by_size_->Update(key, value) || (before && before != kind_);
    }

   private:
    const std::unique_ptr<FlushBlockPolicy> by_size_;
    std::optional<char> kind_;
  };
};

rocksdb::Options MakeOptions() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  // A device's records hardly differ from second to second, so large blocks pack them far better.
  options.compression = rocksdb::kZSTD;
  options.compression_opts.level = 1;
  // Small buffers, so that a quiet server's memory levels off early. In a burst, those that wait are flushed as one.
  options.write_buffer_size = size_t{1} << 20;
  options.max_write_buffer_number = 16;
  // The entries' buffer fills slowly, and until it is flushed, no write-ahead log can go.
  options.max_total_wal_size = size_t{16} << 20;
  options.level0_file_num_compaction_trigger = 24;
  options.level0_slowdown_writes_trigger = 160;
  NeverStopForMerges(options);
  // Trimming rewrites one file.
  options.target_file_size_base = size_t{16} << 20;
  options.max_open_files = 128;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  // Space that is set aside ahead of writes would be missing on a small disk.
  options.allow_fallocate = false;
  rocksdb::BlockBasedTableOptions table;
  table.checksum = rocksdb::kXXH3;
  table.block_size = size_t{512} << 10;
  table.flush_block_policy_factory = std::make_shared<BlocksByKind>();
  // A shortened key would sort after all offsets, and BytesBetween would miss the last record of each file.
  table.index_shortening = rocksdb::BlockBasedTableOptions::IndexShorteningMode::kNoShortening;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Opening to write already changes files, and a newer format may have other families.
absl::Status CheckLogFormat(const std::filesystem::path& directory) {
  std::error_code ignored;
  if (!std::filesystem::exists(directory / "CURRENT", ignored)) return absl::OkStatus();
  rocksdb::Options options = MakeOptions();
  options.paranoid_checks = false;
  rocksdb::DB* opened = nullptr;
  FP_RETURN_IF_ERROR(LogDatabase::ToStatus(rocksdb::DB::OpenForReadOnly(options, directory, &opened)));
  const std::unique_ptr<rocksdb::DB> db(opened);
  std::string format;
  const rocksdb::Status found = db->Get({}, log_keys::kFormat, &format);
  if (found.IsNotFound() || format == kLogFormatVersion) return absl::OkStatus();
  FP_RETURN_IF_ERROR(LogDatabase::ToStatus(found));
  return Error(Code::kFailedPrecondition, "the log in {} has format {}, and this fleetprof reads format {}; upgrade it",
               directory.string(), Printable(format), kLogFormatVersion);
}

}  // namespace

// In place of a deleted range, whose file would overlap all others.
class LogDatabase::TrimFilter final : public rocksdb::CompactionFilter {
 public:
  const char* Name() const override { return "fleetprof.trim"; }
  bool Filter(int /*level*/, const rocksdb::Slice& key, const rocksdb::Slice& /*value*/, std::string* /*new_value*/,
              bool* /*is_changed*/) const override {
    return key.starts_with("r") && key.compare(log_keys::Record(oldest)) < 0;
  }

  std::atomic<Offset> oldest = 0;
};

absl::Status LogDatabase::ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return Error(status.IsCorruption() ? Code::kDataLoss : Code::kUnavailable, "embedded log: {}", status.ToString());
}

LogDatabase::LogDatabase(bool read_only)
    : read_only_(read_only), watch_(std::make_shared<DamageWatch>()), filter_(std::make_unique<TrimFilter>()) {}

absl::StatusOr<std::unique_ptr<LogDatabase>> LogDatabase::Open(const std::filesystem::path& directory, bool read_only) {
  FP_RETURN_IF_ERROR(CheckLogFormat(directory));
  if (!read_only) FP_RETURN_IF_ERROR(KeepDirectoryPrivate(directory));
  std::unique_ptr<LogDatabase> self(new LogDatabase(read_only));
  // RocksDB's default would drop acknowledged records after a damaged one, and say nothing.
  rocksdb::Status opened = self->TryOpen(directory, rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords);
  if (opened.IsCorruption()) {
    self->had_damaged_tail_ = true;
    opened = self->TryOpen(directory, rocksdb::WALRecoveryMode::kPointInTimeRecovery);
  }
  FP_RETURN_IF_ERROR(ToStatus(opened));
  self->end_note_ =
      Descriptor(open((directory / "end").c_str(), O_CLOEXEC | (read_only ? O_RDONLY : O_RDWR | O_CREAT), 0600));
  FP_ASSIGN_OR_RETURN(const std::optional<Offset> oldest, self->GetOffset(log_keys::kOldest));
  self->filter_->oldest = oldest.value_or(0);
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> format, self->Get(self->records(), log_keys::kFormat));
  if (!format && !read_only) FP_RETURN_IF_ERROR(ToStatus(self->db_->Put({}, log_keys::kFormat, kLogFormatVersion)));
  return self;
}

rocksdb::Status LogDatabase::TryOpen(const std::filesystem::path& directory, rocksdb::WALRecoveryMode recovery) {
  rocksdb::Options options = MakeOptions();
  options.wal_recovery_mode = recovery;
  options.listeners.push_back(watch_);
  std::vector<rocksdb::ColumnFamilyDescriptor> families = {{rocksdb::kDefaultColumnFamilyName, options},
                                                           {kEntriesFamily, options}};
  families[0].options.compaction_filter = filter_.get();
  rocksdb::DB* db = nullptr;
  rocksdb::Status opened = read_only_ ? rocksdb::DB::OpenForReadOnly(options, directory, families, &families_, &db)
                                      : rocksdb::DB::Open(options, directory, families, &families_, &db);
  db_.reset(db);
  return opened;
}

LogDatabase::~LogDatabase() {
  if (!db_) return;
  // Spares the next open a replay of the write-ahead log.
  if (!read_only_) db_->Flush({}, families_).PermitUncheckedError();
  for (rocksdb::ColumnFamilyHandle* family : families_) db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
}

absl::StatusOr<std::optional<std::string>> LogDatabase::Get(rocksdb::ColumnFamilyHandle* family,
                                                            const std::string& key) const {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  std::string value;
  const rocksdb::Status status = db_->Get(options, family, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  if (status.IsCorruption()) watch_->Note(status);
  FP_RETURN_IF_ERROR(ToStatus(status));
  return value;
}

absl::StatusOr<std::optional<Offset>> LogDatabase::GetOffset(const std::string& key) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, Get(records(), key));
  if (!value) return std::nullopt;
  return static_cast<Offset>(FromBigEndian(*value));
}

// SyncWAL would fail an assertion in RocksDB 7.8 if a write had just failed, as on a full disk.
absl::Status LogDatabase::Write(rocksdb::WriteBatch& batch, bool is_durable) {
  watch_->GiveUpStuckMerges(*db_, families_);
  rocksdb::WriteOptions options;
  options.sync = is_durable;
  return ToStatus(db_->Write(options, &batch));
}

void LogDatabase::NoteEnd(Offset end) const { end_note_.WriteAt(0, BigEndian(end) + BigEndian(~end)); }

Offset LogDatabase::NotedEnd() const {
  std::string note(2 * sizeof(Offset), '\0');
  if (pread(end_note_.get(), note.data(), note.size(), 0) != std::ssize(note)) return 0;
  const uint64_t end = FromBigEndian(note.substr(0, sizeof(Offset)));
  return FromBigEndian(note.substr(sizeof(Offset))) == ~end ? static_cast<Offset>(end) : 0;
}

uint64_t LogDatabase::BytesBetween(Offset begin, Offset end) const {
  const std::string first = log_keys::Record(begin);
  const std::string last = log_keys::Record(end);
  const rocksdb::Range range(first, last);
  uint64_t bytes = 0;
  db_->GetApproximateSizes(records(), &range, 1, &bytes).PermitUncheckedError();
  return bytes;
}

absl::Status LogDatabase::RewriteFrom(Offset offset) {
  // That also ends the write-ahead logs.
  FP_RETURN_IF_ERROR(ToStatus(db_->Flush({}, families_)));
  const std::string first = log_keys::Record(offset);
  const rocksdb::Slice begin = first;
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  FP_RETURN_IF_ERROR(ToStatus(db_->CompactRange(options, records(), &begin, nullptr)));
  return ToStatus(db_->CompactRange(options, entries(), nullptr, nullptr));
}

absl::Status LogDatabase::DropRecordsBefore(Offset offset) {
  filter_->oldest = offset;
  const std::string first = log_keys::Record(0);
  const std::string last = log_keys::Record(offset - 1);
  const rocksdb::Slice begin = first;
  const rocksdb::Slice end = last;
  // Whole files first, which needs no room on the disk.
  FP_RETURN_IF_ERROR(ToStatus(rocksdb::DeleteFilesInRange(db_.get(), records(), &begin, &end)));
  FP_RETURN_IF_ERROR(ToStatus(db_->Flush({}, families_)));
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  return ToStatus(db_->CompactRange(options, records(), &begin, &end));
}

}  // namespace fleetprof
