#include "store/codec/column_codec.h"

#include <optional>

#include "store/codec/int_codec.h"
#include "store/codec/text_codec.h"

namespace fleetprof {
namespace {

enum Codec : uint8_t { kInts = 1, kBytes = 2, kPatterns = 3, kDurations = 4 };

// With a basis, the cells are differences.
absl::StatusOr<ColumnData> DecodeAlone(std::string_view value, size_t rows, std::optional<DurationBasis>& basis) {
  ByteReader in(value);
  ColumnData column;
  switch (const uint64_t codec = in.Varint()) {
    case kDurations: basis = {in.Varint(), in.Varint()}; [[fallthrough]];
    case kInts: DecodeInts(in, rows, column.cells); break;
    case kBytes: column = DecodeBytes(in, rows); break;
    case kPatterns: column = DecodePatterns(in, rows); break;
    default: return Error(Code::kDataLoss, "a column has the unknown codec {}", codec);
  }
  if (!in.ok() || !in.empty()) return absl::DataLossError("a column is damaged");
  return column;
}

}  // namespace

std::string EncodeColumn(const ColumnView& column, size_t period) {
  std::string value(1, column.has_bytes ? kPatterns : kInts);
  if (!column.has_bytes) {
    EncodeInts(column.cells, period, value);
  } else if (!EncodePatterns(column, value)) {
    value[0] = kBytes;
    EncodeBytes(column, period, value);
  }
  return value;
}

std::string EncodeDurations(std::span<const Cell> durations, DurationBasis basis, std::span<const Cell> times,
                            std::span<const Cell> owners) {
  std::vector<Cell> differences(durations.begin(), durations.end());
  if (!SubtractGaps(times, owners, differences)) return EncodeColumn({durations}, 0);
  std::string value(1, kDurations);
  PutVarint(basis.time, value);
  PutVarint(basis.owner, value);
  EncodeInts(differences, 0, value);
  return value;
}

absl::StatusOr<ColumnData> DecodeColumn(std::string_view value, size_t rows, const SiblingReader& siblings) {
  std::optional<DurationBasis> basis;
  FP_ASSIGN_OR_RETURN(ColumnData column, DecodeAlone(value, rows, basis));
  if (!basis) return column;
  if (!siblings) return absl::DataLossError("a column depends on one that depends on others");
  FP_ASSIGN_OR_RETURN(const std::shared_ptr<const ColumnData> times, siblings(basis->time));
  FP_ASSIGN_OR_RETURN(const std::shared_ptr<const ColumnData> owners, siblings(basis->owner));
  AddGaps(times->cells, owners->cells, column.cells);
  return column;
}

absl::Status VerifyColumn(std::string_view value, size_t rows) {
  std::optional<DurationBasis> basis;
  return DecodeAlone(value, rows, basis).status();
}

}  // namespace fleetprof
