#include "query/export/result_writer.h"

#include "base/text.h"

namespace fleetprof {
namespace {

void WriteSqlValue(const SqlValue& value, JsonWriter& json) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    json.Int(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    json.Real(*real);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    json.Text(*text);
  } else if (const auto* blob = std::get_if<BlobValue>(&value)) {
    json.Text(Hex(blob->bytes));
  } else {
    json.Null();
  }
}

}  // namespace

void AppendCsvText(std::string_view raw, std::string& out) {
  std::string text;
  while (!raw.empty()) {
    std::string_view line = raw.substr(0, raw.find_first_of("\t\n"));
    // A carriage return alone would let the text overwrite what stands before it.
    if (line.ends_with('\r') && raw.substr(line.size()).starts_with('\n')) line.remove_suffix(1);
    const std::string_view end = raw.substr(line.size(), raw.substr(line.size()).starts_with('\r') ? 2 : 1);
    text.append(Printable(line)).append(end);
    raw.remove_prefix(line.size() + end.size());
  }
  const size_t first = text.find_first_not_of(" \n");
  const bool is_formula =
      first != std::string::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string::npos;
  // In some languages a spreadsheet splits fields at semicolons or tabs.
  const bool quoted = is_formula || text.empty() || text.find_first_of(",\"\r\n;\t") != std::string::npos;
  if (quoted) out += is_formula ? "\"'" : "\"";
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  if (quoted) out += '"';
}

void ResultWriter::Begin(const pb::SqlResult& header) {
  if (format_ == Format::kCsv) {
    // Without it, Excel does not take the text for UTF-8.
    out_ = "\xEF\xBB\xBF";
    const std::vector<SqlValue> names(header.columns().begin(), header.columns().end());
    return AddRow({names});
  }
  json_.Clear();
  json_.Array([&] {
    for (const std::string& column : header.columns()) json_.Text(column);
  });
  out_ = fmt::format("{{\"columns\":{}{}", json_.text(), format_ == Format::kJson ? ",\"rows\":[" : "}\n");
}

void ResultWriter::AddRow(const SqlRow& row) {
  if (format_ != Format::kCsv) {
    json_.Clear();
    json_.Array([&] {
      for (const SqlValue& value : row.values) WriteSqlValue(value, json_);
    });
    if (format_ == Format::kJson && std::exchange(has_rows_, true)) out_ += ',';
    out_ += json_.text();
    if (format_ == Format::kJsonLines) out_ += '\n';
    return;
  }
  for (const SqlValue& value : row.values) {
    if (&value != row.values.data()) out_ += ',';
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      AppendCsvText(*text, out_);
      continue;
    }
    json_.Clear();
    WriteSqlValue(value, json_);
    if (json_.text() != "null") out_ += json_.text();
  }
  out_ += "\r\n";
}

absl::Status ResultWriter::Add(const pb::SqlResult& rows) {
  out_.clear();
  if (!std::exchange(has_columns_, true)) Begin(rows);
  FP_RETURN_IF_ERROR(ForEachRow(rows, [&](const SqlRow& row) {
    AddRow(row);
    return absl::OkStatus();
  }));
  return sink_(out_);
}

absl::Status ResultWriter::Finish(const std::function<void(JsonWriter&)>& write_members) {
  if (format_ == Format::kCsv) return absl::OkStatus();
  json_.Clear();
  const std::string_view object = json_.Object([&] { write_members(json_); }).text();
  if (format_ == Format::kJsonLines) return sink_(json_.Take());
  return sink_(fmt::format("]{}{}\n", object == "{}" ? "" : ",", object.substr(1)));
}

}  // namespace fleetprof
