#include "store/backup/check.h"

#include "base/text.h"
#include "store/catalog/devices.h"
#include "store/catalog/keys.h"
#include "store/codec/column_codec.h"

namespace fleetprof {
namespace {

// Gives `take` each key of the generation with its value, once that is known to be sound.
absl::Status ReadGeneration(const Store& store, uint64_t generation, const pb::Manifest& manifest,
                            const std::function<absl::Status(std::string key, std::string value)>& take) {
  const PartLayout layout = FromManifest(manifest);
  for (const BlockRef* block : BlocksOf(layout)) {
    for (size_t column = 0; column < block->columns; ++column) {
      std::string key = keys::Column(generation, block->id, column);
      FP_ASSIGN_OR_RETURN(std::optional<std::string> value, store.database().Get(key));
      if (!value) return Error(Code::kDataLoss, "block {} is not in the store", block->id);
      FP_RETURN_IF_ERROR(VerifyColumn(*value, block->rows));
      FP_RETURN_IF_ERROR(take(std::move(key), *std::move(value)));
    }
  }
  return take(keys::Manifest(generation), manifest.SerializeAsString());
}

absl::Status VerifyGeneration(const Store& store, uint64_t generation, const absl::StatusOr<pb::Manifest>& manifest) {
  FP_RETURN_IF_ERROR(manifest.status());
  return ReadGeneration(store, generation, *manifest, [](const auto&, const auto&) { return absl::OkStatus(); });
}

// What only the bucket must have is checked only there.
absl::Status VerifyPart(Store& store, uint64_t generation, bool with_copy) {
  const absl::Status on_disk = VerifyGeneration(store, generation, store.catalog().Manifest(generation));
  // Afterwards, since it may be evicted meanwhile.
  FP_ASSIGN_OR_RETURN(const std::optional<pb::GenerationPlace> place, store.columns().PlaceOf(generation));
  if (!place || place->is_on_disk()) FP_RETURN_IF_ERROR(on_disk);
  return with_copy ? store.columns().VerifyCopy(generation) : absl::OkStatus();
}

class Salvage {
 public:
  Salvage(const Store& store, Database& copy) : store_(store), copy_(copy), copied_(copy) {}

  // Returns how many imported parts only their notes led to.
  absl::StatusOr<size_t> Run() {
    absl::Status copied;
    const absl::Status listed = store_.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
      copied = CopyPart(entry, store_.catalog().Manifest(entry.generation())).status();
      return copied.ok();
    });
    FP_RETURN_IF_ERROR(copied);
    FP_RETURN_IF_ERROR(NoteDamage(listed));
    size_t recovered = 0;
    FP_RETURN_IF_ERROR(store_.imports().ForEach([&](const pb::ImportNote& note) -> absl::Status {
      FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> known, copied_.Find(PartKey(note.entry().part())));
      if ((known && known->generation() != 0) || (!known && listed.ok())) return absl::OkStatus();
      FP_ASSIGN_OR_RETURN(const bool is_sound, CopyPart(note.entry(), note.manifest()));
      recovered += is_sound ? 1 : 0;
      return Put(keys::kHasHadImports, "");
    }));
    for (const char prefix : std::string_view(keys::kApartFromParts)) FP_RETURN_IF_ERROR(CopyKeys({prefix}));
    FP_RETURN_IF_ERROR(Conclude());
    return recovered;
  }

 private:
  absl::Status Put(std::string key, std::string value) {
    WriteBatch batch;
    batch.Put(std::move(key), std::move(value));
    return copy_.Write(batch);
  }

  // Passes on any other failure.
  absl::Status NoteDamage(const absl::Status& read) {
    is_catalog_damaged_ |= absl::IsDataLoss(read);
    return absl::IsDataLoss(read) ? absl::OkStatus() : read;
  }

  // Returns whether it has its columns.
  absl::StatusOr<bool> CopyPart(pb::CatalogEntry entry, const absl::StatusOr<pb::Manifest>& manifest) {
    last_generation_ = std::max(last_generation_, entry.generation());
    // Summaries are left behind, and made anew.
    entry.clear_is_summarised();
    // The bucket is read anew too.
    entry.clear_copy();
    if (entry.generation() != 0 && !VerifyGeneration(store_, entry.generation(), manifest).ok())
      entry.set_generation(0);
    if (entry.generation() != 0)
      FP_RETURN_IF_ERROR(ReadGeneration(store_, entry.generation(), *manifest, std::bind_front(&Salvage::Put, this)));
    WriteBatch batch;
    Catalog::Put(entry, batch);
    // In case the device's own entry cannot be read.
    FP_ASSIGN_OR_RETURN(pb::DeviceInfo device, copied_.Device(entry.part().session().device()));
    MergeDevice(DeviceWithoutGauges(entry.part()), device);
    batch.Put(keys::Device(device.session().device()), device.SerializeAsString());
    FP_RETURN_IF_ERROR(copy_.Write(batch));
    return entry.generation() != 0;
  }

  absl::Status CopyKeys(const std::string& prefix) {
    absl::Status written;
    const absl::Status read = store_.database().Scan(prefix, "", [&](std::string_view key, std::string_view value) {
      written = Put(std::string(key), std::string(value));
      return written.ok();
    });
    FP_RETURN_IF_ERROR(written);
    // The bytes of rejected records are not worth giving up for.
    return keys::IsBulk(prefix) ? absl::OkStatus() : NoteDamage(read);
  }

  absl::Status Conclude() {
    WriteBatch batch;
    batch.Put(keys::kFormatVersion, std::to_string(kStoreFormatVersion));
    batch.Put(keys::kNextGeneration, BigEndian(last_generation_ + 1));
    // Without its cursors, a worker reads all entries of the log again.
    if (is_catalog_damaged_) {
      batch.DeleteRange(keys::Notes(0), keys::Notes(INT32_MAX));
      batch.DeleteRange(keys::DeletionCursor(0), keys::DeletionCursor(INT32_MAX));
    }
    FP_RETURN_IF_ERROR(copy_.Write(batch));
    return copy_.Sync();
  }

  const Store& store_;
  Database& copy_;
  const Catalog copied_;
  uint64_t last_generation_ = 0;
  bool is_catalog_damaged_ = false;
};

}  // namespace

pb::CheckReport CheckStore(Store& store, const std::function<bool(Partition)>& is_anothers) {
  pb::CheckReport report;
  store.database().DropCache();
  const absl::Status listed = store.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    if (entry.generation() == 0) return true;
    report.set_parts(report.parts() + 1);
    report.set_stored_bytes(report.stored_bytes() + entry.part().stored_bytes());
    const absl::Status verified = VerifyPart(store, entry.generation(), !is_anothers(entry.part().partition()));
    if (verified.ok()) return true;
    if (store.bucket() != nullptr && absl::IsUnavailable(verified)) {
      if (report.other_damage().empty()) report.add_other_damage(ValidUtf8("cannot check: " + MessageOf(verified)));
      return true;
    }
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

absl::StatusOr<size_t> CopyWithoutDamage(const Store& store, const std::filesystem::path& directory) {
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<Database> copy, Database::Open(directory, /*read_only=*/false));
  return Salvage(store, *copy).Run();
}

}  // namespace fleetprof
