#include "app/server/access/ingest_rates.h"

namespace fleetprof {
namespace {

constexpr Nanos kBurst = kMinute;

}  // namespace

std::optional<Refusal> IngestRates::Admit(const Caller& caller, const BytesByDevice& sent) {
  if (bytes_per_second_ == 0 || caller.Has(Role::kAdmin)) return std::nullopt;
  std::map<std::string, double> seconds;
  for (const auto& [device, bytes] : sent) {
    seconds[device] = static_cast<double>(bytes) / static_cast<double>(bytes_per_second_);
    seconds[""] += seconds[device] / kDevicesWorthInAll;
  }
  const Nanos now = SteadyNow();
  const std::lock_guard lock(mutex_);
  if (now - swept_ > kSecond) {
    swept_ = now;
    std::erase_if(paid_until_, [&](const auto& entry) { return entry.second < now; });
  }
  for (const auto& [device, cost] : seconds) {
    const auto found = paid_until_.find({caller.identity, device});
    if (found == paid_until_.end() || found->second <= now + kBurst) continue;
    const int64_t megabytes = bytes_per_second_ >> 20;
    return Refusal{refusals::kRate,
                   fmt::format("a token may send {} MiB/s for each device, and {} in all (--ingest-rate-mb)", megabytes,
                               megabytes * kDevicesWorthInAll)};
  }
  for (const auto& [device, cost] : seconds) {
    Nanos& until = paid_until_[{caller.identity, device}];
    until = std::max(until, now) + static_cast<Nanos>(cost * kSecond);
  }
  return std::nullopt;
}

}  // namespace fleetprof
