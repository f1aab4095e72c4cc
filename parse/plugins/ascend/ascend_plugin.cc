// fleetprof.ascend: rejoins the chunks of MindSpore's streams, by accelerator and tag, into lines and records.
#include <map>

#include "base/wire.h"
#include "parse/plugins/ascend/descriptors.h"
#include "parse/plugins/ascend/line_joiner.h"
#include "parse/plugins/ascend/timings.h"
#include "parse/trackers/raw_segments.h"
#include "proto/app_names.h"

namespace fleetprof {
namespace ascend {
namespace {

constexpr size_t kMaxStreams = 4096;
constexpr std::array<std::string_view, 4> kLineStates = {"whole", "unterminated", "cut", "headless"};

struct Chunk {
  uint32_t device = 0;
  std::string_view tag;
  std::string_view data;
  uint64_t offset = 0;
  bool starts_line = false;

  explicit Chunk(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: device = wire.Uint32(); break;
        case 2: tag = wire.Bytes(); break;
        case 3: data = wire.Bytes(); break;
        case 4: offset = wire.Int(); break;
        case 5: starts_line = wire.Int() != 0; break;
        default: wire.Skip();
      }
    }
  }
};

struct ChunkMessage : Decoded {
  std::vector<Chunk> chunks;
  uint32_t type_base = 0;

  void Read() {
    for (Wire wire(envelope.payload); wire.Next();) {
      switch (wire.field()) {
        case 1: AddEntry(chunks, kMaxListEntries, wire.Message()); break;
        case 2: type_base = wire.Uint32(); break;
        default: wire.Skip();
      }
    }
  }
};

class ChunkWriter final : public ApplierOf<ChunkMessage> {
 public:
  explicit ChunkWriter(Session& session) : session_(session), keys_(session.part), descriptors_(session, keys_) {}

  void Finish() override {
    for (auto& [key, stream] : streams_) {
      stream.lines.Finish(std::bind_front(&ChunkWriter::WriteLine, this, std::ref(stream)));
      BreakRecords(stream);
    }
    if (session_.part.table(TaskTable()).rows() == 0)
      session_.stats.Lose(losses::kUnnamedTaskRuns, session_.part.table(TaskRunTable()).rows());
  }

  size_t memory_bytes() const override {
    size_t bytes = keys_.memory_bytes() + descriptors_.memory_bytes();
    for (const auto& [key, stream] : streams_)
      bytes += sizeof(stream) + stream.lines.memory_bytes() + (stream.records ? stream.records->memory_bytes() : 0);
    return bytes;
  }

 private:
  struct Stream {
    uint32_t device = 0;
    std::string tag;
    uint64_t next_offset = 0;
    // For text.
    LineJoiner lines;
    int64_t line_count = 0;
    // For the binary streams.
    std::unique_ptr<RecordWriter> records;
    std::string partial_record;
  };

  void Write(ChunkMessage& message) override {
    type_base_ = message.type_base;
    segment_offset_ = message.offset;
    // Chunks from files have no time.
    if (message.envelope.time != 0) session_.clocks.StampAside(ClockOf(message.envelope), message.envelope.time);
    for (const Chunk& chunk : message.chunks) {
      std::pair key(chunk.device, std::string(chunk.tag));
      if (streams_.size() == kMaxStreams && !streams_.contains(key)) {
        KeepBytes(chunk.data, "a chunk of one stream too many");
        continue;
      }
      const auto [stream, is_new] = streams_.try_emplace(key, Stream{key.first, key.second});
      if (is_new && chunk.tag == kHwtsTag) stream->second.records = MakeHwtsWriter(session_, keys_, chunk.device);
      if (is_new && chunk.tag == kStepTraceTag) stream->second.records = MakeStepWriter(session_, chunk.device);
      Add(chunk, is_new, stream->second);
    }
  }

  void Add(const Chunk& chunk, bool is_first, Stream& stream) {
    const auto write_line = std::bind_front(&ChunkWriter::WriteLine, this, std::ref(stream));
    if (chunk.offset != std::exchange(stream.next_offset, chunk.offset + chunk.data.size())) {
      // A stream goes on from the session before.
      if (!is_first) session_.stats.Lose(losses::kStreamGaps);
      stream.lines.Break(chunk.starts_line || chunk.offset == 0, write_line);
      BreakRecords(stream);
    }
    if (!stream.records) return stream.lines.Add(chunk.data, write_line);

    const size_t size = AscendRecordBytes(stream.tag);
    std::string_view data = chunk.data;
    if (const size_t into_record = chunk.offset % size; into_record != 0) {
      const std::string_view rest = data.substr(0, size - into_record);
      data.remove_prefix(rest.size());
      stream.partial_record += rest;
      if (into_record + rest.size() < size) return;
      stream.partial_record.size() == size
          ? stream.records->Write(stream.partial_record)
          : KeepBytes(stream.partial_record, "the end of a record whose start is missing");
    }
    for (; data.size() >= size; data.remove_prefix(size)) stream.records->Write(data.substr(0, size));
    stream.partial_record = data;
  }

  void BreakRecords(Stream& stream) {
    if (!stream.records) return;
    stream.records->Break();
    if (!stream.partial_record.empty()) KeepBytes(std::exchange(stream.partial_record, {}), "part of a record");
  }

  void KeepBytes(std::string_view bytes, std::string_view reason) {
    KeepRawBytes(session_.part, segment_offset_, kAscendPlugin, reason, bytes);
    session_.stats.Lose(losses::kDamagedBytes, bytes.size());
    session_.stats.Lose(losses::kCaptureDamage);
  }

  void WriteLine(Stream& stream, std::string_view text, LineState state) {
    const auto [tag, state_name] = session_.part.InternAll(stream.tag, kLineStates[static_cast<size_t>(state)]);
    session_.part.table(LineTable()).Append(stream.device, tag, ++stream.line_count, text, state_name);
    if (state == LineState::kCut || state == LineState::kHeadless ||
        !descriptors_.Write(stream.device, stream.tag, text, type_base_)) {
      session_.stats.Lose(losses::kUnreadableDescriptors);
    }
  }

  Session& session_;
  TaskKeys keys_;
  DescriptorWriter descriptors_;
  std::map<std::pair<uint32_t, std::string>, Stream> streams_;
  uint32_t type_base_ = 0;
  uint64_t segment_offset_ = 0;
};

}  // namespace
}  // namespace ascend

Plugin AscendPlugin() { return MakePlugin<ascend::ChunkWriter>({kAscendPlugin}, ascend::Tables()); }

}  // namespace fleetprof
