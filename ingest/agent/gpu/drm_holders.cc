#include "ingest/agent/gpu/drm_holders.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "ingest/machine/process_identity.h"

namespace fleetprof::agent {
namespace {

// A container may be given a GPU's node under any name.
bool MayBeRenamedGpu(std::string_view target) {
  constexpr auto kCommon = std::to_array<std::string_view>(
      {"/dev/null", "/dev/zero", "/dev/pts/", "/dev/ptmx", "/dev/tty", "/dev/shm/", "/dev/urandom", "/dev/nvidia"});
  if (!target.starts_with("/dev/")) return target.find("/renderD") != std::string_view::npos;
  return std::ranges::none_of(kCommon, [&](std::string_view start) { return target.starts_with(start); });
}

}  // namespace

const std::map<int32_t, DrmHolders::Process>& DrmHolders::Update(Nanos now) {
  const std::vector<int32_t> pids = ListPids(root_).value_or(std::vector<int32_t>());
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
  process.has_kfd = false;
  const std::optional<std::vector<int32_t>> all = ListNumbers(directory + "fd");
  process.was_denied = !all && WasDenied();
  if (!all) return;
  for (const int32_t descriptor : *all) {
    LookAt(directory, descriptor, process);
    if (process.was_denied) break;
  }
  // So that a server with 100,000 sockets costs no more than its share.
  process.next_look = std::max(process.next_look, now + (std::ssize(*all) * 2 * kMillisecond));
}

// By the link's text, since stat() on a descriptor of a dead network mount would block.
void DrmHolders::LookAt(const std::string& directory, int32_t descriptor, Process& process) {
  std::array<char, 128> text{};
  const ssize_t size = readlink(fmt::format("{}fd/{}", directory, descriptor).c_str(), text.data(), text.size());
  // Root may list another user's descriptors without being allowed to follow them.
  process.was_denied = size < 0 && WasDenied();
  const std::string_view target(text.data(), std::max<ssize_t>(size, 0));
  process.has_kfd |= target == "/dev/kfd";
  const auto is_client = [&] {
    const auto fdinfo = reader_.ReadPiece(fmt::format("{}fdinfo/{}", directory, descriptor));
    return fdinfo.value_or("").find("drm-driver:") != std::string_view::npos;
  };
  if (target.starts_with("/dev/dri/") || target.starts_with("/dev/accel/") || (MayBeRenamedGpu(target) && is_client()))
    process.descriptors.push_back(descriptor);
}

}  // namespace fleetprof::agent
