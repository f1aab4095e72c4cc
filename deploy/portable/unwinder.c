// A C++ plugin throws with an unwinder of its own, which calls into ours to catch. Ours sets up its tables only when it
// first walks a stack itself, and until then would abort.
#include <stddef.h>
#include <unwind.h>

static _Unwind_Reason_Code Stop(struct _Unwind_Context* frame, void* unused) {
  (void)frame;
  (void)unused;
  return _URC_END_OF_STACK;
}

__attribute__((constructor)) static void SetUpUnwinder(void) { _Unwind_Backtrace(Stop, NULL); }
