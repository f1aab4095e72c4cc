#pragma once

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>

#include "base/descriptor.h"
#include "base/files.h"

namespace fleetprof {

// An empty file in TMPDIR, which is removed when this is destroyed. One without a name does not outlast a kill.
class TemporaryFile {
 public:
  static absl::StatusOr<std::unique_ptr<TemporaryFile>> Create(bool keeps_name) {
    const char* directory = std::getenv("TMPDIR");
    std::string path = std::string(directory == nullptr ? "/tmp" : directory) + "/fleetprof-XXXXXX";
    Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) return ErrnoError("create", path);
    std::unique_ptr<TemporaryFile> made(new TemporaryFile(std::move(path), std::move(file)));
    if (!keeps_name) made->DropName();
    return made;
  }
  ~TemporaryFile() { DropName(); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  void DropName() {
    if (std::exchange(has_name_, false)) unlink(path_.c_str());
  }
  std::string path() const { return has_name_ ? path_ : fmt::format("/proc/self/fd/{}", file_.get()); }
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
  bool has_name_ = true;
  uint64_t size_ = 0;
};

}  // namespace fleetprof
