// V8's .cpuprofile, from Node and from Chrome's developer tools.
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/convert/event_sorter.h"
#include "ingest/capture/formats/json/json_formats.h"
#include "ingest/capture/section_header.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

// Samples and their times are two lists, which meet in the sorter.
class CpuProfileReader final : public ConvertingReader {
 public:
  absl::Status Read(JsonCursor& json, std::string key) {
    do {
      if (key == "startTime") {
        time_ = Scaled(json.ReadValue().number.value_or(0), kNanosInUnit).value_or(0);
      } else if (key != "nodes" && key != "samples" && key != "timeDeltas") {
        json.Skip();
      } else if (json.Enter('[')) {
        for (int64_t place = 0; json.NextElement(); ++place) Add(key, place, json.ReadValue());
      }
    } while (json.NextMember(key));
    if (nodes_.size() >= kMaxNodes) return Error(Code::kInvalidArgument, "the V8 profile has over {} nodes", kMaxNodes);
    if (!has_frames_) return NotATrace("without the call frames of a V8 profile");
    // A profile that is cut before its samples, or was taken without them, still has their counts.
    if (!has_samples_) {
      for (const auto& [id, node] : nodes_) {
        if (node.hits > 0) AddEntry({0, kSample}, {id, node.hits});
      }
    }
    json.Finish(out_);
    encoder_.AddValueType("samples", "count", "samples");
    return entries_.status();
  }

 private:
  static constexpr Nanos kNanosInUnit = 1000;
  static constexpr size_t kMaxNodes = 1'000'000;
  enum EntryKind : uint8_t { kTimeStep, kSample };
  struct Node {
    std::string function;
    std::string url;
    int64_t line = 0;
    std::optional<int64_t> parent;
    int64_t hits = 0;
  };

  void AddEntry(EventSorter::Key key, std::array<int64_t, 2> numbers) {
    entries_.Add(key, {reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
  }

  void Add(std::string_view list, int64_t place, const JsonValue& value) {
    if (list == "nodes") return AddNode(value);
    if (list == "samples" && value.whole) AddEntry({place, kSample}, {*value.whole, 1});
    has_samples_ |= list == "samples";
    if (list != "timeDeltas" || !value.number) return;
    // A step may be negative.
    const Nanos step = Scaled(std::abs(*value.number), kNanosInUnit).value_or(0);
    AddEntry({place, kTimeStep}, {*value.number < 0 ? -step : step});
  }

  void AddNode(const JsonValue& value) {
    const JsonValue& frame = value["callFrame"];
    if (!value["id"].whole || !frame.items || nodes_.size() >= kMaxNodes) return;
    has_frames_ = true;
    const int64_t id = *value["id"].whole;
    Node& node = nodes_[id];
    node.function = frame["functionName"].text;
    if (node.function.empty()) node.function = "(anonymous)";
    node.url = frame["url"].text.substr(0, kMaxProfileTextBytes);
    // V8 counts lines from 0.
    node.line = Scaled(frame["lineNumber"].number.value_or(-1) + 1, 1).value_or(0);
    node.hits = Scaled(value["hitCount"].number.value_or(0), 1).value_or(0);
    if (value["parent"].whole) node.parent = value["parent"].whole;
    if (!value["children"].items) return;
    for (const JsonValue& child : *value["children"].items) {
      if (child.whole && nodes_.size() < kMaxNodes) nodes_[*child.whole].parent = id;
    }
  }

  bool Step() override {
    std::optional<EventSorter::Event> entry;
    do {
      entry = entries_.Next();
      if (!entry) break;
      const auto [first, count] = LoadNumber<std::array<int64_t, 2>>(entry->bytes, 0);
      if (entry->key.second == kTimeStep) time_ = SaturatingAdd(time_, first);
      if (entry->key.second == kSample) AddSample(first, count);
    } while (!encoder_.is_large());
    out_.AddProfile(encoder_);
    out_.Fail(entries_.status());
    return entry.has_value();
  }

  void AddSample(int64_t id, int64_t count) {
    frames_.clear();
    for (auto found = nodes_.find(id); found != nodes_.end() && frames_.size() <= kMaxStackFrames;) {
      const Node& node = found->second;
      if (node.parent || node.function != "(root)") {
        frames_.push_back(
            encoder_.Frame({.function = node.function, .file = node.url, .source_file = node.url, .line = node.line}));
      }
      found = node.parent ? nodes_.find(*node.parent) : nodes_.end();
    }
    encoder_.Add({.frames = frames_, .values = {&count, 1}, .time = time_});
  }

  std::map<int64_t, Node> nodes_;
  EventSorter entries_;
  bool has_frames_ = false;
  bool has_samples_ = false;
  Nanos time_ = 0;
  std::vector<uint32_t> frames_;
  ProfileEncoder encoder_{pb::ProfileData::BOOT};
};

}  // namespace

MaybeReader MakeCpuProfileReader(std::unique_ptr<JsonCursor> json, std::string key) {
  auto reader = std::make_unique<CpuProfileReader>();
  FP_RETURN_IF_ERROR(reader->Read(*json, std::move(key)));
  return reader;
}

}  // namespace fleetprof
