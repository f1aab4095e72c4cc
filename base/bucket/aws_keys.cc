#include "base/bucket/aws_keys.h"

#include <absl/strings/match.h>

#include <nlohmann/json.hpp>

#include "base/bucket/aws_settings.h"
#include "base/bucket/xml.h"
#include "base/files.h"
#include "base/http/http_client.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr Nanos kKeyTimeout = 10 * kSecond;
// Off EC2, nothing answers there.
constexpr Nanos kMetadataTimeout = kSecond;

absl::StatusOr<std::string> AskForKey(const HttpCall& call, Nanos timeout, const HttpOptions& options = {}) {
  FP_ASSIGN_OR_RETURN(HttpReply reply, HttpSend(call, timeout, options));
  FP_RETURN_IF_ERROR(Within(ShownUrl(call.url), StatusOfReply(reply)));
  return std::move(reply.body);
}

// `field` gives a member of the answer by its name.
template <typename Field>
absl::StatusOr<AwsKey> KeyFrom(Field field, const char* token_name) {
  AwsKey key{field("AccessKeyId"), field("SecretAccessKey"), field(token_name)};
  if (key.id.empty() || key.secret.empty()) return absl::UnavailableError("its answer has no key");
  key.expiry_ns = ParseTime(field("Expiration"), UnixNow()).value_or(key.expiry_ns);
  return key;
}

absl::StatusOr<AwsKey> KeyFromJson(const HttpCall& call, Nanos timeout) {
  FP_ASSIGN_OR_RETURN(const std::string body, AskForKey(call, timeout));
  const auto json = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* name) {
    return json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : "";
  };
  return KeyFrom(field, "Token");
}

absl::StatusOr<AwsKey> KeyOfWebIdentity(const AwsSettings& settings, const std::string& token_file) {
  FP_ASSIGN_OR_RETURN(const std::string token, ReadFile(token_file));
  const std::string session = settings.Find({"AWS_ROLE_SESSION_NAME"}, "role_session_name");
  HttpCall call{.method = "POST", .url = settings.EndpointOf("STS")};
  if (call.url.empty()) call.url = fmt::format("https://sts.{}.{}", settings.region(), settings.domain());
  call.form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&WebIdentityToken={}",
      UrlEncode(settings.Find({"AWS_ROLE_ARN"}, "role_arn")), UrlEncode(session.empty() ? "fleetprof" : session),
      UrlEncode(Trim(token)));
  FP_ASSIGN_OR_RETURN(const std::string body,
                      AskForKey(call, kKeyTimeout, {.credentials = {.ca_file = settings.ca_file()}}));
  const XmlTree xml = ParseXml(body);
  const auto field = [&](const std::string& name) {
    return xml.get("AssumeRoleWithWebIdentityResponse.AssumeRoleWithWebIdentityResult.Credentials." + name, "");
  };
  return KeyFrom(field, "SessionToken");
}

absl::StatusOr<AwsKey> KeyOfContainer(const std::string& url) {
  std::string token = AwsSettings::Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
  if (const std::string file = AwsSettings::Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); !file.empty()) {
    FP_ASSIGN_OR_RETURN(token, ReadFile(file));
  }
  HttpCall call{.url = url, .skips_proxy = true};
  if (!token.empty()) call.headers = {fmt::format("Authorization: {}", Trim(token))};
  return KeyFromJson(call, kKeyTimeout);
}

absl::StatusOr<AwsKey> KeyOfInstance(const AwsSettings& settings) {
  if (absl::EqualsIgnoreCase(AwsSettings::Variable("AWS_EC2_METADATA_DISABLED"), "true"))
    return absl::FailedPreconditionError("AWS_EC2_METADATA_DISABLED is set");
  const std::string given = settings.Find({"AWS_EC2_METADATA_SERVICE_ENDPOINT"}, "ec2_metadata_service_endpoint");
  const std::string base = BaseUrl(given.empty() ? "169.254.169.254" : given) + "/latest/";
  HttpCall call{.method = "PUT",
                .url = base + "api/token",
                .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 60"},
                .skips_proxy = true};
  FP_ASSIGN_OR_RETURN(const std::string token, AskForKey(call, kMetadataTimeout));
  call.method = "GET";
  call.url = base + "meta-data/iam/security-credentials/";
  call.headers = {fmt::format("X-aws-ec2-metadata-token: {}", Trim(token))};
  FP_ASSIGN_OR_RETURN(const std::string role, AskForKey(call, kMetadataTimeout));
  call.url += Trim(role);
  return KeyFromJson(call, kMetadataTimeout);
}

absl::StatusOr<AwsKey> From(std::string_view source, absl::StatusOr<AwsKey> key) {
  if (key.ok()) return key;
  return Error(absl::IsUnavailable(key.status()) ? Code::kUnavailable : Code::kUnauthenticated,
               "no AWS key from {}: {}", source, MessageOf(key.status()));
}

absl::StatusOr<AwsKey> FindAwsKey() {
  const auto variable = &AwsSettings::Variable;
  AwsKey key{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")};
  if (key.id.empty() != key.secret.empty())
    return absl::UnauthenticatedError("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (!key.id.empty()) return key;
  FP_ASSIGN_OR_RETURN(const AwsSettings settings, AwsSettings::Read());
  if (const std::string file = settings.Find({"AWS_WEB_IDENTITY_TOKEN_FILE"}, "web_identity_token_file"); !file.empty())
    return From("the web identity", KeyOfWebIdentity(settings, file));
  // Going on without these would act as somebody else.
  for (const char* name : {"role_arn", "credential_process", "sso_session", "sso_start_url"}) {
    if (!settings.OfProfile(name).empty()) {
      return Error(Code::kUnauthenticated,
                   "the AWS profile has {}, which is not supported; `aws configure export-credentials` gives a key",
                   name);
    }
  }
  key = {settings.OfProfile("aws_access_key_id"), settings.OfProfile("aws_secret_access_key"),
         settings.OfProfile("aws_session_token")};
  if (!key.id.empty()) return key;
  const std::string path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string url = path.empty() ? variable("AWS_CONTAINER_CREDENTIALS_FULL_URI") : "http://169.254.170.2" + path;
  if (!url.empty()) return From("the container's agent", KeyOfContainer(url));
  absl::StatusOr<AwsKey> of_instance = KeyOfInstance(settings);
  if (of_instance.ok()) return of_instance;
  return Error(Code::kUnauthenticated,
               "no AWS key: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile in ~/.aws; EC2 gave none: {}",
               MessageOf(of_instance.status()));
}

}  // namespace

absl::StatusOr<AwsKey> AwsKeys::Current() {
  const std::lock_guard lock(mutex_);
  if (SteadyNow() < next_look_) return key_;
  absl::StatusOr<AwsKey> found = FindAwsKey();
  const Nanos left = found.ok() ? WrappingSub(found->expiry_ns, UnixNow()) : 0;
  next_look_ = SteadyNow() + std::clamp(left / 2, kSecond, 5 * kMinute);
  if (found.ok() || !key_.ok() || key_->expiry_ns <= UnixNow()) key_ = std::move(found);
  return key_;
}

}  // namespace fleetprof
