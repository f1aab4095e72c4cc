#include "base/http/credentials.h"

#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

absl::StatusOr<std::string> ReadOneToken(const std::string& path) {
  FP_ASSIGN_OR_RETURN(const std::string text, ReadTokenText(path));
  std::string token;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = Trim(TakeUntil(rest, '\n'));
    if (line.empty() || line.starts_with('#')) continue;
    if (!token.empty() || !IsTokenText(line))
      return Error(Code::kInvalidArgument, "{} must hold one token and nothing else, not even its role", path);
    token = line;
  }
  if (token.empty()) return Error(Code::kInvalidArgument, "{} holds no token", path);
  return token;
}

}  // namespace

bool IsTokenText(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c > ' ' && c <= '~' && c != '"' && c != '\''; });
}

absl::StatusOr<std::string> ReadTokenText(const std::string& path) {
  FP_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.find('\0') != std::string::npos)
    return Error(Code::kInvalidArgument, "{} is not UTF-8; is it saved as UTF-16?", path);
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

absl::StatusOr<std::shared_ptr<TokenFile>> TokenFile::Open(std::string path) {
  FP_ASSIGN_OR_RETURN(std::string token, ReadOneToken(path));
  return std::shared_ptr<TokenFile>(new TokenFile(std::move(path), std::move(token)));
}

std::string TokenFile::Current() {
  const std::lock_guard lock(mutex_);
  if (SteadyNow() - read_at_ < kSecond) return token_;
  read_at_ = SteadyNow();
  // Opening a pipe again could wait for ever.
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path_, ignored)) token_ = ReadOneToken(path_).value_or(token_);
  return token_;
}

absl::StatusOr<HttpCredentials> HttpCredentials::Read(const std::string& token_file, const std::string& ca_file) {
  HttpCredentials credentials{.ca_file = ca_file};
  if (!ca_file.empty() && access(ca_file.c_str(), R_OK) != 0) return ErrnoError("read", ca_file);
  if (!token_file.empty()) {
    FP_ASSIGN_OR_RETURN(credentials.token, TokenFile::Open(token_file));
  }
  return credentials;
}

}  // namespace fleetprof
