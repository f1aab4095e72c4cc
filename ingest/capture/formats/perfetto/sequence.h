#pragma once

#include <absl/container/flat_hash_map.h>

#include "proto/foreign/perfetto.pb.h"

namespace fleetprof {

// What one writer of a Perfetto trace has said once, for its later packets.
class PerfettoSequence {
 public:
  enum class Texts : uint8_t { kCategories, kEventNames, kArgNames, kFunctions, kPaths, kLogTexts, kArgTexts };

  void Intern(const perfetto::Interned& interned) {
    const std::array lists = {&interned.categories(), &interned.event_names(), &interned.arg_names(),
                              &interned.functions(),  &interned.paths(),       &interned.log_texts(),
                              &interned.arg_texts()};
    for (size_t kind = 0; kind < lists.size(); ++kind) {
      for (const perfetto::Interned::Text& text : *lists[kind])
        Keep(texts_[{static_cast<Texts>(kind), text.iid()}], text.text(), text);
    }
    for (const perfetto::Interned::Mapping& mapping : interned.mappings()) {
      std::string path;
      for (const uint64_t iid : mapping.path_iids()) {
        const std::string_view part = Text(Texts::kPaths, iid);
        if (path.size() < kMaxPathBytes)
          path.append(part.starts_with('/') || part.starts_with('[') ? "" : "/").append(part);
      }
      bytes_ += path.size();
      Keep(paths[mapping.iid()], path, mapping);
    }
    for (const perfetto::Interned::Frame& frame : interned.frames()) Keep(frames[frame.iid()], frame, frame);
    for (const perfetto::Interned::Stack& stack : interned.stacks()) Keep(stacks[stack.iid()], stack, stack);
  }

  // Empty if it is not defined.
  std::string_view Text(Texts kind, uint64_t iid) const {
    const auto found = texts_.find({kind, iid});
    return found == texts_.end() ? std::string_view() : found->second;
  }
  size_t bytes() const { return bytes_; }

  // False from a loss of packets until the writer starts afresh.
  bool is_whole = false;
  perfetto::Defaults defaults;
  // Old writers name their thread once, and count time from that.
  perfetto::Track::Thread thread;
  // By the uuid of an incremental counter; and by CPU, for the timebase of stack samples.
  absl::flat_hash_map<uint64_t, int64_t> counter_totals;
  absl::flat_hash_map<uint32_t, int64_t> timebase_totals;
  absl::flat_hash_map<uint64_t, std::string> paths;
  absl::flat_hash_map<uint64_t, perfetto::Interned::Frame> frames;
  absl::flat_hash_map<uint64_t, perfetto::Interned::Stack> stacks;

 private:
  static constexpr size_t kMaxPathBytes = 4096;
  static constexpr size_t kEntryBytes = 96;

  template <typename Value>
  void Keep(Value& place, const Value& value, const google::protobuf::MessageLite& sent) {
    place = value;
    bytes_ += kEntryBytes + (2 * sent.ByteSizeLong());
  }

  absl::flat_hash_map<std::pair<Texts, uint64_t>, std::string> texts_;
  size_t bytes_ = sizeof(PerfettoSequence);
};

}  // namespace fleetprof
