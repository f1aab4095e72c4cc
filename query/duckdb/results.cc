#include "query/duckdb/results.h"

#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>

namespace fleetprof::duck {
namespace {

constexpr size_t kBatchBytes = size_t{256} << 10;
constexpr size_t kMaxRowBytes = size_t{64} << 20;

// With {} for the column.
std::pair<duckdb_type, std::string_view> CastOf(duckdb_type type) {
  switch (type) {
    case DUCKDB_TYPE_BOOLEAN:
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_INTEGER:
    case DUCKDB_TYPE_BIGINT:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_USMALLINT:
    case DUCKDB_TYPE_UINTEGER: return {DUCKDB_TYPE_BIGINT, "{}::BIGINT"};
    case DUCKDB_TYPE_UBIGINT:
    case DUCKDB_TYPE_HUGEINT: return {DUCKDB_TYPE_HUGEINT, "{}::HUGEINT"};
    case DUCKDB_TYPE_FLOAT:
    case DUCKDB_TYPE_DOUBLE:
    case DUCKDB_TYPE_DECIMAL: return {DUCKDB_TYPE_DOUBLE, "{}::DOUBLE"};
    case DUCKDB_TYPE_BLOB: return {DUCKDB_TYPE_BLOB, "{}"};
    case DUCKDB_TYPE_TIMESTAMP:
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP_NS:
    case DUCKDB_TYPE_TIMESTAMP_TZ: return {DUCKDB_TYPE_VARCHAR, "replace({}::TIMESTAMP::VARCHAR, ' ', 'T') || 'Z'"};
    case DUCKDB_TYPE_LIST:
    case DUCKDB_TYPE_ARRAY:
    case DUCKDB_TYPE_MAP:
    case DUCKDB_TYPE_STRUCT: return {DUCKDB_TYPE_VARCHAR, "to_json({})::VARCHAR"};
    default: return {DUCKDB_TYPE_VARCHAR, "{}::VARCHAR"};
  }
}

void AddCell(duckdb_type type, duckdb_vector vector, size_t row, protozero::pbf_writer& cells) {
  if (!duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), row)) return cells.add_bool(kNullCell, false);
  if (type == DUCKDB_TYPE_BIGINT) return cells.add_int64(kIntCell, DataOf<int64_t>(vector)[row]);
  if (type == DUCKDB_TYPE_DOUBLE) return cells.add_double(kRealCell, DataOf<double>(vector)[row]);
  if (type == DUCKDB_TYPE_HUGEINT) {
    const duckdb_hugeint value = DataOf<duckdb_hugeint>(vector)[row];
    const auto low = static_cast<int64_t>(value.lower);
    const bool fits = value.upper == (low < 0 ? -1 : 0);
    return fits ? cells.add_int64(kIntCell, low) : cells.add_double(kRealCell, duckdb_hugeint_to_double(value));
  }
  duckdb_string_t& text = DataOf<duckdb_string_t>(vector)[row];
  cells.add_bytes(type == DUCKDB_TYPE_BLOB ? kBlobCell : kTextCell, duckdb_string_t_data(&text),
                  duckdb_string_t_length(text));
}

}  // namespace

ResultReader::ResultReader(duckdb_prepared_statement statement) {
  for (idx_t i = 0; i < duckdb_prepared_statement_column_count(statement); ++i) {
    const char* name = duckdb_prepared_statement_column_name(statement, i);
    header_.add_columns(name);
    duckdb_free(const_cast<char*>(name));  // NOLINT(cppcoreguidelines-pro-type-const-cast): it is ours to free.
    const auto [type, cast] = CastOf(duckdb_prepared_statement_column_type(statement, i));
    types_.push_back(type);
    casts_.push_back(fmt::format(fmt::runtime(cast), fmt::format("#{}", i + 1)));
  }
}

std::string ResultReader::WithCasts(const std::string& sql) const {
  return fmt::format("SELECT {} FROM query({})", fmt::join(casts_, ", "), SqlText(sql));
}

absl::Status ResultReader::Add(duckdb_data_chunk chunk, const RowSink& sink) const {
  const size_t rows = duckdb_data_chunk_get_size(chunk);
  for (size_t row = 0; row < rows;) {
    pb::SqlResult batch = header_;
    protozero::pbf_writer cells(*batch.mutable_cells());
    for (; row < rows && batch.cells().size() < kBatchBytes; ++row) {
      for (size_t i = 0; i < types_.size(); ++i) AddCell(types_[i], duckdb_data_chunk_get_vector(chunk, i), row, cells);
      batch.set_rows(batch.rows() + 1);
    }
    if (batch.cells().size() > kMaxRowBytes)
      return Error(Code::kResourceExhausted, "a row has over {} MiB", kMaxRowBytes >> 20);
    FP_RETURN_IF_ERROR(sink(batch));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof::duck
