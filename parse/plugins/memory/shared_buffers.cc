#include "parse/plugins/memory/shared_buffers.h"

#include <absl/container/flat_hash_set.h>

#include "parse/plugins/memory/tables.h"

namespace fleetprof::memory {
namespace {

// One process's listing of one buffer. Of a buffer's claims, those of the highest rank own it.
struct Claim {
  std::pair<int64_t, int64_t> buffer;
  Ipid ipid = kNull;
  int64_t rank = 0;
  int flag = 0;
};

void SetFlags(std::vector<Claim>& claims) {
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> best_rank;
  for (const Claim& claim : claims) {
    int64_t& best = best_rank.try_emplace(claim.buffer, claim.rank).first->second;
    best = std::max(best, claim.rank);
  }
  absl::flat_hash_set<std::pair<std::pair<int64_t, int64_t>, Ipid>> listed;
  for (Claim& claim : claims) {
    if (!listed.emplace(claim.buffer, claim.ipid).second) {
      claim.flag = 1;
    } else if (claim.rank < best_rank[claim.buffer]) {
      claim.flag = 2;
    }
  }
}

Ipid NamedProcess(int32_t pid, std::string_view name, ProcessTracker& processes) {
  const Ipid ipid = processes.Process(pid);
  // The kernel cuts these names to 15 bytes.
  processes.SuggestName(ipid, name);
  return ipid;
}

int64_t DmaRank(std::string_view process) {
  if (process == "composer_host") return 0;
  return process == "render_service" ? 1 : 2;
}

}  // namespace

void WriteAshmem(const Message& message, Nanos ts, const absl::flat_hash_map<Ipid, int64_t>& ashmem_pss,
                 Session& session) {
  if (message.ashmem.empty()) return;
  session.stats.Count("trace_ash_mem");
  std::vector<Claim> claims;
  claims.reserve(message.ashmem.size());
  for (const Ashmem& region : message.ashmem) {
    const Ipid ipid = NamedProcess(region.pid, region.process_name, session.processes);
    claims.push_back({{region.id, region.time}, ipid, -ipid});
  }
  SetFlags(claims);
  TableWriter& table = session.part.table(AshmemTable());
  for (size_t i = 0; i < claims.size(); ++i) {
    const Ashmem& region = message.ashmem[i];
    const auto pss = ashmem_pss.find(claims[i].ipid);
    table.Append(ts, claims[i].ipid, region.adj, region.fd, session.part.Intern(region.name).id,
                 session.stats.Size(region.size), pss == ashmem_pss.end() ? kNull : pss->second, region.id, region.time,
                 region.ref_count, region.purged, claims[i].flag);
  }
}

void WriteDmaBuffers(const Message& message, Nanos ts, Session& session) {
  if (message.dma_buffers.empty()) return;
  session.stats.Count("trace_dma_mem");
  std::vector<Claim> claims;
  claims.reserve(message.dma_buffers.size());
  for (const DmaBuffer& buffer : message.dma_buffers) {
    claims.push_back({{buffer.inode, 0},
                      NamedProcess(buffer.pid, buffer.process_name, session.processes),
                      DmaRank(buffer.process_name)});
  }
  SetFlags(claims);
  TableWriter& table = session.part.table(DmaTable());
  for (size_t i = 0; i < claims.size(); ++i) {
    const DmaBuffer& buffer = message.dma_buffers[i];
    const auto [task, name, exporter] = session.part.InternAll(buffer.exporter_task, buffer.name, buffer.exporter);
    table.Append(ts, claims[i].ipid, buffer.fd, session.stats.Size(buffer.size), buffer.inode, buffer.exporter_pid,
                 task.id, name.id, exporter.id, claims[i].flag);
  }
}

}  // namespace fleetprof::memory
