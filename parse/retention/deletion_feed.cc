#include "parse/retention/deletion_feed.h"

#include <map>

namespace fleetprof {
namespace {

constexpr size_t kExpiriesAtOnce = 5000;

}  // namespace

absl::Status FollowDeletions(Log& log, Store& store) {
  FP_ASSIGN_OR_RETURN(const EndOffsets ends, log.ReadEndOffsets());
  const auto apply = [&](const pb::EndedEntry& entry) {
    return entry.has_deletion() ? store.ApplyDeletion(entry.deletion()) : store.Relabel(entry.part());
  };
  for (const auto& [partition, end] : ends) {
    FP_ASSIGN_OR_RETURN(const Offset cursor, store.catalog().DeletionCursor(partition));
    FP_ASSIGN_OR_RETURN(const Offset next, log.ReadEnded(partition, cursor, apply));
    if (next != cursor) FP_RETURN_IF_ERROR(store.KeepDeletionCursor(partition, next));
  }
  return absl::OkStatus();
}

absl::Status ForgetOldExpiries(Log& log, Store& store, Nanos memory) {
  FP_ASSIGN_OR_RETURN(const std::vector<pb::DeletionEntry> old,
                      store.catalog().ExpiriesBefore(WrappingSub(UnixNow(), memory), kExpiriesAtOnce));
  std::map<Partition, std::vector<const pb::DeletionEntry*>> by_partition;
  for (const pb::DeletionEntry& deletion : old) by_partition[deletion.partition()].push_back(&deletion);
  for (auto& [partition, deletions] : by_partition) {
    pb::LogRange nothing;
    nothing.set_partition(partition);
    FP_ASSIGN_OR_RETURN(const pb::LogPage bounds, log.ReadPage(nothing));
    // One past the end was in a topic that has been made anew.
    std::erase_if(deletions, [&](const pb::DeletionEntry* deletion) {
      return deletion->offset() >= bounds.oldest() && deletion->offset() < bounds.end();
    });
    // The parts first, so that no reader finds one without its deletion.
    std::vector<std::string> names;
    for (const pb::DeletionEntry* deletion : deletions) {
      names.insert(names.end(), deletion->parts().begin(), deletion->parts().end());
      names.push_back(NameOfDeletion(*deletion));
    }
    if (!names.empty()) FP_RETURN_IF_ERROR(log.RemoveEnded(partition, names));
    for (const pb::DeletionEntry* deletion : deletions) FP_RETURN_IF_ERROR(store.ForgetDeletion(*deletion));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
