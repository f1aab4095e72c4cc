#include "base/logging.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "base/text.h"
#include "base/time.h"

namespace fleetprof {
namespace {

void Write(std::string_view level, std::string_view message) {
  // fputs, because fmt::print throws when stderr is closed.
  std::fputs(fmt::format("{} {} {}\n", FormatTime(UnixNow() / kSecond * kSecond), level, Printable(message)).c_str(),
             stderr);
}

}  // namespace

void LogInfo(std::string_view message) { Write("info", message); }
void LogWarning(std::string_view message) { Write("warning", message); }

void FailCheck(const char* condition, const char* file, int line) {
  Write("fatal", fmt::format("{}:{}: check failed: {}", file, line, condition));
  std::abort();
}

}  // namespace fleetprof
