#include <random>

#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/convert/event_sorter.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

TEST(EventSorter, SortsAsAStableSortDoesWithAnyMemory) {
  using Sorted = std::pair<EventSorter::Key, std::string>;
  std::mt19937 random(1);
  for (const size_t memory : {size_t{1}, size_t{5000}, size_t{1} << 24}) {
    EventSorter sorter(memory);
    for (const int count : {0, 1, 2000, 300}) {
      std::vector<Sorted> expected;
      for (int i = 0; i < count; ++i) {
        const size_t size = i == 7 ? 300'000 : random() % 50;
        expected.emplace_back(EventSorter::Key(random() % 40, random() % 3),
                              i == 9 ? "" : std::to_string(i).append(size, 'x'));
        sorter.Add(expected.back().first, expected.back().second);
      }
      std::ranges::stable_sort(expected, {}, &Sorted::first);
      std::vector<Sorted> taken;
      while (const auto event = sorter.Next()) taken.emplace_back(event->key, event->bytes);
      EXPECT_TRUE(taken == expected) << memory << " bytes, " << count << " events";
      EXPECT_TRUE(sorter.status().ok());
    }
  }
}

TEST(ParseScaled, IsExactAndRoundsToTheNearest) {
  EXPECT_EQ(ParseScaled("1760000000123456.010", 1000), 1760000000123456010);
  EXPECT_EQ(ParseScaled("0.0014999", 1000), 1);
  EXPECT_EQ(ParseScaled("0.0015", 1000), 2);
  EXPECT_EQ(ParseScaled("1.99999999", 1000), 2000);
  EXPECT_EQ(ParseScaled("1.5e3", 1000), 1'500'000);
  for (const char* text : {"", "-1", "1,5", "1 ", "NaN", "1e30", "99999999999999999999"})
    EXPECT_EQ(ParseScaled(text, 1000), std::nullopt) << text;
}

}  // namespace
}  // namespace fleetprof
