#include "query/cluster/gone_workers.h"

#include <condition_variable>
#include <mutex>

namespace fleetprof {
namespace {

constexpr auto kRollCallInterval = std::chrono::seconds(5);
constexpr Nanos kSilenceOfAGoneWorker = 30 * kSecond;

}  // namespace

GoneWorkers::GoneWorkers(Cluster cluster)
    : cluster_(std::move(cluster)), thread_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any stopped;
        std::unique_lock lock(mutex);
        while (!stopped.wait_for(lock, stop, kRollCallInterval, [&] { return stop.stop_requested(); })) Check();
      }) {}

void GoneWorkers::Check() {
  Nodes nodes = cluster_.nodes().value_or(Nodes());
  std::erase_if(nodes, [](const auto& node) { return node->worker().bucket().empty(); });
  const auto answers = InParallel(nodes.size(), [&](size_t i) { return nodes[i]->Progress({}).status(); });
  const std::map<std::string, Nanos> before = std::exchange(silent_since_, {});
  for (size_t i = 0; i < nodes.size(); ++i) {
    const pb::WorkerAnnouncement& worker = nodes[i]->worker();
    if (answers[i].ok() || worker.holds_imports()) continue;
    const Nanos since = before.contains(worker.id()) ? before.at(worker.id()) : SteadyNow();
    if (SteadyNow() - since >= kSilenceOfAGoneWorker && cluster_.withdraw(worker.id()).ok()) {
      LogInfo(nodes[i]->name() + " is gone, and is no longer asked");
    } else {
      silent_since_[worker.id()] = since;
    }
  }
}

}  // namespace fleetprof
