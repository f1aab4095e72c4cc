// Moves finished parts between stores as they are stored, so that neither the log nor a decoder is needed.
#include <absl/cleanup/cleanup.h>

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
  const std::string prefix = keys::Columns(pinned->id());
  size_t bytes = 0;
  FP_RETURN_IF_ERROR(
      database_->Scan(prefix, prefix + request.next_column(), [&](std::string_view key, std::string_view value) {
        key.remove_prefix(prefix.size());
        if (bytes >= kExportPageBytes) {
          page.set_next_column(std::string(key));
          return false;
        }
        pb::ExportedPart::Column& column = *page.add_columns();
        column.set_name(std::string(key));
        column.set_value(std::string(value));
        bytes += key.size() + value.size();
        return true;
      }));
  if (page.next_column().empty()) {
    FP_ASSIGN_OR_RETURN(*page.mutable_manifest(), catalog_.Manifest(pinned->id()));
  }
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
  if (known.logged()) Catalog::Put(known, batch);
  return WriteAndDiscard(batch, {*entry});
}

}  // namespace fleetprof
