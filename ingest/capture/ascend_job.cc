#include "ingest/capture/ascend_job.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <tuple>

#include "ingest/capture/file_source.h"
#include "ingest/capture/unpack.h"
#include "proto/app_names.h"
#include "proto/ascend_types.h"
#include "proto/envelope.h"

namespace fleetprof {
namespace {

constexpr size_t kAscendChunkBytes = size_t{160} << 10;

// A slice may start with any bytes, so only signatures that are unlikely by chance count.
absl::StatusOr<std::unique_ptr<Lookahead>> OpenSlice(const AscendSlice& slice) {
  FP_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(slice.path));
  auto input = std::make_unique<Lookahead>(file.Read());
  const std::string_view start = input->Peek(4);
  const bool is_utf16 =
      AscendRecordBytes(slice.tag) == 0 && (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"));
  if (start.starts_with("\x1F\x8B\x08") || start == "\x28\xB5\x2F\xFD" || is_utf16) return Unpack(file.Read());
  return input;
}

void SortSlices(std::vector<AscendSlice>& slices) {
  std::ranges::sort(slices, {}, [](const AscendSlice& s) { return std::tie(s.device_id, s.tag, s.number, s.path); });
}

class JobReader {
 public:
  JobReader(uint32_t type_base, const std::function<absl::Status(const SegmentView&)>& visit)
      : type_base_(type_base), visit_(visit) {}

  absl::Status ReadStream(std::span<const AscendSlice> slices) {
    stream_ = slices.data();
    stream_offset_ = 0;
    is_aligned_ = true;
    int64_t expected = 0;
    for (const AscendSlice& slice : slices) {
      if (slice.number != expected) {
        FP_RETURN_IF_ERROR(
            Skip(fmt::format("slice_{} is missing before {}", expected, slice.path.filename().string())));
      }
      expected = SaturatingAdd(slice.number, 1);
      FP_RETURN_IF_ERROR(Within(slice.path.string(), ReadSlice(slice)));
    }
    return Emit();
  }

  uint64_t bytes() const { return job_offset_; }

 private:
  absl::Status ReadSlice(const AscendSlice& slice) {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<Lookahead> input, OpenSlice(slice));
    while (!input->PeekSome().empty()) {
      held_ += input->Take(std::min(input->Buffered().size(), kAscendChunkBytes - held_.size()));
      if (held_.size() == kAscendChunkBytes) FP_RETURN_IF_ERROR(Emit());
    }
    if (!absl::IsDataLoss(input->status())) return input->status();
    return Skip(fmt::format("{}: {}", slice.path.filename().string(), MessageOf(input->status())));
  }

  // How much is missing is not known. Records can go on only if the slices seem to hold whole ones.
  absl::Status Skip(const std::string& reason) {
    FP_RETURN_IF_ERROR(Emit());
    const size_t record_bytes = std::max<size_t>(AscendRecordBytes(stream_->tag), 1);
    is_aligned_ &= stream_offset_ % record_bytes == 0;
    stream_offset_ += record_bytes;
    return visit_({.offset = job_offset_, .damage = reason});
  }

  absl::Status Emit() {
    if (held_.empty()) return absl::OkStatus();
    const std::string data = std::exchange(held_, {});
    const uint64_t offset = std::exchange(job_offset_, job_offset_ + data.size());
    if (!is_aligned_)
      return visit_({.data = data, .offset = offset, .damage = "records after a gap of unknown length"});
    std::string payload;
    protozero::pbf_writer message(payload);
    message.add_uint32(2, type_base_);
    protozero::pbf_writer chunk(message, 1);
    chunk.add_uint32(1, stream_->device_id);
    chunk.add_bytes(2, stream_->tag);
    chunk.add_bytes(3, data);
    chunk.add_uint64(4, std::exchange(stream_offset_, stream_offset_ + data.size()));
    chunk.commit();
    WrapPayload(kAscendPlugin, payload, segment_);
    return visit_({.data = segment_, .offset = offset});
  }

  const uint32_t type_base_;
  const std::function<absl::Status(const SegmentView&)>& visit_;
  const AscendSlice* stream_ = nullptr;
  uint64_t job_offset_ = 0;
  uint64_t stream_offset_ = 0;
  bool is_aligned_ = true;
  std::string held_;
  std::string segment_;
};

}  // namespace

absl::StatusOr<uint32_t> FindAscendTypeBase(std::vector<AscendSlice> slices, uint32_t given) {
  // Enough for a key and its number that lie across two reads.
  constexpr size_t kOverlap = 32;
  SortSlices(slices);
  AscendTypeNumbers numbers;
  std::string text;
  for (const AscendSlice& slice : slices) {
    if (!slice.tag.starts_with("vm") || !slice.tag.ends_with("graph_desc_info")) continue;
    const absl::StatusOr<std::unique_ptr<Lookahead>> input = OpenSlice(slice);
    FP_RETURN_IF_ERROR(Within(slice.path.string(), input.status()));
    while (!(*input)->PeekSome().empty()) {
      text.erase(0, text.size() - std::min(text.size(), kOverlap));
      numbers.Scan(text += (*input)->Take((*input)->Buffered().size()));
    }
  }
  const uint32_t shown = numbers.InferBase();
  if (given == 0 || shown == 0 || given == shown) return given != 0 ? given : shown;
  return Error(Code::kFailedPrecondition,
               "{}: the job's types are numbered from {}, not {}; leave out --ascend-type-base",
               slices.front().job.string(), shown, given);
}

absl::Status ReadAscendJob(std::vector<AscendSlice> slices, uint32_t type_base,
                           const std::function<absl::Status(const SegmentView&)>& visit) {
  SortSlices(slices);
  const auto same_stream = [](const AscendSlice& a, const AscendSlice& b) {
    return a.device_id == b.device_id && a.tag == b.tag;
  };
  // Unpacking may have left the packed file beside its content, or beside only some of it. So the packed one is used.
  const auto is_copy = [](const AscendSlice& a, const AscendSlice& b) {
    return a.path == b.path || b.path == a.path.parent_path() / a.path.stem();
  };
  slices.erase(slices.begin(), std::unique(slices.rbegin(), slices.rend(), is_copy).base());
  JobReader reader(type_base, visit);
  for (auto first = slices.begin(), end = first; first != slices.end(); first = end) {
    for (++end; end != slices.end() && same_stream(*first, *end); ++end) {
      if (end->number != std::prev(end)->number) continue;
      return Error(Code::kFailedPrecondition, "{} and {} are the same slice", std::prev(end)->path.string(),
                   end->path.string());
    }
    FP_RETURN_IF_ERROR(reader.ReadStream({first, end}));
  }
  if (reader.bytes() == 0)
    return Error(Code::kInvalidArgument, "{}: the job's files are empty", slices.front().job.string());
  return absl::OkStatus();
}

}  // namespace fleetprof
