#pragma once

#include <string_view>

#include "store/write/part_writer.h"

namespace fleetprof {

const Table& RawSegmentTable();

// Keeps bytes that were not decoded. `plugin` is empty if unknown.
void KeepRawBytes(PartWriter& part, uint64_t offset, std::string_view plugin, std::string_view reason,
                  std::string_view bytes);

}  // namespace fleetprof
