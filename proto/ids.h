// The names of sessions, parts and places in the log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "proto/catalog.pb.h"
#include "proto/cluster.pb.h"
#include "proto/record.pb.h"

namespace fleetprof {

using Partition = int32_t;
using Offset = int64_t;

// The partition of imported parts, which never were in a log.
inline constexpr Partition kNoPartition = -1;

// The device of a capture that names none.
inline constexpr char kUnknownDevice[] = "unknown";
// Of an id, a device, and a label's key or value.
inline constexpr size_t kMaxHeaderTextBytes = 200;

// Checks a header against the limits in docs/formats.md.
absl::Status ValidateHeader(const pb::SessionHeader& header);

// "id@instance", as users write it.
std::string SessionName(const pb::SessionHeader& header);

// What chooses the session's partition. One worker must see all the machines that claim a name.
inline const std::string& PartitionKey(const pb::SessionHeader& header) {
  return header.machine_id().empty() ? header.id() : header.device();
}

// What a stored session's header becomes when its capture is sent again: the device and the labels that were given
// replace the old ones. Nothing if that changes nothing.
std::optional<pb::SessionHeader> Relabelled(const pb::SessionHeader& stored, const pb::SessionHeader& sent);

// Keys sort by id, then instance, then place in the log. A part's key starts with its session's.
std::string SessionKey(const std::string& id, const std::string& instance);
inline std::string SessionKey(const pb::SessionHeader& header) { return SessionKey(header.id(), header.instance()); }
std::string PartKey(const pb::PartInfo& part);

// Where the part of that key began; nothing if it was imported.
std::optional<Offset> FirstOffsetOf(std::string_view part_key);

// Whether it was read from a file, whose content its instance is the hash of.
bool IsOfAFile(const pb::SessionHeader& header);

// Whether a part is what the selector asks for; paging is not considered.
bool Selects(const pb::Selector& selector, const pb::PartInfo& part);

bool SelectsDevice(const pb::Selector& selector, std::string_view device);
// Empty if it may select several.
std::string OnlyDeviceOf(const pb::Selector& selector);
// In Unix time.
TimeRange RangeOf(const pb::Selector& selector);

// Takes out what Selector.is_brief leaves out.
void Abridge(pb::PartInfo& part);

using Labels = google::protobuf::RepeatedPtrField<pb::Label>;

void AddLabel(Labels& labels, std::string key, std::string value);
// Adds each KEY=VALUE.
absl::Status ParseLabels(const std::vector<std::string>& pairs, Labels& labels);
// Whether `labels` has every pair of `wanted`.
bool HasLabels(const Labels& labels, const Labels& wanted);
bool SelectsLabels(const pb::Selector& selector, const Labels& labels);

}  // namespace fleetprof
