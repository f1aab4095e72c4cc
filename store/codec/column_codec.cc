#include "store/codec/column_codec.h"

#include "store/codec/int_codec.h"

namespace fleetprof {
namespace {

enum Codec : uint8_t { kInts = 1, kBytes = 2 };

void DecodeBytes(ByteReader& in, ColumnData& column) {
  constexpr size_t kMaxBytes = size_t{1} << 31;
  size_t offset = 0;
  for (Cell& cell : column.cells) {
    if (cell == kNull) continue;
    const auto size = static_cast<size_t>(cell);
    if (size >= kMaxBytes - offset) return in.Fail();
    cell = ColumnData::BytesCell(offset, size);
    offset += size;
  }
  in.Packed(offset, column.bytes);
}

}  // namespace

std::string EncodeColumn(ColumnData column, size_t period) {
  std::string value;
  PutVarint(column.has_bytes ? kBytes : kInts, value);
  if (column.has_bytes) {
    for (Cell& cell : column.cells) cell = cell == kNull ? kNull : static_cast<Cell>(column.BytesOf(cell).size());
  }
  EncodeInts(column.cells, period, value);
  if (column.has_bytes) PutPacked(column.bytes, value);
  return value;
}

absl::StatusOr<ColumnData> DecodeColumn(std::string_view value, size_t rows) {
  ByteReader in(value);
  const uint64_t codec = in.Varint();
  if (codec != kInts && codec != kBytes) return Error(Code::kDataLoss, "a column has the unknown codec {}", codec);
  ColumnData column{.has_bytes = codec == kBytes};
  DecodeInts(in, rows, column.cells);
  if (column.has_bytes && in.ok()) DecodeBytes(in, column);
  if (!in.ok() || !in.empty()) return absl::DataLossError("a column is damaged");
  return column;
}

}  // namespace fleetprof
