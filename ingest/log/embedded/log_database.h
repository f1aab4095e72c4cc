// The RocksDB under the embedded log. docs/formats.md describes the keys.
#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>

#include "base/big_endian.h"
#include "base/descriptor.h"
#include "base/rocksdb_faults.h"
#include "proto/ids.h"

namespace fleetprof {

namespace log_keys {

inline constexpr char kFormat[] = "!format";
inline std::string Record(Offset offset) { return "r" + BigEndian(offset); }
// These sort after the records, so that a new file overlaps only the last one, and old files are not rewritten.
inline constexpr char kOldest[] = "~oldest";
inline constexpr char kEnd[] = "~end";
inline constexpr char kCommitted[] = "~committed";
inline constexpr char kEntries[] = "~entries";
// The deletions before this entry are erased; and from this offset on, files may still hold erased records.
inline constexpr char kErasedEntries[] = "~erased";
inline constexpr char kStaleFrom[] = "~stale";

// In the family of entries: an entry by its number, and the number by its name.
inline constexpr char kEntryPrefix[] = "e";
inline std::string Entry(Offset number) { return kEntryPrefix + BigEndian(number); }
inline std::string EntryName(const std::string& name) { return "n" + name; }

}  // namespace log_keys

// A record's value ends with its receipt time. An erased one has nothing else.
inline constexpr size_t kReceiptBytes = 8;

// Thread-safe.
class LogDatabase {
 public:
  static absl::StatusOr<std::unique_ptr<LogDatabase>> Open(const std::filesystem::path& directory, bool read_only);
  ~LogDatabase();

  static absl::Status ToStatus(const rocksdb::Status& status);

  rocksdb::DB& db() const { return *db_; }
  rocksdb::ColumnFamilyHandle* records() const { return families_.front(); }
  rocksdb::ColumnFamilyHandle* entries() const { return families_.back(); }
  DamageWatch& watch() const { return *watch_; }
  // Whether the write-ahead log was damaged, so that opening dropped what followed the damage.
  bool had_damaged_tail() const { return had_damaged_tail_; }
  // RocksDB takes some damage for a write that never ended, so the end is kept in a file of its own too. That is not
  // synced, and may be behind.
  void NoteEnd(Offset end) const;
  Offset NotedEnd() const;

  absl::StatusOr<std::optional<std::string>> Get(rocksdb::ColumnFamilyHandle* family, const std::string& key) const;
  absl::StatusOr<std::optional<Offset>> GetOffset(const std::string& key) const;
  // A durable write makes all earlier ones durable too.
  absl::Status Write(rocksdb::WriteBatch& batch, bool is_durable = true);

  // About what the records take in table files.
  uint64_t BytesBetween(Offset begin, Offset end) const;
  absl::Status DropRecordsBefore(Offset offset);
  // Leaves no file with an earlier value of the records from that offset on, or of an entry.
  absl::Status RewriteFrom(Offset offset);

 private:
  class TrimFilter;
  explicit LogDatabase(bool read_only);
  rocksdb::Status TryOpen(const std::filesystem::path& directory, rocksdb::WALRecoveryMode recovery);

  const bool read_only_;
  const std::shared_ptr<DamageWatch> watch_;
  const std::unique_ptr<TrimFilter> filter_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  bool had_damaged_tail_ = false;
  Descriptor end_note_;
};

}  // namespace fleetprof
