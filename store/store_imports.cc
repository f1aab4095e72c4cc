// Keeps the catalog and the notes of imported parts in step.
#include "base/text.h"
#include "store/catalog/devices.h"
#include "store/catalog/keys.h"
#include "store/store.h"

namespace fleetprof {

absl::Status Store::NoteImport(const pb::CatalogEntry& entry, bool is_durable) {
  if (entry.part().partition() != kNoPartition) return absl::OkStatus();
  pb::ImportNote note;
  *note.mutable_entry() = entry;
  if (entry.generation() != 0) {
    FP_ASSIGN_OR_RETURN(*note.mutable_manifest(), catalog_.Manifest(entry.generation()));
  }
  return imports_.Put(note, is_durable);
}

absl::Status Store::ReconcileImports(bool is_new) {
  FP_ASSIGN_OR_RETURN(const bool has_had_imports, HasHadImports());
  if ((!has_had_imports && !imports_.exists()) || (imports_.is_reconciled() && !is_new)) return absl::OkStatus();
  imports_.MarkUnreconciled();
  size_t lost = 0;
  const auto list_if_lost = [&](const pb::ImportNote& note) -> absl::Status {
    pb::CatalogEntry entry;
    *entry.mutable_part() = note.entry().part();
    FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> known, catalog_.Find(PartKey(entry.part())));
    FP_ASSIGN_OR_RETURN(const bool is_deleted, catalog_.IsDeleted(entry.part()));
    if (known || is_deleted) return absl::OkStatus();
    ++lost;
    WriteBatch batch;
    Catalog::Put(entry, batch);
    batch.Put(keys::kHasHadImports, "");
    FP_RETURN_IF_ERROR(PutDevice(DeviceWithoutGauges(entry.part()), batch));
    return database_->Write(batch);
  };
  FP_RETURN_IF_ERROR(imports_.ForEach(list_if_lost));
  if (lost != 0) {
    LogWarning(fmt::format("the store has lost {}; answers name them until they are imported again or deleted",
                           Counted(lost, "imported session")));
  }
  absl::Status noted;
  FP_RETURN_IF_ERROR(catalog_.ForEachPart([&](const pb::CatalogEntry& entry) {
    noted = NoteImport(entry, /*is_durable=*/false);
    return noted.ok();
  }));
  FP_RETURN_IF_ERROR(noted);
  FP_RETURN_IF_ERROR(Sync());
  return imports_.MarkReconciled();
}

}  // namespace fleetprof
