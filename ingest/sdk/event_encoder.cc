#include "ingest/sdk/event_encoder.h"

#include <unistd.h>

#include <algorithm>

#include "base/time.h"
#include "ingest/sdk/name_table.h"

namespace fleetprof::sdk {

EventEncoder::Batch EventEncoder::Take() {
  Batch batch;
  pb::AppData data;
  std::vector<bool> is_named;
  const auto name = [&](const Event& event) {
    if (event.id >= std::ssize(is_named)) is_named.resize(event.id + 1);
    if (is_named[event.id]) return;
    is_named[event.id] = true;
    *(event.is_slice ? data.add_slice_names() : data.add_counter_names()) = DescribeName(event.id);
  };
  samples_.clear();
  DrainBuffers([&](ThreadBuffer& buffer) {
    pb::AppData::Thread thread;
    Nanos previous = 0;
    const double fullness = buffer.ring.Drain([&](const Event& event) {
      name(event);
      if (!event.is_slice) return samples_.push_back(event);
      thread.add_slice_ids(event.id);
      thread.add_slice_starts(WrappingSub(event.ts, std::exchange(previous, event.ts)));
      thread.add_slice_durations(WrappingSub(event.end, event.ts));
      thread.add_slice_values(event.value);
    });
    batch.fullness = std::max(batch.fullness, fullness);
    if (thread.slice_ids().empty()) return;
    thread.set_tid(buffer.tid);
    thread.set_name(buffer.thread_name.data());
    *data.add_threads() = std::move(thread);
  });
  // So that a counter's last value is its latest, whichever thread set it.
  if (!std::ranges::is_sorted(samples_, {}, &Event::ts)) std::ranges::stable_sort(samples_, {}, &Event::ts);
  Nanos previous = 0;
  for (const Event& sample : samples_) {
    data.add_sample_ids(sample.id);
    data.add_sample_times(sample.ts - std::exchange(previous, sample.ts));
    data.add_sample_values(sample.value);
  }
  const uint64_t drops = CountDropped();
  data.set_dropped(drops - std::exchange(reported_drops_, drops));
  if (is_named.empty() && data.dropped() == 0) return batch;
  data.set_pid(getpid());
  batch.payload = data.SerializeAsString();
  return batch;
}

}  // namespace fleetprof::sdk
