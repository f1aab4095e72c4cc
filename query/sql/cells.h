// SqlResult.cells is a protobuf message in which each field is one cell, and the field's number is its type.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "proto/support/wire.h"

namespace fleetprof {

enum CellField : uint8_t { kNullCell = 1, kIntCell, kRealCell, kTextCell, kBlobCell };

struct BlobValue {
  std::string_view bytes;
};
using SqlValue = std::variant<std::monostate, int64_t, double, std::string_view, BlobValue>;

template <typename Visit>
absl::Status ForEachCell(std::string_view cells, Visit visit) {
  return ReadWire([&] {
    for (Wire wire(cells); wire.Next();) {
      switch (wire.field()) {
        case kIntCell: visit(SqlValue(wire.Int())); break;
        case kRealCell: visit(SqlValue(wire.Double())); break;
        case kTextCell: visit(SqlValue(wire.Bytes())); break;
        case kBlobCell: visit(SqlValue(BlobValue{wire.Bytes()})); break;
        default: wire.Skip(); visit(SqlValue());
      }
    }
  });
}

}  // namespace fleetprof
