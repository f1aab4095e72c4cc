#include "store/catalog/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include "proto/support/files.h"

namespace fleetprof {
namespace {

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return Error(status.IsCorruption() ? Code::kDataLoss : Code::kUnavailable, "store: {}", status.ToString());
}

rocksdb::Options MakeOptions() {
  rocksdb::Options options;
  options.create_if_missing = true;
  // Columns arrive compressed.
  options.compression = rocksdb::kNoCompression;
  // Small buffers, so that a quiet server's memory levels off early; several, so that a burst does not wait for a
  // flush.
  options.write_buffer_size = size_t{1} << 20;
  options.max_write_buffer_number = 32;
  // Many of their files are merged at a time, since each merge rewrites the level below.
  options.level0_file_num_compaction_trigger = 32;
  options.level0_slowdown_writes_trigger = 160;
  options.level0_stop_writes_trigger = 200;
  options.max_open_files = 256;
  options.keep_log_file_num = 2;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.stats_dump_period_sec = 0;
  rocksdb::BlockBasedTableOptions table;
  // Debian's build computes CRC32C in software.
  table.checksum = rocksdb::kXXH3;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.block_cache = rocksdb::NewLRUCache(size_t{16} << 20);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

WriteBatch::WriteBatch() : batch_(std::make_unique<rocksdb::WriteBatch>()) {}
WriteBatch::~WriteBatch() = default;

// These fail only on values of 4 GiB.
void WriteBatch::Put(std::string_view key, std::string_view value) { FP_CHECK(batch_->Put(key, value).ok()); }
void WriteBatch::Delete(std::string_view key) { FP_CHECK(batch_->Delete(key).ok()); }
void WriteBatch::DeleteRange(std::string_view begin, std::string_view end) {
  FP_CHECK(batch_->DeleteRange(begin, end).ok());
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& directory, bool read_only) {
  if (!read_only) FP_RETURN_IF_ERROR(MakeDirectories(directory));
  rocksdb::DB* db = nullptr;
  FP_RETURN_IF_ERROR(ToStatus(read_only ? rocksdb::DB::OpenForReadOnly(MakeOptions(), directory, &db)
                                        : rocksdb::DB::Open(MakeOptions(), directory, &db)));
  return std::unique_ptr<Database>(new Database(std::unique_ptr<rocksdb::DB>(db), read_only));
}

Database::Database(std::unique_ptr<rocksdb::DB> db, bool read_only) : db_(std::move(db)), read_only_(read_only) {}

Database::~Database() {
  // Spares the next open a replay of the write-ahead log, which still has everything if this fails.
  if (!read_only_) db_->Flush({}).PermitUncheckedError();
}

absl::StatusOr<std::optional<std::string>> Database::Get(std::string_view key) const {
  std::string value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  FP_RETURN_IF_ERROR(ToStatus(status));
  return value;
}

absl::Status Database::Write(WriteBatch& batch) { return ToStatus(db_->Write({}, batch.batch_.get())); }

absl::Status Database::Sync() { return ToStatus(db_->SyncWAL()); }

absl::Status Database::Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const {
  const std::unique_ptr<rocksdb::Iterator> it(db_->NewIterator({}));
  for (it->Seek(std::max(prefix, from)); it->Valid() && it->key().starts_with(prefix); it->Next()) {
    if (!visit(it->key().ToStringView(), it->value().ToStringView())) break;
  }
  return ToStatus(it->status());
}

uint64_t Database::SizeOnDisk() const { return DirectorySize(db_->GetName()); }

}  // namespace fleetprof
