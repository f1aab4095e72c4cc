#include "tests/fuzz/targets.h"

#include "base/text.h"
#include "ingest/capture/capture_file.h"
#include "parse/plugins/registry.h"
#include "parse/session/session_decoder.h"
#include "store/store.h"
#include "tests/fuzz/stored_blocks.h"

namespace fleetprof {
namespace {

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view rest_;
};

// Blocks are coded and written as usual, into a database that nothing reads.
struct ScratchStore {
  std::filesystem::path path = std::filesystem::temp_directory_path() / ("fleetprof-fuzz-" + RandomHex(12));
  std::unique_ptr<Database> database = Database::Open(path, /*read_only=*/false).value();
  ColumnLoader columns{*database, nullptr};
  ColumnCache cache{1 << 20};
  WriteQueue queue{1 << 20};

  ~ScratchStore() {
    std::error_code ignored;
    database.reset();
    std::filesystem::remove_all(path, ignored);
  }
};

// A session that takes segments, and in the end must be fit to store.
class FuzzedSession {
 public:
  void Add(std::string segment) {
    const auto bytes = std::make_shared<const std::string>(std::move(segment));
    DecodedRecord record;
    record.segments.push_back(DecodeSegment({.data = *bytes}, bytes));
    decoder_.Apply(record, counters_);
  }

  void Finish() {
    decoder_.Finish(counters_);
    part_.Snapshot();
    // Text that is not UTF-8 would make the catalog entry unreadable.
    FP_CHECK(pb::PartInfo().ParseFromString(part_.Describe().SerializeAsString()));
    FP_CHECK(pb::DeviceInfo().ParseFromString(part_.DescribeDevice(/*max_processes=*/2).SerializeAsString()));
    FP_CHECK(part_.generation()->AwaitWrites().ok());
  }

 private:
  static std::shared_ptr<Generation> NewGeneration() {
    static ScratchStore store;
    return std::make_shared<Generation>(1, *store.database, store.columns, store.cache, store.queue);
  }

  PartWriter part_{{}, NewGeneration()};
  SessionDecoder decoder_{part_};
  pb::WorkerCounters counters_;
};

// With a session, its segments are decoded too.
void FuzzFile(std::string_view input, FuzzedSession* session) {
  // A small archive can unpack to more than a run has time for.
  constexpr uint64_t kEnoughBytes = 1 << 20;
  const auto file = CaptureFile::Open(std::make_unique<MemorySource>(input));
  for (uint64_t offset = 0, bytes = 0; file.ok() && std::max(offset, bytes) < kEnoughBytes;) {
    const absl::StatusOr<std::optional<SegmentView>> segment = (*file)->Next();
    if (!segment.ok() || !*segment) return;
    FP_CHECK((*segment)->offset >= offset && (*segment)->offset <= (*file)->position());
    offset = (*segment)->offset;
    bytes += (*segment)->data.size();
    if (session != nullptr && (*segment)->damage.empty()) session->Add(std::string((*segment)->data));
  }
}

void FuzzPlugin(std::string_view plugin, std::string_view input, FuzzedSession& session) {
  constexpr std::string_view kSeparator = "\xFF\xFE";
  while (!input.empty()) {
    const std::string_view payload = input.substr(0, input.find(kSeparator));
    input.remove_prefix(std::min(payload.size() + kSeparator.size(), input.size()));
    const bool is_config = payload.starts_with('\xFD');
    std::string segment;
    WrapPayload(fmt::format("{}{}", plugin, is_config ? "_config" : ""), payload.substr(is_config ? 1 : 0), segment);
    session.Add(std::move(segment));
  }
}

}  // namespace

void RunFuzzTarget(std::string_view target, std::string_view input) {
  if (target == "stored-blocks") return FuzzStoredBlocks(input);
  if (target == "container") return FuzzFile(input, nullptr);
  FuzzedSession session;
  FindPlugin(target) != nullptr ? FuzzPlugin(target, input, session) : FuzzFile(input, &session);
  session.Finish();
}

}  // namespace fleetprof
