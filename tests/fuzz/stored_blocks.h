#pragma once

#include <string_view>

namespace fleetprof {

// Reads the input as an object of a bucket. Checksums would stop nearly every change, so it is also taken as two bytes
// of length, an ObjectIndex.Part and a Chunk, which are made into a sound object, and read as queries would.
void FuzzStoredBlocks(std::string_view input);

}  // namespace fleetprof
