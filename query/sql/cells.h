// SqlResult.cells is a protobuf message in which each field is one cell, and the field's number is its type.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/wire.h"
#include "proto/answers.pb.h"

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

// Takes a result's rows, some at a time. Its failure ends the query.
using RowSink = std::function<absl::Status(const pb::SqlResult&)>;

// Its values point into the result.
struct SqlRow {
  std::span<const SqlValue> values;

  bool IsNull(size_t column) const { return std::holds_alternative<std::monostate>(values[column]); }
  // 0, and empty, for a value of another type.
  int64_t Int(size_t column) const {
    const auto* number = std::get_if<int64_t>(&values[column]);
    return number == nullptr ? 0 : *number;
  }
  std::string_view Text(size_t column) const {
    const auto* text = std::get_if<std::string_view>(&values[column]);
    return text == nullptr ? std::string_view() : *text;
  }
};

// `visit` takes a SqlRow and returns a status.
template <typename Visit>
absl::Status ForEachRow(const pb::SqlResult& result, Visit visit) {
  std::vector<SqlValue> values;
  absl::Status visited;
  const absl::Status read = ForEachCell(result.cells(), [&](const SqlValue& value) {
    values.push_back(value);
    if (std::ssize(values) < result.columns_size()) return;
    if (visited.ok()) visited = visit(SqlRow{values});
    values.clear();
  });
  return read.ok() && values.empty() ? visited : absl::InternalError("a worker's rows are malformed");
}

template <typename Visit>
RowSink RowByRow(Visit visit) {
  return [visit](const pb::SqlResult& result) { return ForEachRow(result, visit); };
}

inline pb::SqlResult FirstRows(pb::SqlResult result, uint64_t count) {
  result.set_rows(count);
  ReadWire([&] {
    protozero::pbf_reader reader(result.cells());
    for (uint64_t cells = count * result.columns_size(); cells > 0 && reader.next(); --cells) reader.skip();
    result.mutable_cells()->resize(result.cells().size() - reader.length());
  }).IgnoreError();
  return result;
}

// As a name, and as text, in a statement.
inline std::string SqlQuoted(std::string_view text, char quote = '"') {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}
inline std::string SqlText(std::string_view text) { return SqlQuoted(text, '\''); }

}  // namespace fleetprof
