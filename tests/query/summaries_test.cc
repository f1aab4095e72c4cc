// Whatever has been summarised by then, answers must be those that plain arithmetic gives for the samples.
#include <random>

#include "query/series/ranking.h"
#include "tests/support/fake_fleet.h"

namespace fleetprof {
namespace {

constexpr Nanos kSessionLength = 25 * kMinute;
// Over two midnights, with sessions that cross hours and days.
constexpr int kSlots = 130;

// By device, pid and GPU, of which a total has -1; and then by time.
using Model = std::map<std::tuple<std::string, int, int>, std::map<Nanos, int64_t>>;

std::string Describe(const Step& step, bool with_peak) {
  return fmt::format("{}: n={} {}..{} first={} last={} min={} max={} sum={} increase={} peak={}", step.start,
                     step.count, step.first_time, step.last_time, step.first, step.last, step.min, step.max, step.sum,
                     step.increase, with_peak ? step.at_peak : 0);
}

std::map<Nanos, Step> StepsOf(const std::map<Nanos, int64_t>& samples, Nanos length) {
  std::map<Nanos, Step> steps;
  for (const auto& [time, value] : samples) {
    const Nanos start = length == kWholeRange ? 0 : time / length * length;
    const auto [place, is_new] = steps.try_emplace(
        start, Step{.start = start, .first_time = time, .first = value, .last = value, .min = value, .max = value});
    Step& step = place->second;
    if (is_new || value > step.max) step.peak_time = time;
    step.increase += static_cast<double>(value >= step.last ? value - step.last : value);
    step.min = std::min(step.min, value);
    step.max = std::max(step.max, value);
    step.sum += static_cast<double>(value);
    step.last = value;
    step.last_time = time;
    ++step.count;
  }
  return steps;
}

class SummariesTest : public testing::TestWithParam<int> {
 protected:
  struct Stored {
    FakeSession session;
    std::vector<size_t> holders;
  };

  int Below(int end) { return static_cast<int>(random_() % end); }

  std::vector<FakeSample> Invent(int slot) {
    std::vector<FakeSample> samples;
    const Nanos start = kFakeEpoch - (2 * kHour) + (slot * kSessionLength);
    for (Nanos time = start + Below(1000); time < start + kSessionLength; time += 2 * kMinute) {
      for (int track = 0; track < 5; ++track) {
        if (track == 0 || Below(4) != 0) samples.push_back({time, 1 + (track / 2), track % 2, 1 + Below(50)});
      }
    }
    return samples;
  }

  // A backlog that is late, a replay that decodes differently, or a deletion.
  void Change() {
    const std::pair place(Below(2), Below(kSlots));
    const auto [found, is_new] = stored_.try_emplace(place);
    auto& [session, holders] = found->second;
    if (is_new) {
      session = {.id = fmt::format("s{}", ++sessions_), .device = fmt::format("d{}", place.first)};
      session.build = Below(10) == 0 ? "new" : "old";
      // The first device stays with one worker.
      const int where = place.first == 0 ? 0 : Below(3);
      holders = where == 2 ? std::vector<size_t>{0, 1} : std::vector<size_t>{static_cast<size_t>(where)};
    }
    const bool is_deleted = !is_new && Below(2) == 0;
    if (!is_deleted) session.samples = Invent(place.second);
    for (const size_t holder : holders) is_deleted ? fleet_[holder].Delete(session) : fleet_[holder].Write(session);
    if (is_deleted) stored_.erase(found);
  }

  Model ModelOf(Grouping grouping, TimeRange range) const {
    Model model;
    for (const auto& [place, stored] : stored_) {
      for (const FakeSample& sample : stored.session.samples) {
        if (!range.Holds(sample.time)) continue;
        model[{stored.session.device, grouping == Grouping::kDevice ? -1 : sample.pid,
               grouping == Grouping::kTrack ? sample.gpu : -1}][sample.time] += sample.value;
      }
    }
    return model;
  }

  TimeRange SomeRange() {
    const Nanos unit = std::array{kHour, 5 * kMinute, kSecond}[Below(3)];
    const auto some_time = [&] { return FloorTo(kFakeEpoch + ((Below(56 * 3600) - (3 * 3600)) * kSecond), unit); };
    const auto [from, to] = std::minmax({some_time(), some_time()});
    return Below(4) == 0 ? TimeRange() : TimeRange{from, to + unit - 1};
  }

