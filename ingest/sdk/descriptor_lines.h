#pragma once

#include "base/status.h"
#include "ingest/sdk/include/fleetprof/sdk.h"
#include "proto/app.pb.h"

namespace fleetprof::sdk {

inline constexpr size_t kMaxChunkBytes = 1024;

// Spells each descriptor as MindSpore does, and cuts each line by itself into chunks, whose offsets count from 0. Fails
// on a tag or a descriptor that could not be read back.
absl::StatusOr<pb::AscendData> MakeChunks(uint32_t device_id, std::string_view tag,
                                          const std::vector<Descriptor>& descriptors);

}  // namespace fleetprof::sdk
