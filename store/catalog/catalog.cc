#include "store/catalog/catalog.h"

#include <set>

#include "base/text.h"
#include "base/wire.h"
#include "proto/matchers.h"
#include "proto/sequence_set.h"
#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

absl::Status Damaged(std::string_view key) {
  return Error(Code::kDataLoss, "the catalog entry '{}' is damaged", Printable(key));
}

// Of a key that starts with a session's, such as a part's.
std::string_view SessionOf(std::string_view key) { return key.substr(0, key.find('\0', key.find('\0') + 1) + 1); }

// Parsing the counts would be most of the work.
bool ParseBriefly(std::string_view value, std::string& scratch, pb::CatalogEntry& entry) {
  const auto is_left_out = [](uint32_t field) {
    return field == pb::PartInfo::kSegmentsByPluginFieldNumber || field == pb::PartInfo::kRowsByTableFieldNumber ||
           field == pb::PartInfo::kLossesFieldNumber || field == pb::PartInfo::kSourcesFieldNumber;
  };
  scratch.clear();
  scratch.reserve(value.size());
  const absl::Status read = ReadWire([&] {
    for (Wire wire(value); wire.Next();) {
      if (wire.field() == pb::CatalogEntry::kGenerationFieldNumber) {
        entry.set_generation(wire.Int());
      } else if (wire.field() == pb::CatalogEntry::kIsSummarisedFieldNumber) {
        entry.set_is_summarised(wire.Int() != 0);
      } else if (wire.field() != pb::CatalogEntry::kPartFieldNumber) {
        wire.Skip();
      } else {
        Wire part = wire.Message();
        for (std::string_view before = part.rest(); part.Next(); before = part.rest()) {
          part.Skip();
          if (!is_left_out(part.field())) scratch += before.substr(0, before.size() - part.rest().size());
        }
      }
    }
  });
  return read.ok() && entry.mutable_part()->ParseFromString(scratch);
}

}  // namespace

bool IsPlain(const pb::CatalogEntry& entry) {
  const pb::PartInfo& part = entry.part();
  return entry.generation() != 0 && part.state() == pb::PartInfo::CLOSED && part.sequences_size() == 1 &&
         part.sequences(0).first() == 0 && part.damage().empty() && !IsOfAFile(part.session()) && part.has_start_ns() &&
         IsPossibleTime(part.start_ns()) && IsPossibleTime(part.end_ns()) && part.end_ns() - part.start_ns() <= kDay;
}

bool IsUploaded(const pb::CatalogEntry& entry) {
  return entry.generation() != 0 && entry.copy().generation() == entry.generation() &&
         entry.copy().relabelled_ns() >= entry.part().relabelled_ns();
}

bool HasMoreRecords(const pb::PartInfo& part, const pb::PartInfo& other) {
  const SequenceSet sequences(part.sequences());
  return sequences.HoldsAll(other.sequences()) && sequences != SequenceSet(other.sequences());
}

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

absl::StatusOr<std::optional<pb::CatalogEntry>> Catalog::FindBriefly(const std::string& part_key) const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(keys::Part(part_key)));
  if (!value) return std::nullopt;
  std::string scratch;
  pb::CatalogEntry entry;
  if (!ParseBriefly(*value, scratch, entry)) return Damaged(keys::Part(part_key));
  return entry;
}

absl::StatusOr<std::vector<pb::CatalogEntry>> Catalog::PartsOf(const std::string& session_key) const {
  std::vector<pb::CatalogEntry> entries;
  FP_RETURN_IF_ERROR(Scan<pb::CatalogEntry>(keys::Part(session_key), "", [&](const pb::CatalogEntry& entry) {
    entries.push_back(entry);
    return true;
  }));
  return entries;
}

