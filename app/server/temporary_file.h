#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "proto/support/descriptor.h"
#include "proto/support/files.h"

namespace fleetprof {

// An empty file in TMPDIR, which is removed when this is destroyed.
class TemporaryFile {
 public:
  static absl::StatusOr<std::unique_ptr<TemporaryFile>> Create() {
    const char* directory = std::getenv("TMPDIR");
    std::string path = std::string(directory == nullptr ? "/tmp" : directory) + "/fleetprof-XXXXXX";
    Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) return ErrnoError("create", path);
    return std::unique_ptr<TemporaryFile>(new TemporaryFile(std::move(path), std::move(file)));
  }
  ~TemporaryFile() { unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return file_.get(); }

  absl::Status Append(std::string_view bytes) {
    if (!file_.WriteAt(size_, bytes)) return ErrnoError("write", path_);
    size_ += bytes.size();
    return absl::OkStatus();
  }

 private:
  TemporaryFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  const std::string path_;
  const Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace fleetprof
