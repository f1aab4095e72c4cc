#include "query/duckdb/conditions.h"

#include <nlohmann/json.hpp>

namespace fleetprof::duck {
namespace {

using Json = nlohmann::json;
using Patterns = std::map<std::string, std::vector<std::string>>;

std::string KindOf(const Json& node) { return node.value("type", ""); }

// With `is_like`, its wildcards stay such. One character may be several bytes.
std::string ToGlob(const std::string& text, bool is_like) {
  std::string glob;
  for (const char c : text) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) glob += '\\';
    glob += is_like && (c == '%' || c == '_') ? '*' : c;
  }
  return glob;
}

// Reads the expressions of the filter that lies on one scan.
class FilterReader {
 public:
  FilterReader(const FleetTable& table, const Json& scan) : table_(table), scan_(scan) {}

  Conditions Read(const Json& test) const {
    const std::string kind = KindOf(test);
    if (kind == "CONJUNCTION_AND" || kind == "CONJUNCTION_OR" || kind == "COMPARE_IN") return ReadList(kind, test);
    if (kind == "COMPARE_BETWEEN") {
      Conditions both = Compare(test.at("input"), ">", test.at("lower"));
      both.And(Compare(test.at("input"), "<", test.at("upper")));
      return both;
    }
    if (kind == "COMPARE_EQUAL") return Compare(test.at("left"), "=", test.at("right"));
    if (kind.starts_with("COMPARE_GREATERTHAN")) return Compare(test.at("left"), ">", test.at("right"));
    if (kind.starts_with("COMPARE_LESSTHAN")) return Compare(test.at("left"), "<", test.at("right"));
    if (kind != "BOUND_FUNCTION" || test.at("children").size() != 2) return {};
    return Compare(test.at("children")[0], test.at("name"), test.at("children")[1]);
  }

 private:
  Conditions ReadList(const std::string& kind, const Json& test) const {
    const Json& terms = test.at("children");
    std::optional<Conditions> all;
    for (size_t i = kind == "COMPARE_IN" ? 1 : 0; i < terms.size(); ++i) {
      const Conditions own = kind == "COMPARE_IN" ? Compare(terms[0], "=", terms[i]) : Read(terms[i]);
      if (!all) all = own;
      kind == "CONJUNCTION_AND" ? all->And(own) : all->Or(own);
    }
    return all.value_or(Conditions());
  }

  // Empty if it is anything but a column.
  std::string ColumnOf(const Json& term) const {
    // The time zone is UTC.
    if (KindOf(term) == "OPERATOR_CAST" && term.at("return_type").at("id") == "TIMESTAMP WITH TIME ZONE")
      return ColumnOf(term.at("child")) == "utc" ? "utc" : "";
    if (KindOf(term) != "BOUND_REF") return "";
    const size_t index = scan_.at("column_indexes").at(term.value("index", 0)).value("index", size_t{0});
    return index < table_.columns.size() ? std::string(table_.columns[index].name) : "";
  }

  // Null if it is none.
  static Json ConstantOf(const Json& term) {
    return KindOf(term) == "VALUE_CONSTANT" ? term.at("value").value("value", Json()) : Json();
  }

  Conditions Compare(const Json& left, const std::string& operation, const Json& right) const {
    const std::string column = ColumnOf(left);
    const Json constant = ConstantOf(right);
    Conditions found;
    if ((column == "time" || column == "utc") && constant.is_number()) {
      // With room for what either type rounds away.
      const double seconds = constant.get<double>() / (column == "utc" ? 1e6 : 1);
      const auto time = static_cast<Nanos>(std::clamp(seconds, -9e9, 9e9) * 1e9);
      if (operation == ">" || operation == "=")
        found.times.from = seconds < -9e9 ? found.times.from : time - kMillisecond;
      if (operation == "<" || operation == "=") found.times.to = seconds > 9e9 ? found.times.to : time + kMillisecond;
      return found;
    }
    if (column == "pid" && operation == "=" && constant.is_number_integer()) found.columns[column] = {constant.dump()};
    if (!constant.is_string() || right.at("value").at("type").at("id") != "VARCHAR") return found;
    const std::string text = ToGlob(constant, operation == "~~");
    const std::map<std::string, std::string> globs = {
        {"=", text}, {"~~", text}, {"prefix", text + "*"}, {"suffix", "*" + text}, {"contains", "*" + text + "*"}};
    if (!globs.contains(operation)) return found;
    if (!column.empty()) found.columns[column] = {globs.at(operation)};
    if (left.value("name", "") == "map_extract_value" && ColumnOf(left.at("children")[0]) == "labels") {
      if (const Json key = ConstantOf(left.at("children")[1]); key.is_string())
        found.labels[key] = {globs.at(operation)};
    }
    return found;
  }

  const FleetTable& table_;
  const Json& scan_;
};

void FindScans(const Json& node, const Json* filter, std::map<const FleetTable*, Conditions>& found) {
  for (const Json& child : node.at("children"))
    FindScans(child, KindOf(node) == "LOGICAL_FILTER" ? &node : nullptr, found);
  for (const FleetTable& table : FleetTables()) {
    if (KindOf(node) != "LOGICAL_GET" || node.value("name", "") != std::string(kScanPrefix).append(table.name))
      continue;
    Conditions own;
    if (filter != nullptr && node.value("projection_ids", Json::array()).empty()) {
      for (const Json& test : filter->at("expressions")) own.And(FilterReader(table, node).Read(test));
    }
    if (const auto [known, is_new] = found.try_emplace(&table, own); !is_new) known->second.Or(own);
  }
}

void KeepCommon(const Patterns& other, Patterns& own) {
  std::erase_if(own, [&](const auto& entry) { return !other.contains(entry.first); });
  for (auto& [key, patterns] : own) {
    for (const std::string& pattern : other.at(key)) {
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
  }
}

}  // namespace

void Conditions::And(const Conditions& other) {
  times = times.Within(other.times);
  columns.insert(other.columns.begin(), other.columns.end());
  labels.insert(other.labels.begin(), other.labels.end());
}

void Conditions::Or(const Conditions& other) {
  times = {std::min(times.from, other.times.from), std::max(times.to, other.times.to)};
  KeepCommon(other.columns, columns);
  KeepCommon(other.labels, labels);
}

pb::Matcher Conditions::MatcherOf(const std::string& column) const {
  pb::Matcher matcher;
  matcher.set_key(column);
  if (const auto found = columns.find(column); found != columns.end())
    matcher.mutable_patterns()->Add(found->second.begin(), found->second.end());
  return matcher;
}

pb::Selector Conditions::ToSelector() const {
  pb::Selector selector;
  if (times.from != TimeRange().from) selector.set_from_ns(times.from);
  if (times.to != TimeRange().to) selector.set_to_ns(times.to);
  if (columns.contains("device")) *selector.mutable_device_matcher() = MatcherOf("device");
  for (const auto& [key, patterns] : labels) {
    fleetprof::MatcherOf(key, *selector.mutable_label_matchers())
        .mutable_patterns()
        ->Add(patterns.begin(), patterns.end());
  }
  return selector;
}

std::map<const FleetTable*, Conditions> FindConditions(const nlohmann::json& plan) {
  std::map<const FleetTable*, Conditions> found;
  FindScans(plan, nullptr, found);
  return found;
}

}  // namespace fleetprof::duck
