#include "ingest/capture/formats/json/json_cursor.h"

#include <rapidjson/error/en.h>

#include "ingest/capture/formats/wrapped_trace.h"
#include "ingest/capture/lines.h"

namespace fleetprof {
namespace {

constexpr size_t kJsonPadding = 32;

struct TextHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TextHandler> {
  std::string text;

  bool String(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    text.assign(start, size);
    return true;
  }
};

struct ValueHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ValueHandler> {
  // The first holds the result.
  std::vector<JsonValue> open = {{.items = std::vector<JsonValue>()}};
  std::string key;

  bool Default() { return Add({}); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Int64(value); }
  bool Int64(int64_t value) { return Add({.number = static_cast<double>(value), .whole = value}); }
  bool Uint64(uint64_t value) {
    return value <= INT64_MAX ? Int64(static_cast<int64_t>(value)) : Double(static_cast<double>(value));
  }
  bool Double(double value) {
    const bool is_whole = std::abs(value) < 0x1p53 && value == std::floor(value);
    return is_whole ? Int64(static_cast<int64_t>(value)) : Add({.number = value});
  }
  bool String(const char* start, rapidjson::SizeType size, bool /*copy*/) { return Add({.text = {start, size}}); }
  bool Key(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    key.assign(start, size);
    return true;
  }
  bool StartObject() { return StartArray(); }
  bool EndObject(rapidjson::SizeType size) { return EndArray(size); }
  bool StartArray() {
    constexpr size_t kMaxDepth = 200;
    open.push_back({.items = std::vector<JsonValue>(), .key = std::exchange(key, {})});
    return open.size() <= kMaxDepth;
  }
  bool EndArray(rapidjson::SizeType /*size*/) {
    open[open.size() - 2].items->push_back(std::move(open.back()));
    open.pop_back();
    return true;
  }

