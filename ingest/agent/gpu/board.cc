#include "ingest/agent/gpu/board.h"

#include <algorithm>

namespace fleetprof::agent {
namespace {

constexpr int kMissesUntilNotAwaited = 2;
constexpr int kMissesUntilLost = 10;

void MergeInto(GpuReading reading, std::map<std::string, GpuReading>& gpus) {
  const auto [found, is_new] = gpus.try_emplace(reading.report.id(), reading);
  if (is_new) return;
  GpuReading& merged = found->second;
  if (reading.is_derived) std::swap(merged, reading);
  merged.report.MergeFrom(reading.report);
  merged.is_derived = false;
  if (reading.used_bytes) merged.used_bytes = reading.used_bytes;
  merged.shares_memory |= reading.shares_memory;
  if (merged.contexts.empty()) merged.contexts = std::move(reading.contexts);
  if (merged.untimed_pids.empty()) merged.untimed_pids = std::move(reading.untimed_pids);
}

void AddIdleProcesses(GpuReading& reading) {
  if (!reading.report.has_load_percent() || reading.report.load_percent() != 0) return;
  for (const int32_t pid : reading.untimed_pids) reading.report.add_process_loads()->set_pid(pid);
}

void NoteGreatest(const GpuReading& reading, std::map<std::string_view, double>& greatest) {
  const auto note = [&](std::string_view track, double value) {
    double& held = greatest.try_emplace(track, value).first->second;
    held = std::max(held, value);
  };
  if (reading.used_bytes) note(tracks::kGpuMemory, static_cast<double>(*reading.used_bytes));
  if (reading.report.has_load_percent()) note(tracks::kGpuUtilisation, reading.report.load_percent());
  if (reading.report.has_temperature_celsius()) note(tracks::kGpuTemperature, reading.report.temperature_celsius());
}

}  // namespace

std::optional<double> GpuBoard::Greatest(std::string_view track) {
  const std::lock_guard lock(mutex_);
  const auto found = greatest_.find(track);
  return found == greatest_.end() ? std::nullopt : std::optional(found->second);
}

void GpuBoard::Expect(const std::string& source) {
  const std::lock_guard lock(mutex_);
  sources_.try_emplace(source);
}

void GpuBoard::Post(const std::string& source, GpuReadings readings) {
  const std::lock_guard lock(mutex_);
  if (readings.is_pause) {
    sources_[source].missed = kMissesUntilNotAwaited;
  } else {
    sources_[source].fresh = std::move(readings);
    sources_[source].posted_at = SteadyNow();
  }
  posted_.notify_all();
}

GpuReadings GpuBoard::Take(Nanos timeout) {
  std::unique_lock lock(mutex_);
  // A reading that came too late for the last round will do, but a newer one is worth the wait.
  const Nanos oldest = SteadyNow() - (timeout / 4);
  const auto is_settled = [&](const auto& each) {
    return each.second.fresh ? each.second.posted_at >= oldest : each.second.missed >= kMissesUntilNotAwaited;
  };
  posted_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] { return std::ranges::all_of(sources_, is_settled); });
  GpuReadings all;
  std::map<std::string, GpuReading> gpus;
  for (auto& [name, source] : sources_) {
    source.missed = source.fresh ? 0 : source.missed + 1;
    if (!source.fresh) continue;
    GpuReadings fresh = *std::exchange(source.fresh, std::nullopt);
    all.bad_samples += fresh.bad_samples;
    all.refusals += fresh.refusals;
    if (fresh.unreadable_processes) all.unreadable_processes = fresh.unreadable_processes;
    source.ids.clear();
    for (GpuReading& reading : fresh.gpus) {
      source.ids.push_back(reading.report.id());
      MergeInto(std::move(reading), gpus);
    }
  }
  // While a lone source is only slow, its last reading stands.
  const auto is_lost = [](const auto& each) { return each.second.missed >= kMissesUntilLost; };
  if (gpus.empty() && std::ranges::none_of(sources_, is_lost)) return all;
  for (const auto& [name, source] : sources_) {
    for (const std::string& id : source.ids) {
      const auto [gpu, is_silent] = gpus.try_emplace(id, id);
      if (is_silent) gpu->second.report.set_lost(source.missed >= kMissesUntilLost);
    }
  }
  greatest_.clear();
  for (auto& [id, reading] : gpus) {
    AddIdleProcesses(reading);
    NoteGreatest(reading, greatest_);
    if (claimed_.contains(id)) reading.report.clear_load_percent();
    all.gpus.push_back(std::move(reading));
  }
  return all;
}

void GpuBoard::ClaimLoad(const std::string& id, bool claimed) {
  const std::lock_guard lock(mutex_);
  if (claimed) {
    claimed_.insert(id);
  } else if (const auto found = claimed_.find(id); found != claimed_.end()) {
    claimed_.erase(found);
  }
}

}  // namespace fleetprof::agent
