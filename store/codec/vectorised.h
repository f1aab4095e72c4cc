#pragma once

namespace fleetprof {

#if defined(__x86_64__)
template <typename Loop>
[[gnu::target("avx2"), gnu::flatten]] auto RunWithAvx2(Loop loop) {
  return loop();
}
#endif

// Runs a plain loop, compiled a second time for the wider vectors that this processor may have. Not target_clones,
// whose resolver runs before a sanitizer is ready. Capture by value, or the compiler must expect the loop to change
// what it captured.
template <typename Loop>
auto Vectorised(Loop loop) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2(loop);
#endif
  return loop();
}

}  // namespace fleetprof
