#include "store/catalog/catalog.h"

#include <set>

#include "proto/support/text.h"
#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

absl::Status Damaged(std::string_view key) {
  return Error(Code::kDataLoss, "the catalog entry '{}' is damaged", Printable(key));
}

bool IsFull(const std::vector<std::string>& page, const pb::Selector& selector) {
  return selector.limit() != 0 && page.size() >= selector.limit();
}

}  // namespace

uint64_t DiskBytesOf(const pb::CatalogEntry& entry) {
  constexpr uint64_t kKeysAndManifest = 4096;
  return entry.ByteSizeLong() + (entry.generation() == 0 ? 0 : entry.part().stored_bytes() + kKeysAndManifest);
}

template <typename Message>
absl::StatusOr<std::optional<Message>> Catalog::Get(const std::string& key) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(key));
  if (!value) return std::nullopt;
  Message message;
  if (!message.ParseFromString(*value)) return Damaged(key);
  return message;
}

template <typename Message, typename Visit>
absl::Status Catalog::Scan(const std::string& prefix, const std::string& from, Visit visit) const {
  absl::Status parsed;
  Message message;
  FP_RETURN_IF_ERROR(database_.Scan(prefix, from, [&](std::string_view key, std::string_view value) {
    if (!message.ParseFromArray(value.data(), static_cast<int>(value.size()))) parsed = Damaged(key);
    return parsed.ok() && visit(message);
  }));
  return parsed;
}

absl::StatusOr<std::optional<pb::CatalogEntry>> Catalog::Find(const std::string& part_key) const {
  return Get<pb::CatalogEntry>(keys::Part(part_key));
}

absl::StatusOr<std::vector<pb::CatalogEntry>> Catalog::PartsOf(const std::string& session_key) const {
  std::vector<pb::CatalogEntry> entries;
  FP_RETURN_IF_ERROR(Scan<pb::CatalogEntry>(keys::Part(session_key), "", [&](const pb::CatalogEntry& entry) {
    entries.push_back(entry);
    return true;
  }));
  return entries;
}

absl::StatusOr<std::vector<std::string>> Catalog::Sessions(const pb::Selector& selector) const {
  const std::string after = SessionKey(selector.after_id(), selector.after_instance());
  if (selector.session_id().empty() && !selector.device().empty()) return SessionsOfDevice(selector, after);
  std::vector<std::string> page;
  const std::string prefix = selector.session_id().empty() ? "" : selector.session_id() + '\0';
  FP_RETURN_IF_ERROR(Scan<pb::CatalogEntry>(keys::Part(prefix), keys::Part(after), [&](const pb::CatalogEntry& entry) {
    std::string session = SessionKey(entry.part().session());
    if (session != (page.empty() ? after : page.back()) && Selects(selector, entry.part()))
      page.push_back(std::move(session));
    return !IsFull(page, selector);
  }));
  return page;
}

absl::StatusOr<std::vector<std::string>> Catalog::SessionsOfDevice(const pb::Selector& selector,
                                                                   const std::string& after) const {
  std::set<std::string> candidates;
  const std::string from = selector.has_from_ns() ? keys::PartsOfDeviceFrom(selector.device(), selector.from_ns()) : "";
  FP_RETURN_IF_ERROR(
      database_.Scan(keys::PartsOfDevice(selector.device()), from, [&](std::string_view, std::string_view session) {
        if (session > after) candidates.emplace(session);
        return true;
      }));
  std::vector<std::string> page;
  for (const std::string& session : candidates) {
    FP_RETURN_IF_ERROR(Scan<pb::CatalogEntry>(keys::Part(session), "", [&](const pb::CatalogEntry& entry) {
      if (!Selects(selector, entry.part())) return true;
      page.push_back(session);
      return false;
    }));
    if (IsFull(page, selector)) break;
  }
  return page;
}

absl::StatusOr<pb::Manifest> Catalog::Manifest(uint64_t generation) const {
  FP_ASSIGN_OR_RETURN(std::optional<pb::Manifest> manifest, Get<pb::Manifest>(keys::Manifest(generation)));
  if (!manifest) return Error(Code::kDataLoss, "generation {} has no manifest", generation);
  return *std::move(manifest);
}

absl::StatusOr<pb::PartitionNotes> Catalog::Notes(Partition partition) const {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::PartitionNotes> notes, Get<pb::PartitionNotes>(keys::Notes(partition)));
  return notes.value_or(pb::PartitionNotes());
}

