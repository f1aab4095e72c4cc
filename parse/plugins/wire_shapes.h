// Shapes that recur in hiprofiler's messages. Like Wire, they throw on malformed input.
#pragma once

#include "base/time.h"
#include "base/wire.h"

namespace fleetprof {

// Visits each value of one repeated message field, and skips the other fields.
template <typename Visit>
void ForEachMessage(std::string_view bytes, uint32_t field, Visit visit) {
  for (Wire wire(bytes); wire.Next();) {
    if (wire.field() == field) {
      visit(wire.Message());
    } else {
      wire.Skip();
    }
  }
}

// Reads fields 1 to N of a message, all of them varints. Absent ones are 0.
template <size_t N>
std::array<int64_t, N> ReadInts(Wire wire) {
  std::array<int64_t, N> values{};
  for (uint32_t i = 0; i < N; ++i) {
    if (wire.NextIsInt(i + 1)) values[i] = wire.Int();
  }
  while (wire.Next()) {
    if (wire.field() <= N) {
      values[wire.field() - 1] = wire.Int();
    } else {
      wire.Skip();
    }
  }
  return values;
}

inline Nanos ReadTimespec(Wire wire) {
  const auto [seconds, nanos] = ReadInts<2>(wire);
  return FromTimespec(seconds, nanos);
}

// A message of one number and one text, at the given fields.
struct NamedNumber {
  int64_t number = 0;
  std::string_view name;
};
inline NamedNumber ReadNamedNumber(Wire wire, uint32_t number_field = 1, uint32_t name_field = 2) {
  NamedNumber named;
  while (wire.Next()) {
    if (wire.field() == number_field) {
      named.number = wire.Int();
    } else if (wire.field() == name_field) {
      named.name = wire.Bytes();
    } else {
      wire.Skip();
    }
  }
  return named;
}

}  // namespace fleetprof
