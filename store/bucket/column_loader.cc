#include "store/bucket/column_loader.h"

#include <algorithm>

#include "base/text.h"
#include "store/bucket/object_format.h"
#include "store/catalog/catalog.h"
#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

constexpr size_t kEvictedAtOnce = 1000;

const std::string* FindInChunk(const ColumnLoader::Fetched& fetched, uint64_t generation, uint64_t name) {
  const auto& columns = fetched.chunk.columns();
  const auto found = std::ranges::find(columns, name, &pb::Chunk::Column::name);
  return fetched.generation == generation && found != columns.end() ? &found->value() : nullptr;
}

absl::StatusOr<std::string> LoadFromDisk(const Database& database, uint64_t generation, uint64_t name) {
  FP_ASSIGN_OR_RETURN(std::optional<std::string> value,
                      database.Get(keys::Column(generation, BlockOfName(name), ColumnOfName(name))));
  if (value) return *std::move(value);
  return Error(Code::kNotFound, "block {} of generation {} is not in the store", BlockOfName(name), generation);
}

}  // namespace

absl::StatusOr<std::string> ColumnLoader::Load(uint64_t generation, uint32_t block, size_t column) {
  const uint64_t name = ColumnName(block, column);
  absl::StatusOr<std::string> value = LoadFromDisk(database_, generation, name);
  if (value.ok() || bucket_ == nullptr) return value;
  Slot& slot = slots_.at(generation % slots_.size());
  const std::lock_guard lock(slot.mutex);
  return LoadFromBucket(generation, name, value.status(), slot.fetched, /*keeps=*/true);
}

absl::StatusOr<std::string> ColumnLoader::LoadOnce(uint64_t generation, uint32_t block, size_t column,
                                                   Fetched& fetched) {
  const uint64_t name = ColumnName(block, column);
  if (const std::string* kept = FindInChunk(fetched, generation, name)) return *kept;
  absl::StatusOr<std::string> value = LoadFromDisk(*database_.Freeze(/*fills_cache=*/false), generation, name);
  if (value.ok() || bucket_ == nullptr) return value;
  return LoadFromBucket(generation, name, value.status(), fetched, /*keeps=*/false);
}

absl::StatusOr<std::string> ColumnLoader::LoadFromBucket(uint64_t generation, uint64_t name,
                                                         const absl::Status& on_disk, Fetched& fetched, bool keeps) {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::GenerationPlace> place, PlaceOf(generation));
  if (!place) return on_disk;
  if (FindInChunk(fetched, generation, name) == nullptr) {
    FP_ASSIGN_OR_RETURN(fetched.chunk, Fetch(generation, *place, name));
    fetched.generation = generation;
    // The answer does not depend on it.
    if (keeps) Keep(generation, fetched.chunk).IgnoreError();
  }
  if (const std::string* value = FindInChunk(fetched, generation, name)) return *value;
  return Error(Code::kDataLoss, "the object {} lacks a block", Printable(bucket_->UrlOf(place->object())));
}

absl::StatusOr<pb::Chunk> ColumnLoader::Fetch(uint64_t generation, pb::GenerationPlace place, uint64_t name) {
  while (true) {
    if (const std::lock_guard lock(failure_mutex_); SteadyNow() < next_attempt_) return failure_;
    const auto after = std::ranges::upper_bound(place.chunks(), name, {}, &pb::ChunkPlace::first_column);
    if (after == place.chunks().begin()) return pb::Chunk();
    const Nanos start = SteadyNow();
    absl::StatusOr<pb::Chunk> chunk = ReadChunk(*bucket_, place.object(), *std::prev(after));
    if (chunk.ok() || absl::IsDataLoss(chunk.status())) return chunk;
    if (!absl::IsNotFound(chunk.status())) {
      const std::lock_guard lock(failure_mutex_);
      next_attempt_ = SteadyNow() + (SteadyNow() - start);
      return failure_ = absl::UnavailableError(chunk.status().message());
    }
    // It may have been merged into another meanwhile.
    FP_ASSIGN_OR_RETURN(std::optional<pb::GenerationPlace> moved, PlaceOf(generation));
    if (!moved) return absl::NotFoundError("the part has been removed meanwhile");
    if (moved->object() == place.object())
      return Error(Code::kDataLoss, "the object {} is missing", Printable(bucket_->UrlOf(place.object())));
    place = *std::move(moved);
  }
}

absl::Status ColumnLoader::VerifyCopy(uint64_t generation) {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::GenerationPlace> place, PlaceOf(generation));
  if (!place || bucket_ == nullptr) return absl::OkStatus();
  for (const pb::ChunkPlace& chunk : place->chunks())
    FP_RETURN_IF_ERROR(Fetch(generation, *place, chunk.first_column()).status());
  return absl::OkStatus();
}

