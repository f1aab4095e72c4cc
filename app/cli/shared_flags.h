// Flags that several commands have.
#pragma once

#include <initializer_list>
#include <vector>

#include "app/cli/command.h"
#include "ingest/log/kafka/options.h"
#include "store/store.h"

namespace fleetprof {

using Flags = std::vector<Flag>;

inline constexpr char kDefaultAddress[] = "127.0.0.1:9470";

Flags Join(std::initializer_list<Flags> groups);

// --brokers, --topic-prefix and -X.
Flags KafkaFlags();
absl::StatusOr<KafkaOptions> ReadKafkaOptions(const Arguments& arguments);

// --memory-mb and --threads.
Flags DecodeFlags();
absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments);
absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments);

}  // namespace fleetprof
