// Removes parts for good, and gives their space back.
#include <set>

#include "store/catalog/devices.h"
#include "store/catalog/keys.h"
#include "store/store.h"

namespace fleetprof {
namespace {

// About one table file. Rewriting this much between two removed parts costs less than a second pass.
constexpr uint64_t kWorthRewritingBytes = uint64_t{64} << 20;

// An object's parts expire at about one time, so that waiting spares its being rewritten for each.
constexpr Nanos kLongestStayOfAnExpiredCopy = kHour;

// Returns whether the device had gauges that were sampled during one of the parts.
bool DropGaugesOf(const std::vector<pb::CatalogEntry>& entries, pb::DeviceInfo& device) {
  auto& sets = *device.mutable_gauge_sets();
  const auto dropped = std::ranges::remove_if(sets, [&](const pb::GaugeSet& set) {
    return std::ranges::any_of(entries, [&](const pb::CatalogEntry& entry) {
      return set.current_ns() <= entry.part().last_receipt_ns() &&
             TimeRange{entry.part().start_ns(), entry.part().end_ns()}.Holds(set.sampled_ns());
    });
  });
  const bool had_any = !dropped.empty();
  sets.erase(dropped.begin(), dropped.end());
  return had_any;
}

}  // namespace

absl::Status Store::ApplyDeletion(const pb::DeletionEntry& deletion) {
  const std::lock_guard lock(mutex_);
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> known, database_->Get(keys::Deletion(deletion)));
  if (known == deletion.SerializeAsString()) return absl::OkStatus();
  WriteBatch batch;
  batch.Put(keys::Deletion(deletion), deletion.SerializeAsString());
  if (deletion.is_expiry()) batch.Put(keys::Expiry(deletion), keys::Deletion(deletion));
  const std::string session = SessionKey(deletion.session());
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> removed, catalog_.PartsOf(session));
  std::erase_if(removed, [&](const pb::CatalogEntry& entry) {
    return std::ranges::count(deletion.parts(), PartKey(entry.part())) == 0;
  });
  FP_RETURN_IF_ERROR(DropSummaryOf(removed, batch, &deletion));
  std::set<std::string> devices = {deletion.session().device()};
  for (const pb::CatalogEntry& entry : removed) {
    Catalog::Remove(entry, batch);
    Catalog::DropCopy(entry, batch, deletion.is_expiry() ? UnixNow() + kLongestStayOfAnExpiredCopy : 0);
    devices.insert(entry.part().session().device());
  }
  for (const std::string& device : devices) FP_RETURN_IF_ERROR(ReviseDevice(device, session, removed, batch));
  ++deletions_;
  absl::Status written = WriteAndDiscard(batch, removed);
  ++deletions_;
  return written;
}

// A device goes with its last part, and keeps nothing of a session that was deleted.
absl::Status Store::ReviseDevice(const std::string& name, const std::string& deleted_session,
                                 const std::vector<pb::CatalogEntry>& removed, WriteBatch& batch) {
  FP_ASSIGN_OR_RETURN(pb::DeviceInfo known, catalog_.Device(name));
  if (!known.has_session()) return absl::OkStatus();
  const bool is_stale = SessionKey(known.session()) == deleted_session;
  std::set<std::string> sessions;
  FP_RETURN_IF_ERROR(database_->Scan(keys::PartsOfDevice(name), "", [&](std::string_view key, std::string_view value) {
    if (std::ranges::none_of(removed, [&](const auto& entry) { return keys::PartOfDevice(entry.part()) == key; }))
      sessions.emplace(keys::SessionOfDevice(value));
    return is_stale || sessions.empty();
  }));
  if (sessions.empty()) {
    batch.Delete(keys::Device(name));
    return absl::OkStatus();
  }
  if (!is_stale) {
    if (DropGaugesOf(removed, known)) batch.Put(keys::Device(name), known.SerializeAsString());
    return absl::OkStatus();
  }
  pb::DeviceInfo revised;
  for (const std::string& session : sessions) {
    FP_ASSIGN_OR_RETURN(const std::vector<pb::CatalogEntry> entries, catalog_.PartsOf(session));
    for (const pb::CatalogEntry& entry : entries) {
      if (entry.part().session().device() == name) MergeDevice(DeviceWithoutGauges(entry.part()), revised);
    }
  }
  batch.Put(keys::Device(name), revised.SerializeAsString());
  return absl::OkStatus();
}

absl::Status Store::ForgetDeletion(const pb::DeletionEntry& deletion) {
  WriteBatch batch;
  batch.Delete(keys::Deletion(deletion));
  batch.Delete(keys::Expiry(deletion));
  return database_->Write(batch);
}

absl::Status Store::KeepDeletionCursor(Partition partition, Offset cursor) {
  WriteBatch batch;
  batch.Put(keys::DeletionCursor(partition), BigEndian(cursor));
  return database_->Write(batch);
}

absl::Status Store::DropRejectedBefore(Nanos time) {
  WriteBatch batch;
  FP_RETURN_IF_ERROR(database_->Scan(keys::kRejected, "", [&](std::string_view key, std::string_view value) {
    pb::RejectedRecord record;
    if (record.ParseFromArray(value.data(), static_cast<int>(value.size())) && record.receipt_ns() < time) {
      batch.Delete(std::string(key));
      batch.Delete(keys::RejectedBytes(record.partition(), record.offset()));
    }
    return true;
  }));
  return database_->Write(batch);
}

absl::StatusOr<Store::Space> Store::MeasureSpace() const {
  Space space{.bytes = database_->TableBytes()};
  // In this order, so that a generation that is erased meanwhile counts twice rather than never.
  for (const char* markers : {keys::kUnlisted, keys::kErased}) {
    FP_RETURN_IF_ERROR(database_->Scan(markers, "", [&](std::string_view key, std::string_view bytes) {
      space.garbage_bytes += FromBigEndian(bytes);
      space.is_reclaimable |= key.starts_with(keys::kErased);
      return true;
    }));
  }
  return space;
}

absl::Status Store::ReclaimSpace() {
  FP_RETURN_IF_ERROR(EraseReplacedSummaries(/*replaced_before=*/SteadyNow()));
  // First and last generation.
  std::vector<std::pair<uint64_t, uint64_t>> stretches;
  WriteBatch markers;
  FP_RETURN_IF_ERROR(database_->Scan(keys::kErased, "", [&](std::string_view key, std::string_view /*bytes*/) {
    const uint64_t generation = FromBigEndian(key.substr(1));
    if (stretches.empty() || database_->TableBytesBetween(keys::Columns(stretches.back().second + 1),
                                                          keys::Columns(generation)) > kWorthRewritingBytes) {
      stretches.emplace_back(generation, generation);
    }
    stretches.back().second = generation;
    markers.Delete(std::string(key));
    return true;
  }));
  FP_RETURN_IF_ERROR(database_->Flush());
  for (const auto& [first, last] : stretches)
    FP_RETURN_IF_ERROR(database_->Compact(keys::Columns(first), keys::Columns(last + 1)));
  FP_RETURN_IF_ERROR(database_->Compact(keys::RejectedBytes(0, 0), keys::kAfterDeferred));
  FP_RETURN_IF_ERROR(database_->Write(markers));
  // A large catalog is left to RocksDB's own pace.
  const bool is_small = database_->TableBytesBetween(keys::kFirst, keys::kLast) < 4 * kWorthRewritingBytes;
  return is_small ? database_->Compact(keys::kFirst, keys::kLast) : absl::OkStatus();
}

}  // namespace fleetprof
