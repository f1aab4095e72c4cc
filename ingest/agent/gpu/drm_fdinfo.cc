#include "ingest/agent/gpu/drm_fdinfo.h"

#include <algorithm>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int64_t> ParseAmount(std::string_view text) {
  const int64_t number = TakeNumber(text).value_or(-1);
  const std::string_view unit = TakeWord(text);
  const int shift = unit == "MiB" ? 20 : (unit == "KiB" || unit == "kB" ? 10 : 0);
  if (number < 0 || number > INT64_MAX >> shift) return std::nullopt;
  return number << shift;
}

// Longer prefixes go first, since names may hold hyphens.
void ReadAmount(std::string_view key, int64_t amount, DrmClient& client) {
  const auto engine = [&]() -> DrmClient::Engine& { return client.engines[std::string(key)]; };
  if (TakePrefix(key, "engine-capacity-")) {
    engine().capacity = std::max<int64_t>(amount, 1);
  } else if (TakePrefix(key, "engine-")) {
    engine().busy_ns = amount;
  } else if (TakePrefix(key, "total-cycles-")) {
    engine().total_cycles = amount;
  } else if (TakePrefix(key, "cycles-")) {
    engine().cycles = amount;
  } else if (TakePrefix(key, "memory-")) {
    client.memory[std::string(key)].try_emplace("resident", amount);  // The old spelling, which may stand beside it.
  } else if (const std::string_view kind = TakeUntil(key, '-');
             kind == "total" || kind == "shared" || kind == "resident" || kind == "purgeable" || kind == "active") {
    client.memory[std::string(key)][std::string(kind)] = amount;
  }
}

// Raises `now` to `before` if it has dipped.
double Advance(std::optional<int64_t>& now, const std::optional<int64_t>& before) {
  now = std::max(now.value_or(0), before.value_or(0));
  return static_cast<double>(*now - before.value_or(0));
}

}  // namespace

std::optional<DrmClient> DrmClient::Parse(std::string_view fdinfo) {
  DrmClient client;
  ForEachKey(fdinfo, ':', [&](std::string_view key, std::string_view value) {
    if (!TakePrefix(key, "drm-")) return;
    if (key == "driver") {
      client.driver = value;
    } else if (key == "pdev") {
      client.pdev = value;
    } else if (key == "client-id") {
      client.id = ParseInt(value);
    } else if (const std::optional<int64_t> amount = ParseAmount(value)) {
      ReadAmount(key, *amount, client);
    }
  });
  return client.driver.empty() ? std::nullopt : std::optional(std::move(client));
}

std::map<std::string_view, DrmClient::Held> DrmClient::held() const {
  std::map<std::string_view, Held> regions;
  for (const auto& [region, kinds] : memory) {
    const auto size = kinds.contains("resident") ? kinds.find("resident") : kinds.find("total");
    if (size == kinds.end()) continue;
    regions[region] = {size->second, kinds.contains("shared") ? std::min(kinds.at("shared"), size->second) : 0};
  }
  return regions;
}

std::vector<std::optional<int64_t>> DivideMemory(const std::vector<const DrmClient*>& clients) {
  struct Shared {
    int64_t most = 0;
    __int128 sum = 0;
  };
  std::map<std::string_view, Shared> regions;
  for (const DrmClient* client : clients) {
    for (const auto& [region, held] : client->held()) {
      regions[region].most = std::max(regions[region].most, held.shared_bytes);
      regions[region].sum += held.shared_bytes;
    }
  }
  std::vector<std::optional<int64_t>> sizes;
  for (const DrmClient* client : clients) {
    std::optional<int64_t>& size = sizes.emplace_back();
    for (const auto& [region, held] : client->held()) {
      const Shared& shared = regions[region];
      const __int128 share = held.shared_bytes == 0 ? 0 : __int128{held.shared_bytes} * shared.most / shared.sum;
      size = SaturatingAdd(size.value_or(0), held.bytes - held.shared_bytes + static_cast<int64_t>(share));
    }
  }
  return sizes;
}

std::map<std::string, double> DrmClient::LoadSince(const DrmClient& before, Nanos elapsed) {
  std::map<std::string, double> loads;
  for (auto& [name, engine] : engines) {
    // amdgpu lists an engine only once it has been used.
    const auto found = before.engines.find(name);
    static constexpr Engine kUnused;
    const Engine& earlier = found == before.engines.end() ? kUnused : found->second;
    double busy = 0;
    auto span = static_cast<double>(elapsed);
    if (engine.busy_ns) {
      busy = Advance(engine.busy_ns, earlier.busy_ns);
    } else if (engine.cycles && engine.total_cycles && earlier.total_cycles) {
      busy = Advance(engine.cycles, earlier.cycles);
      span = static_cast<double>(*engine.total_cycles - *earlier.total_cycles);
    } else {
      continue;
    }
    if (span > 0 || busy == 0)
      loads[name] = busy == 0 ? 0 : std::min(busy / span / static_cast<double>(engine.capacity), 1.0);
  }
  return loads;
}

}  // namespace fleetprof::agent