absl::StatusOr<Catalog::Sessions> Catalog::Select(const pb::Selector& selector,
                                                  const std::set<std::string>& also) const {
  // A page of all devices' sessions is found sooner by reading from its start.
  const bool uses_index = selector.session_id().empty() &&
                          (!OnlyDeviceOf(selector).empty() || !selector.instance().empty() ||
                           selector.listing() == pb::Selector::SUMMARIES ||
                           ((selector.has_from_ns() || selector.has_device_matcher()) && selector.limit() == 0));
  std::set<std::string> candidates = also;
  if (uses_index) FP_RETURN_IF_ERROR(FindCandidates(selector, candidates));
  const std::string after = SessionKey(selector.after_id(), selector.after_instance());
  auto candidate = candidates.upper_bound(after);
  if (uses_index && candidate == candidates.end()) return Sessions();

  Sessions sessions;
  auto newest = sessions.end();
  const auto drop_unless_selected = [&] {
    const auto is_selected = [&](const pb::CatalogEntry& entry) { return Selects(selector, entry.part()); };
    if (newest != sessions.end() && !also.contains(newest->first) && std::ranges::none_of(newest->second, is_selected))
      sessions.erase(newest);
    newest = sessions.end();
  };
  absl::Status parsed;
  std::string scratch;
  const auto visit = [&](std::string_view key, std::string_view value, std::string& skip_to) {
    const std::string_view session = SessionOf(key.substr(1));
    if (session == after) return true;
    if (newest == sessions.end() || newest->first != session) {
      drop_unless_selected();
      while (candidate != candidates.end() && *candidate < session) ++candidate;
      if ((uses_index && candidate == candidates.end()) ||
          (selector.limit() != 0 && sessions.size() == selector.limit()))
        return false;
      if (uses_index && *candidate != session) skip_to = keys::Part(*candidate);
      if (!skip_to.empty()) return true;
      newest = sessions.emplace_hint(sessions.end(), session, std::vector<pb::CatalogEntry>());
    }
    pb::CatalogEntry& entry = newest->second.emplace_back();
    if (selector.is_brief() ? !ParseBriefly(value, scratch, entry)
                            : !entry.ParseFromArray(value.data(), std::ssize(value)))
      parsed = Damaged(key);
    return parsed.ok();
  };
  const std::string prefix = selector.session_id().empty() ? "" : selector.session_id() + '\0';
  FP_RETURN_IF_ERROR(database_.Walk(keys::Part(prefix), keys::Part(uses_index ? *candidate : after), visit));
  FP_RETURN_IF_ERROR(parsed);
  drop_unless_selected();
  return sessions;
}

absl::Status Catalog::FindCandidates(const pb::Selector& selector, std::set<std::string>& sessions) const {
  if (!selector.instance().empty()) {
    return database_.Scan(keys::PartsOfInstance(selector.instance()), "", [&](std::string_view, std::string_view key) {
      sessions.emplace(key);
      return true;
    });
  }
  const TimeRange range = RangeOf(selector);
  const auto add = [&](std::string_view /*key*/, std::string_view value) {
    if (static_cast<Nanos>(FromBigEndian(value.substr(0, sizeof(Nanos)))) <= range.to)
      sessions.emplace(keys::SessionOfDevice(value));
    return true;
  };
  if (selector.listing() != pb::Selector::SUMMARIES)
    return WalkDevices(keys::kPartsByDevice, selector, range.from, add);
  pb::Selector one;
  for (const std::string& device : selector.devices_in_full()) {
    one.set_device(device);
    FP_RETURN_IF_ERROR(WalkDevices(keys::kPartsByDevice, one, range.from, add));
  }
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> is_indexed, database_.Get(keys::kIsIndexed));
  return WalkDevices(is_indexed ? keys::kLooseParts : keys::kPartsByDevice, selector, range.from, add);
}

absl::Status Catalog::WalkDevices(const char* index, const pb::Selector& selector, Nanos from,
                                  const Database::Visitor& visit) const {
  const std::string only = OnlyDeviceOf(selector);
  std::string device = only;
  // Of the device's that are wanted.
  const auto first_key = [&] {
    return SelectsDevice(selector, device) ? keys::PartsOfDevice(device, index) + keys::InOrder(from)
                                           : index + device + '\1';
  };
  std::string first = first_key();
  const auto walk = [&](std::string_view key, std::string_view value, std::string& skip_to) {
    if (const std::string_view own = key.substr(1, key.find('\0') - 1); own != device) {
      device = own;
      first = first_key();
    }
    if (key < first) skip_to = first;
    return key < first || visit(key, value);
  };
  return database_.Walk(only.empty() ? index : keys::PartsOfDevice(only, index), std::string(first), walk);
}

absl::StatusOr<pb::DaySummary> Catalog::Day(const std::string& key) const {
  FP_ASSIGN_OR_RETURN(const std::optional<pb::DaySummary> day, Get<pb::DaySummary>(key));
  return day.value_or(pb::DaySummary());
}

absl::StatusOr<std::vector<pb::DaySummary>> Catalog::Days(const pb::Selector& selector) const {
  const TimeRange range = RangeOf(selector);
  std::vector<pb::DaySummary> days;
  absl::Status parsed;
  // A plain part may last into the next day.
  const Nanos first_day = FloorTo(SaturatingAdd(range.from, -kDay), kDay);
  FP_RETURN_IF_ERROR(WalkDevices(keys::kDays, selector, first_day, [&](std::string_view key, std::string_view value) {
    if (key.substr(key.find('\0') + 1, sizeof(Nanos)) > keys::InOrder(range.to)) return true;
    pb::DaySummary day;
    if (!day.ParseFromArray(value.data(), static_cast<int>(value.size()))) parsed = Damaged(key);
    auto& hours = *day.mutable_hours();
    const auto is_outside = [&](const pb::Summary& hour) { return !range.Overlaps(hour.start_ns(), hour.end_ns()); };
    hours.erase(std::remove_if(hours.begin(), hours.end(), is_outside), hours.end());
    day.clear_former_generations();
    if (!hours.empty() && SelectsLabels(selector, day.labels())) days.push_back(std::move(day));
    return parsed.ok();
  }));
  FP_RETURN_IF_ERROR(parsed);
  return days;
}

