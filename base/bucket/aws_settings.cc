#include "base/bucket/aws_settings.h"

#include <ini.h>

#include <cstdlib>
#include <mutex>

#include "base/http/http_client.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using IniSections = std::map<std::string, std::map<std::string, std::string>>;

// Empty if it cannot be read.
IniSections ReadAwsFile(const char* variable, const char* usual_name) {
  static std::once_flag once;
  std::call_once(once, [] {
    // A session token is long, and keys may be indented.
    ini_max_line = 16384;
    ini_allow_multiline = false;
  });
  std::string path = AwsSettings::Variable(variable);
  if (path.empty()) path = fmt::format("{}/.aws/{}", AwsSettings::Variable("HOME"), usual_name);
  IniSections sections;
  const ini_handler keep = [](void* all, const char* section, const char* key, const char* value) {
    (*static_cast<IniSections*>(all))[section][key] = value;
    return 1;
  };
  ini_parse(path.c_str(), keep, &sections);
  return sections;
}

}  // namespace

absl::StatusOr<AwsSettings> AwsSettings::Read() {
  const std::string chosen = Variable("AWS_PROFILE");
  const std::string name = chosen.empty() ? "default" : chosen;
  IniSections config = ReadAwsFile("AWS_CONFIG_FILE", "config");
  AwsSettings settings;
  settings.profile_ = ReadAwsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")[name];
  settings.profile_.merge(config["profile " + name]);
  if (name == "default") settings.profile_.merge(config[name]);
  if (settings.profile_.empty() && name != "default")
    return Error(Code::kInvalidArgument, "AWS_PROFILE is '{}', which AWS's files do not have", Printable(name));
  return settings;
}

std::string AwsSettings::Variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(Trim(value == nullptr ? "" : value));
}

std::string AwsSettings::OfProfile(const std::string& key) const {
  return profile_.contains(key) ? profile_.at(key) : "";
}

std::string AwsSettings::Find(std::initializer_list<const char*> variables, const std::string& key) const {
  for (const char* name : variables) {
    if (std::string value = Variable(name); !value.empty()) return value;
  }
  return OfProfile(key);
}

std::string AwsSettings::region() const {
  const std::string region = Find({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
  return region.empty() ? "us-east-1" : region;
}

std::string AwsSettings::EndpointOf(std::string_view service) const {
  const std::string own = fmt::format("AWS_ENDPOINT_URL_{}", service);
  const std::string endpoint = Find({own.c_str(), "AWS_ENDPOINT_URL"}, "endpoint_url");
  if (endpoint.empty()) return "";
  return BaseUrl(endpoint.find("://") == std::string::npos ? "https://" + endpoint : endpoint);
}

}  // namespace fleetprof
