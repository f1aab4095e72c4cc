#include "parse/trackers/reorder_window.h"

#include <random>

#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

struct Timed {
  Nanos ts;
  uint32_t source;
  int arrival;

  auto operator<=>(const Timed&) const = default;
};

TEST(ReorderWindow, ReleasesByTimeThenSourceThenArrival) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 200; ++round) {
    ReorderWindow<Timed> window({.time = INT64_MAX, .events = 10'000, .bytes = 1});
    std::vector<Timed> expected;
    std::vector<Timed> released;
    const auto release = [&](const Timed& event, bool /*is_late*/) { released.push_back(event); };
    for (uint64_t batches = random() % 40; batches > 0; --batches) {
      ReorderWindow<Timed>::Batch batch{.source = static_cast<uint32_t>(random() % 5)};
      Nanos ts = static_cast<Nanos>(random() % 20);
      for (uint64_t events = random() % 6; events > 0; --events) {
        ts = random() % 30 == 0 ? INT64_MAX : SaturatingAdd(ts, static_cast<Nanos>(random() % 3));
        batch.events.push_back(expected.emplace_back(ts, batch.source, static_cast<int>(expected.size())));
      }
      window.Add(std::move(batch), release);
    }
    window.Flush(release);
    std::ranges::sort(expected);
    ASSERT_EQ(released, expected) << round;
  }
}

}  // namespace
}  // namespace fleetprof
