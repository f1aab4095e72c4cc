#include "query/sql/reducer.h"

#include <fmt/format.h>

namespace fleetprof {

absl::Status Reducer::Start(const pb::SqlResult& header, std::string sql) {
  sql_ = std::move(sql);
  std::vector<std::string> columns;
  for (const std::string& name : header.columns()) columns.push_back("NULL AS " + SqlQuoted(name));
  // This way SQLite numbers the names that repeat.
  const std::string create = fmt::format("CREATE TABLE results AS SELECT {} WHERE 0;", fmt::join(columns, ", "));
  SqlConnection trial(":memory:", {});
  FP_RETURN_IF_ERROR(trial.Execute(create));
  FP_RETURN_IF_ERROR(Within("reduce", trial.Describe(sql_).status()));
  // 2 GiB.
  return connection_.Execute(
      "PRAGMA page_size = 4096; PRAGMA max_page_count = 524288; PRAGMA journal_mode = OFF; BEGIN;" + create);
}

}  // namespace fleetprof
