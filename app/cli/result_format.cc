#include "app/cli/result_format.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "query/export/result_writer.h"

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

}  // namespace

void AppendCsvRow(const Json& row, std::string& out) {
  for (const Json& value : row) {
    if (&value != &row.front()) out += ',';
    if (!value.is_string()) {
      out += value.is_null() ? "" : value.dump();
      continue;
    }
    AppendCsvText(value.get_ref<const std::string&>(), out);
  }
  out += "\r\n";
}

std::string FormatJson(const Json& answer) { return answer.dump(-1, ' ', /*ensure_ascii=*/true) + '\n'; }

Flag FormatFlag() { return {"format", "FORMAT", "table, csv or json.", "table"}; }

absl::StatusOr<ResultFormat> ReadFormat(const Arguments& arguments) {
  const std::string name = arguments.Text("format");
  if (name == "table") return ResultFormat::kTable;
  if (name == "csv") return ResultFormat::kCsv;
  if (name == "json") return ResultFormat::kJson;
  return UsageError(fmt::format("--format is '{}'; use table, csv or json", name));
}

std::string FormatTable(const Json& columns, const Json& rows) { return FormatAmounts(columns, rows, columns.size()); }

std::string FormatAmounts(const Json& columns, const Json& rows, size_t first_amount) {
  // A wider cell is shown whole, but does not push the other rows apart.
  constexpr size_t kMaxPadding = 80;
  std::vector<size_t> widths;
  std::vector<bool> numeric(columns.size(), true);
  for (const Json& name : columns) widths.push_back(std::min(Width(TableCell(name)), kMaxPadding));
  for (const Json& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::clamp(Width(TableCell(row.at(i))), widths[i], kMaxPadding);
      numeric[i] = numeric[i] && (!row.at(i).is_string() || i >= first_amount);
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

std::string FormatAmount(double value, std::string_view unit) {
  if (unit == "KiB") return FormatAmount(value * 1024, "bytes");
  if (unit == "bytes" && std::abs(value) < 1e19)
    return (value < 0 ? "-" : "") + FormatBytes(static_cast<uint64_t>(std::abs(value)));
  if (unit == "nanoseconds") return fmt::format("{:.3f} s", value / kSecond);
  const std::string number = value == std::round(value) ? fmt::format("{:.0f}", value) : fmt::format("{:.6g}", value);
  return unit.empty() || unit == "count"
             ? number
             : fmt::format("{}{}", number, unit == "percent" ? "%" : " " + std::string(unit));
}

}  // namespace fleetprof
