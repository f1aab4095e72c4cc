#include "store/catalog/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/write_batch.h>

#include "base/files.h"
#include "base/rocksdb_faults.h"
#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

constexpr char kBulkFamily[] = "bulk";

absl::Status ToStatus(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCompactionTooLarge())
    return absl::UnavailableError("store: too little space is free to merge its files");
  return Error(status.IsCorruption() ? Code::kDataLoss : Code::kUnavailable, "store: {}", status.ToString());
}

rocksdb::Options MakeOptions() {
  rocksdb::Options options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  options.compression = rocksdb::kLZ4Compression;
  // Small buffers, so that a quiet server's memory levels off early; several, so that a burst does not wait for a
  // flush.
  options.write_buffer_size = size_t{1} << 20;
  options.max_write_buffer_number = 32;
  // The catalog's buffer fills slowly, and until it is flushed, no write-ahead log can go.
  options.max_total_wal_size = size_t{16} << 20;
  // Many of their files are merged at a time, since each merge rewrites the level below.
  options.level0_file_num_compaction_trigger = 32;
  options.level0_slowdown_writes_trigger = 160;
  NeverStopForMerges(options);
  options.max_open_files = 256;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  // Space that is set aside ahead of writes would be missing on a small disk.
  options.allow_fallocate = false;
  rocksdb::BlockBasedTableOptions table;
  // Debian's build computes CRC32C in software.
  table.checksum = rocksdb::kXXH3;
  // A large column gets a block to itself, so that it is neither read nor lost with its neighbours.
  table.block_size_deviation = 99;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Small too: decoded columns have their own cache, and the kernel keeps the files.
  table.block_cache = rocksdb::NewLRUCache(size_t{2} << 20);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// A store of another format may have other families, and must still be opened far enough to tell.
bool HasBulkFamily(const rocksdb::Options& options, const std::filesystem::path& directory) {
  std::vector<std::string> names;
  return !rocksdb::DB::ListColumnFamilies(options, directory, &names).ok() ||
         std::ranges::count(names, kBulkFamily) != 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::filesystem::path& directory, bool read_only) {
  if (!read_only) FP_RETURN_IF_ERROR(KeepDirectoryPrivate(directory));
  std::unique_ptr<Database> self(new Database());
  self->read_only_ = read_only;
  self->watch_ = std::make_shared<DamageWatch>();
  rocksdb::Options options = MakeOptions();
  options.listeners.push_back(self->watch_);
  // What is left can then be read, even if the end of a file cannot.
  options.paranoid_checks = !read_only;
  std::vector<rocksdb::ColumnFamilyDescriptor> families = {{rocksdb::kDefaultColumnFamilyName, options}};
  // Columns arrive compressed.
  if (!read_only || HasBulkFamily(options, directory))
    families.emplace_back(kBulkFamily, options).options.compression = rocksdb::kNoCompression;
  rocksdb::DB* db = nullptr;
  FP_RETURN_IF_ERROR(ToStatus(read_only
                                  ? rocksdb::DB::OpenForReadOnly(options, directory, families, &self->families_, &db)
                                  : rocksdb::DB::Open(options, directory, families, &self->families_, &db)));
  self->db_.reset(db);
  return self;
}

Database::~Database() {
  if (snapshot_ != nullptr) db_->ReleaseSnapshot(snapshot_);
  if (!db_ || snapshot_ != nullptr) return;
  // Spares the next open a replay of the write-ahead log, which still has everything if this fails.
  if (!read_only_) db_->Flush({}, families_).PermitUncheckedError();
  for (rocksdb::ColumnFamilyHandle* family : families_) db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
}

std::unique_ptr<const Database> Database::Freeze(bool fills_cache) const {
  std::unique_ptr<Database> frozen(new Database(*this));
  frozen->fills_cache_ = fills_cache;
  frozen->snapshot_ = db_->GetSnapshot();
  FP_CHECK(frozen->snapshot_ != nullptr);
  return frozen;
}

rocksdb::ColumnFamilyHandle* Database::FamilyOf(std::string_view key) const {
  return keys::IsBulk(key) ? families_.back() : families_.front();
}

absl::StatusOr<std::optional<std::string>> Database::Get(std::string_view key) const {
  std::string value;
  rocksdb::ReadOptions options;
  options.snapshot = snapshot_;
  options.fill_cache = fills_cache_;
  const rocksdb::Status status = db_->Get(options, FamilyOf(key), key, &value);
  if (status.IsNotFound()) return std::nullopt;
  if (status.IsCorruption() && !read_only_) watch_->Note(status);
  FP_RETURN_IF_ERROR(ToStatus(status));
  return value;
}

absl::Status Database::Write(const WriteBatch& batch) {
  rocksdb::WriteBatch native;
  for (const auto& [kind, key, value] : batch.changes_) {
    rocksdb::ColumnFamilyHandle* family = FamilyOf(key);
    // These fail only on values of 4 GiB.
    switch (kind) {
      case WriteBatch::Kind::kPut: FP_CHECK(native.Put(family, key, value).ok()); break;
      case WriteBatch::Kind::kDelete: FP_CHECK(native.Delete(family, key).ok()); break;
      case WriteBatch::Kind::kDeleteRange: FP_CHECK(native.DeleteRange(family, key, value).ok()); break;
    }
  }
  watch_->GiveUpStuckMerges(*db_, families_);
  return ToStatus(db_->Write({}, &native));
}

// SyncWAL fails an assertion in RocksDB 7.8 if a write has just failed, as on a full disk.
absl::Status Database::Sync() {
  rocksdb::WriteOptions options;
  options.sync = true;
  rocksdb::WriteBatch nothing;
  return ToStatus(db_->Write(options, &nothing));
}

absl::Status Database::Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const {
  return Walk(prefix, from,
              [&](std::string_view key, std::string_view value, std::string&) { return visit(key, value); });
}

absl::Status Database::Walk(std::string_view prefix, std::string_view from, const Walker& visit) const {
  // Without a bound, the search would go on through all the deleted keys that follow.
  std::string after(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  FP_CHECK(!after.empty());
  ++after.back();
  const rocksdb::Slice bound = after;
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound;
  options.snapshot = snapshot_;
  options.fill_cache = fills_cache_;
  const std::unique_ptr<rocksdb::Iterator> it(db_->NewIterator(options, FamilyOf(prefix)));
  std::string skip_to;
  for (it->Seek(std::max(prefix, from)); it->Valid(); skip_to.clear()) {
    if (!visit(it->key().ToStringView(), it->value().ToStringView(), skip_to)) break;
    skip_to.empty() ? it->Next() : it->Seek(skip_to);
  }
  return ToStatus(it->status());
}

uint64_t Database::SizeOnDisk() const { return DirectorySize(db_->GetName()); }

uint64_t Database::TableBytes() const {
  uint64_t bytes = 0;
  db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &bytes);
  return bytes;
}

uint64_t Database::TableBytesBetween(std::string_view begin, std::string_view end) const {
  const rocksdb::Range range(begin, end);
  uint64_t bytes = 0;
  db_->GetApproximateSizes(FamilyOf(begin), &range, 1, &bytes).PermitUncheckedError();
  return bytes;
}

absl::Status Database::Compact(std::string_view begin, std::string_view end) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  const rocksdb::Slice first = begin;
  const rocksdb::Slice last = end;
  return ToStatus(db_->CompactRange(options, FamilyOf(begin), &first, &last));
}

absl::Status Database::Flush() { return ToStatus(db_->Flush({}, families_)); }

absl::Status Database::Checkpoint(const std::filesystem::path& directory) const {
  rocksdb::Checkpoint* made = nullptr;
  FP_RETURN_IF_ERROR(ToStatus(rocksdb::Checkpoint::Create(db_.get(), &made)));
  return ToStatus(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(directory));
}

void Database::DropCache() const {
  db_->GetOptions().table_factory->GetOptions<rocksdb::BlockBasedTableOptions>()->block_cache->EraseUnRefEntries();
}

std::vector<std::string> Database::VerifyFiles() const { return FindDamagedFiles(*db_); }

absl::Status Database::damage() const { return watch_->damage(); }

}  // namespace fleetprof
