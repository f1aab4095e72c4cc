#include <random>

#include "ingest/capture/capture_file.h"
#include "proto/envelope.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

// Hands out its bytes in reads of random sizes.
class ChoppedSource final : public ByteSource {
 public:
  ChoppedSource(std::string bytes, size_t largest_read) : bytes_(std::move(bytes)), largest_read_(largest_read) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = bytes_.copy(buffer.data(), std::min(buffer.size(), 1 + (random_() % largest_read_)), position_);
    position_ += size;
    return size;
  }

 private:
  const std::string bytes_;
  const size_t largest_read_;
  size_t position_ = 0;
  std::mt19937 random_{1};
};

struct Pieces {
  std::vector<std::string> segments;
  // "offset+bytes: reason".
  std::vector<std::string> damage;
};

Pieces ReadPieces(const std::string& bytes, size_t largest_read = 1 << 20) {
  const std::unique_ptr<CaptureFile> file =
      Unwrap(CaptureFile::Open(std::make_unique<ChoppedSource>(bytes, largest_read)));
  Pieces pieces;
  while (const std::optional<SegmentView> segment = Unwrap(file->Next())) {
    if (segment->damage.empty()) {
      pieces.segments.emplace_back(segment->data);
    } else {
      pieces.damage.push_back(fmt::format("{}+{}: {}", segment->offset, segment->data.size(), segment->damage));
    }
  }
  return pieces;
}

template <typename Number>
std::string LittleEndian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string Section(const std::string& body, uint32_t type = 0, std::optional<uint64_t> length = {}) {
  std::string header = "OHOSPROF" + LittleEndian(length.value_or(1024 + body.size()));
  header.resize(56);
  header += LittleEndian(type);
  header.resize(1024);
  return header + body;
}

std::string Framed(const std::vector<std::string>& segments) {
  std::string body;
  for (const std::string& segment : segments) body += LittleEndian(static_cast<uint32_t>(segment.size())) + segment;
  return body;
}

std::vector<std::string> SomeSegments() {
  std::vector<std::string> segments;
  for (const size_t size : {0, 5, 130, 239, 17, 1}) segments.push_back(MakeSegment("plugin", std::string(size, 'x')));
  return segments;
}

TEST(Capture, GivesTheSameSegmentsWhateverTheSizesOfTheReads) {
  std::vector<std::string> segments = SomeSegments();
  segments.insert(segments.begin() + 2, {"garbage", "", MakeSegment("big", std::string(700'000, 'y'))});
  for (const size_t largest_read : {1, 3, 1000, 1 << 20}) {
    const Pieces pieces = ReadPieces(Section(Framed(segments)), largest_read);
    EXPECT_EQ(pieces.segments, segments);
    EXPECT_THAT(pieces.damage, IsEmpty());
  }
}

TEST(Capture, CutAtAnyByteKeepsEachWholeSegmentAndSaysSo) {
  const std::vector<std::string> segments = SomeSegments();
  const std::string whole = Section(Framed(segments));
  for (size_t size = 0; size < 1024; ++size) {
    EXPECT_TRUE(absl::IsInvalidArgument(
        CaptureFile::Open(std::make_unique<ChoppedSource>(whole.substr(0, size), 99)).status()));
  }
  for (size_t size = 1024; size < whole.size(); ++size) {
    std::vector<std::string> expected = segments;
    while (1024 + Framed(expected).size() > size) expected.pop_back();
    const Pieces pieces = ReadPieces(whole.substr(0, size));
    ASSERT_EQ(pieces.segments, expected) << size;
    ASSERT_EQ(pieces.damage.size(), 1) << size;
  }
}

TEST(Capture, FindsTheNextSegmentAfterABadLength) {
  std::vector<std::string> segments = SomeSegments();
  const size_t at = 1024 + Framed({segments[0], segments[1]}).size();
  const std::string whole = Section(Framed(segments));
  const size_t skipped = 4 + segments[2].size();
  segments.erase(segments.begin() + 2);
  for (const uint32_t length : {0U, 3U, 200U, 100'000U, 0xFFFFFFFFU}) {
    const Pieces pieces = ReadPieces(std::string(whole).replace(at, 4, LittleEndian(length)));
    EXPECT_EQ(pieces.segments, segments) << length;
    EXPECT_THAT(pieces.damage,
                ElementsAre(testing::StartsWith(fmt::format("{}+{}: a segment's length, {}", at, skipped, length))));
  }
}

TEST(Capture, AnUnfinishedHeaderAndAZeroTailAreOrdinary) {
  const Pieces pieces = ReadPieces(Section(Framed(SomeSegments()) + std::string(5'000'001, '\0'), 0, 1024));
  EXPECT_EQ(pieces.segments, SomeSegments());
  EXPECT_THAT(pieces.damage, IsEmpty());
}

TEST(Capture, ReadsRawSectionsAndCapturesThatFollowACutOne) {
  std::string last_field_is_data;
  WrapPayload("plugin", std::string(2000, 'z'), last_field_is_data);
  const std::string cut = Section(Framed({SomeSegments()[1], last_field_is_data})).substr(0, 2000);
  const size_t whole = 1024 + Framed({SomeSegments()[1]}).size();
  const Pieces pieces = ReadPieces(cut + Section(Framed(SomeSegments())) + Section("PERFILE2...", 1));
  ASSERT_EQ(pieces.segments.size(), 8);
  EXPECT_EQ(std::vector(pieces.segments.begin() + 1, pieces.segments.end() - 1), SomeSegments());
  hiprofiler::ProfilerPluginData raw;
  ASSERT_TRUE(raw.ParseFromString(pieces.segments.back()));
  EXPECT_EQ(raw.name() + ' ' + raw.data(), "hiperf-plugin PERFILE2...");
  EXPECT_THAT(pieces.damage, testing::Contains(testing::StartsWith(fmt::format("{}+{}:", whole, cut.size() - whole))));
}

}  // namespace
}  // namespace fleetprof
