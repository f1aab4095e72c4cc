#include "base/json_writer.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <cmath>

#include "base/text.h"

namespace fleetprof {

struct JsonWriter::State {
  rapidjson::StringBuffer text;
  rapidjson::Writer<rapidjson::StringBuffer> writer{text};
};

JsonWriter::JsonWriter() : state_(std::make_unique<State>()) {}
JsonWriter::JsonWriter(JsonWriter&&) noexcept = default;
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::Literal(std::string_view text) {
  // The type matters only to a key.
  state_->writer.RawValue(text.data(), text.size(), rapidjson::kStringType);
  return *this;
}

void JsonWriter::Open(char bracket) { bracket == '{' ? state_->writer.StartObject() : state_->writer.StartArray(); }

JsonWriter& JsonWriter::Close(char bracket) {
  bracket == '}' ? state_->writer.EndObject() : state_->writer.EndArray();
  return *this;
}

JsonWriter& JsonWriter::Text(std::string_view text) {
  if (IsAscii(text)) {
    state_->writer.String(text.empty() ? "" : text.data(), text.size());
    return *this;
  }
  const std::string valid = ValidUtf8(text);
  // Terminals obey the C1 controls, which start with this byte, and which JSON need not escape.
  if (valid.find('\xC2') == std::string::npos) {
    state_->writer.String(valid.data(), valid.size());
    return *this;
  }
  rapidjson::StringBuffer ascii;
  rapidjson::Writer<rapidjson::StringBuffer, rapidjson::UTF8<>, rapidjson::ASCII<>>(ascii).String(valid.data(),
                                                                                                  valid.size());
  return Literal({ascii.GetString(), ascii.GetSize()});
}

JsonWriter& JsonWriter::Real(double value) {
  if (!std::isfinite(value)) return Null();
  const std::string text = fmt::format("{}", value);
  // So that readers see a real, and not an integer.
  return Literal(text.find_first_of(".e") == std::string::npos ? text + ".0" : text);
}

std::string_view JsonWriter::text() const { return {state_->text.GetString(), state_->text.GetSize()}; }

void JsonWriter::NextDocument() { state_->writer.Reset(state_->text); }

void JsonWriter::Clear() {
  state_->text.Clear();
  NextDocument();
}

}  // namespace fleetprof
