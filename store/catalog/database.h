// The store's only contact with RocksDB.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proto/support/status.h"

namespace rocksdb {
class DB;
class WriteBatch;
}  // namespace rocksdb

namespace fleetprof {

// Changes that are written all or not at all.
class WriteBatch {
 public:
  WriteBatch();
  ~WriteBatch();

  void Put(std::string_view key, std::string_view value);
  void Delete(std::string_view key);
  // `end` is excluded.
  void DeleteRange(std::string_view begin, std::string_view end);

 private:
  friend class Database;
  std::unique_ptr<rocksdb::WriteBatch> batch_;
};

// Thread-safe.
class Database {
 public:
  // Creates the directory unless `read_only`.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::filesystem::path& directory, bool read_only);
  ~Database();

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const;
  // Survives the death of the process. Writes keep their order, so none survives without those before it.
  absl::Status Write(WriteBatch& batch);
  // Makes all earlier writes survive a power cut too.
  absl::Status Sync();

  // Visits the keys with that prefix in order, starting at `from`, while `visit` returns true.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;
  absl::Status Scan(std::string_view prefix, std::string_view from, const Visitor& visit) const;

  uint64_t SizeOnDisk() const;

 private:
  Database(std::unique_ptr<rocksdb::DB> db, bool read_only);

  std::unique_ptr<rocksdb::DB> db_;
  bool read_only_;
};

}  // namespace fleetprof
