// The files of the web page, which the build embeds.
#pragma once

#include <span>
#include <string_view>

namespace fleetprof {

struct WebFile {
  std::string_view name;
  std::string_view bytes;
};

std::span<const WebFile> WebFiles();

}  // namespace fleetprof
