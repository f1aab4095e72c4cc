// One column of one block, as a RocksDB value.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "store/codec/column_data.h"
#include "store/codec/duration_codec.h"

namespace fleetprof {

// See EncodeInts for `period`.
std::string EncodeColumn(const ColumnView& column, size_t period);

// `times` and `owners` are the columns that `basis` names.
std::string EncodeDurations(std::span<const Cell> durations, DurationBasis basis, std::span<const Cell> times,
                            std::span<const Cell> owners);

// Gives another column of the same block, as it was written.
using SiblingReader = std::function<absl::StatusOr<std::shared_ptr<const ColumnData>>(size_t column)>;

// Fails with kDataLoss unless `value` is a column of `rows` rows. Durations need `siblings`.
absl::StatusOr<ColumnData> DecodeColumn(std::string_view value, size_t rows, const SiblingReader& siblings = nullptr);
// The same checks, as far as they need no other column.
absl::Status VerifyColumn(std::string_view value, size_t rows);

}  // namespace fleetprof
