// Writes protobuf by field number, for the messages that have no generated class here.
#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <string>

namespace fleetprof {

inline std::string Serialised(const google::protobuf::UnknownFieldSet& fields) {
  std::string bytes;
  fields.SerializeToString(&bytes);
  return bytes;
}

inline std::string Num(int field, int64_t value) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddVarint(field, value);
  return Serialised(fields);
}

// Text, or a message.
inline std::string Sub(int field, const std::string& bytes) {
  google::protobuf::UnknownFieldSet fields;
  fields.AddLengthDelimited(field, bytes);
  return Serialised(fields);
}

}  // namespace fleetprof
