#include "tests/support/fake_fleet.h"

namespace fleetprof {
namespace {

class QueryServiceTest : public testing::Test {
 protected:
  static FakeSession Holding(const std::string& id, int64_t value) {
    return {.id = id, .samples = {{kFakeEpoch + (value * kMinute), 1, 0, value}}};
  }

  // The sum of all samples.
  Answer<double> Sum() const {
    const auto answer = fleet_.ReadSeries({.step = kHour});
    return {answer.data.empty() ? 0 : answer.data[0].Whole().sum, answer.coverage};
  }

  FakeFleet fleet_{2};
};

TEST_F(QueryServiceTest, WhatASourceFailsToGiveComesFromAnother) {
  for (const bool is_summarised : {false, true}) {
    for (const size_t source : {0, 1}) {
      fleet_[source].Write(Holding("s", 5));
      if (is_summarised) {
        ASSERT_OK(fleet_[source].store().Summarise());
      }
    }
    for (const bool is_sql : {false, true}) {
      fleet_[0].is_down = false;
      fleet_[0].before_fetching = [&] { fleet_[0].is_down = true; };
      if (is_sql) {
        const Answer<Rows> rows = fleet_.Sql("SELECT bytes FROM gpu_memory");
        EXPECT_THAT(rows.data, ElementsAre("s|phone|5"));
        EXPECT_TRUE(rows.coverage.complete());
      } else {
        const Answer<double> sum = Sum();
        EXPECT_EQ(sum.data, 5);
        EXPECT_TRUE(sum.coverage.complete());
      }
      EXPECT_TRUE(fleet_[0].is_down);
    }
  }
}

TEST_F(QueryServiceTest, WhatNoSourceGivesIsMissingAndTheRestIsAnswered) {
  fleet_[0].Write(Holding("lost", 1));
  fleet_[1].Write(Holding("kept", 2));
  ASSERT_OK(fleet_[1].store().NoteEnded([] {
    pb::PartInfo lost = Holding("lost", 1).Describe();
    lost.set_state(pb::PartInfo::CLOSED);
    return lost;
  }()));
  fleet_[0].before_fetching = [&] { fleet_[0].is_down = true; };
  const Answer<double> sum = Sum();
  EXPECT_EQ(sum.data, 2);
  EXPECT_THAT(MessagesOf(sum.coverage), ElementsAre(HasSubstr("of session lost@1")));
}

TEST_F(QueryServiceTest, ASummaryThatGoesAfterThePlanMeansAnotherPlan) {
  fleet_[0].Write(Holding("a", 1));
  fleet_[0].Write(Holding("b", 2));
  ASSERT_OK(fleet_[0].store().Summarise());
  fleet_[0].before_fetching = [&] { fleet_[0].Delete(Holding("a", 1)); };
  const Answer<double> sum = Sum();
  EXPECT_EQ(sum.data, 2);
  EXPECT_TRUE(sum.coverage.complete());
}

TEST_F(QueryServiceTest, ASummaryIsFetchedOnce) {
  fleet_[0].Write(Holding("a", 1));
  ASSERT_OK(fleet_[0].store().Summarise());
  EXPECT_EQ(Sum().data + Sum().data, 2);
  EXPECT_EQ(fleet_[0].wants[pb::Want::PAGES], 1);
  EXPECT_EQ(fleet_[0].wants[pb::Want::TRACKS], 0);
}

TEST_F(QueryServiceTest, ASummaryOfManySessionsIsNotRewrittenForEachNewOne) {
  Store& store = fleet_[0].store();
  std::vector<uint64_t> summarised;
  for (int value = 1; value <= 10; ++value) {
    fleet_[0].Write(Holding("s" + std::to_string(value), value));
    ASSERT_OK(store.Summarise({}, /*is_thorough=*/false));
    summarised.push_back(store.summarised_parts());
    EXPECT_EQ(Sum().data, value * (value + 1) / 2);
  }
  EXPECT_THAT(summarised, ElementsAre(1, 2, 3, 4, 4, 4, 4, 8, 8, 8));
  ASSERT_OK(store.Summarise());
  EXPECT_EQ(store.summarised_parts(), 10);
  EXPECT_EQ(Sum().data, 55);
}

TEST_F(QueryServiceTest, EventsThatWaitToBePutInOrderAreMissing) {
  fleet_[0].Write({.id = "s", .state = pb::PartInfo::OPEN, .held_back_events = 12});
  EXPECT_THAT(MessagesOf(fleet_.Sql("SELECT 1").coverage), ElementsAre(HasSubstr("12 events of session s@1 wait")));
}

TEST_F(QueryServiceTest, ASelectorThatMatchesNothingGetsNearNames) {
  fleet_[0].Write({.id = "s", .device = "gpu-host-1", .build = "42"});
  const auto warnings = [&](const std::string& device, const std::vector<std::string>& labels) {
    pb::Selector selector;
    if (!device.empty()) AddPattern(device, *selector.mutable_device_matcher());
    EXPECT_TRUE(ParseMatchers(labels, *selector.mutable_label_matchers()).ok());
    return fleet_.ReadSeries({}, selector).coverage.warnings;
  };
  EXPECT_THAT(warnings("gpu-host1", {}), ElementsAre(HasSubstr("gpu-host-1")));
  EXPECT_THAT(warnings("", {"biuld=42"}), ElementsAre(HasSubstr("build")));
  EXPECT_THAT(warnings("gpu-*", {}), IsEmpty());
}

TEST_F(QueryServiceTest, DevicesArePagedOverAllSources) {
  for (int i = 0; i < 10; ++i) fleet_[i % 3 == 0 ? 0 : 1].Write({std::to_string(i), fmt::format("d{}", i)});
  pb::DevicesRequest page;
  page.set_limit(4);
  page.set_after("d2");
  Rows names;
  const Answer<Fleet> answer = Unwrap(fleet_.service().Devices({}, page));
  for (const pb::DeviceInfo& device : answer.data.devices) names.push_back(device.session().device());
  EXPECT_THAT(names, ElementsAre("d3", "d4", "d5", "d6"));
}

}  // namespace
}  // namespace fleetprof
