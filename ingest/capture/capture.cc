#include "ingest/capture/capture.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
// The same hashes, with the widest vectors that the processor has.
#include <xxh_x86dispatch.h>
#endif

#include "ingest/capture/ascend_job.h"
#include "ingest/capture/section_header.h"
#include "ingest/capture/unpack.h"
#include "proto/envelope.h"
#include "proto/ids.h"

namespace fleetprof {
namespace {

absl::Status NoSegments() { return absl::InvalidArgumentError("the file has a header but no data"); }

void Note(const SegmentView& segment, CaptureReport& report) {
  if (segment.damage.empty()) {
    const std::string_view plugin = ParseEnvelope(segment.data).value_or(Envelope()).plugin;
    if (plugin == kContentPlugin) return;
    ++report.segments;
    auto& counts = report.segments_by_plugin;
    if (const auto found = counts.find(plugin); found != counts.end()) {
      ++found->second;
    } else if (counts.size() < CaptureReport::kMaxListed || plugin.empty()) {
      counts.emplace(plugin, 1);
    }
    return;
  }
  report.damaged_bytes += segment.data.size();
  pb::Damage* last = report.damage.empty() ? nullptr : &report.damage.back();
  if (last != nullptr && last->offset() + last->bytes() == segment.offset && last->reason() == segment.damage) {
    last->set_bytes(last->bytes() + segment.data.size());
  } else if (report.damage.size() < CaptureReport::kMaxListed) {
    pb::Damage& damage = report.damage.emplace_back();
    damage.set_offset(segment.offset);
    damage.set_bytes(segment.data.size());
    damage.set_reason(std::string(segment.damage));
  }
}

// Whether either would convert every time as the other does. The pieces of one recording each have a snapshot.
bool AreInStep(const pb::ClockSnapshot& a, const pb::ClockSnapshot& b) {
  constexpr uint64_t kTolerance = 10 * kMillisecond;
  using Clocks = pb::ClockSnapshot;
  return std::ranges::all_of(
      std::array{&Clocks::realtime, &Clocks::monotonic, &Clocks::monotonic_raw}, [&](auto clock) {
        const uint64_t difference = ((a.*clock)() - a.boottime()) - ((b.*clock)() - b.boottime());
        return ((a.*clock)() == 0 && (b.*clock)() == 0) || difference + kTolerance <= 2 * kTolerance;
      });
}

void AddOriginTo(const pb::SessionHeader& origin, pb::SessionHeader& header) {
  pb::SessionHeader both = header;
  if (header.device() == kUnknownDevice && !origin.device().empty()) both.set_device(origin.device());
  for (const pb::Label& label : origin.labels()) {
    if (std::ranges::count(header.labels(), label.key(), &pb::Label::key) == 0) *both.add_labels() = label;
  }
  if (ValidateHeader(both).ok()) header = std::move(both);
}

// Offsets go on from the files before. `clocks` is the snapshot that the decoder has.
absl::Status PackFile(CaptureFile& file, RecordPacker& packer, pb::ClockSnapshot& clocks, CaptureReport& report,
                      const std::function<void(uint64_t)>& progress) {
  while (true) {
    FP_ASSIGN_OR_RETURN(std::optional<SegmentView> segment, file.Next());
    if (!segment) break;
    segment->offset += report.bytes;
    if (file.clocks().boottime() != 0 && (clocks.boottime() == 0 || !AreInStep(clocks, file.clocks()))) {
      clocks = file.clocks();
      std::string wrapped;
      WrapPayload(kClocksPlugin, clocks.SerializeAsString(), wrapped);
      FP_RETURN_IF_ERROR(packer.Add({.data = wrapped, .offset = segment->offset}));
    }
    Note(*segment, report);
    FP_RETURN_IF_ERROR(packer.Add(*segment));
    progress(segment->offset);
  }
  report.bytes += file.position();
  return absl::OkStatus();
}

// Returns the unpacked size.
absl::StatusOr<uint64_t> CheckAndHash(const InputFile& file, XXH3_state_t& hash, pb::SessionHeader& origin,
                                      const std::function<void()>& on_accepted) {
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<CaptureFile> capture, CaptureFile::Open(file.Read()));
  FP_ASSIGN_OR_RETURN(const std::optional<SegmentView> first, capture->Next());
  if (!first) return NoSegments();
  if (origin.ByteSizeLong() == 0) origin = capture->origin();
  // A packed file can still be refused further on.
  if (on_accepted && Lookahead(file.Read()).Peek(SectionHeader::kMagic.size()) == SectionHeader::kMagic) on_accepted();
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<Lookahead> input, Unpack(file.Read()));
  while (!input->PeekSome().empty()) {
    const std::string_view bytes = input->Take(input->Buffered().size());
    XXH3_128bits_update(&hash, bytes.data(), bytes.size());
  }
  if (!absl::IsDataLoss(input->status())) FP_RETURN_IF_ERROR(input->status());
  // A cut archive has one more thing to tell than its content alone, so it is another instance.
  if (!input->status().ok()) XXH3_128bits_update(&hash, "!", 1);
  return input->position();
}

}  // namespace

