// The patterns follow SmartPerf's; see NOTICE.
#include "parse/plugins/memory/mapping_type.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace fleetprof::memory {
namespace {

class Path {
 public:
  using Patterns = std::initializer_list<std::string_view>;

  explicit Path(std::string_view text) : text_(text) {}

  bool Starts(Patterns patterns) const {
    return std::ranges::any_of(patterns, [&](auto p) { return text_.starts_with(p); });
  }
  bool Ends(Patterns patterns) const {
    return std::ranges::any_of(patterns, [&](auto p) { return text_.ends_with(p); });
  }
  bool Has(Patterns patterns) const {
    return std::ranges::any_of(patterns, [&](auto p) { return text_.find(p) != std::string_view::npos; });
  }
  bool Is(Patterns patterns) const { return std::ranges::find(patterns, text_) != patterns.end(); }

 private:
  std::string_view text_;
};

std::optional<MappingType> ClassifyByName(const Path& path) {
  if (path.Starts({"[stack", "[anon:stack:", "[anon:stack_and_tls:", "[anon:signal_stack:"}))
    return MappingType::kStack;
  if (path.Starts({"[anon:maple_alloc_ros]", "[anon:dalvik-allocspace", "[anon:dalvik-main space",
                   "[anon:dalvik-large object", "[anon:dalvik-free list large", "[anon:dalvik-non moving",
                   "[anon:dalvik-zygote space"})) {
    return MappingType::kJsHeap;
  }
  if (path.Starts({"[anon:dalvik-", "/dev/ashmem/jit-zygote-cache", "/memfd:jit-cache", "/memfd:jit-zygote-cache"}))
    return MappingType::kJavaVm;
  if (path.Ends({".art", ".art]"}) || path.Has({"[anon:ArkJS Heap]"})) return MappingType::kJsHeap;
  if (path.Starts({"[anon:libc_malloc", "[anon:scudo", "[anon:GWP-Asan"}) || path.Has({"[heap]", "[anon:native_heap:"}))
    return MappingType::kNativeHeap;
  if (path.Ends({".ttf", ".ttc", ".otf"})) return MappingType::kFont;
  if (path.Has({"/dev/ashmem/"})) return MappingType::kAshmem;
  return std::nullopt;
}

}  // namespace

MappingType ClassifyMapping(std::string_view path_text, std::string_view permission, std::string_view process_name) {
  const Path path(Trim(path_text));
  if (const std::optional<MappingType> type = ClassifyByName(path)) return *type;

  // An app's process is named after its bundle, such as com.example.app; inside its sandbox its files lie elsewhere.
  const bool is_bundle = process_name.find('.') != std::string_view::npos && !process_name.starts_with('/');
  const bool of_app = path.Has({"/data/app/", "/data/storage/"}) || (is_bundle && path.Has({process_name}));
  if (path.Ends({".so", ".jar", ".apk", ".oat"}) || path.Has({"dex", "/bin/", "[anon:.bss]", "[bss]"})) {
    if (permission.find('x') != std::string_view::npos)
      return of_app ? MappingType::kAppCode : MappingType::kSystemCode;
    return of_app ? MappingType::kAppData : MappingType::kSystemData;
  }
  if (path.Is({"", "[anon]", "[anon:libwebview reservation]", "[anon:atexit handlers]", "[anon:cfi shadow]",
               "[anon:thread signal stack]", "[anon:bionic_alloc_small_objects]", "[anon:bionic_alloc_lob]",
               "[anon:linker_alloc]", "[anon:System property context nodes]", "[anon:arc4random data]"})) {
    return MappingType::kAnonymous;
  }
  if (path.Has({"[anon:", "[anon]"})) return MappingType::kNativeHeap;
  return of_app ? MappingType::kAppOther : MappingType::kOther;
}

}  // namespace fleetprof::memory
