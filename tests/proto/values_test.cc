#include <random>
#include <set>

#include "base/text.h"
#include "proto/content_marks.h"
#include "proto/gauge_list.h"
#include "proto/record_view.h"
#include "proto/sequence_set.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

TEST(Time, ParsesEveryWayOfWritingOne) {
  const Nanos now = 1000 * kSecond;
  EXPECT_EQ(Unwrap(ParseTime("1790000000.000000001", now)), 1'790'000'000'000'000'001);
  EXPECT_EQ(Unwrap(ParseTime("1970-01-01T01:00:00.5+01:00", now)), kSecond / 2);
  EXPECT_EQ(Unwrap(ParseTime("-10m", now)), 400 * kSecond);
  EXPECT_EQ(Unwrap(ParseDuration("2d")), 172'800 * kSecond);
  EXPECT_THAT(MessageOf(ParseTime("yesterday", now).status()), HasSubstr("'yesterday' is no time"));
  EXPECT_FALSE(ParseTime("1790000000000", now).ok()) << "milliseconds must not pass for seconds";
}

TEST(Time, PrintsSecondsExactlyAndFloorsBelowZero) {
  EXPECT_EQ(FormatSeconds(1'790'000'000'000'000'010), "1790000000.00000001");
  EXPECT_EQ(FormatSeconds(-kSecond / 2), "-0.5");
  EXPECT_EQ(FormatSeconds(100 * kSecond), "100");
  EXPECT_EQ(FloorTo(-1, 10), -10);
  EXPECT_EQ(FloorTo(20, 10), 20);
}

TEST(Text, ReplacesOnlyWhatIsNotUtf8) {
  EXPECT_EQ(ValidUtf8("aé汉😀"), "aé汉😀");
  EXPECT_EQ(ValidUtf8("a\xFF\xC0\x80\xED\xA0\x80\xE6\xB1"), "a����");
  EXPECT_EQ(Printable("\033[2J\n\xC2\x9B"), "\\x1b[2J\\n\\x9b");
}

TEST(Text, IsTheSameOnlyIfEveryByteIs) {
  for (size_t size = 0; size < 40; ++size) {
    const std::string text(size, 'a');
    EXPECT_TRUE(SameText(text, std::string(size, 'a')));
    EXPECT_FALSE(SameText(text, text + "a"));
    for (size_t i = 0; i < size; ++i) EXPECT_FALSE(SameText(text, std::string(text).replace(i, 1, "b"))) << size;
  }
}

TEST(Text, IsCutBetweenCharacters) {
  EXPECT_EQ(CutText("a汉b", 3), "a");
  EXPECT_EQ(CutText("a汉b", 4), "a汉");
  EXPECT_EQ(CutText("\x80\x80\x80\x80\x80\x80", 5).size(), 2);
}

TEST(PackedGauge, OneThatIsMalformedIsCountedAndHasNoValue) {
  pb::GaugeSet set;
  PackGauge(1.5, "", "", set);
  // A label that is longer than its gauge; and a gauge without a value.
  PackGauge(2.5, "\x0A\x7F", "", set);
  set.mutable_gauges()->append("\x0A\x00", 2);
  PackGauge(0, "", "", set);
  LabelViews labels;
  std::vector<double> values;
  EXPECT_EQ(PackedGauge::ForEach(set, labels, [&](const PackedGauge&, double value) { values.push_back(value); }), 2);
  EXPECT_THAT(values, ElementsAre(1.5, 0));
}

TEST(ContentMarks, TellABeginningFromOtherBytesHoweverTheyAreSplit) {
  std::mt19937 random(1);
  const auto marks_of = [&](std::string_view bytes) {
    pb::ContentMarks marks;
    ContentMarker marker(marks);
    for (size_t size = 0; !bytes.empty(); bytes.remove_prefix(size))
      marker.Add(bytes.substr(0, size = 1 + (random() % bytes.size())));
    return marks;
  };
  std::string whole(20'000, '\0');
  std::ranges::generate(whole, [&] { return static_cast<char>(random()); });
  for (int round = 0; round < 100; ++round) {
    std::string start = whole.substr(0, 200 + (random() % (whole.size() - 200)));
    EXPECT_TRUE(BeginAlike(marks_of(whole), marks_of(start)));
    start[random() % (start.size() * 97 / 100)] ^= 1;
    EXPECT_FALSE(BeginAlike(marks_of(whole), marks_of(start)));
  }
}

TEST(SequenceSet, AgreesWithASetOfNumbers) {
  std::mt19937 random(1);
  SequenceSet ranges;
  std::set<uint64_t> model;
  for (int i = 0; i < 150; ++i) {
    const uint64_t first = random() % 400;
    const uint64_t last = first + (random() % 4);
    ranges.Add(first, last);
    for (uint64_t n = first; n <= last; ++n) model.insert(n);
    const SequenceSet gaps(ranges.Gaps());
    ASSERT_EQ(ranges.size(), model.size());
    for (uint64_t n = 0; n < 410; ++n) {
      ASSERT_EQ(ranges.Holds(n), model.contains(n));
      ASSERT_EQ(gaps.Holds(n), !model.contains(n) && n < *model.rbegin());
    }
  }
}

TEST(Record, IsRefusedWithItsCause) {
  const auto refusal = [](const std::string& text) {
    return MessageOf(ParseRecord(Encode<pb::Record>(text)).status());
  };
  const std::string session = "session {id: 'a' instance: 'b' device: 'c'}";
  EXPECT_EQ(refusal("format_version: 1 " + session), "");
  EXPECT_THAT(refusal("format_version: 2 " + session), HasSubstr("format 2"));
  EXPECT_THAT(refusal(session), HasSubstr("no format version"));
  EXPECT_THAT(refusal("format_version: 1"), HasSubstr("session id is empty"));
  EXPECT_THAT(refusal("format_version: 1 session {id: 'a\\000' instance: 'b' device: 'c'}"),
              HasSubstr("not printable"));
  EXPECT_THAT(refusal("format_version: 1 sequence: 9223372036854775808 " + session), HasSubstr("2^63"));
}

}  // namespace
}  // namespace fleetprof
