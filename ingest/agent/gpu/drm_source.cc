// GPU memory and load by process, from DRM fdinfo: amdgpu, i915, xe, panfrost, panthor, msm, and NPUs. KFD adds ROCm's.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ingest/agent/gpu/drm_cards.h"
#include "ingest/agent/gpu/drm_fdinfo.h"
#include "ingest/agent/gpu/drm_holders.h"
#include "ingest/agent/gpu/host_pids.h"
#include "ingest/agent/gpu/idle_rest.h"
#include "ingest/agent/gpu/kfd.h"
#include "ingest/agent/gpu/source.h"

namespace fleetprof::agent {
namespace {

bool KeepsStatistics(const DrmCard& card) {
  constexpr std::array<std::string_view, 6> kDrivers = {"amdgpu", "i915", "xe", "panfrost", "panthor", "amdxdna"};
  return std::ranges::find(kDrivers, card.driver) != kDrivers.end() || card.driver.starts_with("msm");
}

// panfrost counts time only once this is 1, and panthor once it has the bit 2.
bool IsCounting(const DrmCard& card) {
  const std::optional<int64_t> profiling = ReadNumber(card.device + "/profiling");
  return !profiling || (*profiling & (card.driver == "panthor" ? 2 : 1)) != 0;
}

double Busiest(const std::map<std::string, double>& engines) {
  double most = 0;
  for (const auto& [name, load] : engines) most = std::max(most, load);
  return 100 * std::min(most, 1.0);
}

class DrmSource final : public GpuSource {
 public:
  explicit DrmSource(SharedBoard board) : GpuSource("drm", std::move(board)) {}

 private:
  // A pid and a descriptor.
  using Place = std::pair<int32_t, int32_t>;
  struct Held {
    // The first is its owner's.
    std::vector<Place> places;
    DrmClient client;
  };
  // By GPU and client id, which dup and fork repeat.
  using Clients = std::map<std::pair<std::string, std::string>, Held>;

  // Of one GPU.
  struct Loads {
    // By pid and engine, from 0 to 1.
    std::map<int32_t, std::map<std::string, double>> by_process;
    // They add up to the GPU's.
    bool is_whole = true;
  };

  absl::StatusOr<std::string> Find() override {
    cards_ = FindDrmCards(root());
    std::vector<std::string> found;
    for (const DrmCard& card : cards_) {
      if (!KeepsStatistics(card)) continue;
      found.push_back(fmt::format("{} {}{}", card.driver, card.id,
                                  IsCounting(card) ? "" : " (no load until " + card.device + "/profiling is set)"));
    }
    // Other drivers may keep them too; their GPUs are reported while they have clients.
    if (found.empty() && Setting("enabled") == "true") found.emplace_back("any driver's clients");
    if (found.empty())
      return Error(Code::kNotFound, "no GPU in {}/sys/class/drm is known to keep statistics by process", root());
    holders_.emplace(root());
    kfd_.emplace(root(), cards_);
    is_in_a_namespace_ = HostPids(root()).is_in_a_namespace();
    read_at_ = SteadyNow();
    clients_ = ReadClients(holders_->Update(read_at_));
    return fmt::format("{}", fmt::join(found, ", "));
  }

  absl::StatusOr<GpuReadings> Read() override {
    const Nanos now = SteadyNow();
    const auto& processes = holders_->Update(now);
    Clients clients = ReadClients(processes);
    GpuReadings all{.unreadable_processes = std::ranges::count_if(
                        processes, [](const auto& process) { return process.second.was_denied; })};
    std::set<std::string> ids;
    for (const DrmCard& card : cards_) {
      if (KeepsStatistics(card)) ids.insert(card.id);
    }
    for (const auto& [key, held] : clients) ids.insert(key.first);
    Kfd::Uses uses = kfd_->Read();
    std::erase_if(uses, [&](const auto& use) {
      return is_in_a_namespace_ && !(processes.contains(use.first) && processes.at(use.first).has_kfd);
    });
    for (const std::string& id : ids) {
      GpuReading& gpu = all.gpus.emplace_back(id);
      gpu.is_derived = true;
      AddMemory(clients, uses, gpu);
      Loads loads = MeasureLoads(clients, now - read_at_, gpu);
      if (gpu.report.driver() == "amdgpu") AddComputeLoads(processes, uses, loads, gpu);
      loads.is_whole &= all.unreadable_processes == 0U;
      AddLoads(loads, now, gpu);
    }
    clients_ = std::move(clients);
    read_at_ = now;
    return all;
  }

