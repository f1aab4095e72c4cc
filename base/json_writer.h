#pragma once

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/time.h"

namespace fleetprof {

// RapidJSON's writer, for our values: times keep their nanoseconds, and text may be any bytes, of which what is not
// UTF-8 becomes U+FFFD. For one thread.
class JsonWriter {
 public:
  JsonWriter();
  JsonWriter(JsonWriter&&) noexcept;
  ~JsonWriter();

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

  JsonWriter& Key(std::string_view name) { return Text(name); }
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

  std::string Take() const { return fmt::format("{}\n", text()); }
  std::string_view text() const;
  // Lets another value follow, with nothing in between.
  void NextDocument();
  // Keeps the memory.
  void Clear();

 private:
  JsonWriter& Literal(std::string_view text);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fleetprof
