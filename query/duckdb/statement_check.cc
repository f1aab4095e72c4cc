#include "query/duckdb/statement_check.h"

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>

#include <set>

namespace fleetprof::duck {
namespace {

absl::Status CheckNames(const nlohmann::json& node) {
  static const std::set<std::string> table_functions = {"generate_series", "json_each", "json_tree",
                                                        "range",           "repeat",    "unnest"};
  const auto name_of = [](const nlohmann::json& named, const char* key) {
    return absl::AsciiStrToLower(named.value(key, ""));
  };
  std::string refused;
  if (node.is_object() && node.contains("type") && node.at("type") == "TABLE_FUNCTION") {
    if (const std::string name = name_of(node.at("function"), "function_name"); !table_functions.contains(name))
      refused = name;
  } else if (node.is_object()) {
    for (const std::string& name : {name_of(node, "function_name"), name_of(node, "table_name")}) {
      if (name == "current_setting" || name == "json_serialize_plan" || name == "pg_settings" ||
          name.starts_with("duckdb_"))
        refused = name;
    }
  }
  if (!refused.empty()) {
    return Error(Code::kInvalidArgument,
                 "SQL: {} is not available; a query reaches no file, network, extension or setting", refused);
  }
  if (!node.is_structured()) return absl::OkStatus();
  for (const nlohmann::json& child : node) FP_RETURN_IF_ERROR(CheckNames(child));
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckStatement(const nlohmann::json& parsed) {
  if (parsed.value("error_type", "") == "parser")
    return Error(Code::kInvalidArgument, "SQL: {}", parsed.value("error_message", ""));
  if (parsed.value("error", true) || parsed.at("statements").size() != 1)
    return absl::InvalidArgumentError("SQL: the tables are read-only, and a query is one SELECT statement");
  return CheckNames(parsed);
}

}  // namespace fleetprof::duck