absl::StatusOr<pb::DeviceInfo> Catalog::Device(const std::string& name) const {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::DeviceInfo> device, Get<pb::DeviceInfo>(keys::Device(name)));
  return device.value_or(pb::DeviceInfo());
}

absl::StatusOr<std::vector<pb::DeviceInfo>> Catalog::Devices() const {
  std::vector<pb::DeviceInfo> devices;
  FP_RETURN_IF_ERROR(Scan<pb::DeviceInfo>(keys::kDevices, "", [&](const pb::DeviceInfo& device) {
    devices.push_back(device);
    return true;
  }));
  return devices;
}

absl::StatusOr<pb::RejectedList> Catalog::Rejected(const pb::RejectedRequest& request) const {
  pb::RejectedList list;
  const std::string from = keys::Rejected(request.from_partition(), request.from_offset());
  FP_RETURN_IF_ERROR(Scan<pb::RejectedRecord>(keys::kRejected, from, [&](const pb::RejectedRecord& record) {
    *list.add_records() = record;
    return static_cast<uint32_t>(list.records_size()) < request.limit();
  }));
  if (request.with_bytes() && !list.records().empty()) {
    FP_ASSIGN_OR_RETURN(const std::optional<std::string> bytes,
                        database_.Get(keys::RejectedBytes(list.records(0).partition(), list.records(0).offset())));
    list.set_first_bytes(bytes.value_or(""));
  }
  return list;
}

absl::Status Catalog::SessionsByAge(const std::function<bool(const std::string&, Nanos)>& visit) const {
  return database_.Scan(keys::kPartsByAge, "", [&](std::string_view key, std::string_view session) {
    return visit(std::string(session), static_cast<Nanos>(FromBigEndian(key.substr(1, sizeof(Nanos)))));
  });
}

absl::Status Catalog::ForEachPart(const std::function<bool(const pb::CatalogEntry&)>& visit) const {
  return Scan<pb::CatalogEntry>(keys::kParts, "", visit);
}

absl::StatusOr<std::vector<pb::DeletionEntry>> Catalog::DeletionsOf(const std::string& session_key) const {
  std::vector<pb::DeletionEntry> deletions;
  FP_RETURN_IF_ERROR(Scan<pb::DeletionEntry>(keys::Deletions(session_key), "", [&](const pb::DeletionEntry& deletion) {
    deletions.push_back(deletion);
    return true;
  }));
  return deletions;
}

absl::StatusOr<bool> Catalog::IsDeleted(const pb::PartInfo& part) const {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::DeletionEntry> deletions, DeletionsOf(SessionKey(part.session())));
  return std::ranges::any_of(deletions, [key = PartKey(part)](const pb::DeletionEntry& deletion) {
    return std::ranges::count(deletion.parts(), key) != 0;
  });
}

absl::StatusOr<std::vector<pb::DeletionEntry>> Catalog::ExpiriesBefore(Nanos time, size_t limit) const {
  std::vector<std::string> found;
  FP_RETURN_IF_ERROR(database_.Scan(keys::kExpiries, "", [&](std::string_view key, std::string_view deletion) {
    if (static_cast<Nanos>(FromBigEndian(key.substr(1, sizeof(Nanos)))) >= time) return false;
    found.emplace_back(deletion);
    return found.size() < limit;
  }));
  std::vector<pb::DeletionEntry> deletions;
  for (const std::string& key : found) {
    FP_ASSIGN_OR_RETURN(const std::optional<pb::DeletionEntry> deletion, Get<pb::DeletionEntry>(key));
    if (deletion) deletions.push_back(*deletion);
  }
  return deletions;
}

absl::StatusOr<Offset> Catalog::DeletionCursor(Partition partition) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> cursor, database_.Get(keys::DeletionCursor(partition)));
  return static_cast<Offset>(FromBigEndian(cursor.value_or("")));
}

void Catalog::Put(const pb::CatalogEntry& entry, WriteBatch& batch) {
  batch.Put(keys::Part(PartKey(entry.part())), entry.SerializeAsString());
  batch.Put(keys::PartOfDevice(entry.part()), SessionKey(entry.part().session()));
  batch.Put(keys::PartByAge(entry.part()), SessionKey(entry.part().session()));
}

void Catalog::Remove(const pb::CatalogEntry& entry, WriteBatch& batch) {
  batch.Delete(keys::Part(PartKey(entry.part())));
  batch.Delete(keys::PartOfDevice(entry.part()));
  batch.Delete(keys::PartByAge(entry.part()));
  if (entry.generation() != 0) batch.Put(keys::Unlisted(entry.generation()), BigEndian(DiskBytesOf(entry)));
}

}  // namespace fleetprof
