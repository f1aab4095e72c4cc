#include "app/cli/shared_flags.h"

namespace fleetprof {

Flags DecodeFlags() {
  return {{"memory-mb", "N", "The store's memory budget, in MiB.",
           std::to_string(StoreOptions().memory_budget_bytes >> 20)},
          {"threads", "N", "Threads that decode; 0 is one for each core.", "0"}};
}

absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("memory-mb", 1, 1 << 24));
  return StoreOptions{.memory_budget_bytes = static_cast<size_t>(megabytes) << 20};
}

absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments) { return arguments.Int("threads", 0, 1024); }

}  // namespace fleetprof
