#include "app/server/access/token_table.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <cstring>

#include "base/http/credentials.h"
#include "base/text.h"
#include "query/cluster/worker_proof.h"

namespace fleetprof {
namespace {

constexpr std::string_view kDevicePrefix = "device=";

struct TokenLine {
  std::string_view token;
  Caller caller;
};

// Up to the next space that is not in quotes.
std::string_view TakeWord(std::string_view& line) {
  size_t size = 0;
  for (bool is_quoted = false; size < line.size() && (is_quoted || (line[size] != ' ' && line[size] != '\t')); ++size)
    is_quoted ^= line[size] == '"';
  const std::string_view word = line.substr(0, size);
  line = Trim(line.substr(size));
  return word;
}

// From "read" or "read,ingest". Changes nothing if the word is anything else.
bool GrantRoles(std::string_view word, Caller& caller) {
  Caller granted = caller;
  while (!word.empty()) {
    const auto* const role = std::ranges::find(kRoles, TakeUntil(word, ','), NameOf);
    if (role == kRoles.end()) return false;
    granted.Grant(*role);
  }
  caller = granted;
  return true;
}

absl::Status TieToDevice(std::string_view name, Caller& caller) {
  if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
  if (!caller.device.empty()) return absl::InvalidArgumentError("it has two devices");
  if (name.empty() || Printable(name) != name || name.find('"') != std::string_view::npos)
    return absl::InvalidArgumentError("the device's name is empty, has a stray quote, or is not printable UTF-8");
  caller.device = name;
  if (caller.OwnSessionId("").size() <= Caller::kMaxPrefixBytes) return absl::OkStatus();
  return Error(Code::kInvalidArgument, "the device's name is over {} bytes", Caller::kMaxPrefixBytes - 1);
}

absl::StatusOr<TokenLine> ParseTokenLine(std::string_view line) {
  TokenLine parsed;
  int other_words = 0;
  while (!line.empty() && !line.starts_with('#')) {
    const std::string_view word = TakeWord(line);
    if (word.starts_with(kDevicePrefix)) {
      FP_RETURN_IF_ERROR(TieToDevice(word.substr(kDevicePrefix.size()), parsed.caller));
    } else if (!GrantRoles(word, parsed.caller)) {
      parsed.token = word;
      ++other_words;
    }
  }
  if (other_words != 1 || parsed.caller.is_anonymous())
    return absl::InvalidArgumentError("write a token, then ingest, read or admin, and perhaps device=NAME");
  if (parsed.token.size() < TokenTable::kMinTokenBytes || !IsTokenText(parsed.token)) {
    return Error(Code::kInvalidArgument,
                 "a token has {} or more ASCII characters, and no quotes; openssl rand -hex 32 makes one",
                 TokenTable::kMinTokenBytes);
  }
  // It would look as if the token could read only that device.
  if (!parsed.caller.device.empty() && parsed.caller.Has(Role::kRead))
    return absl::InvalidArgumentError("only a token that has no role but ingest can be tied to a device");
  return parsed;
}

}  // namespace

absl::StatusOr<TokenTable> TokenTable::Read(const std::string& path) {
  FP_ASSIGN_OR_RETURN(const std::string text, ReadTokenText(path));
  TokenTable table;
  std::string_view rest = text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = Trim(TakeUntil(rest, '\n'));
    // Otherwise a whole file of such lines could pass for one comment.
    if (line.find('\r') != std::string_view::npos)
      return Error(Code::kInvalidArgument, "{}: line {}: lines must end with LF or CRLF, not CR", path, number);
    if (line.empty() || line.starts_with('#')) continue;
    const absl::StatusOr<TokenLine> parsed = ParseTokenLine(line);
    FP_RETURN_IF_ERROR(Within(fmt::format("{}: line {}", path, number), parsed.status()));
    if (!table.Add(parsed->token, parsed->caller))
      return Error(Code::kInvalidArgument, "{}: line {}: an earlier line has the same token", path, number);
  }
  return table;
}

bool TokenTable::Add(std::string_view token, Caller caller) {
  Digest digest{caller.identity = TokenDigest(token)};
  return callers_.emplace(std::move(digest), std::move(caller)).second;
}

std::optional<Caller> TokenTable::Find(std::string_view token) const {
  const auto found = callers_.find({TokenDigest(token)});
  return found == callers_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> TokenTable::DigestsOf(Role role) const {
  std::vector<std::string> digests;
  for (const auto& [digest, caller] : callers_) {
    if (caller.Has(role)) digests.push_back(digest.bytes);
  }
  return digests;
}

bool TokenTable::Digest::operator==(const Digest& other) const {
  return CRYPTO_memcmp(bytes.data(), other.bytes.data(), bytes.size()) == 0;
}

size_t TokenTable::Bucket::operator()(const Digest& digest) const {
  size_t start = 0;
  std::memcpy(&start, digest.bytes.data(), sizeof(start));
  return start;
}

}  // namespace fleetprof
