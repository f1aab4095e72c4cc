#include <nlohmann/json.hpp>

#include <set>

#include "app/cli/api_client.h"
#include "app/cli/result_format.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Json = nlohmann::ordered_json;

std::string FormatTopFunctions(const Json& answer, size_t limit) {
  struct Function {
    double own = 0;
    double total = 0;
    const Json* frame = nullptr;
  };
  std::vector<Function> functions;
  for (const Json& frame : answer.at("frames")) functions.push_back({.frame = &frame});
  for (const Json& stack : answer.at("stacks")) {
    const double value = stack.at("value");
    functions.at(stack.at("frames").back()).own += value;
    // A function that calls itself counts once.
    for (const size_t frame : stack.at("frames").get<std::set<size_t>>()) functions.at(frame).total += value;
  }
  std::erase_if(functions, [](const Function& each) { return each.own == 0 && each.frame->at("is_process"); });
  std::ranges::stable_sort(functions, std::greater(), [](const Function& f) { return std::pair(f.own, f.total); });
  functions.resize(std::min(functions.size(), limit));

  const double whole = answer.at("total");
  const std::string unit = answer.at("unit");
  const auto share = [&](double value) { return fmt::format("{:.1f}%", 100 * value / whole); };
  Json rows = Json::array();
  for (const Function& function : functions) {
    const Json& file = function.frame->at("file");
    rows.push_back(
        Json::array({function.frame->at("name"),
                     file.is_null() ? "" : std::filesystem::path(file.get<std::string>()).filename().string(),
                     FormatAmount(function.own, unit), share(function.own), FormatAmount(function.total, unit),
                     share(function.total)}));
  }
  return fmt::format("{}: {}\n\n{}", Printable(answer.at("type").get<std::string>()),
                     Printable(FormatAmount(whole, unit)),
                     FormatAmounts({"function", "file", "self", "self%", "total", "total%"}, rows, 2));
}

absl::StatusOr<Exit> ShowProfile(const Arguments& arguments) {
  FP_RETURN_IF_ERROR(CheckChoice(arguments));
  FP_ASSIGN_OR_RETURN(const int64_t limit, arguments.Int("limit", 1, INT32_MAX));
  const std::string format = arguments.Text("format");
  if (format != "top" && format != "folded" && format != "pprof")
    return UsageError(fmt::format("--format is '{}'; use top, folded or pprof", format));
  if (format == "pprof" && isatty(STDOUT_FILENO) == 1) return UsageError("pprof is binary; redirect it to a file");
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::Connect(arguments));
  const std::string target = "/api/v1/profile" + ParametersOf(arguments, {"type", "pid", "process", "timeout"});
  if (format == "top") {
    FP_ASSIGN_OR_RETURN(const Json answer, client.Ask(target));
    if (!answer.at("stacks").empty()) {
      FP_RETURN_IF_ERROR(PrintResult(FormatTopFunctions(answer, limit)));
      return ReportCoverage(answer);
    }
  }
  // Without stacks, the folded answer is empty and has a warning that says why.
  const absl::StatusOr<Json> coverage =
      client.Download(target + (format == "pprof" ? "&format=pprof" : "&format=folded"), "", PrintResult);
  if (!coverage.ok()) return AsUsageErrorIfWrong(coverage.status());
  return ReportCoverage(*coverage);
}

}  // namespace

Command ProfileCommand() {
  return {"profile", "Merge the stacks of the chosen sessions, and print the top functions or the stacks.",
          Join({ChoiceFlags(),
                {{"type", "TYPE",
                  "samples, cpu, slices, native_live, native_allocated, or a file's own. Default: the first that has "
                  "stacks"},
                 {"pid", "PID", "Only this process."},
                 {"process", "NAME", "Only processes of this name."},
                 {"format", "FORMAT", "top, folded or pprof.", "top"},
                 {"limit", "N", "How many functions top shows.", "30"},
                 {"timeout", "TIME", "Ends a query that runs for longer.", "1m"}},
                ApiClient::WhereFlags(),
                {CatchUpFlag()}}),
          ShowProfile};
}

}  // namespace fleetprof
