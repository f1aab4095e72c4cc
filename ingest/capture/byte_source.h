#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace fleetprof {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads at least one byte, or returns 0 at the end. kDataLoss means that the bytes so far are good and the rest is
  // not to be had, as in a cut archive; any other failure means that the input cannot be used.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
};

class BytesInMemory final : public ByteSource {
 public:
  explicit BytesInMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = bytes_.copy(buffer.data(), buffer.size(), next_);
    next_ += size;
    return size;
  }

 private:
  const std::string bytes_;
  size_t next_ = 0;
};

// Lets a reader look ahead in a source, so that its results never depend on the sizes of the reads.
class Lookahead {
 public:
  explicit Lookahead(std::unique_ptr<ByteSource> source) : source_(std::move(source)) {}

  // The next `size` bytes, or fewer if the source ends or fails first. Valid until the next Peek.
  std::string_view Peek(size_t size) {
    if (end_ - begin_ < size) Fill(size);
    return Buffered().substr(0, size);
  }
  // What can be had without another read.
  std::string_view Buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  // The bytes must be buffered. They stay valid until the next Peek.
  std::string_view Take(size_t size) {
    FP_CHECK(size <= end_ - begin_);
    begin_ += size;
    position_ += size;
    return {buffer_.get() + begin_ - size, size};
  }
  // Whatever one read gives; empty at the end.
  std::string_view PeekSome() {
    Peek(1);
    return Buffered();
  }

  // False if the source ends first.
  bool Skip(uint64_t size) {
    while (size != 0 && !PeekSome().empty()) size -= Take(std::min<uint64_t>(size, end_ - begin_)).size();
    return size == 0;
  }

  // From now on, `observe` is shown each byte that is read. It may be null.
  void Observe(std::function<void(std::string_view)> observe) { observe_ = std::move(observe); }

  uint64_t position() const { return position_; }
  // Why the source ended early, if it did.
  const absl::Status& status() const { return status_; }

 private:
  void Fill(size_t size);

  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t position_ = 0;
  bool ended_ = false;
  absl::Status status_;
  std::function<void(std::string_view)> observe_;
};

}  // namespace fleetprof
