// Linked into the programs of the asan preset.
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#include <unistd.h>

// A failed FP_CHECK or libstdc++ assertion aborts, and so leaves a report too.
const char* __asan_default_options(void) {
  return "detect_leaks=1:detect_stack_use_after_return=1:check_initialization_order=1:handle_abort=1";
}

const char* __ubsan_default_options(void) { return "print_stacktrace=1"; }

// Takes the place of the agent's _Exit, which would skip the search for leaks.
void fleetprof_check_leaks_and_exit(int code) {
  __lsan_do_leak_check();
  _exit(code);
}
