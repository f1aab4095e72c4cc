// The SDK for C, and for languages that call C. sdk.h says what each part does. Text is UTF-8, and ends with a NUL.
#ifndef FLEETPROF_SDK_C_H
#define FLEETPROF_SDK_C_H

// NOLINTBEGIN(modernize-deprecated-headers,modernize-use-using,modernize-redundant-void-arg,performance-enum-size,readability-identifier-naming,modernize-avoid-c-arrays)
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  FLEETPROF_SDK_OK,
  FLEETPROF_SDK_INVALID,
  FLEETPROF_SDK_FAILED,
  FLEETPROF_SDK_DELAYED
} fleetprof_sdk_code;

// Why the calling thread's last call that gave a code did not succeed.
const char* fleetprof_sdk_error(void);

// Starts the process's session. `options` is a list of "KEY=VALUE" that ends with NULL, or is NULL. The keys are url,
// brokers, file, ca_file, token_file, topic_prefix, device, name, spool, spool_bytes, buffer_events, timeout_ms,
// session_length_ms, label.KEY and kafka.KEY. It alone is not thread-safe.
fleetprof_sdk_code fleetprof_sdk_start(const char* const* options);
fleetprof_sdk_code fleetprof_sdk_flush(void);
fleetprof_sdk_code fleetprof_sdk_stop(void);

// These need no freeing. Get them from the functions below; one that is all zeros only counts as dropped.
typedef struct {
  int32_t opaque;
} fleetprof_sdk_counter;
typedef struct {
  int32_t opaque;
} fleetprof_sdk_slice;

// `unit` may be NULL.
fleetprof_sdk_counter fleetprof_sdk_find_counter(const char* name, const char* unit);
void fleetprof_sdk_set(fleetprof_sdk_counter counter, double value);

fleetprof_sdk_slice fleetprof_sdk_find_slice(const char* name);
int64_t fleetprof_sdk_now(void);
void fleetprof_sdk_record(fleetprof_sdk_slice slice, int64_t start, int64_t end, int64_t value);

uint64_t fleetprof_sdk_dropped(void);

typedef struct {
  const char* function;
  const char* file;
  int32_t line;
} fleetprof_sdk_frame;
// Adds an amount to one stack, innermost frame first, of the profile of that type.
fleetprof_sdk_code fleetprof_sdk_report_stack(const char* type, const char* unit, const fleetprof_sdk_frame* frames,
                                              size_t count, int64_t value);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
// NOLINTEND(modernize-deprecated-headers,modernize-use-using,modernize-redundant-void-arg,performance-enum-size,readability-identifier-naming,modernize-avoid-c-arrays)

#endif
