// Reads protobuf in place.
#pragma once

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>

#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/status.h"

namespace fleetprof {

// Reads what protozero's pbf_reader reads, and throws what it throws, which keeps the hot loops free of error paths:
// use it only below ReadWire. Unlike that, it checks each value's wire type, and no call takes its address, so it stays
// in registers. Results point into the input.
class Wire {
 public:
  explicit Wire(std::string_view bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[gnu::always_inline]] bool Next() {
    if (next_ == end_) return false;
    key_ = static_cast<uint8_t>(*next_);
    if (key_ - 8 < 120) [[likely]] {
      ++next_;
      return true;
    }
    key_ = static_cast<uint32_t>(Varint());
    // Protobuf reserves the numbers from 19,000 to 19,999.
    if (field() - 1 >= 18'999 && field() < 20'000) Throw<protozero::invalid_tag_exception>();
    return true;
  }
  // These go on only if the next field is that one, with that type. Asking for the usual fields in their usual order,
  // before a loop over Next takes the rest, is much quicker than that loop alone.
  [[gnu::always_inline]] bool NextIsInt(uint32_t field) { return NextIs((field << 3) | kVarint); }
  [[gnu::always_inline]] bool NextIsBytes(uint32_t field) { return NextIs((field << 3) | kBytes); }
  uint32_t field() const { return key_ >> 3; }
  bool is_varint() const { return type() == kVarint; }
  bool is_bytes() const { return type() == kBytes; }
  bool is_fixed64() const { return type() == kFixed64; }

  // Any varint; unsigned values keep their bits.
  [[gnu::always_inline]] int64_t Int() {
    Expect(is_varint());
    return static_cast<int64_t>(Varint());
  }
  [[gnu::always_inline]] int32_t Int32() { return static_cast<int32_t>(Int()); }
  [[gnu::always_inline]] uint32_t Uint32() { return static_cast<uint32_t>(Int()); }
  double Double() {
    Expect(is_fixed64());
    return std::bit_cast<double>(Fixed());
  }
  [[gnu::always_inline]] std::string_view Bytes() {
    Expect(is_bytes());
    return Take(static_cast<uint32_t>(Varint()));
  }
  // The bits of a value of 32 or 64.
  int64_t Fixed() {
    Expect(is_fixed64() || type() == kFixed32);
    const std::string_view bytes = Take(is_fixed64() ? 8 : 4);
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.size(); ++i) bits |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
    return static_cast<int64_t>(bits);
  }
  [[gnu::always_inline]] Wire Message() { return Wire(Bytes()); }
  [[gnu::always_inline]] void Skip() {
    if (!is_varint() && !is_bytes()) {
      Expect(is_fixed64() || type() == kFixed32);
      Take(is_fixed64() ? 8 : 4);
    } else if (const uint64_t value = Varint(); is_bytes()) {
      Take(static_cast<uint32_t>(value));
    }
  }
  // What has not been read.
  std::string_view rest() const { return {next_, end_}; }

  // Visits the values of a repeated varint field, packed or not.
  template <typename Visit>
  void Ints(Visit visit) {
    if (is_varint()) return visit(Int());
    for (Wire packed = Message(); !packed.rest().empty();) visit(static_cast<int64_t>(packed.Varint()));
  }

  // For a decoder to throw too. The reason must be a literal.
  class Malformed : public protozero::exception {
   public:
    explicit Malformed(const char* reason) : reason_(reason) {}
    const char* what() const noexcept override { return reason_; }

   private:
    const char* reason_;
  };

 private:
  enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  template <typename Exception, typename... Arguments>
  [[noreturn, gnu::cold, gnu::noinline]] static void Throw(Arguments... arguments) {
    throw Exception(arguments...);
  }
  [[noreturn, gnu::cold, gnu::noinline]] static void RefuseType(uint32_t type) {
    if (type > kBytes && type != kFixed32) Throw<protozero::unknown_pbf_wire_type_exception>();
    Throw<Malformed>("a field has the wrong wire type");
  }
  [[gnu::always_inline]] void Expect(bool right_type) const {
    if (!right_type) RefuseType(type());
  }
  uint32_t type() const { return key_ & 7; }

  // For a field below 2,048.
  [[gnu::always_inline]] bool NextIs(uint32_t key) {
    const int size = key < 128 ? 1 : 2;
    if (end_ - next_ < size || next_[0] != static_cast<char>(size == 1 ? key : key | 128)) return false;
    if (size == 2 && next_[1] != static_cast<char>(key >> 7)) return false;
    next_ += size;
    key_ = key;
    return true;
  }

  [[gnu::always_inline]] std::string_view Take(size_t size) {
    if (size > static_cast<size_t>(end_ - next_)) Throw<protozero::end_of_buffer_exception>();
    return {std::exchange(next_, next_ + size), size};
  }

  [[gnu::always_inline]] uint64_t Varint() {
    if (next_ == end_) Throw<protozero::end_of_buffer_exception>();
    const uint64_t first = static_cast<uint8_t>(*next_++);
    if (first < 128) [[likely]] {
      return first;
    }
    if (next_ == end_) Throw<protozero::end_of_buffer_exception>();
    const uint64_t second = static_cast<uint8_t>(*next_++);
    const uint64_t low = (first - 128) + (second << 7);
    if (second < 128) return low;
    const auto [high, next] = RestOfVarint(next_, end_);
    next_ = next;
    return (low & 0x3FFF) | (high << 14);
  }

  // From the third byte on.
  [[gnu::noinline]] static std::pair<uint64_t, const char*> RestOfVarint(const char* next, const char* end) {
    constexpr int kMostBytes = 8;
    uint64_t value = 0;
#pragma GCC unroll 8
    for (int i = 0; i < kMostBytes; ++i) {
      if (end - next == i) Throw<protozero::end_of_buffer_exception>();
      const uint64_t byte = static_cast<uint8_t>(next[i]);
      value |= (byte & 127) << (7 * i);
      if (byte < 128) return {value, next + i + 1};
    }
    Throw<protozero::varint_too_long_exception>();
  }

  const char* next_;
  const char* end_;
  uint32_t key_ = 0;
};

// Runs code that uses Wire, and turns malformed input into a failure.
template <typename Read>
absl::Status ReadWire(Read read) {
  try {
    read();
    return absl::OkStatus();
  } catch (const protozero::end_of_buffer_exception&) {
    return absl::InvalidArgumentError("a field runs past the end of its message");
  } catch (const Wire::Malformed& error) {
    return absl::InvalidArgumentError(error.what());
  } catch (const protozero::exception&) {
    return absl::InvalidArgumentError("the bytes are not protobuf");
  }
}

}  // namespace fleetprof
