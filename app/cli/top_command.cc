#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string FormatRanking(const Json& answer, ResultFormat format) {
  if (format == ResultFormat::kJson) return FormatJson(answer);
  const Json& top = answer.at("top");
  const bool has_groups = !top.empty() && top[0].contains("members");
  // These only tell apart processes of one pid.
  constexpr std::array<std::string_view, 2> kHidden = {"boot", "started"};
  std::vector<std::string> labels;
  for (const Json& entry : top) {
    for (const auto& [key, value] : entry.at("labels").items()) {
      if (std::ranges::count(labels, key) + std::ranges::count(kHidden, key) == 0) labels.push_back(key);
    }
  }
  std::vector<std::string> figures = {"last", "max", "mean"};
  if (!top.empty() && top[0].at("growth").is_number()) figures.emplace_back("growth");

  Json columns = {has_groups ? "members" : "device"};
  for (const std::string& name : labels) columns.push_back(name);
  for (const std::string& name : figures) columns.push_back(name);
  Json rows = Json::array();
  for (const Json& entry : top) {
    Json row = Json::array({entry.at(has_groups ? "members" : "device")});
    for (const std::string& key : labels) row.push_back(entry.at("labels").value(key, ""));
    for (const std::string& name : figures) {
      const Json& figure = entry.at(name);
      const bool is_for_people = format == ResultFormat::kTable && figure.is_number();
      row.push_back(is_for_people ? Json(FormatAmount(figure, answer.at("unit").get<std::string>())) : figure);
    }
    rows.push_back(std::move(row));
  }
  return format == ResultFormat::kCsv ? FormatCsv(columns, rows) : FormatAmounts(columns, rows, 1 + labels.size());
}

absl::StatusOr<Exit> ShowTop(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"data", "url"}));
  FP_ASSIGN_OR_RETURN(const Nanos pause, arguments.Has("watch") ? arguments.Duration("watch") : Nanos{0});
  std::string target = "/api/v1/top" + ParametersOf(arguments, {"name", "by", "rank", "group", "limit", "process"});
  const bool is_recent = where == "url" && !arguments.Switch("all") && !arguments.Has("session") &&
                         !arguments.Has("from") && !arguments.Has("to");
  if (is_recent) target += "&from=-15m";
  std::optional<StopSignals> signals;
  if (pause != 0) signals.emplace();
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  while (true) {
    FP_ASSIGN_OR_RETURN(const Json answer, client.Ask(target));
    const bool redraws = signals && isatty(STDOUT_FILENO) == 1;
    FP_RETURN_IF_ERROR(PrintResult((redraws ? "\x1B[H\x1B[2J" : "") + FormatRanking(answer, format)));
    if (answer.at("top").empty()) {
      PrintWarning(fmt::format("nothing{} has samples of {}{}; --name takes another track, such as mem.rss",
                               arguments.Has("group") ? " with the label " + arguments.Text("group") : "",
                               answer.at("name").get<std::string>(),
                               is_recent ? " in the last 15 minutes; --from or --all looks further back" : ""));
    }
    const Exit exit = ReportCoverage(answer);
    if (!signals || signals->Poll(pause)) return exit;
  }
}

}  // namespace

Command TopCommand() {
  return {"top", "Rank processes or devices by a counter, or by its growth. On a server, over the last 15 minutes.",
          Join({{{"name", "TRACK", "The counter. Default: GPU memory"},
                 {"by", "WHAT", "process, device or series.", "process"},
                 {"rank", "FIGURE", "max, last, mean, or growth, which finds leaks.", "max"},
                 {"group", "KEY", "Shows the mean for each value of this label, as to compare builds."},
                 {"process", "NAME", "Only processes of this name."},
                 {"limit", "N", "How many to show.", "20"},
                 {"watch", "TIME", "Asks again after each such pause, until Ctrl-C."}},
                ChoiceFlags(),
                ApiClient::WhereFlags(),
                {CatchUpFlag(), FormatFlag()}}),
          ShowTop};
}

}  // namespace fleetprof
