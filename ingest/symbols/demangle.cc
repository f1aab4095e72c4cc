#include "ingest/symbols/demangle.h"

// Or libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <csetjmp>

#include "proto/profile_names.h"

namespace fleetprof {
namespace {

struct DemangledName {
  std::string text;
  std::jmp_buf too_long;
};

// A short symbol can stand for terabytes of text, and __cxa_demangle would try to write them. libiberty's can be left
// midway, since it keeps its state on the stack.
void AppendDemangled(const char* piece, size_t size, void* opaque) {
  DemangledName& name = *static_cast<DemangledName*>(opaque);
  if (name.text.size() + size > kMaxProfileTextBytes) std::longjmp(name.too_long, 1);
  name.text.append(piece, size);
}

bool TryDemangler(decltype(&cplus_demangle_v3_callback) demangler, const char* symbol, DemangledName& name) {
  name.text.clear();
  if (setjmp(name.too_long) != 0) return false;
  return demangler(symbol, DMGL_NO_OPTS, AppendDemangled, &name) != 0;
}

}  // namespace

std::string Demangle(std::string_view symbol) {
  std::string mangled(symbol);
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return mangled;
  DemangledName name;
  // Rust's older symbols are valid C++ too, so it goes first.
  const bool is_known = TryDemangler(rust_demangle_callback, mangled.c_str(), name) ||
                        TryDemangler(cplus_demangle_v3_callback, mangled.c_str(), name);
  return is_known ? name.text : mangled;
}

}  // namespace fleetprof
