#pragma once

#include <string>

#include "query/sql/sql_engine.h"

namespace fleetprof {

// A Markdown section for each table and view, in order of name, and then a list of those that are never filled.
std::string DocumentSchema(const SqlEngine& engine);

}  // namespace fleetprof