  const DrmCard* CardOf(const std::string& id) const {
    const auto card = std::ranges::find(cards_, id, &DrmCard::id);
    return card == cards_.end() ? nullptr : &*card;
  }

  std::string GpuOf(const DrmClient& client) const {
    if (!client.pdev.empty()) return client.pdev;
    const auto card =
        std::ranges::find_if(cards_, [&](const DrmCard& each) { return each.driver.starts_with(client.driver); });
    return card == cards_.end() ? client.driver : card->id;
  }

  Clients ReadClients(const std::map<int32_t, DrmHolders::Process>& processes) {
    // Reading xe's fdinfo wakes the GPU, and nothing changes while it sleeps.
    std::map<Place, const DrmClient*> sleeping;
    resting_.clear();
    for (const DrmCard& card : cards_) {
      if (card.driver != "xe") continue;
      if (IsAsleep(card.device)) {
        rests_[card.id].NoteAsleep();
      } else if (rests_[card.id].IsResting(SteadyNow())) {
        resting_.insert(card.id);
      } else {
        continue;
      }
      for (const auto& [key, held] : clients_) {
        if (key.first != card.id) continue;
        for (const Place& place : held.places) sleeping[place] = &held.client;
      }
    }
    Clients clients;
    opaque_.clear();
    // Of the processes that share a client, the lowest pid gets it.
    for (const bool brokers : {false, true}) {
      for (const auto& [pid, process] : processes) {
        if (process.is_broker != brokers) continue;
        for (const int32_t descriptor : process.descriptors) AddClient({pid, descriptor}, sleeping, clients);
      }
    }
    return clients;
  }

  void AddClient(Place place, const std::map<Place, const DrmClient*>& sleeping, Clients& clients) {
    const std::string path = fmt::format("{}/proc/{}/fdinfo/{}", root(), place.first, place.second);
    const auto asleep = sleeping.find(place);
    std::optional<DrmClient> client = asleep != sleeping.end() && Exists(path)
                                          ? *asleep->second
                                          : DrmClient::Parse(reader_.ReadPiece(path).value_or(""));
    if (!client || (client->engines.empty() && client->memory.empty())) {
      // An old kernel's client; unless it is of a driver that we do not list, or the descriptor is now something else.
      const std::string node = LinkName(fmt::format("{}/proc/{}/fd/{}", root(), place.first, place.second));
      const std::string id = LinkName(fmt::format("{}/sys/class/drm/{}/device", root(), node));
      if (!id.empty()) opaque_.insert(id);
      return;
    }
    std::pair key(GpuOf(*client),
                  client->id ? std::to_string(*client->id) : fmt::format("{}:{}", place.first, place.second));
    clients.try_emplace(std::move(key), Held{{}, *std::move(client)}).first->second.places.push_back(place);
  }

