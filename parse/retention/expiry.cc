#include "parse/retention/expiry.h"

#include "ingest/log/deletion_records.h"

namespace fleetprof {
namespace {

constexpr size_t kSessionsInARun = 2000;
// A deletion does not count if its session had gone on meanwhile.
constexpr Nanos kAskAgainAfter = 10 * kMinute;
// A session that is stored elsewhere is its holder's to delete, unless that is gone.
constexpr Nanos kHolderPatience = 15 * kMinute;
// Adding up a large catalog takes seconds, and gets one part in this many of the time.
constexpr int kRestAfterSum = 10;

}  // namespace

absl::Status Expiry::Run(const RetentionLimits& limits, bool is_disk_full) {
  limits_ = limits;
  std::erase_if(asked_, [](const auto& entry) { return SteadyNow() - entry.second > kAskAgainAfter; });
  if (limits_.age != 0 && SteadyNow() >= next_look_at_rejected_) {
    next_look_at_rejected_ = SteadyNow() + std::min(limits_.age / 10, 10 * kMinute);
    FP_RETURN_IF_ERROR(store_.DropRejectedBefore(UnixNow() - limits_.age));
  }
  // A session may have later parts than those that are known so far.
  if (shared_.check_is_known && !shared_.check_is_known().ok()) return absl::OkStatus();
  const uint64_t deletions = store_.deletions();
  FP_ASSIGN_OR_RETURN(const int64_t excess_bytes, shared_.measure_own ? ShareOfExcessBytes() : ExcessBytes());
  FP_ASSIGN_OR_RETURN(const bool is_overdue, IsAnyOverdue());
  if (excess_bytes == 0 && !is_overdue) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const Choice choice, Choose(excess_bytes));
  // A session that went between the two would be made up for with a younger one.
  if (excess_bytes != 0 && store_.deletions() != deletions) return absl::OkStatus();
  if (choice.sessions.empty()) return absl::OkStatus();
  FP_RETURN_IF_ERROR(Ask(choice, is_disk_full));
  return store_.DropRejectedBefore(choice.until);
}

// The files also hold open and deferred parts, rebuilds and garbage, and no finished session is to go for those.
absl::StatusOr<int64_t> Expiry::ExcessBytes() {
  const Nanos start = SteadyNow();
  const uint64_t in_files = store_.database().TableBytes();
  if (limits_.bytes == 0 || in_files <= limits_.bytes || start < next_sum_) return 0;
  uint64_t finished = 0;
  FP_RETURN_IF_ERROR(store_.catalog().ForEachPart([&](const pb::CatalogEntry& entry) {
    finished += DiskBytesOf(entry);
    return true;
  }));
  next_sum_ = start + (kRestAfterSum * (SteadyNow() - start));
  return finished > limits_.bytes ? std::min(finished, in_files) - limits_.target_bytes() : 0;
}

absl::StatusOr<int64_t> Expiry::ShareOfExcessBytes() {
  const Nanos start = SteadyNow();
  if (limits_.bytes == 0 || start < next_sum_) return 0;
  const uint64_t of_peers = shared_.ask_peers();
  FP_ASSIGN_OR_RETURN(const uint64_t own, shared_.measure_own());
  next_sum_ = start + (kRestAfterSum * (SteadyNow() - start));
  if (own + of_peers <= limits_.bytes) return 0;
  const double kept_share = static_cast<double>(limits_.target_bytes()) / static_cast<double>(own + of_peers);
  return static_cast<int64_t>(static_cast<double>(own) * (1 - kept_share));
}

absl::StatusOr<bool> Expiry::IsAnyOverdue() const {
  bool is_overdue = false;
  if (limits_.age == 0) return false;
  FP_RETURN_IF_ERROR(store_.catalog().SessionsByAge([&](const std::string& /*session*/, Nanos last_receipt_ns) {
    is_overdue = limits_.IsOverdue(last_receipt_ns);
    return false;
  }));
  return is_overdue;
}

absl::StatusOr<Expiry::Choice> Expiry::Choose(int64_t excess_bytes) const {
  const Nanos too_old = limits_.age == 0 ? 0 : UnixNow() - limits_.age;
  Choice choice;
  absl::Status considered;
  FP_RETURN_IF_ERROR(store_.catalog().SessionsByAge([&](const std::string& session, Nanos last_receipt_ns) {
    if (excess_bytes <= 0 && last_receipt_ns >= too_old) return false;
    choice.until = last_receipt_ns;
    const absl::StatusOr<int64_t> freed = Consider(session, last_receipt_ns, excess_bytes > 0, choice);
    considered = freed.status();
    excess_bytes -= freed.value_or(0);
    return considered.ok() && choice.sessions.size() < kSessionsInARun;
  }));
  FP_RETURN_IF_ERROR(considered);
  return choice;
}

absl::StatusOr<int64_t> Expiry::Consider(const std::string& session, Nanos last_receipt_ns, bool for_space,
                                         Choice& choice) const {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::CatalogEntry> entries, store_.catalog().PartsOf(session));
  const OpenParts::Listing open = store_.open_parts().List(session);
  const auto is_later = [&](const pb::CatalogEntry& entry) { return entry.part().last_receipt_ns() > last_receipt_ns; };
  if (entries.empty() || !open.writers.empty() || !open.deferred.empty() || std::ranges::any_of(entries, is_later))
    return 0;
  if (shared_.is_anothers && shared_.is_anothers(entries.back().part().partition())) return 0;
  const bool is_held =
      std::ranges::any_of(entries, [](const pb::CatalogEntry& entry) { return entry.generation() != 0; });
  if (!is_held && !for_space && !limits_.IsOverdue(SaturatingAdd(last_receipt_ns, kHolderPatience))) return 0;
  std::vector<pb::PartInfo> parts;
  int64_t bytes = 0;
  for (const pb::CatalogEntry& entry : entries) {
    parts.push_back(entry.part());
    bytes += static_cast<int64_t>(DiskBytesOf(entry));
  }
  if (!asked_.contains(session)) choice.sessions.push_back(std::move(parts));
  return bytes;
}

absl::Status Expiry::Ask(const Choice& choice, bool is_disk_full) {
  FP_ASSIGN_OR_RETURN(const EndOffsets ends, log_.ReadEndOffsets());
  std::vector<OutgoingRecord> records;
  for (const std::vector<pb::PartInfo>& parts : choice.sessions)
    AddDeletionRecords(parts, ends.size(), /*is_expiry=*/true, records);
  FP_RETURN_IF_ERROR(log_.Append(records));
  for (const std::vector<pb::PartInfo>& parts : choice.sessions) {
    asked_[SessionKey(parts.front().session())] = SteadyNow();
    // With a bucket it is the cache that gives way, and a part must stay until its deletion finds its copy.
    if (!is_disk_full || store_.bucket() != nullptr) continue;
    for (const pb::PartInfo& part : parts) FP_RETURN_IF_ERROR(store_.ReleasePart(PartKey(part)));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
