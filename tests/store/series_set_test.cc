#include "store/series/series_set.h"

#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

using TimedValues = std::vector<std::pair<Nanos, int64_t>>;

// A track with a time column of its own, whose values hold until time 100.
RunSeries TrackOf(const std::string& pid, const TimedValues& samples, const std::string& unit = "bytes",
                  const std::string& gpu = "") {
  const auto frames = std::make_shared<Frames>(Frames{.holds = true, .end = 100});
  RunSeries track{{.unit = unit}, frames};
  if (!gpu.empty()) PackSeriesLabel("gpu", gpu, track.id.labels);
  if (!pid.empty()) PackSeriesLabel("pid", pid, track.id.labels);
  for (const auto& [time, value] : samples) {
    track.runs.push_back({static_cast<uint32_t>(frames->times.size()), 1, value});
    frames->times.push_back(time);
  }
  return track;
}

std::vector<SeriesSet::Points> Gather(const SeriesShape& shape, const std::vector<RunSeries>& tracks) {
  std::vector<const RunSeries*> pointers(tracks.size());
  std::ranges::transform(tracks, pointers.begin(), [](const RunSeries& track) { return &track; });
  SeriesSet set(shape, 1000);
  EXPECT_EQ(set.AddTracks(pointers, {}), absl::OkStatus());
  std::vector<SeriesSet::Points> all;
  for (auto& [id, points] : set.Finish()) {
    if (shape.Wants(id)) all.push_back(std::move(points));
  }
  return all;
}

TEST(SeriesSet, ATotalAddsValuesThatHoldAtOneInstantThoughTheyWereSampledApart) {
  const auto totals = Gather({{Grouping::kDevice}}, {TrackOf("1", {{1, 10}, {5, 30}}), TrackOf("2", {{2, 1}, {7, 2}})});
  TimedValues found;
  for (const Sample& sample : totals.at(0).samples) found.emplace_back(sample.time, sample.value);
  EXPECT_EQ(found, (TimedValues{{1, 10}, {2, 11}, {5, 31}, {7, 32}}));
}

TEST(SeriesSet, SharesOfThePeakAddUpToATotalThatWasReached) {
  const auto all = Gather({{Grouping::kTrack}, 100, /*with_peaks=*/true},
                          {TrackOf("1", {{1, 90}, {2, 10}}), TrackOf("2", {{1, 5}, {2, 80}})});
  EXPECT_EQ(std::pair(all.at(0).steps.at(0).max, all.at(1).steps.at(0).max), std::pair(90L, 80L));
  EXPECT_EQ(std::pair(all.at(0).steps.at(0).at_peak, all.at(1).steps.at(0).at_peak), std::pair(90L, 5L));
}

TEST(SeriesSet, TheLoadsOfADevicesGpusAreAveraged) {
  const auto totals =
      Gather({{Grouping::kDevice}}, {TrackOf("", {{1, 90}}, "percent", "0"), TrackOf("", {{1, 70}}, "percent", "1")});
  EXPECT_EQ(RealOf(totals.at(0).samples.at(0).value), 80);
}

TEST(SeriesSet, DifferentUnitsAreNeverAdded) {
  EXPECT_EQ(Gather({{Grouping::kDevice}}, {TrackOf("1", {{1, 1}}, "bytes"), TrackOf("2", {{1, 1}}, "watts")}).size(),
            2);
}

TEST(SeriesSet, AnIncreaseSeesEveryResetInAStep) {
  const auto all = Gather({{Grouping::kTrack}, 100}, {TrackOf("1", {{1, 5}, {2, 9}, {3, 2}, {4, 8}, {5, 1}, {6, 4}})});
  EXPECT_EQ(all.at(0).steps.at(0).increase, 4 + 8 + 4);
}

TEST(SeriesSet, TooManyPointsAreRefused) {
  const RunSeries track = TrackOf("1", {{1, 1}, {2, 2}, {3, 3}});
  SeriesSet set({}, 2);
  EXPECT_TRUE(absl::IsResourceExhausted(set.AddTracks(std::array{&track}, {})));
}

}  // namespace
}  // namespace fleetprof
