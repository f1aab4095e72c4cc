#include "ingest/capture/formats/wrapped_trace.h"

#include <absl/strings/escaping.h>

#include "ingest/capture/formats/formats.h"
#include "ingest/capture/unpack.h"

namespace fleetprof {
namespace {

// Owns what its inner reader reads. The offsets in that mean nothing in the file, so all are 0.
class UnwrappedReader final : public SegmentReader {
 public:
  UnwrappedReader(std::unique_ptr<Lookahead> input, std::unique_ptr<SegmentReader> inner)
      : input_(std::move(input)), inner_(std::move(inner)) {}

  std::optional<SegmentView> Next() override {
    std::optional<SegmentView> segment = inner_ ? inner_->Next() : std::nullopt;
    if (segment) segment->offset = 0;
    if (segment || std::exchange(has_ended_, true)) return segment;
    if (!inner_) return SegmentView{.damage = "the text that it wraps is no trace"};
    if (input_->status().ok() && inner_->status().ok()) return std::nullopt;
    return SegmentView{.damage = "the trace that it wraps could not be read to its end"};
  }

 private:
  const std::unique_ptr<Lookahead> input_;
  const std::unique_ptr<SegmentReader> inner_;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<SegmentReader> MakeReaderOfText(std::string text) {
  if (text.empty()) return nullptr;
  auto input = std::make_unique<Lookahead>(std::make_unique<BytesInMemory>(std::move(text)));
  std::unique_ptr<SegmentReader> inner = MakeInnerTextReader(*input);
  return std::make_unique<UnwrappedReader>(std::move(input), std::move(inner));
}

std::unique_ptr<SegmentReader> MakeEmbeddedTraceReader(std::string_view base64) {
  std::string packed;
  if (!absl::Base64Unescape(absl::string_view(base64.data(), base64.size()), &packed)) return nullptr;
  std::unique_ptr<Lookahead> input = Unpack(std::make_unique<BytesInMemory>(std::move(packed))).value_or(nullptr);
  if (!input) return nullptr;
  MaybeReader json = MakeJsonReader(*input, {});
  if (!json.ok()) return nullptr;
  std::unique_ptr<SegmentReader> inner = *json ? *std::move(json) : MakeInnerTextReader(*input);
  return inner ? std::make_unique<UnwrappedReader>(std::move(input), std::move(inner)) : nullptr;
}

}  // namespace fleetprof
