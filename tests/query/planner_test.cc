#include "tests/support/fake_fleet.h"

namespace fleetprof {
namespace {

class PlannerTest : public testing::Test {
 protected:
  Plan PlanFor(const std::string& selector = "") { return Unwrap(MakePlan(fleet_.places(), SelectorOf(selector), 0)); }

  // "id: holders" for each part.
  static Rows Parts(const Plan& plan) {
    Rows parts;
    for (const PlannedSession& session : plan.sessions) {
      for (const PlannedPart& part : session.parts) {
        parts.push_back(session.header().id() + ":");
        for (const auto& holder : part.holders) parts.back() += " " + holder->name();
      }
    }
    return parts;
  }

  FakeFleet fleet_{2};
};

TEST_F(PlannerTest, APartOnTwoReplicasIsPlannedOnceWithBoth) {
  fleet_[0].Write({"both"});
  fleet_[1].Write({"both"});
  fleet_[1].Write({"one"});
  EXPECT_THAT(Parts(PlanFor()), ElementsAre("both: w0 w1", "one: w1"));
  EXPECT_TRUE(PlanFor().coverage.complete());
}

TEST_F(PlannerTest, OneReplicaThatHasReadAllIsEnough) {
  fleet_.log_end = 10;
  fleet_[0].next_offset = 4;
  fleet_[1].next_offset = 7;
  EXPECT_THAT(MessagesOf(PlanFor().coverage), ElementsAre("partition 0 is catching up, 3 records behind"));
  fleet_[1].next_offset = 10;
  EXPECT_TRUE(PlanFor().coverage.complete());
  fleet_[0].is_down = true;
  EXPECT_TRUE(PlanFor().coverage.complete());
  EXPECT_THAT(PlanFor().coverage.warnings, ElementsAre("w0 is not answering: it is down"));
  fleet_[1].is_down = true;
  EXPECT_THAT(MessagesOf(PlanFor().coverage), ElementsAre("partition 0 has no worker"));
}

TEST_F(PlannerTest, AnOpenPartIsNotTakenFromAReplicaThatLags) {
  fleet_.log_end = fleet_[1].next_offset = 10;
  fleet_[0].next_offset = 3;
  fleet_[0].Write({.id = "s", .state = pb::PartInfo::OPEN, .last_record = 2});
  fleet_[1].Write({.id = "s", .state = pb::PartInfo::OPEN, .last_record = 9});
  EXPECT_THAT(Parts(PlanFor()), ElementsAre("s: w1"));
}

TEST_F(PlannerTest, ThePartsOfASessionAreJoinedInOrderAndTheirGapIsNamed) {
  fleet_[1].Write({.id = "s", .state = pb::PartInfo::SEALED, .last_record = 3});
  fleet_[0].Write({.id = "s", .first_record = 6, .last_record = 9});
  Plan plan = PlanFor();
  NoteSessionLosses(plan);
  EXPECT_THAT(Parts(plan), ElementsAre("s: w1", "s: w0"));
  EXPECT_THAT(MessagesOf(plan.coverage), ElementsAre("session s@1 lacks records 4 to 5"));
}

TEST_F(PlannerTest, SummarisedSessionsAreListedAsTheirDevicesDays) {
  for (int i = 0; i < 200; ++i)
    fleet_[0].Write({.id = std::to_string(i), .samples = {{kFakeEpoch + (15 * kMinute * i), 1, 0, i}}});
  ASSERT_OK(fleet_[0].store().Summarise());
  fleet_[0].Write({.id = "late", .samples = {{kFakeEpoch + kSecond, 1, 0, 1}}});
  const Plan plan = PlanFor("listing: SUMMARIES");
  EXPECT_EQ(plan.days.size(), 3);
  EXPECT_THAT(Parts(plan), ElementsAre("late: w0"));
}

TEST_F(PlannerTest, GlobsExclusionsAndSeveralValuesChooseSessions) {
  fleet_[0].Write({.id = "a", .device = "gpu-1", .build = "41"});
  fleet_[0].Write({.id = "b", .device = "gpu-2", .build = "42"});
  fleet_[0].Write({.id = "c", .device = "phone", .build = "43"});
  fleet_[0].Write({.id = "d", .device = "tablet"});
  const auto chosen = [&](const std::vector<std::string>& devices, const std::vector<std::string>& labels) {
    pb::Selector selector;
    for (const std::string& device : devices) AddPattern(device, *selector.mutable_device_matcher());
    EXPECT_TRUE(ParseMatchers(labels, *selector.mutable_label_matchers()).ok());
    std::string ids;
    const Plan plan = Unwrap(MakePlan(fleet_.places(), selector, 0));
    for (const PlannedSession& session : plan.sessions) ids += session.header().id();
    return ids;
  };
  EXPECT_EQ(chosen({"gpu-*"}, {}), "ab");
  EXPECT_EQ(chosen({"gpu-?", "tablet", "!=*2"}, {}), "ad");
  EXPECT_EQ(chosen({}, {"build=41", "build=43"}), "ac");
  EXPECT_EQ(chosen({}, {"build!=42"}), "acd");
  EXPECT_EQ(chosen({"!phone"}, {"build=4*"}), "ab");
}

}  // namespace
}  // namespace fleetprof
