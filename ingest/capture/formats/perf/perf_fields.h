#pragma once

#include "ingest/capture/section_header.h"

namespace fleetprof {

// Takes the fields of a record off its front. Past its end they are 0 or empty, and it is no longer whole.
class PerfFields {
 public:
  explicit PerfFields(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(uint64_t size) {
    is_whole_ &= size <= rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <typename Number>
  Number Take() {
    const std::string_view bytes = Bytes(sizeof(Number));
    return is_whole_ ? LoadNumber<Number>(bytes, 0) : Number{};
  }
  uint64_t Word() { return Take<uint64_t>(); }
  uint64_t WordIf(bool is_there) { return is_there ? Word() : 0; }
  std::string_view Words(uint64_t count) { return Bytes(std::min(count, uint64_t{UINT32_MAX}) * sizeof(uint64_t)); }
  // Up to a zero, and padded to whole words.
  std::string_view PaddedText() {
    const std::string_view text = rest_.substr(0, rest_.find('\0'));
    rest_.remove_prefix(std::min(rest_.size(), (text.size() + 8) / 8 * 8));
    return text;
  }
  // After its length.
  std::string_view CountedText() {
    const std::string_view text = Bytes(Take<uint32_t>());
    return text.substr(0, text.find('\0'));
  }

  std::string_view rest() const { return rest_; }
  bool is_whole() const { return is_whole_; }

 private:
  std::string_view rest_;
  bool is_whole_ = true;
};

}  // namespace fleetprof
