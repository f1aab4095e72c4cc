#include "ingest/agent/plugin_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/shared_object.h"
#include "ingest/agent/log/plugin.h"
#include "ingest/agent/pprof/plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/agent/profile/plugin.h"
#include "ingest/agent/sched/plugin.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

enum class ValueKind : uint8_t { kText, kSwitch, kPid, kInterval };
using Keys = std::map<std::string, ValueKind>;

struct Builtin {
  std::string name;
  std::function<std::unique_ptr<Plugin>()> make;
  // Beside `enabled`.
  Keys keys = {{"interval", ValueKind::kInterval}};
  // 0 for the agent's.
  Nanos interval = 0;
  // The plugin that it works for, and with which it is polled and turned off.
  std::string serves;
  // For what its keys' kinds do not say. A failure starts with the key.
  absl::Status (*check)(const SettingReader&) = nullptr;
  bool needs_setting = false;
};

// `texts` are further keys, which `check` judges.
Builtin WithTexts(Builtin plugin, std::initializer_list<const char*> texts, decltype(Builtin::check) check) {
  for (const char* key : texts) plugin.keys[key] = ValueKind::kText;
  plugin.keys["interval"] = ValueKind::kInterval;
  plugin.check = check;
  return plugin;
}

// The same, for one that is off until it has a setting.
Builtin OnRequest(Builtin plugin, std::initializer_list<const char*> texts, decltype(Builtin::check) check) {
  plugin.needs_setting = true;
  return WithTexts(std::move(plugin), texts, check);
}

std::vector<Builtin> Builtins() {
  using enum ValueKind;
  const auto board = std::make_shared<GpuBoard>();
  const auto on_board = [&](auto make) { return [board, make] { return make(board); }; };
  return {
      {"cpu", MakeCpuPlugin},
      {"process", MakeProcessPlugin, {{"interval", kInterval}, {"pids", kPid}, {"names", kText}, {"pss", kSwitch}}},
      {"memory", MakeMemoryPlugin},
      {"diskio", MakeDiskioPlugin},
      {"network", MakeNetworkPlugin},
      {"gpu", on_board(MakeGpuPlugin), {{"interval", kInterval}, {"pids", kPid}, {"names", kText}}},
      {"gpu-nvml", on_board(MakeNvmlSource), {{"library", kText}, {"hold", kSwitch}}, 0, "gpu"},
      {"gpu-drm", on_board(MakeDrmSource), {}, 0, "gpu"},
      {"gpu-amdgpu", on_board(MakeAmdgpuSource), {}, 0, "gpu"},
      {"gpu-devfreq", on_board(MakeDevfreqSource), {}, 0, "gpu"},
      {"gpu-kgsl", on_board(MakeKgslSource), {}, 0, "gpu"},
      {"gpu-jetson", on_board(MakeJetsonSource), {}, 0, "gpu"},
      {"gpu-load",
       on_board(MakeGpuLoadPlugin),
       {{"interval", kInterval}, {"batched", kSwitch}, {"pid", kPid}, {"gpu", kText}},
       500 * kMillisecond},
      {"render-service", MakeRenderServicePlugin, {{"interval", kInterval}}, 10 * kSecond},
      WithTexts({"profile", MakeProfilePlugin, {{"pids", kPid}, {"off-cpu", kSwitch}}, 500 * kMillisecond},
                {"frequency", "cgroup", "buffer-kb", "symbols-mb", "debug-dirs"}, CheckProfileSettings),
      OnRequest({"pprof", MakePprofPlugin, {}, 15 * kSecond}, {"targets"}, CheckPprofSettings),
      OnRequest(
          {"sched", on_board(MakeSchedPlugin), {}, 250 * kMillisecond},
          {"events", "duration", "buffer-kb", "tracefs", "every", "signal", "counter", "above", "below", "cooldown"},
          CheckSchedSettings),
      OnRequest({"log", MakeLogPlugin, {{"journal", kSwitch}, {"backlog", kSwitch}}, kSecond},
                {"files", "journal-dir", "units", "rate"}, CheckLogSettings),
  };
}

absl::Status CheckInterval(Nanos interval) {
  if (interval >= kMillisecond && interval <= 60 * kMinute) return absl::OkStatus();
  return absl::InvalidArgumentError("an interval is from 1ms to 1h");
}

absl::Status CheckValue(ValueKind kind, const std::string& value) {
  const int64_t number = ParseInt(value).value_or(0);
  if (kind == ValueKind::kSwitch && value != "true" && value != "false")
    return Error(Code::kInvalidArgument, "'{}' is not true or false", value);
  if (kind == ValueKind::kPid && (number < 1 || number > INT32_MAX))
    return Error(Code::kInvalidArgument, "'{}' is no pid", value);
  if (kind != ValueKind::kInterval) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const Nanos interval, ParseDuration(value));
  return CheckInterval(interval);
}

