#pragma once

#include <absl/container/flat_hash_map.h>
#include <xxhash.h>

#include <string>
#include <string_view>

#include "base/text.h"

namespace fleetprof {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return XXH3_64bits(text.data(), text.size()); }
};

struct TextEqual {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const { return SameText(a, b); }
};

// Looked up by std::string_view without a copy, which Debian's Abseil does not offer by itself.
template <typename Value>
using TextMap = absl::flat_hash_map<std::string, Value, TextHash, TextEqual>;

}  // namespace fleetprof
