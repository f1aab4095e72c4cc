#include <nlohmann/json.hpp>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/stop_signals.h"
#include "app/flags/terminal.h"
#include "query/near_names.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string FormatRanking(const Json& answer, ResultFormat format, bool with_growth) {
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
  if (with_growth) figures.insert(figures.end(), {"growth", "rate"});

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
      const std::string unit = answer.at("unit");
      if (!is_for_people) {
        row.push_back(figure);
      } else {
        row.push_back(name == "rate" ? FormatAmount(figure.get<double>() * 60, unit) + "/min"
                                     : FormatAmount(figure, unit));
      }
    }
    rows.push_back(std::move(row));
  }
  return format == ResultFormat::kCsv ? FormatCsv(columns, rows) : FormatAmounts(columns, rows, 1 + labels.size());
}

std::string FormatProcesses(const Json& processes) {
  const auto any_has = [&](const auto& test) { return std::ranges::any_of(processes, test); };
  Json columns = {"device", "pid", "process"};
  const auto runs_a_script = [](const Json& each) {
    const std::string name = each.at("labels").value("process", "");
    return each.at("labels").value("program", name) != name;
  };
  if (any_has(runs_a_script)) columns.push_back("program");
  if (any_has([](const Json& each) { return each.at("labels").contains("user"); })) columns.push_back("user");
  const size_t texts = columns.size();
  std::vector<std::pair<std::string, std::string_view>> amounts;
  for (const auto& [title, field, unit] : {std::tuple("cpu", "cpu_percent", "percent"),
                                           {"memory", "memory_bytes", "bytes"},
                                           {"gpu memory", "gpu_memory_bytes", "bytes"}}) {
    if (!any_has([key = field](const Json& each) { return each.at(key).is_number(); })) continue;
    columns.push_back(title);
    amounts.emplace_back(field, unit);
  }
  Json rows = Json::array();
  for (const Json& process : processes) {
    Json& row = rows.emplace_back(Json::array({process.at("device")}));
    for (size_t i = 1; i < texts; ++i) row.push_back(process.at("labels").value(columns[i].get<std::string>(), ""));
    for (const auto& [field, unit] : amounts)
      row.push_back(process.at(field).is_number() ? FormatAmount(process.at(field), unit) : "");
  }
  return FormatAmounts(columns, rows, texts);
}

// Unless the server has already said which selector matches nothing.
void ExplainEmptyTop(ApiClient& client, const Arguments& arguments, const Json& answer, bool is_recent) {
  if (!answer.at("warnings").empty()) return;
  const Json known =
      client.Call("/api/v1/counters/names" + ParametersOf(arguments, {}) + (is_recent ? "&from=-15m" : ""))
          .value_or(Json::object());
  std::set<std::string> names;
  for (const Json& counter : known.value("names", Json::array())) names.insert(counter.at("name").get<std::string>());
  const std::string name = answer.value("name", "a process's CPU or memory");
  const bool is_other_name = !names.empty() && !names.contains(name);
  PrintWarning(fmt::format(
      "nothing{} has samples of {}{}", arguments.Has("group") ? " with the label " + arguments.Text("group") : "", name,
      is_other_name ? SuggestNames(name, names) + "; `fleetprof counters` lists all that --name takes"
                    : (is_recent ? " in the last 15 minutes; --from or --all looks further back" : "")));
}

absl::StatusOr<Exit> ShowTop(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const ResultFormat format, ReadFormat(arguments));
  FP_ASSIGN_OR_RETURN(const std::string where, arguments.OneOf({"data", "url"}));
  FP_ASSIGN_OR_RETURN(const Nanos pause, arguments.Has("watch") ? arguments.Duration("watch") : Nanos{0});
  const bool is_ranking = format != ResultFormat::kTable ||
                          std::ranges::any_of(std::array{"name", "by", "rank", "group", "process", "program", "lowest"},
                                              [&](const char* flag) { return arguments.Has(flag); });
  std::string target = (is_ranking ? "/api/v1/top" : "/api/v1/processes") +
                       ParametersOf(arguments, {"name", "by", "rank", "group", "limit", "process", "program"});
  const bool is_recent = where == "url" && !arguments.Switch("all") && !arguments.Has("session") &&
                         !arguments.Has("from") && !arguments.Has("to");
  if (is_recent) target += "&from=-15m";
  if (arguments.Switch("lowest")) target += "&lowest=true";
  const bool with_growth = arguments.Text("rank") == "growth" || arguments.Text("rank") == "rate";
  std::optional<StopSignals> signals;
  if (pause != 0) signals.emplace();
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  while (true) {
    FP_ASSIGN_OR_RETURN(const Json answer, client.Ask(target));
    const bool redraws = signals && isatty(STDOUT_FILENO) == 1;
    const std::string text =
        is_ranking ? FormatRanking(answer, format, with_growth) : FormatProcesses(answer.at("processes"));
    FP_RETURN_IF_ERROR(PrintResult((redraws ? "\x1B[H\x1B[2J" : "") + text));
    if (answer.at(is_ranking ? "top" : "processes").empty()) ExplainEmptyTop(client, arguments, answer, is_recent);
    const Exit exit = ReportCoverage(answer);
    if (!signals || signals->Poll(pause)) return exit;
  }
}

}  // namespace

Command TopCommand() {
  return {
      "top",
      "Show what each process uses; or with flags, rank by a counter or its growth. On a server, over the last 15 "
      "minutes.",
      Join({{{"name", "TRACK", "The counter. Default: GPU memory"},
             {"by", "WHAT", "process, program, device or series. Default: process"},
             {"rank", "FIGURE", "max, last, mean, now, rate, or growth, which finds leaks. Default: max"},
             {"lowest", "", "The lowest first.", "", Flag::Kind::kSwitch},
             {"group", "KEY", "Shows the mean for each value of this label, as to compare builds."},
             {"process", "NAME", "Only processes of this name, which may be written as for --device.", "",
              Flag::Kind::kRepeated},
             {"program", "NAME", "Only processes that run this script, module or program.", "", Flag::Kind::kRepeated},
             {"limit", "N", "How many to show.", "20"},
             {"watch", "TIME", "Asks again after each such pause, until Ctrl-C."}},
            ChoiceFlags(),
            ApiClient::WhereFlags(),
            {CatchUpFlag(), FormatFlag()}}),
      ShowTop};
}

}  // namespace fleetprof