std::string LastValue(const pb::PluginConfig& config, std::string_view key) { return SettingReader(config).Text(key); }

absl::StatusOr<std::map<std::string, pb::PluginConfig>> GroupSettings(const std::vector<std::string>& settings) {
  std::map<std::string, pb::PluginConfig> configs;
  for (const std::string& text : settings) {
    const size_t dot = text.find('.');
    const size_t equals = text.find('=');
    if (dot == 0 || equals == std::string::npos || dot >= equals - 1 ||
        Printable(text.substr(0, equals)) != text.substr(0, equals))
      return Error(Code::kInvalidArgument, "'{}' is not PLUGIN.KEY=VALUE", text);
    pb::PluginConfig::Setting& setting = *configs[text.substr(0, dot)].add_settings();
    setting.set_key(text.substr(dot + 1, equals - dot - 1));
    setting.set_value(text.substr(equals + 1));
  }
  return configs;
}

absl::Status CheckSettings(const Builtin& plugin, const pb::PluginConfig& config, bool takes_any_key) {
  Keys keys = plugin.keys;
  keys["enabled"] = ValueKind::kSwitch;
  for (const pb::PluginConfig::Setting& setting : config.settings()) {
    if (const auto key = keys.find(setting.key()); key != keys.end()) {
      FP_RETURN_IF_ERROR(Within(plugin.name + "." + key->first, CheckValue(key->second, setting.value())));
    } else if (!takes_any_key) {
      std::vector<std::string> names;
      for (const auto& [name, kind] : keys) names.push_back(name);
      return Error(Code::kInvalidArgument, "the plugin {} has no setting '{}'; it has: {}", plugin.name, setting.key(),
                   fmt::join(names, ", "));
    }
  }
  const absl::Status checked = plugin.check != nullptr ? plugin.check(SettingReader(config)) : absl::OkStatus();
  return checked.ok() ? checked : Error(checked.code(), "{}.{}", plugin.name, MessageOf(checked));
}

PluginSpec MakeSpec(const Builtin& plugin, pb::PluginConfig config, const PluginOptions& options,
                    const std::vector<PluginSpec>& earlier) {
  PluginSpec spec{plugin.name, plugin.make};
  spec.interval = plugin.interval != 0 ? plugin.interval : options.interval;
  if (plugin.name == "gpu-load" && LastValue(config, "batched") == "true") spec.interval = 10 * kMillisecond;
  spec.interval = ParseDuration(LastValue(config, "interval")).value_or(spec.interval);
  const std::string enabled = LastValue(config, "enabled");
  if (enabled == "true" || !LastValue(config, "library").empty()) spec.use = PluginSpec::Use::kAlways;
  if (enabled == "false") spec.why_not = "turned off";
  if (plugin.needs_setting && config.settings().empty())
    spec.why_not = fmt::format("not configured; {}.enabled=true turns it on", plugin.name);
  if (const auto served = std::ranges::find(earlier, plugin.serves, &PluginSpec::name); served != earlier.end()) {
    spec.interval = served->interval;
    if (served->use == PluginSpec::Use::kNever) spec.why_not = served->name + " is turned off";
  }
  if (!spec.why_not.empty()) spec.use = PluginSpec::Use::kNever;
  config.set_root(options.root.substr(0, options.root.find_last_not_of('/') + 1));
  config.set_interval_ms(static_cast<uint32_t>(spec.interval / kMillisecond));
  spec.config = config.SerializeAsString();
  return spec;
}

}  // namespace

absl::StatusOr<std::vector<PluginSpec>> ListPlugins(const PluginOptions& options) {
  FP_RETURN_IF_ERROR(CheckInterval(options.interval));
  if (!Exists(options.root + "/proc") && !Exists(options.root + "/sys"))
    return Error(Code::kInvalidArgument, "the root {} holds neither proc nor sys", options.root);
  FP_ASSIGN_OR_RETURN(auto configs, GroupSettings(options.settings));
  std::vector<PluginSpec> specs;
  for (const Builtin& plugin : Builtins()) {
    FP_RETURN_IF_ERROR(CheckSettings(plugin, configs[plugin.name], /*takes_any_key=*/false));
    specs.push_back(MakeSpec(plugin, configs[plugin.name], options, specs));
    configs.erase(plugin.name);
  }
  for (const auto& [name, config] : configs) {
    const std::string library = LastValue(config, "library");
    if (library.empty()) {
      return Error(Code::kInvalidArgument,
                   "there is no plugin '{}'; --list-sources shows them, and one of your own needs a library", name);
    }
    const Builtin plugin{name, [library] { return MakeSharedObjectPlugin(library); }};
    FP_RETURN_IF_ERROR(CheckSettings(plugin, config, /*takes_any_key=*/true));
    specs.push_back(MakeSpec(plugin, config, options, specs));
  }
  return specs;
}

}  // namespace fleetprof::agent
