#include <absl/strings/numbers.h>
#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string FormatChange(const Json& share) {
  return share.is_number() ? fmt::format("{:+.1f}%", 100 * share.get<double>()) : "-";
}

std::string FormatComparison(const Json& answer, ResultFormat format) {
  if (format == ResultFormat::kJson) return FormatJson(answer);
  Json rows = Json::array();
  if (format == ResultFormat::kCsv) {
    const Json columns = {"program", "unit", "baseline", "baseline_devices", "value", "devices",
                          "change",  "low",  "high",     "is_worse"};
    for (const Json& entry : answer.at("comparison")) {
      Json& row = rows.emplace_back(Json::array());
      for (const Json& column : columns) row.push_back(entry.at(column.get<std::string>()));
    }
    return FormatCsv(columns, rows);
  }
  for (const Json& entry : answer.at("comparison")) {
    const auto amount = [&](const char* key) {
      return entry.at(key).is_number() ? FormatAmount(entry.at(key), entry.at("unit").get<std::string>()) : "-";
    };
    rows.push_back(
        {entry.at("program").is_null() ? Json("(device)") : entry.at("program"),
         fmt::format("{} : {}", entry.at("baseline_devices").dump(), entry.at("devices").dump()), amount("baseline"),
         amount("value"), FormatChange(entry.at("change")),
         entry.at("low").is_null() ? "-" : FormatChange(entry.at("low")) + " to " + FormatChange(entry.at("high")),
         entry.at("is_worse") == true ? "worse" : ""});
  }
  return FormatAmounts({"program", "devices", "baseline", "value", "change", "95% interval", "verdict"}, rows, 1);
}

absl::StatusOr<std::optional<double>> ReadGate(const Arguments& arguments) {
  if (!arguments.Has("fail-above")) return std::nullopt;
  const std::string text = arguments.Text("fail-above");
  double percent = 0;
  if (!text.ends_with('%') || !absl::SimpleAtod(text.substr(0, text.size() - 1), &percent) || !(percent >= 0))
    return UsageError("--fail-above takes a percentage, such as 5%");
  return percent / 100;
}

// A gate that has judged nothing must not pass.
absl::StatusOr<Exit> ApplyGate(const Json& answer, double allowed, Exit otherwise) {
  const Json& rows = answer.at("comparison");
  if (std::ranges::all_of(rows, [](const Json& row) { return row.at("low").is_null(); }))
    return absl::FailedPreconditionError("nothing could be judged: it takes samples from two devices on each side");
  Exit exit = otherwise;
  for (const Json& row : rows) {
    if (row.at("is_worse") != true || std::abs(row.at("change").get<double>()) <= allowed) continue;
    PrintWarning(fmt::format(
        "{} has changed by {}",
        row.at("program").is_null() ? answer.at("name").get<std::string>() : row.at("program").get<std::string>(),
        FormatChange(row.at("change"))));
    exit = Exit::kRegression;
  }
  return exit;
}

absl::StatusOr<Exit> ShowComparison(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(const std::optional<double> gate, ReadGate(arguments));
  std::string target =
      "/api/v1/compare" + ParametersOf(arguments, {"name", "by", "figure", "baseline", "process", "program"});
  for (const std::string name : {"device", "from", "to"}) {
    for (const std::string& value : arguments.All("baseline-" + name))
      target += fmt::format("&baseline_{}={}", name, UrlEncode(value));
  }
  if (arguments.Switch("lower-is-worse")) target += "&lower_is_worse=true";
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  const absl::StatusOr<Json> answer = client.Ask(target);
  if (!answer.ok()) return absl::IsInvalidArgument(answer.status()) ? UsageError(answer.status()) : answer.status();
  FP_RETURN_IF_ERROR(PrintResult(FormatComparison(*answer, format)));
  const Exit exit = ReportCoverage(*answer);
  if (answer->at("comparison").empty() && answer->at("warnings").empty()) {
    PrintWarning(fmt::format(
        "no program has samples of {}; `fleetprof counters` lists the names, and a device's own need --by device",
        answer->at("name").get<std::string>()));
  }
  return gate ? ApplyGate(*answer, *gate, exit) : exit;
}

}  // namespace

Command CompareCommand() {
  return {
      "compare", "Compare a counter between two builds or times, worst first. With --fail-above it is a release gate.",
      Join(
          {{{"baseline", "KEY=VALUE", "The baseline has this label, in place of --label's of that key.", "",
             Flag::Kind::kRepeated},
            {"baseline-device", "NAME", "Or it is this device's.", "", Flag::Kind::kRepeated},
            {"baseline-from", "TIME", "Or it is the time from then on."},
            {"baseline-to", "TIME", "And up to then. Default: --from"},
            {"name", "TRACK", "The counter. Default: GPU memory"},
            {"by", "WHAT", "program, or device for its total. Default: program"},
            {"figure", "FIGURE", "What is taken of each device: mean or max. Default: mean"},
            {"lower-is-worse", "", "For a counter such as a frame rate.", "", Flag::Kind::kSwitch},
            {"process", "NAME", "Only processes of this name.", "", Flag::Kind::kRepeated},
            {"program", "NAME", "Only this program.", "", Flag::Kind::kRepeated},
            {"fail-above", "PERCENT", "Exits with 4 if something is surely worse, and by more than this, such as 5%."}},
           SelectorFlags(),
           ApiClient::WhereFlags(),
           {CatchUpFlag(), FormatFlag()}}),
      ShowComparison};
}

}  // namespace fleetprof
