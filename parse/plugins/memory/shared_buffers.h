// Ashmem regions and DMA buffers. Several processes list the same one, so each row is flagged, and only those with
// flag 0 should be summed.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "parse/plugins/memory/message.h"

namespace fleetprof::memory {

// `ashmem_pss` is what each process's mappings of ashmem add up to in this sample.
void WriteAshmem(const Message& message, Nanos ts, const absl::flat_hash_map<Ipid, int64_t>& ashmem_pss,
                 Session& session);
void WriteDmaBuffers(const Message& message, Nanos ts, Session& session);

}  // namespace fleetprof::memory
