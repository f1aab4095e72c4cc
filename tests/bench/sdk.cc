// What a counter sample and a slice cost the application's threads, with two of them recording at once to the local
// server, or to the file that is named. Exits 1 if a target is missed.
#include <fleetprof/sdk.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <cstdio>
#include <thread>

namespace sdk = fleetprof::sdk;

namespace {

constexpr int kBursts = 200;
// Half of a buffer. A dropped event is cheaper than a kept one, so none may be.
constexpr int kBurstEvents = 1 << 14;

// Wall time for each event, in the median burst and over all.
template <typename Record>
std::pair<double, double> Measure(sdk::Session& session, Record record) {
  std::array<std::vector<double>, 2> costs;
  std::barrier together(2);
  const auto run = [&](int thread) {
    for (int burst = 0; burst < kBursts; ++burst) {
      together.arrive_and_wait();
      const int64_t start = sdk::Now();
      for (int i = 0; i < kBurstEvents; ++i) record(i);
      costs[thread].push_back(static_cast<double>(sdk::Now() - start) / kBurstEvents);
      together.arrive_and_wait();
      if (thread == 0 && !session.Flush().ok()) std::abort();
    }
  };
  std::thread other(run, 1);
  run(0);
  other.join();
  std::vector<double>& all = costs[0];
  all.insert(all.end(), costs[1].begin(), costs[1].end());
  std::ranges::sort(all);
  double sum = 0;
  for (const double cost : all) sum += cost;
  return {all[all.size() / 2], sum / static_cast<double>(all.size())};
}

}  // namespace

int main(int argc, char** argv) {
  sdk::Options options;
  if (argc > 1) options.file = argv[1];
  sdk::Session session;
  sdk::Status status = session.Start(options);
  const sdk::Counter counter("bench.counter");
  counter.Set(0);
  if (status.ok()) status = session.Flush();
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.message.c_str());
    return 1;
  }
  const auto [sample, mean_sample] = Measure(session, [&](int i) { counter.Set(i); });
  const auto [slice, mean_slice] = Measure(session, [](int /*i*/) { FLEETPROF_SLICE("bench.slice"); });
  const auto [clock, mean_clock] = Measure(session, [](int /*i*/) { sdk::Now(); });
  std::printf("| Call | Median | Mean |\n|---|---|---|\n| Counter sample | %.0f ns | %.0f ns |\n", sample, mean_sample);
  std::printf("| Slice | %.0f ns | %.0f ns |\n| The clock alone | %.0f ns | %.0f ns |\n", slice, mean_slice, clock,
              mean_clock);
  bool all_met = true;
  for (const auto& [target, met] : {std::pair("a counter sample under 50 ns", mean_sample < 50),
                                    {"a slice under 100 ns", mean_slice < 100},
                                    {"nothing dropped", sdk::Dropped() == 0}}) {
    std::printf("%s: %s\n", met ? "met" : "not met", target);
    all_met &= met;
  }
  return all_met ? 0 : 1;
}
