#include "app/cli/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace fleetprof {

void TuneHeapForServing() {
  // Requests go round many threads, and with glibc's eight heaps a core, each would keep the largest answer's memory.
  mallopt(M_ARENA_MAX, static_cast<int>(std::max(2U, std::thread::hardware_concurrency())));
}

void TuneHeapForImport() {
  constexpr int kReserveBytes = 256 << 20;
  constexpr int kLargestFromHeap = 16 << 20;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kReserveBytes);
  mallopt(M_TOP_PAD, kReserveBytes);
  // Makes the heap grow by the reserve now, so that it can be marked. Pages still come only when they are used.
  auto* const before = static_cast<char*>(sbrk(0));
  void* volatile block = malloc(kLargestFromHeap / 2);
  free(block);
  if (auto* const after = static_cast<char*>(sbrk(0)); after > before) madvise(before, after - before, MADV_HUGEPAGE);
}

}  // namespace fleetprof
