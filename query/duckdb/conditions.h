// DuckDB's C API does not tell a table function its filters, so they are read from the optimised plan. DuckDB still
// applies them, so these may let too much pass, but never too little.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>

#include "base/time.h"
#include "proto/matchers.h"
#include "query/fleet/tables.h"

namespace fleetprof::duck {

// Before a table's name, the name of its function.
inline constexpr std::string_view kScanPrefix = "fleetprof_scan_";

struct Conditions {
  // Of the column time.
  TimeRange times;
  // By column, and by label: patterns of which one must fit.
  std::map<std::string, std::vector<std::string>> columns;
  std::map<std::string, std::vector<std::string>> labels;

  void And(const Conditions& other);
  void Or(const Conditions& other);

  // Lets all pass if there is none.
  pb::Matcher MatcherOf(const std::string& column) const;
  pb::Selector ToSelector() const;
};

// For each table that the plan reads, what any of its scans may need.
std::map<const FleetTable*, Conditions> FindConditions(const nlohmann::json& plan);

}  // namespace fleetprof::duck
