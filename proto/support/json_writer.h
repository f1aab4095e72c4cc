#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "proto/time.h"

namespace fleetprof {

// Writes JSON as it goes: results of millions of cells need no tree, and times keep their nanoseconds, which a library
// that holds numbers as doubles would round. Text may be any bytes; what is not UTF-8 becomes U+FFFD.
class JsonWriter {
 public:
  // `fill` writes the members or elements.
  template <typename Fill>
  JsonWriter& Object(Fill fill) {
    Open('{');
    fill();
    return Close('}');
  }
  template <typename Fill>
  JsonWriter& Array(Fill fill) {
    Open('[');
    fill();
    return Close(']');
  }
  // For where a callback cannot span an array.
  void Open(char bracket);
  JsonWriter& Close(char bracket);

  JsonWriter& Key(std::string_view name);
  JsonWriter& Text(std::string_view text);
  JsonWriter& Int(std::integral auto value) {
    std::array<char, 24> digits{};
    return Literal({digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr});
  }
  // Infinity and NaN become null.
  JsonWriter& Real(double value);
  JsonWriter& Bool(bool value) { return Literal(value ? "true" : "false"); }
  JsonWriter& Null() { return Literal("null"); }
  JsonWriter& Seconds(Nanos nanos) { return Literal(FormatSeconds(nanos)); }

  std::string Take() { return std::move(out_) + '\n'; }
  std::string_view text() const { return out_; }
  // Lets another value follow, with nothing in between.
  void NextDocument() { needs_comma_ = false; }
  // Keeps the memory.
  void Clear() {
    out_.clear();
    NextDocument();
  }

 private:
  JsonWriter& Literal(std::string_view text);

  std::string out_;
  bool needs_comma_ = false;
};

}  // namespace fleetprof
