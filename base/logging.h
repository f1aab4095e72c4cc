// Messages for the operator, on stderr. Thread-safe.
#pragma once

#include <string_view>

namespace fleetprof {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);

[[noreturn]] void FailCheck(const char* condition, const char* file, int line);

}  // namespace fleetprof
