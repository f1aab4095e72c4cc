// Turns a pprof file into segments of ProfileData. Its samples may come before what they refer to, so it is read whole.
#include "ingest/capture/formats/formats.h"
#include "ingest/profile/pprof_file.h"
#include "proto/envelope.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr size_t kPprofSniffBytes = size_t{1} << 20;
constexpr size_t kMaxPprofBytes = size_t{256} << 20;

class PprofReader final : public SegmentReader {
 public:
  // `file` points into the buffer of `input`, which therefore is never asked for more.
  PprofReader(Lookahead& input, PprofFile file)
      : input_(input),
        file_(std::move(file)),
        encoder_(file_.time() > 0 ? pb::ProfileData::UNIX : pb::ProfileData::NONE) {
    for (const auto& [type, unit] : file_.value_types()) encoder_.AddValueType(type, unit, type);
    for (const auto& [key, value] : file_.settings()) encoder_.AddSetting(key, value);
    if (file_.duration() > 0) encoder_.SetEndTime(file_.time() > 0 ? SaturatingAdd(file_.time(), file_.duration()) : 0);
  }

  std::optional<SegmentView> Next() override {
    if (encoder_.is_scope_full()) encoder_.Restart(encoder_.scope() + 1);
    const uint64_t start = input_.position();
    while (input_.position() < file_.readable_bytes() && !encoder_.is_large()) {
      const PprofFile::Field field = PprofFile::ReadField(input_.Buffered()).value();
      const absl::Status added = field.number == PprofFile::kSampleField ? AddSample(field.bytes) : absl::OkStatus();
      if (!added.ok() && !encoder_.is_empty()) break;
      if (!added.ok()) return TakeDamage(field.size, MessageOf(Within("a sample cannot be read", added)));
      input_.Take(field.size);
    }
    // A profile of an idle program has no sample, and is a session all the same.
    if (!std::exchange(has_sent_, true) || !encoder_.is_empty()) {
      WrapPayload(kProfilePlugin, encoder_.TakeMessage(), segment_);
      return SegmentView{.data = segment_, .offset = start};
    }
    if (input_.Buffered().empty()) return std::nullopt;
    return TakeDamage(std::min(input_.Buffered().size(), kPprofSniffBytes), "the pprof profile is cut or damaged");
  }

 private:
  absl::Status AddSample(std::string_view bytes) {
    FP_RETURN_IF_ERROR(file_.ReadSample(bytes, sample_));
    frames_.clear();
    for (const ProfileFrame& frame : sample_.frames) frames_.push_back(encoder_.Frame(frame));
    encoder_.Add({.frames = frames_, .values = sample_.values, .time = file_.time(), .labels = sample_.labels});
    return absl::OkStatus();
  }

  SegmentView TakeDamage(size_t size, std::string reason) {
    damage_ = std::move(reason);
    const uint64_t offset = input_.position();
    return {.data = input_.Take(size), .offset = offset, .damage = damage_};
  }

  Lookahead& input_;
  const PprofFile file_;
  ProfileEncoder encoder_;
  bool has_sent_ = false;
  PprofFile::Sample sample_;
  std::vector<uint32_t> frames_;
  std::string segment_;
  std::string damage_;
};

}  // namespace

MaybeReader MakePprofReader(Lookahead& input, const ReadOptions& /*options*/) {
  size_t wanted = kPprofSniffBytes;
  if (!PprofFile::Recognises(input.Peek(wanted))) return nullptr;
  while (input.Peek(wanted + 1).size() > wanted) {
    if (wanted == kMaxPprofBytes) return absl::InvalidArgumentError("the pprof profile is over the limit of 256 MiB");
    wanted *= 2;
  }
  if (!absl::IsDataLoss(input.status())) FP_RETURN_IF_ERROR(input.status());
  FP_ASSIGN_OR_RETURN(PprofFile file, PprofFile::Read(input.Buffered()));
  return std::make_unique<PprofReader>(input, std::move(file));
}

}  // namespace fleetprof
