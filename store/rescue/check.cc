#include "store/rescue/check.h"

#include "proto/support/text.h"
#include "store/catalog/keys.h"
#include "store/codec/column_codec.h"

namespace fleetprof {
namespace {

std::vector<const pb::Block*> BlocksOf(const pb::Manifest& manifest) {
  std::vector<const pb::Block*> blocks;
  for (const pb::Manifest::Table& table : manifest.tables()) {
    for (const pb::Block& block : table.shards()) blocks.push_back(&block);
    for (const pb::Block& block : table.patches()) blocks.push_back(&block);
  }
  for (const pb::Manifest::TrackGroup& group : manifest.groups()) {
    for (const pb::Manifest::TrackChunk& chunk : group.chunks()) {
      blocks.push_back(&chunk.frames());
      for (const pb::Block& block : chunk.pages()) blocks.push_back(&block);
    }
  }
  return blocks;
}

// Gives `take` each key of the generation with its value, once that is known to be sound.
absl::Status ReadGeneration(const Store& store, uint64_t generation,
                            const std::function<absl::Status(std::string key, std::string value)>& take) {
  FP_ASSIGN_OR_RETURN(const pb::Manifest manifest, store.catalog().Manifest(generation));
  for (const pb::Block* block : BlocksOf(manifest)) {
    for (size_t column = 0; column < block->columns(); ++column) {
      std::string key = keys::Column(generation, block->id(), column);
      FP_ASSIGN_OR_RETURN(std::optional<std::string> value, store.database().Get(key));
      if (!value) return Error(Code::kDataLoss, "block {} is not in the store", block->id());
      FP_RETURN_IF_ERROR(VerifyColumn(*value, block->rows()));
      FP_RETURN_IF_ERROR(take(std::move(key), *std::move(value)));
    }
  }
  return take(keys::Manifest(generation), manifest.SerializeAsString());
}

absl::Status VerifyGeneration(const Store& store, uint64_t generation) {
  return ReadGeneration(store, generation, [](const auto&, const auto&) { return absl::OkStatus(); });
}

absl::Status PutOne(Database& database, std::string key, std::string value) {
  WriteBatch batch;
  batch.Put(std::move(key), std::move(value));
  return database.Write(batch);
}

absl::Status CopyPart(const Store& store, pb::CatalogEntry entry, Database& copy) {
  if (entry.generation() != 0 && !VerifyGeneration(store, entry.generation()).ok()) entry.set_generation(0);
  if (entry.generation() != 0)
    FP_RETURN_IF_ERROR(ReadGeneration(store, entry.generation(), std::bind_front(PutOne, std::ref(copy))));
  WriteBatch batch;
  Catalog::Put(entry, batch);
  return copy.Write(batch);
}

absl::Status CopyKeys(const Database& source, const std::string& prefix, Database& copy) {
  absl::Status written;
  FP_RETURN_IF_ERROR(source.Scan(prefix, "", [&](std::string_view key, std::string_view value) {
    written = PutOne(copy, std::string(key), std::string(value));
    return written.ok();
  }));
  return written;
}

}  // namespace

pb::CheckReport CheckStore(Store& store) {
  pb::CheckReport report;
  store.database().DropCache();
  const absl::Status listed = store.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    if (entry.generation() == 0) return true;
    report.set_parts(report.parts() + 1);
    report.set_stored_bytes(report.stored_bytes() + entry.part().stored_bytes());
    const absl::Status verified = VerifyGeneration(store, entry.generation());
    if (verified.ok()) return true;
    // It may have been deleted or rebuilt meanwhile.
    const auto now = store.catalog().Find(PartKey(entry.part())).value_or(entry);
    if (!now || now->generation() != entry.generation()) return true;
    pb::CheckReport::DamagedPart& damaged = *report.add_damaged_parts();
    *damaged.mutable_part() = entry.part();
    damaged.set_reason(ValidUtf8(MessageOf(verified)));
    return true;
  });
  if (!listed.ok()) report.add_other_damage(ValidUtf8("the catalog cannot be read: " + MessageOf(listed)));
  for (const std::string& file : store.database().VerifyFiles()) report.add_other_damage(ValidUtf8(file));
  return report;
}

absl::Status CopyWithoutDamage(const Store& store, const std::filesystem::path& directory) {
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<Database> copy, Database::Open(directory, /*read_only=*/false));
  absl::Status copied;
  const absl::Status listed = store.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    copied = CopyPart(store, entry, *copy);
    return copied.ok();
  });
  FP_RETURN_IF_ERROR(Within("the catalog is damaged, so restore a backup", listed));
  FP_RETURN_IF_ERROR(copied);
  for (const char prefix : std::string_view(keys::kApartFromParts)) {
    const std::string start(1, prefix);
    const absl::Status rest = CopyKeys(store.database(), start, *copy);
    // The bytes of rejected records are not worth giving up for.
    if (!keys::IsBulk(start)) FP_RETURN_IF_ERROR(Within("the catalog", rest));
  }
  return copy->Sync();
}

}  // namespace fleetprof
