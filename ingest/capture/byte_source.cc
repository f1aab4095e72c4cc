#include "ingest/capture/byte_source.h"

#include <algorithm>
#include <cstring>

namespace fleetprof {

void Lookahead::Fill(size_t size) {
  constexpr size_t kReadBytes = size_t{256} << 10;
  while (!ended_ && end_ - begin_ < size) {
    if (capacity_ - end_ < kReadBytes) {
      // Grows with what has arrived and not with `size`, which may be a damaged length.
      const size_t held = end_ - begin_;
      const size_t capacity = std::max(capacity_, 2 * (held + kReadBytes));
      auto larger = capacity > capacity_ ? std::make_unique_for_overwrite<char[]>(capacity) : nullptr;
      if (held != 0) std::memmove(larger ? larger.get() : buffer_.get(), buffer_.get() + begin_, held);
      if (larger) buffer_ = std::move(larger);
      capacity_ = capacity;
      begin_ = 0;
      end_ = held;
    }
    const absl::StatusOr<size_t> read = source_->Read({buffer_.get() + end_, kReadBytes});
    status_ = read.status();
    ended_ = read.value_or(0) == 0;
    if (observe_) observe_({buffer_.get() + end_, read.value_or(0)});
    end_ += read.value_or(0);
  }
}

}  // namespace fleetprof
