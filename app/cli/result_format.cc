#include "app/cli/result_format.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "proto/support/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string TableCell(const Json& value) {
  if (value.is_null()) return "NULL";
  return value.is_string() ? Printable(value.get_ref<const std::string&>()) : value.dump();
}

size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void AppendCsvRow(const Json& row, std::string& out) {
  for (const Json& value : row) {
    if (&value != &row.front()) out += ',';
    if (!value.is_string()) {
      out += value.is_null() ? "" : value.dump();
      continue;
    }
    const auto& text = value.get_ref<const std::string&>();
    const bool quoted = text.empty() || text.find_first_of(",\"\r\n") != std::string::npos;
    if (quoted) out += '"';
    for (const char c : text) out.append(c == '"' ? 2 : 1, c);
    if (quoted) out += '"';
  }
  out += "\r\n";
}

}  // namespace

Flag FormatFlag() { return {"format", "FORMAT", "table, csv or json.", "table"}; }

absl::StatusOr<ResultFormat> ReadFormat(const Arguments& arguments) {
  const std::string name = arguments.Text("format");
  if (name == "table") return ResultFormat::kTable;
  if (name == "csv") return ResultFormat::kCsv;
  if (name == "json") return ResultFormat::kJson;
  return UsageError(fmt::format("--format is '{}'; use table, csv or json", name));
}

std::string FormatTable(const Json& columns, const Json& rows) {
  // A wider cell is shown whole, but does not push the other rows apart.
  constexpr size_t kMaxPadding = 80;
  std::vector<size_t> widths;
  std::vector<bool> numeric(columns.size(), true);
  for (const Json& name : columns) widths.push_back(std::min(Width(TableCell(name)), kMaxPadding));
  for (const Json& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::clamp(Width(TableCell(row.at(i))), widths[i], kMaxPadding);
      numeric[i] = numeric[i] && !row.at(i).is_string();
    }
  }
  std::string out;
  const auto append = [&](const Json& row) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const std::string cell = TableCell(row.at(i));
      const std::string padding(widths[i] - std::min(Width(cell), widths[i]), ' ');
      const bool is_last = i + 1 == widths.size();
      out += numeric[i] ? padding + cell : cell;
      out += is_last ? "\n" : (numeric[i] ? "" : padding) + "  ";
    }
  };
  append(columns);
  for (const Json& row : rows) append(row);
  return out;
}

std::string FormatCsv(const Json& columns, const Json& rows) {
  std::string out;
  AppendCsvRow(columns, out);
  for (const Json& row : rows) AppendCsvRow(row, out);
  return out;
}

}  // namespace fleetprof
