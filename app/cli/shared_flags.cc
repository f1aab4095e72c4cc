#include "app/cli/shared_flags.h"

#include "base/http/http_client.h"

namespace fleetprof {

Flags SelectorFlags() {
  return {{"device", "NAME", "Only this device's. It may have * and ?, start with != to exclude, and be repeated.", "",
           Flag::Kind::kRepeated},
          {"label", "KEY=VALUE",
           "Only those with this label, or with KEY!=VALUE without it. It may have * and ?, and be repeated.", "",
           Flag::Kind::kRepeated},
          {"from", "TIME", "Only those with data from then on: Unix seconds, RFC 3339, or a time ago such as -1h."},
          {"to", "TIME", "Only those with data up to then."}};
}

Flags ChoiceFlags() {
  return Join({{{"session", "ID", "One session, as ID or ID@INSTANCE. An id alone means its newest instance."}},
               SelectorFlags(),
               {{"all", "", "Every session.", "", Flag::Kind::kSwitch}}});
}

absl::Status CheckChoice(const Arguments& arguments) {
  const auto has_any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return arguments.Has(name); });
  };
  const bool names_some = has_any({"session", "device", "label"});
  if (arguments.Switch("all") ? !names_some : names_some || has_any({"from", "to"})) return absl::OkStatus();
  return UsageError("choose sessions with --session, with --device, --label, --from and --to, or with --all");
}

std::string ParametersOf(const Arguments& arguments, std::vector<std::string> names) {
  names.insert(names.end(), {"session", "device", "label", "from", "to"});
  std::string parameters = "?wait=" + UrlEncode(arguments.Text("catch-up"));
  for (const std::string& name : names) {
    for (const std::string& value : arguments.All(name)) parameters += fmt::format("&{}={}", name, UrlEncode(value));
  }
  return parameters;
}

Flag CatchUpFlag() {
  return {"catch-up", "TIME",
          "How long the workers may take to decode all that the log had acknowledged before this command.", "2s"};
}

Flag SqlMemoryFlag() {
  return {"sql-memory-mb", "N", "The memory of all fleet queries together, in MiB, in the process that runs them.",
          "2048"};
}

absl::StatusOr<uint64_t> ReadSqlMemory(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("sql-memory-mb", 64, 1 << 24));
  return static_cast<uint64_t>(megabytes) << 20;
}

Flags DecodeFlags() {
  return {{"memory-mb", "N", "The store's memory budget, in MiB.",
           std::to_string(StoreOptions().memory_budget_bytes >> 20)},
          {"threads", "N", "Threads that decode; 0 is one for each core.", "0"}};
}

absl::StatusOr<StoreOptions> ReadStoreOptions(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("memory-mb", 1, 1 << 24));
  return StoreOptions{.memory_budget_bytes = static_cast<size_t>(megabytes) << 20};
}

absl::StatusOr<int64_t> ReadThreads(const Arguments& arguments) { return arguments.Int("threads", 0, 1024); }

}  // namespace fleetprof