  bool Add(JsonValue value) {
    value.key = std::exchange(key, {});
    open.back().items->push_back(std::move(value));
    return true;
  }
};

}  // namespace

const JsonValue& JsonValue::operator[](std::string_view name) const {
  static const JsonValue none;
  if (!items) return none;
  const auto found = std::ranges::find(*items, name, &JsonValue::key);
  return found == items->end() ? none : *found;
}

JsonCursor::JsonCursor(Lookahead& input) : input_(input) { input.Take(TextLayout::Of(input, 0).start); }

bool JsonCursor::Fail(std::string fault) {
  if (fault_.empty()) fault_ = std::move(fault);
  return false;
}

bool JsonCursor::ReadMore() {
  // As much again, so that a long value is tried only a few times.
  const std::string_view more = input_.Peek(std::max(end_ - next_, size_t{128} << 10));
  if (more.empty()) return false;
  buffer_.resize(end_);
  buffer_.erase(0, std::exchange(next_, 0)).append(input_.Take(more.size()));
  end_ = buffer_.size();
  buffer_.append(kJsonPadding, '\0');
  is_copied_ = false;
  return true;
}

char JsonCursor::Peek() {
  for (; fault_.empty() && (next_ < end_ || ReadMore()); ++next_) {
    const char c = buffer_[next_];
    if (c == '\0') Fail("the JSON has a zero byte");
    if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
  }
  return 0;
}

bool JsonCursor::Enter(char bracket) {
  if (Peek() != bracket) {
    Skip();
    return false;
  }
  ++next_;
  return true;
}

bool JsonCursor::NextBefore(char bracket) {
  if (Peek() == ',') ++next_;
  const char next = Peek();
  if (next == 0) return Fail("the JSON is cut");
  if (next == bracket) ++next_;
  return next != bracket;
}

bool JsonCursor::NextMember(std::string& key) {
  if (!NextBefore('}')) return false;
  if (Peek() != '"') return Fail("the JSON is damaged: a name is missing");
  key = ReadText();
  if (Peek() != ':') return Fail(Peek() == 0 ? "the JSON is cut" : "the JSON is damaged: a colon is missing");
  ++next_;
  return true;
}

JsonValue JsonCursor::ReadValue() {
  ValueHandler handler;
  const bool is_read = Parse(size_t{1} << 20, [&](rapidjson::StringStream& stream) {
    handler = {};
    return reader_.Parse<kFlags>(stream, handler);
  });
  return is_read ? std::move(handler.open.front().items->front()) : JsonValue();
}

std::string JsonCursor::ReadText() {
  TextHandler handler;
  if (Peek() == '"') {
    Parse(kMaxWrappedBytes, [&](rapidjson::StringStream& stream) { return reader_.Parse<kFlags>(stream, handler); });
  } else {
    Skip();
  }
  return std::move(handler.text);
}

void JsonCursor::Skip(int depth) {
  // Above it, arrays and objects may be of any size.
  constexpr int kWholeDepth = 4;
  const char first = Peek();
  if (first == '"') {
    ReadText();
  } else if (first == '[' && depth < kWholeDepth) {
    for (++next_; NextElement();) Skip(depth + 1);
  } else if (first == '{' && depth < kWholeDepth) {
    ++next_;
    for (std::string key; NextMember(key);) Skip(depth + 1);
  } else {
    rapidjson::BaseReaderHandler<> nobody;
    Parse(kMaxValueBytes, [&](rapidjson::StringStream& stream) {
      return reader_.Parse < kFlags | rapidjson::kParseIterativeFlag > (stream, nobody);
    });
  }
}

// PyTorch writes line breaks and Windows paths into its texts as they are.
void JsonCursor::EscapeRestOfText(size_t from) {
  std::string escaped;
  size_t at = from;
  for (; at < end_ && buffer_[at] != '"'; ++at) {
    const auto c = static_cast<unsigned char>(buffer_[at]);
    if (c == '\\' && at != from && (buffer_[at + 1] == '"' || buffer_[at + 1] == '\\')) escaped += buffer_[at++];
    if (c < ' ' || (c == '\\' && at == from)) {
      escaped += fmt::format("\\u{:04x}", c);
    } else {
      escaped += buffer_[at];
    }
  }
  buffer_.replace(from, at - from, escaped);
  end_ = buffer_.size() - kJsonPadding;
  is_copied_ = false;
}

bool JsonCursor::PrepareRetry(const rapidjson::ParseResult& result, size_t max_bytes, int tries) {
  constexpr int kMaxTries = 64;
  // The longest word or escape. A fault this near the end may only be the end.
  constexpr size_t kLongestToken = 12;
  const size_t at = result.IsError() ? next_ + result.Offset() : end_;
  if (end_ - std::min(at, end_) <= kLongestToken) {
    if (end_ - next_ > max_bytes) return Fail(fmt::format("a JSON value is over the limit of {} MiB", max_bytes >> 20));
    if (ReadMore()) return true;
  }
  if (at >= end_) return Fail("the JSON is cut");
  const bool is_in_text = result.Code() == rapidjson::kParseErrorStringEscapeInvalid ||
                          result.Code() == rapidjson::kParseErrorStringUnicodeEscapeInvalidHex ||
                          result.Code() == rapidjson::kParseErrorStringUnicodeSurrogateInvalid;
  if (is_in_text && tries < kMaxTries) {
    EscapeRestOfText(at);
    return true;
  }
  if (result.Code() == rapidjson::kParseErrorTermination) return Fail("the JSON is nested too deep");
  return Fail(fmt::format("the JSON is cut or damaged: {}", rapidjson::GetParseError_En(result.Code())));
}

void JsonCursor::Finish(SegmentQueue& out) {
  if (Peek() != 0) Fail("something follows the JSON");
  const uint64_t offset = position();
  const uint64_t read = input_.position();
  input_.Skip(UINT64_MAX);
  if (input_.position() > read)
    fault_ += fmt::format("; the {} bytes from there are not read", input_.position() - offset);
  if (has_failed()) out.AddDamage(fault_, offset, std::string_view(buffer_).substr(next_, end_ - next_));
  out.Reach(input_.position());
}

}  // namespace fleetprof
