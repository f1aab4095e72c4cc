#pragma once

#include <string>
#include <string_view>

#include "proto/cluster.pb.h"
#include "proto/time.h"
#include "store/read/part_reader.h"

namespace fleetprof {

struct SqlLimits {
  Nanos time = kMinute;
  size_t result_bytes = size_t{256} << 20;
};

// Runs read-only SQLite queries on parts. Thread-safe: each query has a connection of its own.
class SqlEngine {
 public:
  // The schema must outlive the engine.
  explicit SqlEngine(const Schema& schema, SqlLimits limits = {});

  // kInvalidArgument for a faulty or forbidden statement; kDeadlineExceeded or kResourceExhausted past a limit.
  absl::StatusOr<pb::SqlResult> Run(PartReader& part, std::string_view sql) const;
  // The names of a table's or view's columns.
  std::vector<std::string> ColumnsOf(std::string_view name) const;

  const Schema& schema() const { return schema_; }

 private:
  class Connection;

  const Schema& schema_;
  const SqlLimits limits_;
  // A database file that declares every table and view. Loading it costs far less than creating them.
  std::string image_;
};

}  // namespace fleetprof
