#include "query/series/comparison.h"

#include <cmath>
#include <random>

#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

// Devices differ far more than builds do, and their sizes are skewed.
class NoisyFleet {
 public:
  NoisyFleet(int devices, double spread, bool are_upgraded)
      : devices_(devices), spread_(spread), are_upgraded_(are_upgraded) {}

  // In the second build, the first of ten programs takes `factor` times as much.
  std::vector<Compared> CompareBuilds(double factor) {
    std::array<DeviceFigures, 2> builds;
    for (int program = 0; program < 10; ++program) {
      for (int device = 0; device < devices_; ++device) {
        const double own = std::exp(spread_ * normal_(random_));
        for (int build = 0; build < 2; ++build) {
          if (!are_upgraded_ && device % 2 != build) continue;
          builds[build][{std::to_string(program), "bytes"}][std::to_string(device)] =
              own * std::exp(0.02 * normal_(random_)) * (build == 1 && program == 0 ? factor : 1);
        }
      }
    }
    return Compare(builds[0], builds[1], /*lower_is_worse=*/false);
  }

 private:
  const int devices_;
  const double spread_;
  const bool are_upgraded_;
  std::mt19937 random_{7};
  std::normal_distribution<double> normal_;
};

TEST(Comparison, OfBuildsThatDoNotDifferFlagsAtMostOneRunInTwenty) {
  for (NoisyFleet fleet : {NoisyFleet(6, 0.3, false), NoisyFleet(40, 0.6, false), NoisyFleet(10, 0.3, true)}) {
    int flagged = 0;
    for (int run = 0; run < 400; ++run) flagged += fleet.CompareBuilds(1).front().is_worse ? 1 : 0;
    EXPECT_LE(flagged, 400 / 20);
  }
}

TEST(Comparison, FindsFivePercentInOneProgram) {
  for (NoisyFleet fleet : {NoisyFleet(400, 0.1, false), NoisyFleet(20, 0.3, true)}) {
    int found = 0;
    for (int run = 0; run < 20; ++run) {
      const Compared worst = fleet.CompareBuilds(1.05).front();
      found += worst.program == "0" && worst.is_worse && worst.low < 0.05 && worst.high > 0.05 ? 1 : 0;
    }
    EXPECT_GE(found, 18);
  }
}

TEST(Comparison, HasStudentsInterval) {
  // Both sides have a mean's error of a tenth of the mean, with 2 degrees of freedom together: t is 4.3027.
  const Compared row =
      Compare({{{"p", ""}, {{"a", 90}, {"b", 110}}}}, {{{"p", ""}, {{"c", 180}, {"d", 220}}}}, false)[0];
  EXPECT_EQ(row.change, 1);
  EXPECT_NEAR(row.low, (2 * std::exp(-4.3027 * std::sqrt(0.02))) - 1, 1e-4);
  EXPECT_NEAR(row.high, (2 * std::exp(4.3027 * std::sqrt(0.02))) - 1, 1e-3);
}

TEST(Comparison, JudgesNothingByOneDevice) {
  const std::vector<Compared> rows =
      Compare({{{"p", ""}, {{"a", 1}}}}, {{{"p", ""}, {{"b", 9}}}, {{"new", ""}, {{"b", 1}}}}, false);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_TRUE(rows[0].change == 8 && std::isnan(rows[0].low) && !rows[0].is_worse);
  EXPECT_TRUE(rows[1].program == "new" && std::isnan(rows[1].change));
}

}  // namespace
}  // namespace fleetprof
