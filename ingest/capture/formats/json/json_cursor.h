#pragma once

#if defined(__x86_64__)
#define RAPIDJSON_SSE2
#endif
#include <rapidjson/reader.h>

#include "ingest/capture/convert/converting_reader.h"

namespace fleetprof {

// A small value. RapidJSON's own class for it does not compile with Clang 19.
struct JsonValue {
  // Each is set for a value of its type.
  std::optional<double> number;
  std::optional<int64_t> whole;
  std::string text;
  std::optional<std::vector<JsonValue>> items;
  // Of an object's member.
  std::string key;

  // Null if it has no such member.
  const JsonValue& operator[](std::string_view name) const;
};

// Walks through JSON of any size. It steps over the outer brackets and commas itself, and has RapidJSON read each value
// that is asked for. After the first fault it acts as at the end. The input must outlive it.
class JsonCursor {
 public:
  explicit JsonCursor(Lookahead& input);

  // The next character that is no space; 0 at the end.
  char Peek();
  // Goes into an array or an object. Any other value is skipped.
  bool Enter(char bracket);
  // These are false once it has left the array or object.
  bool NextElement() { return NextBefore(']'); }
  bool NextMember(std::string& key);
  // For an array that need not be closed.
  bool NextElementOrEnd() {
    if (Peek() == ',') ++next_;
    return Peek() != 0 && NextElement();
  }

  // For one of up to 1 MiB. Null after a fault.
  JsonValue ReadValue();
  // Empty for any other value.
  std::string ReadText();
  // `handler` is RapidJSON's, and is given numbers as text. Its texts last until the cursor is next used. Its
  // `Start(stream, original)` gets the stream, which is overwritten as it is read, and the same bytes as they were.
  template <typename Handler>
  [[gnu::flatten]] bool Read(Handler& handler) {
    return Parse(kMaxValueBytes, [&](rapidjson::StringStream& original) {
      if (!std::exchange(is_copied_, true)) copy_ = buffer_;
      rapidjson::InsituStringStream stream(copy_.data() + next_);
      handler.Start(stream, original.src_);
      const rapidjson::ParseResult result = reader_.Parse<kInPlaceFlags>(stream, handler);
      original.src_ += stream.Tell();
      return result;
    });
  }
  void Skip(int depth = 0);

  bool has_failed() const { return !fault_.empty(); }
  // Reads to the end of the input, and reports the fault or what follows the JSON as damage.
  void Finish(SegmentQueue& out);
  uint64_t position() const { return input_.position() - std::min<uint64_t>(input_.position(), end_ - next_); }

 private:
  static constexpr size_t kMaxValueBytes = size_t{16} << 20;
  // Python writes NaN and Infinity.
  static constexpr unsigned kFlags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNanAndInfFlag;
  static constexpr unsigned kInPlaceFlags =
      kFlags | rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag;

  template <typename Attempt>
  bool Parse(size_t max_bytes, Attempt attempt) {
    for (int tries = 0; Peek() != 0; ++tries) {
      rapidjson::StringStream stream(buffer_.data() + next_);
      const rapidjson::ParseResult result = attempt(stream);
      // A number may go on in the next read.
      const size_t stop = next_ + stream.Tell();
      if (!result.IsError() && (stop < end_ || std::isdigit(static_cast<unsigned char>(buffer_[stop - 1])) == 0)) {
        next_ = stop;
        return true;
      }
      if (!PrepareRetry(result, max_bytes, tries)) return false;
    }
    return Fail("the JSON is cut");
  }

  bool NextBefore(char bracket);
  bool ReadMore();
  bool PrepareRetry(const rapidjson::ParseResult& result, size_t max_bytes, int tries);
  void EscapeRestOfText(size_t from);
  bool Fail(std::string fault);

  Lookahead& input_;
  // Zeros follow `end_`, since RapidJSON reads 16 bytes at a time.
  std::string buffer_;
  // Parsing in place is faster, but a value that the buffer's end has cut must be parsed again.
  std::string copy_;
  bool is_copied_ = false;
  size_t next_ = 0;
  size_t end_ = 0;
  std::string fault_;
  rapidjson::Reader reader_;
};

}  // namespace fleetprof
