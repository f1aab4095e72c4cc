// Every key of a store's RocksDB. docs/formats.md describes the values.
#pragma once

#include <cstdint>
#include <string>

#include "base/big_endian.h"
#include "base/time.h"
#include "proto/ids.h"

namespace fleetprof::keys {

// No key of the catalog is outside these.
inline constexpr char kFirst[] = "!";
inline constexpr char kLast[] = "~";
// The first bytes of the keys that outlast a restart and do not belong to a part.
inline constexpr char kApartFromParts[] = "!efknrsv";

inline constexpr char kFormatVersion[] = "!format";
inline constexpr char kNextGeneration[] = "!generation";

inline constexpr char kHasHadImports[] = "!imports";

// Present once every part is in the indexes kLooseParts and kUnexamined, or should not be. Format 1 has neither.
inline constexpr char kIsIndexed[] = "!indexed";

// The URL of the bucket, once the store has had one.
inline constexpr char kBucket[] = "!bucket";

inline std::string InOrder(Nanos time) { return BigEndian(static_cast<uint64_t>(time) ^ (uint64_t{1} << 63)); }

inline std::string Notes(Partition partition) { return "n" + BigEndian(partition, 4); }

inline constexpr char kParts[] = "p";
inline std::string Part(const std::string& part_key) { return kParts + part_key; }

// The index by device and end time. The value is the start time, and then the session's key.
inline constexpr char kPartsByDevice[] = "d";
// The same, of the parts that are in no summary.
inline constexpr char kLooseParts[] = "l";
inline std::string PartsOfDevice(const std::string& device, const char* index = kPartsByDevice) {
  return index + device + '\0';
}
inline std::string PartOfDevice(const pb::PartInfo& part, const char* index = kPartsByDevice) {
  return PartsOfDevice(part.session().device(), index) + InOrder(part.end_ns()) + PartKey(part);
}

// The parts that may yet be summarised, by device and start. The value is the part's key.
inline constexpr char kUnexamined[] = "q";
inline std::string Unexamined(const pb::PartInfo& part) {
  return PartsOfDevice(part.session().device(), kUnexamined) + InOrder(part.start_ns()) + PartKey(part);
}

inline constexpr char kDays[] = "t";
inline std::string Day(const std::string& device, const Labels& labels, Nanos start_ns) {
  std::string key = PartsOfDevice(device, kDays) + InOrder(FloorTo(start_ns, kDay));
  for (const pb::Label& label : labels) key += BigEndian(label.ByteSizeLong(), 2) + label.SerializeAsString();
  return key;
}
inline std::string DayOf(const pb::PartInfo& part) {
  return Day(part.session().device(), part.session().labels(), part.start_ns());
}

inline std::string_view SessionOfDevice(std::string_view value) {
  return value.substr(std::min(value.size(), sizeof(Nanos)));
}

// The index by instance, of the parts of captures. The value is the session's key.
inline std::string PartsOfInstance(const std::string& instance) { return "i" + instance + '\0'; }
inline std::string PartOfInstance(const pb::PartInfo& part) {
  return PartsOfInstance(part.session().instance()) + PartKey(part);
}

// The index by the time of a part's last record. The value is the session's key.
inline constexpr char kPartsByAge[] = "a";
inline std::string PartByAge(const pb::PartInfo& part) {
  return kPartsByAge + BigEndian(part.last_receipt_ns()) + PartKey(part);
}

inline std::string Deletions(const std::string& session_key) { return "k" + session_key; }
inline std::string Deletion(const pb::DeletionEntry& deletion) {
  return Deletions(SessionKey(deletion.session())) + BigEndian(deletion.receipt_ns()) +
         BigEndian(deletion.partition(), 4) + BigEndian(deletion.offset()) +
         (deletion.is_of_other_replica() ? "o" : "");
}
// The index by time of those that retention made. The value is the deletion's key.
inline constexpr char kExpiries[] = "e";
inline std::string Expiry(const pb::DeletionEntry& deletion) {
  return kExpiries + BigEndian(deletion.receipt_ns()) + Deletion(deletion);
}
// How far a partition's entries were searched for deletions.
inline std::string DeletionCursor(Partition partition) { return "f" + BigEndian(partition, 4); }

inline constexpr char kDevices[] = "v";
inline std::string Device(const std::string& device) { return kDevices + device; }

// Marks a generation that no catalog entry refers to, so that it is erased after a crash. Once it is, the second marks
// it until its space is free. The values are its bytes, or empty while it is written.
inline constexpr char kUnlisted[] = "g";
inline std::string Unlisted(uint64_t generation) { return kUnlisted + BigEndian(generation); }
inline constexpr char kErased[] = "h";
inline std::string Erased(uint64_t generation) { return kErased + BigEndian(generation); }
inline std::string Manifest(uint64_t generation) { return "m" + BigEndian(generation); }
inline std::string Columns(uint64_t generation) { return "c" + BigEndian(generation); }
inline std::string Column(uint64_t generation, uint32_t block, size_t column) {
  return Columns(generation) + BigEndian(block, 4) + BigEndian(column, 1);
}

// A summary is a generation too.
inline std::string SummaryContents(uint64_t generation) { return Columns(generation) + 'c'; }
inline std::string SummaryPage(uint64_t generation, std::string_view name) {
  return Columns(generation) + 'p' + std::string(name);
}

// The index of the finished parts that the bucket lacks, by partition and age. The value is the part's key. The second
// has those that the store lacks too.
inline constexpr char kToUpload[] = "w";
inline constexpr char kLacking[] = "z";
inline std::string OfPartition(const char* index, Partition partition) { return index + BigEndian(partition, 4); }
inline std::string NotInBucket(const char* index, const pb::PartInfo& part) {
  return OfPartition(index, part.partition()) + BigEndian(part.last_receipt_ns()) + PartKey(part);
}
inline std::string Place(uint64_t generation) { return "o" + BigEndian(generation); }
// Columns that the bucket has too, by when they came. The value is their bytes.
inline constexpr char kCached[] = "j";
inline std::string Cached(Nanos time, uint64_t generation) { return kCached + BigEndian(time) + BigEndian(generation); }
inline std::string KnownObject(std::string_view name) { return "b" + std::string(name); }
// A copy that is to leave the bucket. The value is the Unix time by which it must.
inline std::string UnwantedIn(std::string_view name_or_folder) { return "u" + std::string(name_or_folder); }
inline std::string Unwanted(const std::string& object, const std::string& part_key) {
  return UnwantedIn(object) + '\0' + part_key;
}
// Present once the store has read all that the bucket had of the partition.
inline constexpr char kHasHistory[] = "y";

inline constexpr char kDeferred[] = "x";
inline constexpr char kAfterDeferred[] = "y";
inline std::string DeferredRecord(uint64_t part, uint32_t index) {
  return kDeferred + BigEndian(part) + BigEndian(index, 4);
}

inline constexpr char kRejected[] = "r";
inline std::string Rejected(Partition partition, Offset offset) {
  return kRejected + BigEndian(partition, 4) + BigEndian(offset);
}
inline std::string RejectedBytes(Partition partition, Offset offset) {
  return "s" + BigEndian(partition, 4) + BigEndian(offset);
}

// Columns and raw records lie in a column family of their own, so that damage to them cannot touch the catalog, and the
// catalog's changes do not rewrite them.
inline bool IsBulk(std::string_view key) {
  return key.starts_with('c') || key.starts_with('s') || key.starts_with('x');
}

}  // namespace fleetprof::keys