  void CheckSeries() {
    const SeriesQuery query{.grouping = std::array{Grouping::kTrack, Grouping::kOverGpus, Grouping::kDevice}[Below(3)],
                            .step = std::array{kWholeRange, kDay, kHour, 10 * kMinute, 7 * kMinute}[Below(5)],
                            .range = SomeRange(),
                            .with_peaks = Below(2) == 0,
                            .with_increase = true};
    const Model totals = ModelOf(Grouping::kDevice, query.range);
    std::map<Model::key_type, Rows> expected;
    for (const auto& [key, samples] : ModelOf(query.grouping, query.range)) {
      const std::map<Nanos, Step> of_total = StepsOf(totals.at({std::get<0>(key), -1, -1}), query.step);
      for (auto [start, step] : StepsOf(samples, query.step)) {
        const auto at_peak = samples.find(of_total.at(start).peak_time);
        step.at_peak = at_peak == samples.end() ? 0 : at_peak->second;
        expected[key].push_back(Describe(step, query.with_peaks));
      }
    }
    const auto answer = fleet_.ReadSeries(query);
    ASSERT_THAT(MessagesOf(answer.coverage), IsEmpty());
    std::map<Model::key_type, Rows> found;
    for (const Series& series : answer.data) {
      const auto number = [&](const char* key) { return std::stoi(std::string(series.id.Find(key).value_or("-1"))); };
      for (const Step& step : series.steps)
        found[{series.device, number("pid"), number("gpu")}].push_back(Describe(step, query.with_peaks));
    }
    ASSERT_EQ(found, expected) << "step " << query.step << " from " << query.range.from << " to " << query.range.to;
  }

  void CheckRanking() {
    const RankingQuestion question{.series = {.names = {kFakeCounter}, .range = SomeRange()},
                                   .by = std::array{Figure::kLast, Figure::kMax, Figure::kMean}[Below(3)],
                                   .lowest_first = Below(2) == 0,
                                   .limit = 1};
    std::set<double> expected;
    for (const auto& [key, samples] : ModelOf(Grouping::kTrack, question.series.range)) {
      const Step whole = StepsOf(samples, kWholeRange).at(0);
      expected.insert(std::array{static_cast<double>(whole.last), static_cast<double>(whole.max),
                                 whole.sum / static_cast<double>(whole.count)}[static_cast<size_t>(question.by)]);
    }
    pb::Selector selector;
    selector.set_from_ns(RangeToPlan(question).from);
    selector.set_to_ns(RangeToPlan(question).to);
    const auto answer = Unwrap(
        fleet_.service().Ask({selector, 0}, Reader::Need::kSeries, [&](Reading& it) { return Rank(it, question); }));
    ASSERT_EQ(answer.data.size(), expected.empty() ? 0 : 1);
    if (expected.empty()) return;
    ASSERT_DOUBLE_EQ(answer.data[0].figures[static_cast<size_t>(question.by)],
                     question.lowest_first ? *expected.begin() : *expected.rbegin());
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  FakeFleet fleet_{2};
  // By device and slot.
  std::map<std::pair<int, int>, Stored> stored_;
  int sessions_ = 0;
};

TEST_P(SummariesTest, GiveTheAnswersOfTheSamplesThroughDeletionReplayAndLateBacklogs) {
  for (int round = 0; round < 25; ++round) {
    for (int changes = 1 + Below(round < 8 ? 60 : 6); changes > 0; --changes) Change();
    for (const size_t source : {0, 1}) {
      if (Below(3) != 0) {
        ASSERT_OK(fleet_[source].store().Summarise());
      }
      if (Below(12) == 0) fleet_[source].Restart();
    }
    for (int question = 0; question < 3; ++question) ASSERT_NO_FATAL_FAILURE(CheckSeries());
    ASSERT_NO_FATAL_FAILURE(CheckRanking());
  }
  EXPECT_GT(fleet_[0].wants[pb::Want::PAGES], 100) << "the answers were not made of summaries";
}

INSTANTIATE_TEST_SUITE_P(Seeds, SummariesTest, testing::Range(1, 5));

}  // namespace
}  // namespace fleetprof
