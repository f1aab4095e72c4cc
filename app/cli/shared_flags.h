// Flags that several commands have.
#pragma once

#include "app/flags/kafka_flags.h"
#include "store/store.h"

namespace fleetprof {

// --device, --label, --from and --to.
Flags SelectorFlags();
Flag CatchUpFlag();

// --memory-mb and --threads.
Flags DecodeFlags();
absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments);
absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments);

}  // namespace fleetprof
