#include <absl/strings/str_replace.h>
#include <openssl/evp.h>

#include <array>
#include <thread>

#include "base/bucket/aws_keys.h"
#include "base/bucket/aws_settings.h"
#include "base/bucket/bucket.h"
#include "base/bucket/xml.h"
#include "base/http/http_client.h"
#include "base/temporary_file.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr size_t kMostKeysInAPage = 1000;
constexpr int kTriesOfARequest = 3;
// A server may be silent for long while it stores a large object.
constexpr int kPutStallSeconds = 30;

class Sha256 {
 public:
  Sha256() { FP_CHECK(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1); }

  void Add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }
  std::string Finish() {
    std::array<unsigned char, 32> digest{};
    EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
    return Hex(std::string(digest.begin(), digest.end()));
  }

 private:
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), &EVP_MD_CTX_free};
};

absl::Status StatusOfS3(const HttpReply& reply) {
  if (reply.status / 100 == 2) return absl::OkStatus();
  const XmlTree xml = ParseXml(reply.body);
  const std::string name = xml.get("Error.Code", "");
  Code code = Code::kFailedPrecondition;
  if (name == "NoSuchKey") code = Code::kNotFound;
  if (reply.status == 416) code = Code::kOutOfRange;
  if (reply.status >= 500 || reply.status == 408 || reply.status == 429 || name == "RequestTimeout")
    code = Code::kUnavailable;
  const std::string said = name.empty() ? "" : fmt::format(", {}: {}", name, xml.get("Error.Message", ""));
  return Error(code, "HTTP status {}{}{}", reply.status, Printable(CutText(said, 500)),
               reply.status == 301 ? "; is AWS_REGION the bucket's?" : "");
}

class S3Bucket final : public Bucket {
 public:
  S3Bucket(const std::string& name, std::string prefix, const AwsSettings& settings)
      : Bucket(BaseUrl(fmt::format("s3://{}/{}", name, prefix))),
        prefix_(std::move(prefix)),
        region_(settings.region()),
        address_(AddressOf(name, settings)),
        options_{.credentials = {.ca_file = settings.ca_file()}, .connections = &connections_} {}

  absl::Status Claim(bool is_first_use) override {
    const absl::Status tried = is_first_use ? List("", "", 1).status() : absl::OkStatus();
    return absl::IsUnavailable(tried) ? absl::OkStatus() : tried;
  }

