// network-plugin: the traffic of the physical interfaces. Bridges, bonds and tunnels would count it again.
#include <fmt/format.h>

#include "base/files.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/agent/proc/rising_sum.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/samplers.pb.h"

namespace fleetprof::agent {
namespace {

class NetworkPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    // /proc/net shows the reader's own network, which in a container is not the machine's.
    path_ = root() + (!root().empty() && Exists(root() + "/proc/1/net/dev") ? "/proc/1/net/dev" : "/proc/net/dev");
    const std::vector<std::string> names = ListDirectory(root() + "/sys/class/net");
    has_physical_ = std::ranges::any_of(names, [&](const std::string& name) { return HasDevice(name); });
    return fmt::format("{} in {}", has_physical_ ? "physical interfaces" : "all interfaces but lo", path_);
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    const std::optional<std::string_view> text = reader_.Read(path_);
    if (!text) return ErrnoError("read", path_);
    if (counted_.size() > 10'000) counted_.clear();
    ForEachKey(*text, ':', [&](std::string_view name, std::string_view rest) {
      const std::array received = {TakeNumber(rest), TakeNumber(rest)};
      SkipWords(rest, 6);
      const std::array sent = {TakeNumber(rest), TakeNumber(rest)};
      if (received[0] && received[1] && sent[0] && sent[1] && IsCounted(name))
        traffic_.Add(name, {*received[0], *received[1], *sent[0], *sent[1]});
    });
    const auto& totals = traffic_.EndRound();
    hiprofiler::NetworkData data;
    data.mutable_system()->set_rx_bytes(totals[0]);
    data.mutable_system()->set_rx_packets(totals[1]);
    data.mutable_system()->set_tx_bytes(totals[2]);
    data.mutable_system()->set_tx_packets(totals[3]);
    Write("network-plugin", data, ts);
    return absl::OkStatus();
  }

  bool HasDevice(std::string_view name) const {
    return Exists(fmt::format("{}/sys/class/net/{}/device", root(), name));
  }

  bool IsCounted(std::string_view name) {
    const auto [known, is_new] = counted_.try_emplace(name);
    if (is_new) known->second = has_physical_ ? HasDevice(name) : name != "lo";
    // On Azure, and with virtio's failover, an interface counts the traffic of a virtual function under it. Those come
    // and go while the machine runs.
    return known->second && !(has_physical_ && HasDevice(fmt::format("{}/master", name)));
  }

  std::string path_;
  bool has_physical_ = false;
  FileReader reader_;
  TextMap<bool> counted_;
  RisingSum<4> traffic_;
};

}  // namespace

std::unique_ptr<Plugin> MakeNetworkPlugin() { return std::make_unique<NetworkPlugin>(); }

}  // namespace fleetprof::agent
