#include "ingest/delivery/htrace_writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/files.h"
#include "ingest/capture/section_header.h"
#include "proto/ids.h"

namespace fleetprof {

absl::StatusOr<std::unique_ptr<HtraceWriter>> HtraceWriter::Create(const std::filesystem::path& path,
                                                                   const pb::ClockSnapshot& clocks,
                                                                   const pb::SessionHeader& session) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return ErrnoError("create", path);
  if (status.st_size != 0) return Error(Code::kAlreadyExists, "{} exists; remove it or name another", path.string());
  std::unique_ptr<HtraceWriter> writer(new HtraceWriter(path, std::move(file), clocks));
  pb::SessionHeader origin;
  if (session.device() != kUnknownDevice) origin.set_device(session.device());
  *origin.mutable_labels() = session.labels();
  const std::string bytes = origin.SerializeAsString();
  // The last piece is never full.
  for (size_t at = 0; at <= bytes.size(); at += SectionHeader::kMaxOriginBytes) {
    writer->start_ = at / SectionHeader::kMaxOriginBytes * SectionHeader::kSize;
    writer->origin_ = bytes.substr(at, SectionHeader::kMaxOriginBytes);
    FP_RETURN_IF_ERROR(writer->Flush());
  }
  return writer;
}

HtraceWriter::HtraceWriter(std::filesystem::path path, Descriptor file, pb::ClockSnapshot clocks)
    : path_(std::move(path)), file_(std::move(file)), clocks_(std::move(clocks)), length_(SectionHeader::kSize) {}

absl::Status HtraceWriter::AddWrapped(std::string_view segment) {
  unwritten_.append(4, '\0');
  StoreNumber(static_cast<uint32_t>(segment.size()), unwritten_, unwritten_.size() - 4);
  unwritten_ += segment;
  ++segments_;
  return unwritten_.size() < (size_t{1} << 20) ? absl::OkStatus() : Flush();
}

absl::Status HtraceWriter::Write(Nanos duration) {
  if (!file_.WriteAt(start_ + length_, unwritten_)) return ErrnoError("write", path_);
  length_ += unwritten_.size();
  unwritten_.clear();
  const SectionHeader header{
      .length = length_, .clocks = clocks_, .duration = static_cast<uint64_t>(duration), .origin = origin_};
  return file_.WriteAt(start_, header.Serialise(segments_)) ? absl::OkStatus() : ErrnoError("write", path_);
}

absl::Status HtraceWriter::Close(Nanos duration) {
  FP_RETURN_IF_ERROR(Write(duration));
  return fdatasync(file_.get()) == 0 || errno == EINVAL ? absl::OkStatus() : ErrnoError("sync", path_);
}

}  // namespace fleetprof
