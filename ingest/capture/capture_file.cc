#include "ingest/capture/capture_file.h"

#include <array>

#include "base/text.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/unpack.h"
#include "proto/envelope.h"

namespace fleetprof {
namespace {

std::string ExplainForeign(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kKnown = {{
      {"SQLite format 3", "a SQLite database; give the capture that it was made from"},
      {"\x17\x08\x44tracing", "trace-cmd's own file; give the text of `trace-cmd report -N -t`"},
      {"\x49\xDF", "a raw hitrace file; record with hitrace --text, or with hiprofiler_cmd"},
      {"\177ELF", "a program"},
      {"\3757zXZ", "packed with xz; unpack it first"},
      {"BZh", "packed with bzip2; unpack it first"},
      {"{", "JSON"},
  }};
  if (start.empty()) return "the file is empty";
  for (const auto& [magic, what] : kKnown) {
    if (start.starts_with(magic))
      return fmt::format("not an .htrace capture, a text trace or a profile: it is {}", what);
  }
  return fmt::format("not an .htrace capture, a text trace or a profile: it starts with \"{}\"",
                     Printable(start.substr(0, 16)));
}

struct Format {
  MaybeReader (*make)(Lookahead&, const ReadOptions&);
  bool keeps_order;
};
#define FP_LIST_FORMAT(Make, keeps_order) Format{Make, keeps_order},
constexpr std::array kFormats = {FP_FOR_EACH_FORMAT(FP_LIST_FORMAT)};

}  // namespace

absl::StatusOr<std::unique_ptr<CaptureFile>> CaptureFile::Open(std::unique_ptr<ByteSource> source,
                                                               const ReadOptions& options) {
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Lookahead> input, Unpack(std::move(source)));
  std::unique_ptr<CaptureFile> file(new CaptureFile(std::move(input)));
  FP_RETURN_IF_ERROR(file->ChooseReader(options));
  return file;
}

absl::Status CaptureFile::ChooseReader(const ReadOptions& options) {
  marker_->Add(input_->Buffered());
  input_->Observe([this](std::string_view bytes) {
    if (marker_) marker_->Add(bytes);
  });
  for (const Format& format : kFormats) {
    MaybeReader made = format.make(*input_, options);
    // A cut archive is the cause of what a format then lacks.
    if (!made.ok()) {
      return input_->status().ok()
                 ? made.status()
                 : absl::Status(absl::IsDataLoss(input_->status()) ? made.status().code() : input_->status().code(),
                                fmt::format("{}; {}", MessageOf(input_->status()), MessageOf(made.status())));
    }
    reader_ = *std::move(made);
    if (reader_ && format.keeps_order) marker_.reset();
    if (reader_) return absl::OkStatus();
  }
  FP_RETURN_IF_ERROR(input_->status());
  return absl::InvalidArgumentError(ExplainForeign(input_->Buffered()));
}

absl::StatusOr<std::optional<SegmentView>> CaptureFile::Next() {
  const std::optional<SegmentView> segment = reader_->Next();
  const absl::Status& input = input_->status();
  if (!input.ok() && !absl::IsDataLoss(input)) return input;
  FP_RETURN_IF_ERROR(reader_->status());
  if (!segment && marker_) {
    marker_.reset();
    WrapPayload(kContentPlugin, marks_.SerializeAsString(), marks_segment_);
    return SegmentView{.data = marks_segment_, .offset = position()};
  }
  if (segment || input.ok() || !early_end_.empty()) return segment;
  early_end_ = MessageOf(input);
  return SegmentView{.offset = position(), .damage = early_end_};
}

}  // namespace fleetprof
