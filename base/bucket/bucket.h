#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/time.h"

namespace fleetprof {

// Named objects, each of which is written whole or not at all: in S3, or in a directory. Thread-safe. What may pass is
// kUnavailable; an absent object is kNotFound; any other failure needs an operator.
class Bucket {
 public:
  struct Object {
    std::string name;
    uint64_t bytes = 0;
  };
  struct Page {
    std::vector<Object> objects;
    bool has_more = false;
  };
  struct Traffic {
    std::atomic<uint64_t> gets = 0;
    std::atomic<uint64_t> puts = 0;
    std::atomic<uint64_t> lists = 0;
    std::atomic<uint64_t> deletes = 0;
  };

  // For s3://NAME/PREFIX or file://DIR. It makes no request.
  static absl::StatusOr<std::unique_ptr<Bucket>> Open(const std::string& url);
  virtual ~Bucket() = default;

  // In one spelling, without a slash at its end.
  const std::string& url() const { return url_; }
  std::string UrlOf(std::string_view name) const { return fmt::format("{}/{}", url_, name); }
  // Requests so far.
  const Traffic& traffic() const { return traffic_; }

  // For a bucket that is to keep history, before any other call. At its first use, one that refuses is a mistake. A
  // directory is marked then, and is down whenever the mark is absent, as that of a disk that is not mounted is.
  virtual absl::Status Claim(bool /*is_first_use*/) { return absl::OkStatus(); }

  // Returns its size, once it is durable.
  virtual absl::StatusOr<uint64_t> Put(const std::string& name, const FileFiller& fill) = 0;
  // Less if the object ends before.
  virtual absl::StatusOr<std::string> Get(const std::string& name, uint64_t offset, uint64_t bytes) = 0;
  // Succeeds if it is absent.
  virtual absl::Status Delete(const std::string& name) = 0;
  // In order of name: at most `limit` of those after `after` in `folder`, which is empty or ends with a slash.
  virtual absl::StatusOr<Page> List(const std::string& folder, const std::string& after, size_t limit) = 0;
  // Removes what writers that were killed at least that long ago have left.
  virtual void SweepPartialWrites(Nanos /*age*/) {}

 protected:
  explicit Bucket(std::string url) : url_(std::move(url)) {}
  Traffic& count() { return traffic_; }

 private:
  const std::string url_;
  Traffic traffic_;
};

// The directory is made by the first write. Until they are whole, files lie in its folder of this name.
inline constexpr char kPartialWritesFolder[] = "_fleetprof";
std::unique_ptr<Bucket> OpenDirectoryBucket(const std::filesystem::path& directory);
absl::StatusOr<std::unique_ptr<Bucket>> OpenS3Bucket(const std::string& name, const std::string& prefix);

}  // namespace fleetprof
