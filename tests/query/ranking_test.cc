#include "query/series/ranking.h"

#include <cmath>

#include "tests/support/fake_fleet.h"

namespace fleetprof {
namespace {

constexpr int64_t kMb = 1'000'000;

class RankingTest : public testing::TestWithParam<bool> {
 protected:
  // Megabytes by the minute; nothing while the process does not run.
  using Shape = std::function<std::optional<double>(double minute)>;

  // An hour in four sessions, with a sample every ten seconds. The pids count from 1.
  void Store(const std::vector<Shape>& shapes) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      FakeSession session{.id = std::to_string(quarter), .samples = {}};
      for (int second = 900 * quarter; second < 900 * (quarter + 1); second += 10) {
        for (int pid = 1; pid <= std::ssize(shapes); ++pid) {
          if (const std::optional<double> size = shapes[pid - 1](second / 60.0))
            session.samples.push_back({kFakeEpoch + (second * kSecond), pid, 0, std::llround(*size * kMb)});
        }
      }
      fleet_[0].Write(session);
    }
    if (GetParam()) {
      ASSERT_OK(fleet_[0].store().Summarise());
    }
  }

  std::vector<Ranked> Top(Figure by, bool lowest_first = false, std::optional<Nanos> from = {}) const {
    RankingQuestion question{{.names = {kFakeCounter}}, by, lowest_first, "", 10};
    if (from) question.series.range.from = *from;
    return Unwrap(fleet_.service().Ask({}, Reader::Need::kSeries, [&](Reading& it) { return Rank(it, question); }))
        .data;
  }

  static std::string Pids(const std::vector<Ranked>& top) {
    std::string pids;
    for (const Ranked& each : top) pids += std::ranges::find(each.labels, "pid", &pb::Label::key)->value();
    return pids;
  }
  static double Of(const Ranked& entry, Figure figure) { return entry.figures[static_cast<size_t>(figure)]; }

  FakeFleet fleet_{1};
};

TEST_P(RankingTest, GrowthIsTheTrueRiseWithItsRate) {
  Store({[](double minute) { return 500 + (3.6 * minute); },
         [](double minute) { return minute < 54.9 ? std::nullopt : std::optional(100 + (270 * (minute - 55))); }});
  const std::vector<Ranked> top = Top(Figure::kGrowth);
  ASSERT_EQ(Pids(top), "21");
  EXPECT_EQ(Of(top[0], Figure::kGrowth), 290 * 4.5 * kMb);
  EXPECT_DOUBLE_EQ(Of(top[0], Figure::kRate), 4.5 * kMb);
  EXPECT_EQ(Of(top[1], Figure::kGrowth), 3590 * 60'000);
}

TEST_P(RankingTest, ARunningLeakComesBeforeAStartUpASpikeASawtoothAndOneAllocation) {
  Store({[](double minute) { return 800 * std::min(minute, 10.0); },
         [](double minute) { return minute < 59.6 ? 100 : 5000; },
         [](double minute) { return 300 * std::fmod(minute, 10); },
         [](double minute) { return minute < 32 ? 100 : 3000; }, [](double minute) { return 100 + (2 * minute); }});
  const std::vector<Ranked> top = Top(Figure::kGrowth);
  ASSERT_EQ(Pids(top).front(), '5');
  const auto start_up = top.begin() + static_cast<int>(Pids(top).find('1'));
  EXPECT_EQ(Of(*start_up, Figure::kGrowth), 8000 * kMb) << "its score is not what is shown";
}

TEST_P(RankingTest, ARiseJustBeforeTheRangeCountsForNothing) {
  Store({[](double minute) { return 800 * std::min(minute, 3.0); },
         [](double minute) { return minute < 32 ? 100 : 200; }});
  EXPECT_EQ(Pids(Top(Figure::kGrowth)), "12");
  EXPECT_EQ(Pids(Top(Figure::kGrowth, /*lowest_first=*/false, kFakeEpoch + (4 * kMinute))), "21");
}

TEST_P(RankingTest, ALeakUnderASawtoothIsFound) {
  Store({[](double minute) { return 800 * std::min(minute, 10.0); },
         [](double minute) { return (10 * minute) + (200 * std::fmod(minute, 2)); }});
  EXPECT_EQ(Pids(Top(Figure::kGrowth)), "21");
}

TEST_P(RankingTest, ByUseNowLeavesOutWhatHasEndedAndTheOrderCanBeTurned) {
  Store({[](double minute) { return minute < 30 ? std::optional(900) : std::nullopt; }, [](double) { return 20; },
         [](double) { return 30; }});
  EXPECT_EQ(Pids(Top(Figure::kLast)), "132");
  EXPECT_EQ(Pids(Top(Figure::kNow)), "32");
  EXPECT_EQ(Pids(Top(Figure::kMax, /*lowest_first=*/true)), "231");
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutSummaries, RankingTest, testing::Bool());

}  // namespace
}  // namespace fleetprof