absl::StatusOr<pb::SummaryContents> Catalog::ContentsOf(uint64_t summary) const {
  FP_ASSIGN_OR_RETURN(std::optional<pb::SummaryContents> contents,
                      Get<pb::SummaryContents>(keys::SummaryContents(summary)));
  if (!contents) return absl::NotFoundError("a summary has been replaced meanwhile");
  return *std::move(contents);
}

absl::StatusOr<std::vector<pb::CatalogEntry>> Catalog::SummarisedParts(const pb::PartInfo& one_of_them) const {
  const Nanos hour = FloorTo(one_of_them.start_ns(), kHour);
  const std::string prefix = keys::PartsOfDevice(one_of_them.session().device());
  const std::string end = prefix + keys::InOrder(hour + kHour + kDay);
  std::vector<std::string> part_keys;
  FP_RETURN_IF_ERROR(
      database_.Scan(prefix, prefix + keys::InOrder(hour), [&](std::string_view key, std::string_view value) {
        if (FloorTo(static_cast<Nanos>(FromBigEndian(value.substr(0, sizeof(Nanos)))), kHour) == hour)
          part_keys.emplace_back(key.substr(end.size()));
        return key < end;
      }));
  std::vector<pb::CatalogEntry> entries;
  for (const std::string& key : part_keys) {
    FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, Find(key));
    if (entry && entry->is_summarised() && keys::DayOf(entry->part()) == keys::DayOf(one_of_them))
      entries.push_back(*std::move(entry));
  }
  std::ranges::stable_sort(entries, {}, [](const pb::CatalogEntry& entry) { return entry.part().start_ns(); });
  return entries;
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

absl::StatusOr<std::vector<pb::DeviceInfo>> Catalog::Devices(const pb::DevicesRequest& request) const {
  std::vector<pb::DeviceInfo> devices;
  const std::optional<std::string> only = OnlyValueOf(request.device_matcher());
  const std::string first = std::max(keys::Device(request.after()) + '\0', keys::Device(only.value_or("")));
  FP_RETURN_IF_ERROR(Scan<pb::DeviceInfo>(keys::kDevices, first, [&](const pb::DeviceInfo& device) {
    if (Accepts(request.device_matcher(), device.session().device())) devices.push_back(device);
    return !only && (request.limit() == 0 || devices.size() < request.limit());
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
  const std::string indexed = BigEndian(entry.part().start_ns()) + SessionKey(entry.part().session());
  batch.Put(keys::PartOfDevice(entry.part()), indexed);
  if (entry.is_summarised()) {
    batch.Delete(keys::PartOfDevice(entry.part(), keys::kLooseParts));
    batch.Delete(keys::Unexamined(entry.part()));
  } else {
    batch.Put(keys::PartOfDevice(entry.part(), keys::kLooseParts), indexed);
    if (IsPlain(entry)) batch.Put(keys::Unexamined(entry.part()), PartKey(entry.part()));
  }
  batch.Put(keys::PartByAge(entry.part()), SessionKey(entry.part().session()));
  // Until the log has a part's entry, another may yet take its name.
  const bool is_final = entry.logged() || entry.part().partition() == kNoPartition;
  for (const auto& [index, is_in] : {std::pair(keys::kToUpload, entry.generation() != 0 && !IsUploaded(entry)),
                                     std::pair(keys::kLacking, entry.generation() == 0)}) {
    if (!is_final) break;
    const std::string key = keys::NotInBucket(index, entry.part());
    is_in ? batch.Put(key, PartKey(entry.part())) : batch.Delete(key);
  }
  if (entry.part().session().boot_id().empty())
    batch.Put(keys::PartOfInstance(entry.part()), SessionKey(entry.part().session()));
}

void Catalog::Remove(const pb::CatalogEntry& entry, WriteBatch& batch) {
  batch.Delete(keys::Part(PartKey(entry.part())));
  batch.Delete(keys::PartOfDevice(entry.part()));
  batch.Delete(keys::PartOfDevice(entry.part(), keys::kLooseParts));
  batch.Delete(keys::Unexamined(entry.part()));
  batch.Delete(keys::PartByAge(entry.part()));
  if (entry.part().session().boot_id().empty()) batch.Delete(keys::PartOfInstance(entry.part()));
  for (const char* index : {keys::kToUpload, keys::kLacking}) batch.Delete(keys::NotInBucket(index, entry.part()));
  if (entry.generation() != 0) batch.Put(keys::Unlisted(entry.generation()), BigEndian(DiskBytesOf(entry)));
}

void Catalog::DropCopy(const pb::CatalogEntry& entry, WriteBatch& batch, Nanos due_ns) {
  if (entry.has_copy()) batch.Put(keys::Unwanted(entry.copy().object(), PartKey(entry.part())), BigEndian(due_ns));
}

}  // namespace fleetprof
