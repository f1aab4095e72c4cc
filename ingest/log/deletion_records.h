#pragma once

#include <map>
#include <span>
#include <vector>

#include "ingest/log/log.h"
#include "proto/record_view.h"

namespace fleetprof {

// Without the labels, which are to go with the session.
inline pb::SessionHeader NameOnly(const pb::SessionHeader& session) {
  pb::SessionHeader name;
  name.set_id(session.id());
  name.set_instance(session.instance());
  name.set_device(session.device());
  return name;
}

// Adds the records that delete these parts of one session: one for each partition that has any. Parts from none of the
// log's `partitions`, as imported ones, go with the first.
inline void AddDeletionRecords(std::span<const pb::PartInfo> parts, size_t partitions, bool is_expiry,
                               std::vector<OutgoingRecord>& records) {
  const auto is_in_log = [&](const pb::PartInfo& part) {
    return part.partition() >= 0 && static_cast<size_t>(part.partition()) < partitions;
  };
  const auto first = std::ranges::find_if(parts, is_in_log);
  const std::optional<Partition> fallback = first == parts.end() ? std::nullopt : std::optional(first->partition());
  std::map<std::optional<Partition>, pb::Record> by_partition;
  for (const pb::PartInfo& part : parts)
    by_partition[is_in_log(part) ? part.partition() : fallback].mutable_deletion()->add_parts(PartKey(part));
  for (auto& [partition, record] : by_partition) {
    record.set_format_version(kRecordFormatVersion);
    *record.mutable_session() = NameOnly(parts.front().session());
    record.mutable_deletion()->set_is_expiry(is_expiry);
    records.push_back({record.session().id(), record.SerializeAsString(), partition});
  }
}

}  // namespace fleetprof
