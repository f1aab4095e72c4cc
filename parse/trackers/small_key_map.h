#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

namespace fleetprof {

// For keys that are nearly always small, such as a CPU's number, and then need no hash. References last until the next
// lookup.
template <typename Value>
class SmallKeyMap {
 public:
  Value& operator[](uint64_t key) {
    if (key < small_.size()) [[likely]] {
      return small_[key];
    }
    return Other(key);
  }

  void clear() { *this = {}; }

 private:
  [[gnu::noinline]] Value& Other(uint64_t key) {
    constexpr uint64_t kSmallKeys = 1024;
    if (key >= kSmallKeys) return large_[key];
    small_.resize(key + 1);
    return small_[key];
  }

  std::vector<Value> small_;
  absl::flat_hash_map<uint64_t, Value> large_;
};

}  // namespace fleetprof
