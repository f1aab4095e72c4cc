#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fleetprof::ftrace {

// What follows an event's name in a text trace: perhaps some bare words, then KEY=VALUE pairs. A value runs to the next
// key, since names may hold spaces.
class TextBody {
 public:
  struct Pair {
    std::string_view key;
    std::string_view value;
  };

  // `line` starts at the event's name.
  explicit TextBody(std::string_view line);

  std::string_view event() const { return event_; }
  std::string_view whole() const { return whole_; }
  std::string_view bare_words() const { return bare_words_; }
  std::optional<Pair> NextPair();

 private:
  std::string_view event_;
  std::string_view whole_;
  std::string_view bare_words_;
  std::string_view rest_;
};

// Decimal, or hex after 0x; all 64 bits.
std::optional<int64_t> ParseNumber(std::string_view text);

}  // namespace fleetprof::ftrace
