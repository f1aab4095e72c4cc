// Codes one track's samples within a chunk as runs of equal values. Most counters rarely change, so this is also
// their form in memory: an unchanged value costs no byte.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.h"
#include "store/codec/bytes.h"

namespace fleetprof {

// `count` samples of one value, in the frames from `first_frame` on.
struct Run {
  uint32_t first_frame = 0;
  uint32_t count = 0;
  int64_t value = 0;

  uint32_t end_frame() const { return first_frame + count; }
};

// Appends `run`, coded against the one before it; that is Run{} at first.
inline void PutRun(const Run& run, const Run& previous, std::string& out) {
  const uint32_t skipped = run.first_frame - previous.end_frame();
  PutVarint((uint64_t{run.count - 1} << 1) | (skipped != 0 ? 1 : 0), out);
  if (skipped != 0) PutVarint(skipped, out);
  PutVarint(ZigZag(WrappingSub(run.value, previous.value)), out);
}

// Visits each run. Returns false if the bytes are damaged or reach past `frames`.
template <typename Visit>
bool ForEachRun(std::string_view bytes, uint32_t frames, Visit visit) {
  Run run;
  for (ByteReader in(bytes); !in.empty();) {
    const uint64_t head = in.Varint();
    const uint64_t skipped = (head & 1) != 0 ? in.Varint() : 0;
    const uint64_t count = (head >> 1) + 1;
    const int64_t value = WrappingAdd(run.value, UnZigZag(in.Varint()));
    if (!in.ok() || skipped > frames || run.end_frame() + skipped + count > frames) return false;
    run = {static_cast<uint32_t>(run.end_frame() + skipped), static_cast<uint32_t>(count), value};
    visit(run);
  }
  return true;
}

}  // namespace fleetprof
