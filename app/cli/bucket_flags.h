#pragma once

#include "app/flags/command.h"
#include "app/server/service.h"

namespace fleetprof {

// With those of uploads and the cache, for a process that has a store.
Flags BucketFlags(bool has_store);
// Leaves `spec` as it is without --bucket.
absl::Status ReadBucketFlags(const Arguments& arguments, ServiceSpec& spec);

}  // namespace fleetprof
