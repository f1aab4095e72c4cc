// Counters and slices: all that runs on the application's threads.
#include <ctime>

#include "ingest/sdk/include/fleetprof/sdk.h"
#include "ingest/sdk/name_table.h"
#include "ingest/sdk/thread_buffers.h"

namespace fleetprof::sdk {
namespace {

// Calls to the exported Now() would go through the dynamic linker's table.
int64_t ReadBootClock() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

}  // namespace

int64_t Now() noexcept { return ReadBootClock(); }
uint64_t Dropped() noexcept { return CountDropped(); }

Counter::Counter(std::string_view name, std::string_view unit) : id_(NumberName(NameKind::kCounter, name, unit)) {}

void Counter::Set(int64_t value) const noexcept {
  RecordEvent([&] { return Event{id_, false, ReadBootClock(), 0, value}; });
}

RealCounter::RealCounter(std::string_view name, std::string_view unit)
    : id_(NumberName(NameKind::kRealCounter, name, unit)) {}

void RealCounter::Set(double value) const noexcept {
  RecordEvent([&] { return Event{id_, false, ReadBootClock(), 0, std::bit_cast<int64_t>(value)}; });
}

Slice::Slice(std::string_view name) : id_(NumberName(NameKind::kSlice, name, {})) {}

void Slice::Record(int64_t start, int64_t end, int64_t value) const noexcept {
  RecordEvent([&] { return Event{id_, true, start, end, value}; });
}

}  // namespace fleetprof::sdk
