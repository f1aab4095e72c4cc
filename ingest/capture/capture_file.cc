#include "ingest/capture/capture_file.h"

#include <array>

#include "base/text.h"
#include "ingest/capture/section_header.h"
#include "ingest/capture/unpack.h"
#include "ingest/capture/wrapped_trace.h"

namespace fleetprof {
namespace {

std::string ExplainForeign(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kKnown = {{
      {"SQLite format 3", "a SQLite database; give the capture that it was made from"},
      {"PERFILE2", "a perf.data file; fold its stacks first"},
      {"\x49\xDF", "a raw hitrace file; record with hitrace --text, or with hiprofiler_cmd"},
      {"\177ELF", "a program"},
      {"\3757zXZ", "packed with xz; unpack it first"},
      {"BZh", "packed with bzip2; unpack it first"},
      {"{", "JSON"},
  }};
  if (start.empty()) return "the file is empty";
  if (start.starts_with(SectionHeader::kMagic)) {
    return fmt::format("the capture ends at byte {}, inside its {}-byte header", start.size(), SectionHeader::kSize);
  }
  for (const auto& [magic, what] : kKnown) {
    if (start.starts_with(magic))
      return fmt::format("not an .htrace capture, a text trace or a profile: it is {}", what);
  }
  return fmt::format("not an .htrace capture, a text trace or a profile: it starts with \"{}\"",
                     Printable(start.substr(0, 16)));
}

// Null if none knows the content.
absl::StatusOr<std::unique_ptr<SegmentReader>> ChooseReader(Lookahead& input, bool growing) {
  if (input.Peek(SectionHeader::kMagic.size()) == SectionHeader::kMagic)
    return SectionHeader::Parse(input.Peek(SectionHeader::kSize)) ? MakeHtraceReader(input, growing) : nullptr;
  if (auto wrapped = MakeSystemTraceReader(input); !wrapped.ok() || *wrapped) return wrapped;
  if (std::unique_ptr<SegmentReader> text = MakeTextReader(input, growing)) return text;
  absl::StatusOr<std::unique_ptr<SegmentReader>> folded = MakeFoldedReader(input, growing);
  return folded.ok() && *folded == nullptr ? MakePprofReader(input) : std::move(folded);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CaptureFile>> CaptureFile::Open(std::unique_ptr<ByteSource> source, bool growing) {
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Lookahead> input, Unpack(std::move(source)));
  FP_ASSIGN_OR_RETURN(std::unique_ptr<SegmentReader> reader, ChooseReader(*input, growing));
  if (reader) return std::unique_ptr<CaptureFile>(new CaptureFile(std::move(input), std::move(reader)));
  FP_RETURN_IF_ERROR(input->status());
  return absl::InvalidArgumentError(ExplainForeign(input->Buffered()));
}

absl::StatusOr<std::optional<SegmentView>> CaptureFile::Next() {
  const std::optional<SegmentView> segment = reader_->Next();
  const absl::Status& input = input_->status();
  if (!input.ok() && !absl::IsDataLoss(input)) return input;
  if (segment || input.ok() || !early_end_.empty()) return segment;
  early_end_ = MessageOf(input);
  return SegmentView{.offset = position(), .damage = early_end_};
}

}  // namespace fleetprof
