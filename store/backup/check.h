// Finds what is damaged in a store, and saves the rest.
#pragma once

#include <filesystem>

#include "store/store.h"

namespace fleetprof {

// Reads and decodes every column of every finished part from the files, and verifies the files' checksums. The store
// may be in use.
// It reads the bucket's copies too, but for those of partitions whose objects another worker may have replaced.
pb::CheckReport CheckStore(Store& store, const std::function<bool(Partition)>& is_anothers);

// Copies a store that is not in use to a new directory, without the columns of damaged parts. Those stay listed, so
// that answers name them until they are replayed, imported again or deleted. Of a damaged catalog it copies what can
// be read, and finds imported parts by their notes; a worker lists the others again from the log. Returns how many
// imported parts it found so.
absl::StatusOr<size_t> CopyWithoutDamage(const Store& store, const std::filesystem::path& directory);

}  // namespace fleetprof