absl::StatusOr<Capture> Capture::Open(const CapturePaths& paths, uint32_t ascend_type_base,
                                      const std::function<void()>& on_accepted) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), &XXH3_freeState);
  XXH3_128bits_reset_withSeed(hash.get(), RecordPacker::kPayloadBytes);
  Capture capture;
  for (const std::filesystem::path& path : paths.files) {
    FP_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
    const bool is_last = &path == &paths.files.back();
    const absl::StatusOr<uint64_t> size =
        CheckAndHash(file, *hash, capture.origin_, is_last && paths.slices.empty() ? on_accepted : nullptr);
    // A writer that is stopped as it starts a new piece leaves one without data.
    const bool is_blank = size.status() == NoSegments() || file.size() == 0;
    if (is_blank && (!capture.files_.empty() || !is_last)) continue;
    FP_RETURN_IF_ERROR(Within(path.string(), size.status()));
    capture.size_ += *size;
    capture.files_.push_back(std::move(file));
  }
  if (!paths.slices.empty()) {
    capture.slices_ = paths.slices;
    FP_ASSIGN_OR_RETURN(capture.type_base_, FindAscendTypeBase(paths.slices, ascend_type_base));
    const auto measure = [&](const SegmentView& segment) {
      capture.size_ += segment.data.size();
      return absl::OkStatus();
    };
    FP_ASSIGN_OR_RETURN(capture.job_hash_, capture.ReadJob(measure));
    XXH3_128bits_update(hash.get(), &capture.job_hash_, sizeof(capture.job_hash_));
  }
  capture.instance_ = fmt::format("{:016x}", XXH3_128bits_digest(hash.get()).high64);
  return capture;
}

void Capture::AddOrigin(pb::SessionHeader& header) const { AddOriginTo(origin_, header); }

absl::StatusOr<uint64_t> Capture::ReadJob(const std::function<absl::Status(const SegmentView&)>& visit) const {
  uint64_t hash = 0;
  FP_RETURN_IF_ERROR(ReadAscendJob(slices_, type_base_, [&](const SegmentView& segment) {
    hash = XXH3_64bits_withSeed(segment.data.data(), segment.data.size(), hash);
    return visit(segment);
  }));
  return hash;
}

absl::StatusOr<CaptureReport> Capture::Pack(pb::SessionHeader header, const RecordPacker::Emit& emit,
                                            const std::function<void(uint64_t)>& progress) const {
  CaptureReport report;
  std::optional<RecordPacker> packer;
  for (const InputFile& input : files_) {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<CaptureFile> file, CaptureFile::Open(input.Read(), options_));
    if (!packer) {
      *header.mutable_clocks() = file->clocks();
      packer.emplace(header, emit);
    }
    FP_RETURN_IF_ERROR(PackFile(*file, *packer, *header.mutable_clocks(), report, progress));
  }
  if (!slices_.empty()) {
    if (!packer) packer.emplace(header, emit);
    const uint64_t start = report.bytes;
    const auto pack = [&](SegmentView segment) {
      segment.offset += start;
      report.bytes += segment.data.size();
      Note(segment, report);
      progress(report.bytes);
      return packer->Add(segment);
    };
    FP_ASSIGN_OR_RETURN(const uint64_t hash, ReadJob(pack));
    if (hash != job_hash_)
      return absl::AbortedError("the job's files changed while they were read; is it still running?");
  }
  if (!packer) return NoSegments();
  FP_RETURN_IF_ERROR(packer->Close(report.bytes));
  return report;
}

absl::StatusOr<CaptureReport> FollowCapture(const std::filesystem::path& path, pb::SessionHeader header,
                                            const RecordPacker::Emit& emit, const FollowOptions& options) {
  std::optional<RecordPacker> packer;
  absl::Status flushed;
  const auto on_wait = [&] {
    if (packer) flushed.Update(packer->Flush());
    return flushed.ok() && options.on_wait();
  };
  FP_ASSIGN_OR_RETURN(std::unique_ptr<ByteSource> source, FollowFile(path, {options.idle_timeout, on_wait}));
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<CaptureFile> file,
                      CaptureFile::Open(std::move(source), {.growing = true, .reads_local_symbols = true}));
  *header.mutable_clocks() = file->clocks();
  AddOriginTo(file->origin(), header);
  CaptureReport report;
  FP_RETURN_IF_ERROR(PackFile(*file, packer.emplace(header, emit), *header.mutable_clocks(), report, [](uint64_t) {}));
  FP_RETURN_IF_ERROR(flushed);
  if (report.segments == 0 && report.damage.empty()) return NoSegments();
  FP_RETURN_IF_ERROR(packer->Close(report.bytes));
  return report;
}

}  // namespace fleetprof
