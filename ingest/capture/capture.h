#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ingest/capture/capture_file.h"
#include "ingest/capture/file_source.h"
#include "ingest/capture/find_captures.h"
#include "ingest/log/record_packer.h"
#include "proto/app_names.h"
#include "proto/catalog.pb.h"

namespace fleetprof {

struct CaptureReport {
  uint64_t bytes = 0;
  uint64_t segments = 0;
  // Of the first kMaxListed plugins. Segments that are no envelope count under the empty name.
  std::map<std::string, uint64_t, std::less<>> segments_by_plugin;
  // Neighbouring stretches are joined, and only the first kMaxListed are listed.
  static constexpr size_t kMaxListed = 50;
  std::vector<pb::Damage> damage;
  uint64_t damaged_bytes = 0;
};

// One or more files that become one session.
class Capture {
 public:
  // Reads the files once to hash them, so that input which cannot be used fails before anything is stored. The code is
  // kInvalidArgument if a file is empty or no capture. `on_accepted` may be called before the last is hashed, once only
  // the disk can fail it, so that the caller can get ready meanwhile.
  static absl::StatusOr<Capture> Open(const CapturePaths& paths, uint32_t ascend_type_base = 0,
                                      const std::function<void()>& on_accepted = nullptr);

  // The hash of the unpacked content, so a file is the same session however it was packed.
  const std::string& instance() const { return instance_; }
  uint64_t size() const { return size_; }
  // Gives a valid header the device and labels that the file itself names, where it has none of its own.
  void AddOrigin(pb::SessionHeader& header) const;

  // See ReadOptions.
  void ReadLocalSymbols() { options_.reads_local_symbols = true; }

  // Emits the session's records, the closing one included. `header` gains the capture's clock snapshot. `progress` is
  // told the bytes read so far.
  absl::StatusOr<CaptureReport> Pack(pb::SessionHeader header, const RecordPacker::Emit& emit,
                                     const std::function<void(uint64_t)>& progress) const;

 private:
  // Returns the hash of the job's segments.
  absl::StatusOr<uint64_t> ReadJob(const std::function<absl::Status(const SegmentView&)>& visit) const;

  ReadOptions options_;
  std::vector<InputFile> files_;
  // There may be thousands, so they are not kept open.
  std::vector<AscendSlice> slices_;
  uint32_t type_base_ = 0;
  uint64_t job_hash_ = 0;
  pb::SessionHeader origin_;
  std::string instance_;
  uint64_t size_ = 0;
};

// The same for a file that is still growing. What has arrived is emitted before each call of options.on_wait.
absl::StatusOr<CaptureReport> FollowCapture(const std::filesystem::path& path, pb::SessionHeader header,
                                            const RecordPacker::Emit& emit, const FollowOptions& options);

}  // namespace fleetprof