absl::Status ColumnLoader::Keep(uint64_t generation, const pb::Chunk& chunk) {
  // A scan of all history can fetch faster than eviction runs.
  if (cached_bytes_ >= limit_bytes_ + (limit_bytes_ / 8)) return absl::OkStatus();
  WriteBatch batch;
  for (const pb::Chunk::Column& column : chunk.columns())
    batch.Put(keys::Column(generation, BlockOfName(column.name()), ColumnOfName(column.name())), column.value());
  NoteCached(generation, chunk.ByteSizeLong(), batch);
  FP_RETURN_IF_ERROR(database_.Write(batch));
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> manifest, database_.Get(keys::Manifest(generation)));
  if (manifest) return absl::OkStatus();
  // It was erased during the fetch.
  WriteBatch undoing;
  undoing.DeleteRange(keys::Columns(generation), keys::Columns(generation + 1));
  undoing.Put(keys::Erased(generation), "");
  return database_.Write(undoing);
}

absl::StatusOr<std::optional<pb::GenerationPlace>> ColumnLoader::PlaceOf(uint64_t generation) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(keys::Place(generation)));
  if (!value) return std::nullopt;
  pb::GenerationPlace place;
  if (!place.ParseFromString(*value))
    return Error(Code::kDataLoss, "the place of generation {} is damaged", generation);
  return place;
}

absl::StatusOr<bool> ColumnLoader::IsOnDisk(uint64_t generation) const {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::GenerationPlace> place, PlaceOf(generation));
  if (!place || place->is_on_disk()) return true;
  FP_ASSIGN_OR_RETURN(const pb::Manifest manifest, Catalog(database_).Manifest(generation));
  return std::ranges::all_of(ColumnNamesOf(manifest),
                             [&](uint64_t name) { return LoadFromDisk(database_, generation, name).ok(); });
}

void ColumnLoader::NoteCached(uint64_t generation, uint64_t bytes, WriteBatch& batch) {
  batch.Put(keys::Cached(UnixNow(), generation), BigEndian(bytes));
  cached_bytes_ += bytes;
}

absl::StatusOr<uint64_t> ColumnLoader::CountCached() {
  if (has_counted_) return cached_bytes();
  uint64_t bytes = 0;
  FP_RETURN_IF_ERROR(database_.Scan(keys::kCached, "", [&](std::string_view, std::string_view value) {
    bytes += FromBigEndian(value);
    return true;
  }));
  has_counted_ = true;
  return cached_bytes_ = bytes;
}

absl::Status ColumnLoader::Evict(uint64_t limit_bytes, std::mutex& catalog_mutex) {
  FP_RETURN_IF_ERROR(CountCached().status());
  limit_bytes_ = limit_bytes;
  for (std::string from; cached_bytes_ > limit_bytes;) {
    std::vector<std::pair<std::string, uint64_t>> oldest;
    FP_RETURN_IF_ERROR(database_.Scan(keys::kCached, from, [&](std::string_view key, std::string_view bytes) {
      oldest.emplace_back(key, FromBigEndian(bytes));
      return oldest.size() < kEvictedAtOnce;
    }));
    if (oldest.empty()) {
      // A write that was counted must have failed.
      has_counted_ = false;
      break;
    }
    for (const auto& [key, bytes] : oldest) {
      const std::lock_guard lock(catalog_mutex);
      if (cached_bytes_ > limit_bytes) FP_RETURN_IF_ERROR(EvictOne(key, bytes));
    }
    from = oldest.back().first;
  }
  return absl::OkStatus();
}

absl::Status ColumnLoader::EvictOne(const std::string& key, uint64_t bytes) {
  const uint64_t generation = FromBigEndian(key.substr(1 + sizeof(Nanos)));
  WriteBatch batch;
  batch.Delete(key);
  // Without a place it has been erased, or the disk has its only copy again.
  FP_ASSIGN_OR_RETURN(std::optional<pb::GenerationPlace> place, PlaceOf(generation));
  const absl::StatusOr<pb::Manifest> manifest = Catalog(database_).Manifest(generation);
  if (place && manifest.ok()) {
    // Key by key, since thousands of deleted ranges would slow every read.
    for (const uint64_t name : ColumnNamesOf(*manifest))
      batch.Delete(keys::Column(generation, BlockOfName(name), ColumnOfName(name)));
    batch.Put(keys::Erased(generation), BigEndian(bytes));
    if (place->is_on_disk()) {
      place->clear_is_on_disk();
      batch.Put(keys::Place(generation), place->SerializeAsString());
    }
  }
  FP_RETURN_IF_ERROR(database_.Write(batch));
  cached_bytes_ -= std::min<uint64_t>(bytes, cached_bytes_);
  return absl::OkStatus();
}

}  // namespace fleetprof
