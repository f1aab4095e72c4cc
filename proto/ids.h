// The names of sessions, parts and places in the log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/catalog.pb.h"
#include "proto/cluster.pb.h"
#include "proto/record.pb.h"
#include "proto/support/status.h"

namespace fleetprof {

using Partition = int32_t;
using Offset = int64_t;

// The partition of imported parts, which never were in a log.
inline constexpr Partition kNoPartition = -1;

// Checks a header against the limits in docs/formats.md.
absl::Status ValidateHeader(const pb::SessionHeader& header);

// "id@instance", as users write it.
std::string SessionName(const pb::SessionHeader& header);

// Keys sort by id, then instance, then place in the log. A part's key starts with its session's.
std::string SessionKey(const std::string& id, const std::string& instance);
inline std::string SessionKey(const pb::SessionHeader& header) { return SessionKey(header.id(), header.instance()); }
std::string PartKey(const pb::PartInfo& part);

// Whether a part is what the selector asks for; paging is not considered.
bool Selects(const pb::Selector& selector, const pb::PartInfo& part);

// Takes out what Selector.is_brief leaves out.
void Abridge(pb::PartInfo& part);

using Labels = google::protobuf::RepeatedPtrField<pb::Label>;

void AddLabel(Labels& labels, std::string key, std::string value);
// Adds each KEY=VALUE.
absl::Status ParseLabels(const std::vector<std::string>& pairs, Labels& labels);
// Whether `labels` has every pair of `wanted`.
bool HasLabels(const Labels& labels, const Labels& wanted);

}  // namespace fleetprof
