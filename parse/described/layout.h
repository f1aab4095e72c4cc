// Messages that have no table of their own are read by a description of their fields, and shown as JSON.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/json_writer.h"

namespace fleetprof {

struct FieldLayout {
  enum class Type : uint8_t { kInt, kText, kBytes, kDouble, kMessage };

  uint32_t number = 0;
  std::string_view name;
  Type type = Type::kInt;
  bool repeated = false;
  // Of a message, in order of number.
  std::vector<FieldLayout> fields;

  // Null if the message has no such field.
  const FieldLayout* Find(uint32_t field) const;
};

// A description is words between spaces, one for each field, which must outlive the result:
//   name      an integer of any width       name$   text       name#   bytes       name%   a double
//   name( ... )   a message                 *name   repeated   7=name  numbered 7, and not one more than the last
FieldLayout ParseLayout(std::string_view description);

// Writes an object. A number or text that is absent is 0 or empty, as protobuf has it; unsigned numbers keep their 64
// bits; bytes are hex; and a field that the layout lacks appears as field_N. Runs below ReadWire.
void WriteDescribed(const FieldLayout& layout, std::string_view message, JsonWriter& json);

}  // namespace fleetprof
