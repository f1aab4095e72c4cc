#include "store/bucket/object_format.h"

#include <xxhash.h>

#include <algorithm>
#include <set>

#include "base/big_endian.h"
#include "base/compression.h"
#include "base/text.h"
#include "proto/ids.h"

namespace fleetprof {
namespace {

// A request costs about as much time as this many bytes do, and an agent's session is far smaller.
constexpr size_t kChunkBytes = size_t{4} << 20;
constexpr size_t kLargestChunkBytes = size_t{1} << 30;
constexpr size_t kLargestIndexBytes = size_t{256} << 20;
// Far more than any block has. Memory is set aside for them before their bytes are read.
constexpr uint32_t kMostRows = uint32_t{1} << 26;
constexpr size_t kFirstReadBytes = size_t{256} << 10;
// The footer: the index's size and hash, these letters, and the format.
constexpr std::string_view kObjectMagic = "fpparts";
constexpr char kObjectFormat = '1';
constexpr size_t kFooterBytes = 24;

uint64_t HashOfBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

absl::Status DamagedObject(const Bucket& bucket, const std::string& object, std::string_view why) {
  return Error(Code::kDataLoss, "the object {} is damaged: {}", Printable(bucket.UrlOf(object)), why);
}

bool IsSound(const pb::ObjectIndex::Part& part, uint64_t end) {
  const auto fits = [&](const pb::ChunkPlace& chunk) {
    return chunk.offset() <= end && chunk.bytes() <= std::min<uint64_t>(end - chunk.offset(), kLargestChunkBytes);
  };
  const PartLayout layout = FromManifest(part.manifest());
  std::set<uint32_t> ids;
  const auto is_block = [&](const BlockRef* block) {
    return ids.insert(block->id).second && block->columns <= 256 && block->rows <= kMostRows;
  };
  // Only what keys need: a stored header need not be within today's limits.
  const pb::SessionHeader& session = part.info().session();
  const bool has_name =
      !session.id().empty() && (session.id() + session.instance() + session.device()).find('\0') == std::string::npos;
  return has_name && part.info().partition() >= kNoPartition &&
         (part.info().state() == pb::PartInfo::CLOSED || part.info().state() == pb::PartInfo::SEALED) &&
         part.version() > 0 && part.version() < kEndOfTime && std::ranges::all_of(part.chunks(), fits) &&
         std::ranges::is_sorted(part.chunks(), {}, &pb::ChunkPlace::first_column) &&
         std::ranges::all_of(BlocksOf(layout), is_block);
}

}  // namespace

std::vector<uint64_t> ColumnNamesOf(const pb::Manifest& manifest) {
  const PartLayout layout = FromManifest(manifest);
  std::vector<uint64_t> names;
  for (const BlockRef* block : BlocksOf(layout)) {
    for (size_t column = 0; column < block->columns; ++column) names.push_back(ColumnName(block->id, column));
  }
  std::ranges::sort(names);
  return names;
}

absl::Status ObjectWriter::Add(pb::ObjectIndex::Part part, const ColumnSource& source) {
  const std::vector<uint64_t> names = ColumnNamesOf(part.manifest());
  for (auto name = names.begin(); name != names.end();) {
    pb::ChunkPlace& place = *part.add_chunks();
    place.set_first_column(*name);
    pb::Chunk chunk;
    for (size_t size = 0; name != names.end() && size < kChunkBytes; ++name) {
      pb::Chunk::Column& column = *chunk.add_columns();
      column.set_name(*name);
      FP_ASSIGN_OR_RETURN(*column.mutable_value(), source(BlockOfName(*name), ColumnOfName(*name)));
      size += column.value().size();
    }
    const std::string packed = chunk.SerializeAsString();
    place.set_hash(HashOfBytes(packed));
    FP_RETURN_IF_ERROR(Write(packed, place));
  }
  *index_.add_parts() = std::move(part);
  return absl::OkStatus();
}

absl::Status ObjectWriter::Copy(pb::ObjectIndex::Part part, const ChunkSource& source) {
  for (pb::ChunkPlace& place : *part.mutable_chunks()) {
    FP_ASSIGN_OR_RETURN(const std::string chunk, source(place));
    FP_RETURN_IF_ERROR(Write(chunk, place));
  }
  *index_.add_parts() = std::move(part);
  return absl::OkStatus();
}

absl::Status ObjectWriter::Write(std::string_view chunk, pb::ChunkPlace& place) {
  place.set_offset(std::exchange(bytes_, bytes_ + chunk.size()));
  place.set_bytes(chunk.size());
  // Callers tell a part that has gone from a sink that has failed by the code.
  const absl::Status written = sink_(chunk);
  return written.ok() ? written : absl::UnavailableError(written.message());
}

absl::Status ObjectWriter::Finish() {
  const std::string packed = CompressRecords(index_.SerializeAsString());
  return sink_(fmt::format("{}{}{}{}{}", packed, BigEndian(packed.size()), BigEndian(HashOfBytes(packed)), kObjectMagic,
                           kObjectFormat));
}

absl::StatusOr<pb::ObjectIndex> ReadObjectIndex(Bucket& bucket, const Bucket::Object& object) {
  const auto damaged = [&](std::string_view why) { return DamagedObject(bucket, object.name, why); };
  const auto read_end = [&](uint64_t bytes) { return bucket.Get(object.name, object.bytes - bytes, bytes); };
  FP_ASSIGN_OR_RETURN(std::string tail, read_end(std::min<uint64_t>(object.bytes, kFirstReadBytes)));
  const std::string footer = tail.substr(tail.size() - std::min(tail.size(), kFooterBytes));
  if (footer.size() < kFooterBytes || footer.substr(16, kObjectMagic.size()) != kObjectMagic)
    return damaged("it has no index at its end");
  if (footer.back() != kObjectFormat) {
    return Error(Code::kDataLoss, "the object {} has format {}, and this fleetprof reads format {}",
                 Printable(bucket.UrlOf(object.name)), Printable(footer.substr(kFooterBytes - 1)), kObjectFormat);
  }
  const uint64_t size = FromBigEndian(footer.substr(0, 8));
  if (size > std::min<uint64_t>(object.bytes - kFooterBytes, kLargestIndexBytes)) return damaged("its index is cut");
  if (size + kFooterBytes > tail.size()) {
    FP_ASSIGN_OR_RETURN(tail, read_end(size + kFooterBytes));
    if (tail.size() != size + kFooterBytes) return damaged("its index is cut");
  }
  const std::string_view packed = std::string_view(tail).substr(tail.size() - kFooterBytes - size, size);
  if (HashOfBytes(packed) != FromBigEndian(footer.substr(8, 8))) return damaged("its index fails its checksum");
  const absl::StatusOr<std::string> unpacked = DecompressRecords(packed, kLargestIndexBytes);
  const auto is_sound = [&](const auto& part) { return IsSound(part, object.bytes - kFooterBytes - size); };
  pb::ObjectIndex index;
  if (!unpacked.ok() || !index.ParseFromString(*unpacked) || !std::ranges::all_of(index.parts(), is_sound))
    return damaged("its index is malformed");
  return index;
}

bool FitsChecksum(std::string_view chunk, const pb::ChunkPlace& place) { return HashOfBytes(chunk) == place.hash(); }

absl::StatusOr<pb::Chunk> ReadChunk(Bucket& bucket, const std::string& object, const pb::ChunkPlace& place) {
  FP_ASSIGN_OR_RETURN(const std::string bytes, bucket.Get(object, place.offset(), place.bytes()));
  pb::Chunk chunk;
  if (!FitsChecksum(bytes, place) || !chunk.ParseFromString(bytes))
    return DamagedObject(bucket, object, fmt::format("the chunk at byte {} fails its checksum", place.offset()));
  return chunk;
}

}  // namespace fleetprof
