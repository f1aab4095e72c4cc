#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

// Prints an answer in JSON lines as it comes.
class RowPrinter {
 public:
  explicit RowPrinter(ResultFormat format) : format_(format) {}

  absl::Status Take(std::string_view bytes) {
    const size_t last_end = bytes.rfind('\n');
    if (last_end != std::string_view::npos) {
      pending_ += bytes.substr(0, last_end + 1);
      for (std::string_view lines = pending_; !lines.empty();) FP_RETURN_IF_ERROR(TakeLine(TakeUntil(lines, '\n')));
      pending_.clear();
    }
    pending_ += bytes.substr(last_end + 1);
    return PrintResult(std::exchange(out_, {}));
  }

  absl::StatusOr<Exit> Conclude() const {
    if (!end_.contains("complete")) return absl::UnavailableError("the answer was cut short");
    if (!end_.contains("error")) return ReportCoverage(end_);
    return absl::AbortedError("the rows are incomplete: " + end_.at("error").value("message", ""));
  }

 private:
  absl::Status TakeLine(std::string_view line) {
    if (line.starts_with('[') && format_ == ResultFormat::kJson) {
      out_.append(std::exchange(has_rows_, true) ? "," : "").append(line);
      return absl::OkStatus();
    }
    Json value = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (value.is_array() && value.size() == columns_.size()) {
      AddRow(std::move(value));
    } else if (value.contains("columns")) {
      columns_ = value["columns"];
      if (format_ == ResultFormat::kCsv) AppendCsvRow(columns_, out_);
      if (format_ == ResultFormat::kJson) out_ += fmt::format("{{\"columns\":{},\"rows\":[", columns_.dump());
    } else if (value.contains("complete")) {
      end_ = std::move(value);
      if (format_ == ResultFormat::kTable) out_ += FormatTable(columns_, page_);
      if (format_ == ResultFormat::kJson) out_ += fmt::format("],{}\n", line.substr(1));
    } else {
      return absl::UnknownError("the answer is not from a fleetprof server");
    }
    return absl::OkStatus();
  }

  void AddRow(Json row) {
    // A table's widths need its rows, so a long one is printed as several.
    constexpr size_t kRowsInPage = 10'000;
    if (format_ == ResultFormat::kCsv) return AppendCsvRow(row, out_);
    if (page_.size() == kRowsInPage) out_ += FormatTable(columns_, std::exchange(page_, Json::array())) + '\n';
    page_.push_back(std::move(row));
  }

  const ResultFormat format_;
  std::string pending_;
  std::string out_;
  bool has_rows_ = false;
  Json columns_;
  Json page_ = Json::array();
  Json end_;
};

absl::StatusOr<Exit> RunSql(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  if (arguments.Switch("all")) FP_RETURN_IF_ERROR(CheckChoice(arguments));
  FP_RETURN_IF_ERROR(arguments.Duration("timeout").status());
  Json request = {{"sql", ValidUtf8(arguments.Text("QUERY"))}, {"each_session", arguments.Switch("each-session")}};
  FP_ASSIGN_OR_RETURN(request["max_rows"], arguments.Int("max-rows", 1, UINT32_MAX));
  for (const char* name : {"session", "from", "to", "reduce", "timeout"}) {
    if (arguments.Has(name)) request[name] = ValidUtf8(arguments.Text(name));
  }
  for (const char* name : {"device", "label"}) {
    for (const std::string& value : arguments.All(name)) request[name].push_back(ValidUtf8(value));
  }
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  RowPrinter printer(format);
  FP_RETURN_IF_ERROR(client
                         .Download("/api/v1/sql?format=jsonl&wait=" + UrlEncode(arguments.Text("catch-up")),
                                   request.dump(), std::bind_front(&RowPrinter::Take, &printer))
                         .status());
  return printer.Conclude();
}

}  // namespace

Command SqlCommand() {
  return {
      "sql",
      "Run one DuckDB query over the fleet; or with --session, SQLite on SmartPerf's tables. `fleetprof tables` "
      "describes both.",
      Join({{{"QUERY", "", "One SELECT statement.", "", Flag::Kind::kOperand}},
            ChoiceFlags(),
            {{"each-session", "", "Runs a query as for --session on each chosen session.", "", Flag::Kind::kSwitch},
             {"reduce", "QUERY", "Does so too, and then runs this on the table `results`, which has all their rows."},
             {"timeout", "TIME", "Ends a query that runs for longer.", "1m"},
             {"max-rows", "N", "Ends a query that gives more.", std::to_string(SqlQuestion().max_rows)}},
            ApiClient::WhereFlags(),
            {SqlMemoryFlag(), CatchUpFlag(), FormatFlag()}}),
      RunSql};
}

}  // namespace fleetprof
