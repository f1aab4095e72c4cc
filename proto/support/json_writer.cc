#include "proto/support/json_writer.h"

#include <cmath>

#include "proto/support/text.h"

namespace fleetprof {

JsonWriter& JsonWriter::Literal(std::string_view text) {
  if (needs_comma_) out_ += ',';
  out_ += text;
  needs_comma_ = true;
  return *this;
}

void JsonWriter::Open(char bracket) {
  Literal({&bracket, 1});
  needs_comma_ = false;
}

JsonWriter& JsonWriter::Close(char bracket) {
  out_ += bracket;
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view name) {
  Text(name);
  out_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Text(std::string_view text) {
  Literal("\"");
  const bool is_ascii = IsAscii(text);
  const std::string mended = is_ascii ? "" : ValidUtf8(text);
  for (const char c : is_ascii ? text : mended) {
    if (c == '"' || c == '\\') out_ += '\\';
    const auto byte = static_cast<uint8_t>(c);
    // Terminals obey the C1 controls too.
    const bool is_c1 = byte >= 0x80 && byte < 0xA0 && out_.back() == '\xC2';
    if (is_c1) out_.pop_back();
    if (byte < 0x20 || byte == 0x7F || is_c1) {
      out_ += fmt::format("\\u{:04x}", byte);
    } else {
      out_ += c;
    }
  }
  out_ += '"';
  return *this;
}

JsonWriter& JsonWriter::Real(double value) {
  if (!std::isfinite(value)) return Null();
  const std::string text = fmt::format("{}", value);
  // So that readers see a real, and not an integer.
  return Literal(text.find_first_of(".e") == std::string::npos ? text + ".0" : text);
}

}  // namespace fleetprof
