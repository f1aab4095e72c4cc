#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/app_names.h"

namespace fleetprof::ascend {

enum class LineState : uint8_t { kWhole, kUnterminated, kCut, kHeadless };

// Makes lines of one stream's chunks, wherever they were cut. Each method calls emit(text, state) for the lines it
// ends.
class LineJoiner {
 public:
  template <typename Emit>
  void Add(std::string_view data, Emit emit) {
    while (!data.empty()) {
      const size_t end = data.substr(0, kMaxDescriptorLineBytes - held_.size() + 1).find('\n');
      const std::string_view piece = data.substr(0, std::min(end, kMaxDescriptorLineBytes - held_.size()));
      held_ += piece;
      data.remove_prefix(piece.size() + (end == std::string_view::npos ? 0 : 1));
      if (end != std::string_view::npos) {
        End(LineState::kWhole, emit);
      } else if (!data.empty()) {
        Break(/*next_starts_line=*/false, emit);
      }
    }
  }

  // Bytes are missing here.
  template <typename Emit>
  void Break(bool next_starts_line, Emit emit) {
    if (!held_.empty()) End(LineState::kCut, emit);
    has_head_ = next_starts_line;
  }

  template <typename Emit>
  void Finish(Emit emit) {
    if (!held_.empty()) End(LineState::kUnterminated, emit);
  }

  size_t memory_bytes() const { return held_.capacity(); }

 private:
  template <typename Emit>
  void End(LineState state, Emit emit) {
    std::string_view text = held_;
    if (text.ends_with('\r')) text.remove_suffix(1);
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    emit(text, has_head_ ? state : LineState::kHeadless);
    held_.clear();
    has_head_ = true;
  }

  std::string held_;
  bool has_head_ = true;
};

}  // namespace fleetprof::ascend
