#pragma once

#include <string>
#include <vector>

#include "query/duckdb/handles.h"
#include "query/sql/cells.h"

namespace fleetprof::duck {

// Turns the rows of one of the user's statements into ours, which have only numbers, text and blobs.
class ResultReader {
 public:
  explicit ResultReader(duckdb_prepared_statement statement);

  // The statement, with its columns cast to types that Add takes.
  std::string WithCasts(const std::string& sql) const;
  const pb::SqlResult& header() const { return header_; }
  absl::Status Add(duckdb_data_chunk chunk, const RowSink& sink) const;

 private:
  pb::SqlResult header_;
  std::vector<std::string> casts_;
  std::vector<duckdb_type> types_;
};

}  // namespace fleetprof::duck
