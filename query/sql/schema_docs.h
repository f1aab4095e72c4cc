#pragma once

#include <string>
#include <vector>

#include "query/sql/sql_engine.h"

namespace fleetprof {

struct TableDoc {
  std::string name;
  std::string doc;
  // A view's have only names.
  std::vector<Column> columns;
  bool is_view = false;
  bool never_filled = false;
  bool uses_own_functions = false;
};

// The tables and views that are meant for users, in order of name.
std::vector<TableDoc> ListTables(const SqlEngine& engine);
// The same as Markdown.
std::string DocumentSchema(const SqlEngine& engine);

}  // namespace fleetprof
