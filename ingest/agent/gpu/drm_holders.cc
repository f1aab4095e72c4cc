#include "ingest/agent/gpu/drm_holders.h"

#include <unistd.h>

#include <array>

#include "ingest/machine/process_identity.h"

namespace fleetprof::agent {
namespace {

// By the link's text, since stat() on a descriptor of a dead network mount would block.
bool IsGpu(const std::string& link) {
  std::array<char, 16> start{};
  const std::string_view target(start.data(), std::max<ssize_t>(readlink(link.c_str(), start.data(), start.size()), 0));
  return target.starts_with("/dev/dri/") || target.starts_with("/dev/accel/");
}

}  // namespace

const std::map<int32_t, DrmHolders::Process>& DrmHolders::Update(Nanos now) {
  const std::vector<int32_t> pids = ListNumbers(root_ + "/proc").value_or(std::vector<int32_t>());
  std::erase_if(processes_, [&](const auto& entry) { return !std::ranges::binary_search(pids, entry.first); });
  for (const int32_t pid : pids) {
    Process& process = processes_[pid];
    if (process.first_seen == 0) process.first_seen = now;
    if (now >= process.next_look) Look(pid, now, process);
  }
  return processes_;
}

void DrmHolders::Look(int32_t pid, Nanos now, Process& process) {
  process.next_look = now + std::min((now - process.first_seen) / 4, 5 * kSecond);
  const std::string directory = fmt::format("{}/proc/{}/", root_, pid);
  if (const auto stat = ProcessStat::Parse(reader_.ReadPiece(directory + "stat").value_or(""))) {
    const bool has_run = std::exchange(process.activity, stat->activity) != stat->activity;
    if (stat->is_kernel_thread || (!has_run && process.listed_at != 0 && now - process.listed_at < kMinute)) return;
    process.is_broker = pid == 1 || stat->comm == "systemd-logind" || stat->comm == "seatd";
  }
  process.listed_at = now;
  process.descriptors.clear();
  const std::optional<std::vector<int32_t>> all = ListNumbers(directory + "fd");
  process.was_denied = !all && WasDenied();
  if (!all) return;
  for (const int32_t descriptor : *all) {
    errno = 0;
    if (IsGpu(fmt::format("{}fd/{}", directory, descriptor))) process.descriptors.push_back(descriptor);
    // Root may list another user's descriptors without being allowed to follow them.
    if (WasDenied()) {
      process.was_denied = true;
      break;
    }
  }
  // So that a server with 100,000 sockets costs no more than its share.
  process.next_look = std::max(process.next_look, now + (std::ssize(*all) * 2 * kMillisecond));
}

}  // namespace fleetprof::agent
