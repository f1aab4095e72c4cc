// Preloaded, it stands in for a fault in a decoder: hashing the text "poison" ends the process.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): the name is xxHash's.
extern "C" uint64_t XXH3_64bits(const char* data, size_t size) {
  if (std::string_view(data, size) == "poison") std::abort();
  static const auto real = reinterpret_cast<decltype(&XXH3_64bits)>(dlsym(RTLD_NEXT, "XXH3_64bits"));
  return real(data, size);
}
