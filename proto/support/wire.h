// Reads protobuf in place.
#pragma once

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <string_view>

#include "proto/support/status.h"

namespace fleetprof {

// protozero, with each value's wire type checked, since it misreads a wrong one. Like protozero it throws on malformed
// input, which keeps the hot loops free of branches: use it only below ReadWire. Results point into the input.
class Wire {
 public:
  explicit Wire(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool Next() { return reader_.next(); }
  uint32_t field() const { return reader_.tag(); }
  bool is_varint() const { return reader_.wire_type() == protozero::pbf_wire_type::varint; }
  bool is_bytes() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }
  bool is_fixed64() const { return reader_.wire_type() == protozero::pbf_wire_type::fixed64; }

  // Any varint; unsigned values keep their bits.
  int64_t Int() {
    Expect(is_varint());
    return reader_.get_int64();
  }
  int32_t Int32() { return static_cast<int32_t>(Int()); }
  uint32_t Uint32() { return static_cast<uint32_t>(Int()); }
  double Double() {
    Expect(is_fixed64());
    return reader_.get_double();
  }
  std::string_view Bytes() {
    Expect(is_bytes());
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }
  // The bits of a value of 32 or 64.
  int64_t Fixed() {
    Expect(!is_varint() && !is_bytes());
    return is_fixed64() ? reader_.get_sfixed64() : reader_.get_fixed32();
  }
  Wire Message() { return Wire(Bytes()); }
  void Skip() { reader_.skip(); }

  // Visits the values of a repeated varint field, packed or not.
  template <typename Visit>
  void Ints(Visit visit) {
    if (is_varint()) return visit(Int());
    Expect(is_bytes());
    for (const int64_t value : reader_.get_packed_int64()) visit(value);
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
  static void Expect(bool right_type) {
    if (!right_type) [[unlikely]] {
      throw Malformed("a field has the wrong wire type");
    }
  }

  protozero::pbf_reader reader_;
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
