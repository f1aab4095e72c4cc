#include "app/server/access/open_sessions.h"

#include "proto/ids.h"

namespace fleetprof {

void OpenSessions::Changes::Add(const pb::SessionHeader& session, bool closes) {
  closes_[session.device()][std::hash<std::string>()(SessionKey(session))] = closes;
}

std::optional<Refusal> OpenSessions::Admit(const Changes& changes) {
  const Nanos now = SteadyNow();
  const std::lock_guard lock(mutex_);
  if (now - swept_ > limit_.silence / 20) ForgetSilent(now);
  int64_t all_growth = 0;
  for (const auto& [device, sessions] : changes.closes_) {
    const auto known = devices_.find(device);
    int64_t growth = 0;
    for (const auto& [session, closes] : sessions)
      growth += (closes ? 0 : 1) - (known != devices_.end() && known->second.contains(session) ? 1 : 0);
    all_growth += growth;
    if (growth <= 0 || (known == devices_.end() ? 0 : known->second.size()) + growth <= limit_.per_device) continue;
    return Refusal{refusals::kOpenSessions,
                   fmt::format("the device '{}' may have {} sessions open; close some, or raise --max-open-sessions",
                               device, limit_.per_device)};
  }
  if (all_growth > 0 && std::cmp_greater(size_ + all_growth, kMaxSessions)) {
    return Refusal{refusals::kOpenSessions,
                   fmt::format("all devices together may have {} sessions open", kMaxSessions)};
  }
  size_ += all_growth;
  for (const auto& [device, sessions] : changes.closes_) {
    std::map<size_t, Nanos>& open = devices_[device];
    for (const auto& [session, closes] : sessions) closes ? void(open.erase(session)) : void(open[session] = now);
    if (open.empty()) devices_.erase(device);
  }
  return std::nullopt;
}

void OpenSessions::ForgetSilent(Nanos now) {
  swept_ = now;
  const auto is_silent = [&](const auto& session) { return now - session.second > limit_.silence; };
  for (auto& [device, open] : devices_) size_ -= static_cast<int64_t>(std::erase_if(open, is_silent));
  std::erase_if(devices_, [](const auto& device) { return device.second.empty(); });
}

}  // namespace fleetprof
