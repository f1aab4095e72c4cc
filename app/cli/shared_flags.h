// Flags that several commands have.
#pragma once

#include "app/flags/kafka_flags.h"
#include "store/store.h"

namespace fleetprof {

// --device, --label, --from and --to.
Flags SelectorFlags();
// Those, and --session and --all.
Flags ChoiceFlags();
// A usage error unless sessions are chosen in one of those ways.
absl::Status CheckChoice(const Arguments& arguments);
Flag CatchUpFlag();
// The selectors, --session, --catch-up and the named flags as a route's parameters, from the question mark on.
std::string ParametersOf(const Arguments& arguments, std::vector<std::string> names);

// --memory-mb and --threads.
Flags DecodeFlags();
Flag SqlMemoryFlag();
absl::StatusOr<uint64_t> ReadSqlMemory(const Arguments& arguments);
absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments);
absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments);

}  // namespace fleetprof
