// An object of the bucket is its parts' chunks, an index and a footer; docs/formats.md has the layout. What is read
// comes over the network, so damage is kDataLoss and names the object.
#pragma once

#include "base/bucket/bucket.h"
#include "proto/bucket.pb.h"
#include "store/block/layout.h"

namespace fleetprof {

inline constexpr std::string_view kObjectEnding = ".parts";

inline uint64_t ColumnName(uint32_t block, size_t column) { return (uint64_t{block} << 8) | column; }
inline uint32_t BlockOfName(uint64_t name) { return static_cast<uint32_t>(name >> 8); }
inline size_t ColumnOfName(uint64_t name) { return name & 0xFF; }
// In order.
std::vector<uint64_t> ColumnNamesOf(const pb::Manifest& manifest);

// Streams one object. The sink must outlive it. For one thread.
class ObjectWriter {
 public:
  using ColumnSource = std::function<absl::StatusOr<std::string>(uint32_t block, size_t column)>;
  using ChunkSource = std::function<absl::StatusOr<std::string>(const pb::ChunkPlace&)>;

  explicit ObjectWriter(const ByteSink& sink) : sink_(sink) {}

  // A part whose source fails is left out of the index. This one has no chunks yet.
  absl::Status Add(pb::ObjectIndex::Part part, const ColumnSource& source);
  // From another object, with its hashes, so that damage stays known.
  absl::Status Copy(pb::ObjectIndex::Part part, const ChunkSource& source);
  void Add(const pb::DeletionEntry& deletion) { *index_.add_deletions() = deletion; }
  absl::Status Finish();

  uint64_t bytes() const { return bytes_; }
  const pb::ObjectIndex& index() const { return index_; }

 private:
  absl::Status Write(std::string_view chunk, pb::ChunkPlace& place);

  const ByteSink& sink_;
  uint64_t bytes_ = 0;
  pb::ObjectIndex index_;
};

// One request, or two if it is large. A newer format is kDataLoss too, and says so.
absl::StatusOr<pb::ObjectIndex> ReadObjectIndex(Bucket& bucket, const Bucket::Object& object);
bool FitsChecksum(std::string_view chunk, const pb::ChunkPlace& place);
// One request.
absl::StatusOr<pb::Chunk> ReadChunk(Bucket& bucket, const std::string& object, const pb::ChunkPlace& place);

}  // namespace fleetprof
