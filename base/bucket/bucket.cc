#include "base/bucket/bucket.h"

#include "base/http/http_client.h"
#include "base/text.h"

namespace fleetprof {

absl::StatusOr<std::unique_ptr<Bucket>> Bucket::Open(const std::string& url) {
  constexpr std::string_view kS3 = "s3://";
  constexpr std::string_view kFile = "file://";
  if (url.starts_with(kFile) && url.size() > kFile.size()) return OpenDirectoryBucket(url.substr(kFile.size()));
  std::string_view rest = url.starts_with(kS3) ? std::string_view(url).substr(kS3.size()) : "";
  const std::string name(TakeUntil(rest, '/'));
  std::string prefix;
  bool is_valid = !name.empty() && UrlEncode(name) == name && ValidUtf8(url) == url;
  while (!rest.empty()) {
    const std::string_view folder = TakeUntil(rest, '/');
    is_valid &= folder != "." && folder != "..";
    if (!folder.empty()) prefix += fmt::format("{}/", folder);
  }
  if (is_valid) return OpenS3Bucket(name, prefix);
  return Error(Code::kInvalidArgument, "'{}' is no bucket; write s3://NAME/PREFIX or file://DIR",
               Printable(ShownUrl(url)));
}

}  // namespace fleetprof
