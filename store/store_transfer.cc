// Moves finished parts between stores as they are stored, so that neither the log nor a decoder is needed.
#include <absl/cleanup/cleanup.h>

#include "store/bucket/object_format.h"
#include "store/catalog/keys.h"
#include "store/store.h"

namespace fleetprof {
namespace {

constexpr size_t kExportPageBytes = size_t{8} << 20;

}  // namespace

absl::StatusOr<pb::ExportedPart> Store::ExportPart(const pb::ExportRequest& request) {
  std::unique_lock lock(mutex_);
  FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> entry, catalog_.Find(request.key()));
  if (!entry || entry->generation() == 0) return absl::NotFoundError("this store does not hold the part");
  if (request.generation() != 0 && request.generation() != entry->generation())
    return absl::UnavailableError("the part was rebuilt while it was being copied");
  const std::shared_ptr<Generation> pinned = Pin(entry->generation());
  lock.unlock();

  pb::ExportedPart page;
  *page.mutable_entry() = *entry;
  FP_ASSIGN_OR_RETURN(pb::Manifest manifest, catalog_.Manifest(pinned->id()));
  ColumnLoader::Fetched fetched;
  size_t bytes = 0;
  for (const uint64_t number : ColumnNamesOf(manifest)) {
    const std::string name = BigEndian(number, 5);
    if (name < request.next_column()) continue;
    if (bytes >= kExportPageBytes) {
      page.set_next_column(name);
      return page;
    }
    pb::ExportedPart::Column& column = *page.add_columns();
    column.set_name(name);
    FP_ASSIGN_OR_RETURN(*column.mutable_value(),
                        columns_.LoadOnce(pinned->id(), BlockOfName(number), ColumnOfName(number), fetched));
    bytes += name.size() + column.value().size();
  }
  *page.mutable_manifest() = std::move(manifest);
  return page;
}

absl::Status Store::AdoptPart(const std::string& key, const PartSource& source) {
  FP_ASSIGN_OR_RETURN(const std::shared_ptr<Generation> generation, BeginGeneration());
  absl::Cleanup discard = [&] { generation->Discard(); };
  pb::ExportRequest request;
  request.set_key(key);
  while (true) {
    FP_ASSIGN_OR_RETURN(const pb::ExportedPart page, source(request));
    WriteBatch batch;
    for (const pb::ExportedPart::Column& column : page.columns())
      batch.Put(keys::Columns(generation->id()) + column.name(), column.value());
    if (!page.next_column().empty()) {
      FP_RETURN_IF_ERROR(database_->Write(batch));
      request.set_generation(page.entry().generation());
      request.set_next_column(page.next_column());
      continue;
    }
    batch.Put(keys::Manifest(generation->id()), page.manifest().SerializeAsString());
    const std::lock_guard lock(mutex_);
    FP_RETURN_IF_ERROR(Switch(page.entry().part(), {}, generation->id(), batch));
    std::move(discard).Cancel();
    return absl::OkStatus();
  }
}

absl::Status Store::AdoptDevice(const pb::DeviceInfo& device) {
  const std::lock_guard lock(mutex_);
  WriteBatch batch;
  FP_RETURN_IF_ERROR(PutDevice(device, batch));
  return database_->Write(batch);
}

absl::Status Store::ReleasePart(const std::string& key) {
  const std::lock_guard lock(mutex_);
  FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(key));
  if (!entry || entry->generation() == 0) return absl::OkStatus();
  WriteBatch batch;
  FP_RETURN_IF_ERROR(DropSummaryOf({&*entry, 1}, batch));
  Catalog::Remove(*entry, batch);
  pb::CatalogEntry known = *entry;
  known.set_generation(0);
  known.clear_copy();
  if (known.logged()) Catalog::Put(known, batch);
  return WriteAndDiscard(batch, {*entry});
}

}  // namespace fleetprof