  void AddMemory(const Clients& clients, const Kfd::Uses& uses, GpuReading& gpu) const {
    std::vector<const DrmClient*> own;
    std::vector<GpuReading::Context> contexts;
    std::map<int32_t, int64_t> vram;
    for (const auto& [key, held] : clients) {
      if (key.first != gpu.report.id()) continue;
      gpu.report.set_driver(held.client.driver);
      own.push_back(&held.client);
      const int32_t pid = contexts.emplace_back(GpuReading::Context{held.places.front().first, 0, key.second}).pid;
      vram[pid] = SaturatingAdd(vram[pid], held.client.held()["vram"].bytes);
    }
    const std::vector<std::optional<int64_t>> sizes = DivideMemory(own);
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i]) gpu.contexts.emplace_back(contexts[i]).bytes = *sizes[i];
    }
    // Newer kernels count KFD's buffers in fdinfo too.
    for (const auto& [pid, by_card] : uses) {
      const auto use = by_card.find(gpu.report.id());
      if (use != by_card.end() && use->second.vram_bytes > vram[pid])
        gpu.contexts.push_back({pid, use->second.vram_bytes - vram[pid], "kfd"});
    }
    if (const DrmCard* card = CardOf(gpu.report.id())) {
      gpu.report.set_model(card->model);
      gpu.report.set_driver(card->driver);
    }
  }

  Loads MeasureLoads(Clients& clients, Nanos elapsed, const GpuReading& gpu) const {
    Loads loads;
    bool has_clients = false;
    for (auto& [key, held] : clients) {
      if (key.first != gpu.report.id()) continue;
      has_clients = true;
      // amdgpu lists no engine until one is used.
      if (held.client.engines.empty() && held.client.driver != "amdgpu") continue;
      // Nobody knows since when a new client has been busy.
      const auto before = clients_.find(key);
      if (before == clients_.end()) continue;
      std::map<std::string, double>& own = loads.by_process[held.places.front().first];
      for (const auto& [engine, load] : held.client.LoadSince(before->second.client, elapsed)) own[engine] += load;
    }
    // Without a client it is idle. With one that we cannot read, the sum would be too low.
    loads.is_whole = (!has_clients || !loads.by_process.empty()) && !opaque_.contains(gpu.report.id());
    return loads;
  }

  // An occupancy of 0 proves nothing: it is of one instant, and many GPUs never give another.
  static void AddComputeLoads(const std::map<int32_t, DrmHolders::Process>& processes, const Kfd::Uses& uses,
                              Loads& loads, GpuReading& gpu) {
    const auto leave_untimed = [&](int32_t pid) {
      loads.by_process.erase(pid);
      gpu.untimed_pids.push_back(pid);
    };
    for (const auto& [pid, process] : processes) {
      if (process.has_kfd && !uses.contains(pid) && loads.by_process.contains(pid)) leave_untimed(pid);
    }
    for (const auto& [pid, by_card] : uses) {
      const auto use = by_card.find(gpu.report.id());
      if (use == by_card.end()) continue;
      loads.is_whole = false;
      use->second.occupancy > 0 ? void(loads.by_process[pid]["kfd"] = use->second.occupancy) : leave_untimed(pid);
    }
    loads.is_whole &= gpu.untimed_pids.empty();
  }

  void AddLoads(const Loads& loads, Nanos now, GpuReading& gpu) {
    const DrmCard* card = CardOf(gpu.report.id());
    if (card != nullptr && (!IsCounting(*card) || resting_.contains(card->id))) return;
    std::map<std::string, double> engines;
    for (const auto& [pid, own] : loads.by_process) {
      pb::GpuReport::ProcessLoad& load = *gpu.report.add_process_loads();
      load.set_pid(pid);
      load.set_percent(Busiest(own));
      for (const auto& [engine, share] : own) engines[engine] += share;
    }
    if (loads.is_whole) gpu.report.set_load_percent(Busiest(engines));
    if (card != nullptr && card->driver == "xe" && !loads.by_process.empty())
      rests_[card->id].NoteReading(Busiest(engines) == 0, IdleRest::NeededBy(card->device), now);
  }

  std::vector<DrmCard> cards_;
  std::optional<DrmHolders> holders_;
  std::optional<Kfd> kfd_;
  bool is_in_a_namespace_ = false;
  std::map<std::string, IdleRest> rests_;
  // The GPUs that are up, but whose clients were not read this time.
  std::set<std::string> resting_;
  FileReader reader_;
  Clients clients_;
  // The GPUs with a client that has no statistics.
  std::set<std::string> opaque_;
  Nanos read_at_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeDrmSource(SharedBoard board) { return std::make_unique<DrmSource>(std::move(board)); }

}  // namespace fleetprof::agent
