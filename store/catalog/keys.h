// Every key of a store's RocksDB. docs/formats.md describes the values.
#pragma once

#include <cstdint>
#include <string>

#include "proto/ids.h"
#include "proto/support/big_endian.h"
#include "proto/time.h"

namespace fleetprof::keys {

inline constexpr char kFormatVersion[] = "!format";
inline constexpr char kNextGeneration[] = "!generation";

inline constexpr char kHasHadImports[] = "!imports";

inline std::string Notes(Partition partition) { return "n" + BigEndian(partition, 4); }

inline constexpr char kParts[] = "p";
inline std::string Part(const std::string& part_key) { return kParts + part_key; }

// The index by device and time. The value is the session's key.
inline std::string PartsOfDevice(const std::string& device) { return "d" + device + '\0'; }
inline std::string PartsOfDeviceFrom(const std::string& device, Nanos end_ns) {
  return PartsOfDevice(device) + BigEndian(static_cast<uint64_t>(end_ns) ^ (uint64_t{1} << 63));
}
inline std::string PartOfDevice(const pb::PartInfo& part) {
  return PartsOfDeviceFrom(part.session().device(), part.end_ns()) + PartKey(part);
}

inline constexpr char kDevices[] = "v";
inline std::string Device(const std::string& device) { return kDevices + device; }

// Marks a generation that no catalog entry refers to, so that it is erased after a crash.
inline constexpr char kUnlisted[] = "g";
inline std::string Unlisted(uint64_t generation) { return kUnlisted + BigEndian(generation); }
inline std::string Manifest(uint64_t generation) { return "m" + BigEndian(generation); }
inline std::string Columns(uint64_t generation) { return "c" + BigEndian(generation); }
inline std::string Column(uint64_t generation, uint32_t block, size_t column) {
  return Columns(generation) + BigEndian(block, 4) + BigEndian(column, 1);
}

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

}  // namespace fleetprof::keys
