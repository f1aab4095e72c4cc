#include "proto/ascend_types.h"

#include "base/text.h"

namespace fleetprof {

void AscendTypeNumbers::Scan(std::string_view text) {
  constexpr std::string_view kKey = "put_data_type:";
  for (size_t found = text.find(kKey); found != std::string_view::npos; found = text.find(kKey)) {
    text.remove_prefix(found + kKey.size());
    const size_t end = text.find_first_not_of("0123456789");
    const int64_t number = end == std::string_view::npos ? -1 : ParseInt(text.substr(0, end)).value_or(-1);
    if (number >= 0 && number < 64) seen_ |= uint64_t{1} << number;
  }
}

bool AscendTypeNumbers::HasAny(int first, int last) const {
  return (seen_ >> first & ((uint64_t{1} << (last - first + 1)) - 1)) != 0;
}

uint32_t AscendTypeNumbers::InferBase() const {
  // Each of these ranges has types under one base alone. FLOAT16 and FLOAT32 are 39 and 40, or 42 and 43.
  const bool only_early = HasAny(27, 29);
  const bool only_late = HasAny(42, 47);
  if (only_early != only_late) return only_early ? 27 : 30;
  // Otherwise it would be a network of UINT32 and UINT64 without one float. But 33 and 38 are no tensor's type
  // under 27.
  return !only_early && HasAny(39, 40) && !HasAny(33, 33) && !HasAny(38, 38) ? 27 : kUnknownBase;
}

}  // namespace fleetprof
