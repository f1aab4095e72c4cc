#pragma once

#include <initializer_list>
#include <map>
#include <string>

#include "base/status.h"

namespace fleetprof {

// What AWS's own tools would use: variables of the environment, and then the profile in ~/.aws.
class AwsSettings {
 public:
  // Fails if AWS_PROFILE names one that does not exist.
  static absl::StatusOr<AwsSettings> Read();

  // Empty if it is not set.
  static std::string Variable(const char* name);
  std::string OfProfile(const std::string& key) const;
  // The first of those that is set.
  std::string Find(std::initializer_list<const char*> variables, const std::string& key) const;

  std::string region() const;
  // Of "S3" or "STS", without a slash at its end; empty for Amazon's own.
  std::string EndpointOf(std::string_view service) const;
  // "amazonaws.com", but in China.
  std::string domain() const { return region().starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com"; }
  std::string ca_file() const { return Find({"AWS_CA_BUNDLE"}, "ca_bundle"); }

 private:
  std::map<std::string, std::string> profile_;
};

}  // namespace fleetprof
