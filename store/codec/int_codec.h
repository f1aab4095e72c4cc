// Codes a column of cells: NULLs are set aside, the rest become small residuals, and each byte of the residuals is
// packed as a plane of its own. docs/formats.md has the layout.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/codec/bytes.h"
#include "store/schema/cell.h"

namespace fleetprof {

// NULL counts as the least.
struct Extremes {
  Cell least = 0;
  Cell greatest = 0;
};
Extremes FindExtremes(std::span<const Cell> cells);

// Appends to `out`. `period` is a hint: a cell may resemble the one that many rows before it, as in tables that list
// the same things at every sample.
void EncodeInts(std::span<const Cell> cells, size_t period, std::string& out);

// Leaves `count` cells in `cells`, or fails `in`.
void DecodeInts(ByteReader& in, size_t count, std::vector<Cell>& cells);

}  // namespace fleetprof
