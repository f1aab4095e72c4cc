#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof {

// MindSpore numbers its data types from a base, which its lines do not state: 27 up to 0.5, and 30 from 0.6. This tells
// the base from the numbers that a job uses.
class AscendTypeNumbers {
 public:
  static constexpr uint32_t kUnknownBase = 0;

  // Notes those of graph lines. A number that the end of the text may have cut is left out.
  void Scan(std::string_view text);
  uint32_t InferBase() const;

 private:
  bool HasAny(int first, int last) const;

  uint64_t seen_ = 0;
};

}  // namespace fleetprof