  absl::StatusOr<uint64_t> Put(const std::string& name, const FileFiller& fill) override {
    // The signature covers the body, so that must be whole first.
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<TemporaryFile> staged, TemporaryFile::Create(/*keeps_name=*/false));
    HttpCall call{.method = "PUT", .url = AddressOfObject(name), .stall_seconds = kPutStallSeconds};
    Sha256 hash;
    FP_RETURN_IF_ERROR(fill([&](std::string_view bytes) {
      hash.Add(bytes);
      call.file_bytes += bytes.size();
      return staged->Append(bytes);
    }));
    const auto close = [](FILE* file) { std::fclose(file); };
    const std::unique_ptr<FILE, decltype(close)> file(fdopen(dup(staged->descriptor()), "rb"), close);
    if (!file) return ErrnoError("open", staged->path());
    call.file = file.get();
    FP_RETURN_IF_ERROR(Within("writing " + UrlOf(name), Send(call, count().puts, hash.Finish()).status()));
    return call.file_bytes;
  }

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t offset, uint64_t bytes) override {
    if (bytes == 0) return "";
    const std::string range = fmt::format("Range: bytes={}-{}", offset, offset + bytes - 1);
    absl::StatusOr<HttpReply> reply = Send({.url = AddressOfObject(name), .headers = {range}}, count().gets);
    if (absl::IsOutOfRange(reply.status())) return "";
    FP_RETURN_IF_ERROR(Within("reading " + UrlOf(name), reply.status()));
    // A server may answer a range with the whole.
    if (reply->status == 200) return reply->body.substr(std::min<uint64_t>(offset, reply->body.size()), bytes);
    return std::move(reply->body);
  }

  absl::Status Delete(const std::string& name) override {
    const absl::Status deleted = Send({.method = "DELETE", .url = AddressOfObject(name)}, count().deletes).status();
    return absl::IsNotFound(deleted) ? absl::OkStatus() : Within("deleting " + UrlOf(name), deleted);
  }

  absl::StatusOr<Page> List(const std::string& folder, const std::string& after, size_t limit) override {
    // In order of their names, as the signature needs.
    std::string query = fmt::format("?list-type=2&max-keys={}&prefix={}", std::min(limit, kMostKeysInAPage),
                                    UrlEncode(prefix_ + folder));
    if (!after.empty()) query += "&start-after=" + UrlEncode(prefix_ + after);
    const absl::StatusOr<HttpReply> reply = Send({.url = address_ + query}, count().lists);
    FP_RETURN_IF_ERROR(Within("listing " + url(), reply.status()));
    const XmlTree xml = ParseXml(reply->body);
    const auto listing = xml.get_child_optional("ListBucketResult");
    if (!listing) return Error(Code::kFailedPrecondition, "{} does not answer as S3 does", ShownUrl(address_));
    Page page{.has_more = listing->get("IsTruncated", "") == "true"};
    for (const auto& [tag, entry] : *listing) {
      const std::string key = entry.get("Key", "");
      if (tag != "Contents" || !key.starts_with(prefix_ + folder) || key <= prefix_ + after) continue;
      page.objects.push_back({key.substr(prefix_.size()), entry.get("Size", uint64_t{0})});
    }
    std::ranges::sort(page.objects, {}, &Object::name);
    if (page.has_more && page.objects.empty())
      return Error(Code::kUnavailable, "listing {}: the server gives no name, but says that it has more", url());
    return page;
  }

 private:
  static std::string AddressOf(const std::string& name, const AwsSettings& settings) {
    if (const std::string endpoint = settings.EndpointOf("S3"); !endpoint.empty())
      return fmt::format("{}/{}/", endpoint, name);
    const std::string host = fmt::format("s3.{}.{}", settings.region(), settings.domain());
    // Amazon's certificate covers no name with a dot.
    return name.find('.') == std::string::npos ? fmt::format("https://{}.{}/", name, host)
                                               : fmt::format("https://{}/{}/", host, name);
  }

  std::string AddressOfObject(const std::string& name) const {
    return address_ + absl::StrReplaceAll(UrlEncode(prefix_ + name), {{"%2F", "/"}});
  }

  absl::StatusOr<HttpReply> Send(HttpCall call, std::atomic<uint64_t>& requests,
                                 const std::string& body_hash = Sha256().Finish()) {
    FP_ASSIGN_OR_RETURN(const AwsKey key, keys_.Current());
    call.aws_key = key.id;
    call.aws_secret = key.secret;
    call.aws_region = region_;
    call.headers.push_back("x-amz-content-sha256: " + body_hash);
    if (!key.session_token.empty()) call.headers.push_back("x-amz-security-token: " + key.session_token);
    for (int tries = 1;; ++tries) {
      ++requests;
      const Nanos start = SteadyNow();
      absl::StatusOr<HttpReply> reply = HttpSend(call, kHour, options_);
      absl::Status outcome = reply.ok() ? StatusOfS3(*reply) : reply.status();
      if (outcome.ok()) return reply;
      // S3 sheds a request now and then. One that timed out has kept its caller long enough.
      if (!absl::IsUnavailable(outcome) || tries == kTriesOfARequest || SteadyNow() - start > 2 * kSecond)
        return outcome;
      std::this_thread::sleep_for(tries * std::chrono::milliseconds(100));
    }
  }

  const std::string prefix_;
  const std::string region_;
  // With a slash at its end.
  const std::string address_;
  AwsKeys keys_;
  HttpConnections connections_;
  const HttpOptions options_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Bucket>> OpenS3Bucket(const std::string& name, const std::string& prefix) {
  FP_ASSIGN_OR_RETURN(const AwsSettings settings, AwsSettings::Read());
  if (const std::string endpoint = settings.EndpointOf("S3"); !endpoint.empty())
    FP_RETURN_IF_ERROR(Within("AWS_ENDPOINT_URL", CheckUrl(endpoint)));
  return std::make_unique<S3Bucket>(name, prefix, settings);
}

}  // namespace fleetprof
