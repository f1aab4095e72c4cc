// The store's only contact with RocksDB.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Snapshot;
}  // namespace rocksdb

namespace fleetprof {

// Changes that are written all or not at all.
class WriteBatch {
 public:
  void Put(std::string key, std::string value) { changes_.push_back({Kind::kPut, std::move(key), std::move(value)}); }
  void Delete(std::string key) { changes_.push_back({Kind::kDelete, std::move(key)}); }
  // `end` is excluded.
  void DeleteRange(std::string begin, std::string end) {
    changes_.push_back({Kind::kDeleteRange, std::move(begin), std::move(end)});
  }

 private:
  friend class Database;
  enum class Kind : uint8_t { kPut, kDelete, kDeleteRange };
  struct Change {
    Kind kind;
    std::string key;
    std::string value;
  };
  std::vector<Change> changes_;
};

class DamageWatch;

// Thread-safe.
class Database {
 public:
  // Creates the directory unless `read_only`.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& directory, bool read_only);
  ~Database();

  // For reading it as it is now, whatever is written afterwards. What is read only once is best not cached.
  std::unique_ptr<const Database> Freeze(bool fills_cache = true) const;

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const;
  // Survives the death of the process. Writes keep their order, so none survives without those before it.
  absl::Status Write(const WriteBatch& batch);
  // Makes all earlier writes survive a power cut too.
  absl::Status Sync();

  // Visits the keys with that prefix, which is not empty, in order, starting at `from`, while `visit` returns true.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;
  absl::Status Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const;

  // The same, but goes on at `skip_to` if `visit` sets it. That costs far less than another Scan.
  using Walker = std::function<bool(std::string_view key, std::string_view value, std::string& skip_to)>;
  absl::Status Walk(std::string_view prefix, std::string_view from, const Walker& visit) const;

  // Of its directory.
  uint64_t SizeOnDisk() const;
  // Of the table files that are in use.
  uint64_t TableBytes() const;
  // About how many of them lie between two keys of one column family.
  uint64_t TableBytesBetween(std::string_view begin, std::string_view end) const;
  // Rewrites the files between two such keys without what was deleted, and waits for that.
  absl::Status Compact(std::string_view begin, std::string_view end);

  // Moves all that was written into table files, which ends the write-ahead logs.
  absl::Status Flush();
  // Makes a new directory with the database as it is now. It shares the table files by hard links.
  absl::Status Checkpoint(const std::filesystem::path& directory) const;
  // Later reads come from the files.
  void DropCache() const;
  // Reads every table file, and names those that are damaged.
  std::vector<std::string> VerifyFiles() const;
  // The first that a read or a merge of files has met. Writes go on, but after a failed merge there is no other.
  absl::Status damage() const;

 private:
  Database() = default;
  Database(const Database&) = default;
  rocksdb::ColumnFamilyHandle* FamilyOf(std::string_view key) const;

  std::shared_ptr<rocksdb::DB> db_;
  // Set if it is frozen.
  const rocksdb::Snapshot* snapshot_ = nullptr;
  bool fills_cache_ = true;
  // The catalog's, and then that of the bulk data.
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  std::shared_ptr<DamageWatch> watch_;
  bool read_only_ = false;
};

}  // namespace fleetprof
