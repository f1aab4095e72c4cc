#include "app/server/transport/connections.h"

#include "app/server/transport/connection.h"

namespace fleetprof {

void Connections::Add(Socket socket) {
  if (open_.size() >= limits.connections + kSpareConnections) {
    router.Count(refusals::kConnections);
    const std::shared_ptr<Connection> oldest = open_.at(*strangers_.begin());
    oldest->Close();
  }
  const auto connection = std::make_shared<Connection>(next_id_, std::move(socket), *this);
  strangers_.insert(next_id_);
  open_[next_id_++] = connection;
  connection->Start();
}

bool Connections::Enrol(uint64_t id) {
  if (strangers_.contains(id) && open_.size() - strangers_.size() >= limits.connections) return false;
  strangers_.erase(id);
  return true;
}

void Connections::Remove(uint64_t id) {
  strangers_.erase(id);
  open_.erase(id);
}

bool Connections::MakeRoom(Pool pool, uint64_t bytes, const Connection& asker) {
  const Nanos now = SteadyNow();
  while (held(pool) + bytes > limits.in_flight_bytes) {
    std::shared_ptr<Connection> costliest;
    double most = 0;
    for (const auto& [id, connection] : open_) {
      const double cost = connection->CostOfSlowness(pool, now);
      if (cost <= most) continue;
      most = cost;
      costliest = connection;
    }
    if (!costliest || costliest.get() == &asker) return false;
    costliest->GiveUpMemory();
  }
  return true;
}

void Connections::Sweep() {
  const Nanos now = SteadyNow();
  // A copy, since they may remove themselves.
  std::vector<std::shared_ptr<Connection>> all;
  all.reserve(open_.size());
  for (const auto& [id, connection] : open_) all.push_back(connection);
  for (const auto& connection : all) connection->CheckTime(now);
  for (const Lane lane : {Lane::kQuery, Lane::kSql, Lane::kWork}) FreeThreads(all, lane, now);
  router.is_stalled() = lanes.IsStalled(limits.request_timeout);
  router.metrics().SetTraffic(open_.size(), body_bytes_, reply_bytes_);
}

// A route that streams keeps its thread while its client does not read.
void Connections::FreeThreads(const std::vector<std::shared_ptr<Connection>>& all, Lane lane, Nanos now) {
  size_t wanted = lanes.Waiting(lane);
  for (auto connection = all.begin(); wanted != 0 && connection != all.end(); ++connection) {
    if (!(*connection)->StallsThread(lane, now)) continue;
    router.Count(refusals::kSlowReader);
    (*connection)->Close();
    --wanted;
  }
}

}  // namespace fleetprof
