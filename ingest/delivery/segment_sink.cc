#include "ingest/delivery/segment_sink.h"

#include <protozero/pbf_writer.hpp>

#include <ctime>

#include "proto/envelope.h"

namespace fleetprof {

pb::ClockSnapshot ReadClocks() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return FromTimespec(time.tv_sec, time.tv_nsec);
  };
  pb::ClockSnapshot clocks;
  // Again, if the thread was held up between the readings.
  for (int tries = 0; tries < 5; ++tries) {
    const Nanos boot = read(CLOCK_BOOTTIME);
    clocks.set_boottime(boot);
    clocks.set_realtime(read(CLOCK_REALTIME));
    clocks.set_monotonic(read(CLOCK_MONOTONIC));
    clocks.set_realtime_coarse(read(CLOCK_REALTIME_COARSE));
    clocks.set_monotonic_coarse(read(CLOCK_MONOTONIC_COARSE));
    clocks.set_monotonic_raw(read(CLOCK_MONOTONIC_RAW));
    if (read(CLOCK_BOOTTIME) - boot < kMillisecond / 50) break;
  }
  return clocks;
}

std::string WrapSegment(const LiveSegment& segment, const pb::ClockSnapshot& clocks) {
  std::string bytes;
  bytes.reserve(segment.plugin.size() + segment.payload.size() + 32);
  WrapPayload(segment.plugin, segment.payload, bytes);
  const Nanos wall = WrappingAdd(segment.ts, static_cast<Nanos>(clocks.realtime() - clocks.boottime()));
  protozero::pbf_writer envelope(bytes);
  envelope.add_int64(5, wall / kSecond);
  envelope.add_int64(6, wall % kSecond);
  return bytes;
}

}  // namespace fleetprof
