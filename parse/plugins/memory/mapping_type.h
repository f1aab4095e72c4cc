#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof::memory {

// smaps.type.
enum class MappingType : uint8_t {
  kSystemCode,
  kAppCode,
  kSystemData,
  kAppData,
  kAnonymous,
  kStack,
  kJsHeap,
  kJavaVm,
  kNativeHeap,
  kAshmem,
  kOther,
  kAppOther,
  kFont,
};

MappingType ClassifyMapping(std::string_view path, std::string_view permission, std::string_view process_name);

}  // namespace fleetprof::memory
