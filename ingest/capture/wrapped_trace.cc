#include "ingest/capture/wrapped_trace.h"

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "ingest/capture/lines.h"
#include "ingest/capture/unpack.h"

namespace fleetprof {
namespace {

class BytesInMemory final : public ByteSource {
 public:
  explicit BytesInMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = bytes_.copy(buffer.data(), buffer.size(), next_);
    next_ += size;
    return size;
  }

 private:
  const std::string bytes_;
  size_t next_ = 0;
};

// Owns what its inner reader reads. The offsets in that mean nothing in the file, so all are 0.
class UnwrappedReader final : public SegmentReader {
 public:
  UnwrappedReader(std::unique_ptr<Lookahead> input, std::unique_ptr<SegmentReader> inner, std::string_view left_out)
      : input_(std::move(input)), inner_(std::move(inner)), left_out_(left_out) {}

  std::optional<SegmentView> Next() override {
    std::optional<SegmentView> segment = inner_->Next();
    if (segment) segment->offset = 0;
    if (segment || std::exchange(has_ended_, true)) return segment;
    if (!input_->status().ok()) left_out_ = "the trace that it wraps is cut or damaged";
    return left_out_.empty() ? std::nullopt : std::optional(SegmentView{.damage = left_out_});
  }

 private:
  const std::unique_ptr<Lookahead> input_;
  const std::unique_ptr<SegmentReader> inner_;
  std::string_view left_out_;
  bool has_ended_ = false;
};

bool StartsAsJsonObject(Lookahead& input) {
  constexpr size_t kLookedAt = 256;
  const size_t start = TextLayout::Of(input, 0).start;
  // A pipe may have no more for long, and a trace's first line is shorter.
  const std::string_view text = Trim(input.PeekSome().substr(start, kLookedAt));
  return text.starts_with('{') && Trim(text.substr(1)).starts_with('"');
}

}  // namespace

absl::StatusOr<std::unique_ptr<SegmentReader>> MakeSystemTraceReader(Lookahead& input) {
  if (!StartsAsJsonObject(input)) return nullptr;
  for (size_t wanted = size_t{1} << 20; input.Peek(wanted + 1).size() > wanted; wanted *= 2) {
    if (wanted == kMaxWrappedBytes) return absl::InvalidArgumentError("it is JSON, and over the limit of 256 MiB");
  }
  std::string key;
  std::string text;
  bool has_own_events = false;
  using Event = nlohmann::json::parse_event_t;
  const auto look = [&](int depth, Event event, nlohmann::json& value) {
    if (depth == 1 && event == Event::key) key = value;
    if (depth == 1 && key == "systemTraceEvents" && event == Event::value && value.is_string())
      text = std::move(value.get_ref<std::string&>());
    has_own_events |= depth == 2 && key == "traceEvents" && event == Event::object_start;
    return depth == 0 || (depth == 1 && event != Event::value);
  };
  const bool is_whole = !nlohmann::json::parse(input.Buffered(), look, /*allow_exceptions=*/false).is_discarded();
  auto unwrapped = std::make_unique<Lookahead>(std::make_unique<BytesInMemory>(std::move(text)));
  std::unique_ptr<SegmentReader> inner = MakeTextReader(*unwrapped, /*growing=*/false, /*may_be_a_page=*/false);
  if (!inner) {
    return absl::InvalidArgumentError(
        "not an .htrace capture, a text trace or a profile: it is JSON without a whole trace in systemTraceEvents");
  }
  input.Take(input.Buffered().size());
  const char* left_out = has_own_events ? "its traceEvents are not read, only its systemTraceEvents" : "";
  return std::make_unique<UnwrappedReader>(std::move(unwrapped), std::move(inner),
                                           is_whole ? left_out : "the JSON is cut or damaged");
}

std::unique_ptr<SegmentReader> MakeEmbeddedTraceReader(std::string_view base64) {
  std::string packed;
  if (!absl::Base64Unescape(absl::string_view(base64.data(), base64.size()), &packed)) return nullptr;
  std::unique_ptr<Lookahead> input = Unpack(std::make_unique<BytesInMemory>(std::move(packed))).value_or(nullptr);
  if (!input) return nullptr;
  std::unique_ptr<SegmentReader> inner = StartsAsJsonObject(*input)
                                             ? MakeSystemTraceReader(*input).value_or(nullptr)
                                             : MakeTextReader(*input, /*growing=*/false, /*may_be_a_page=*/false);
  return inner ? std::make_unique<UnwrappedReader>(std::move(input), std::move(inner), "") : nullptr;
}

}  // namespace fleetprof
