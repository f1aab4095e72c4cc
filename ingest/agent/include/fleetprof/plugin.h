/* The C ABI of fleetprof-agent's plugins. A shared object exports one function, fleetprof_plugin_v1.
 *
 * Structs only ever grow at their end, and start with their size, so a plugin keeps working with later agents.
 * The agent calls start, poll and stop of one instance from one thread. If a call does not return in time, the agent
 * leaves that instance behind and starts another, so keep all state in the instance. */
#ifndef FLEETPROF_PLUGIN_H
#define FLEETPROF_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What start and poll return. After anything but OK, the agent tries again later with a new instance. */
#define FLEETPROF_OK 0
#define FLEETPROF_FAILED 1
/* This machine has nothing for the plugin to read. */
#define FLEETPROF_ABSENT 2

/* Valid from start until stop returns, from any thread. No call waits for the disk or the network. */
struct fleetprof_writer {
  size_t size;
  void* context;
  /* Copies a payload, and stamps it with the time. `name` chooses the decoder, as in hiprofiler: "memory-plugin". */
  void (*write)(void* context, const char* name, const void* payload, size_t payload_size);
  /* Hands over what was written; it all goes into one session. The agent also flushes after poll and stop. */
  void (*flush)(void* context);
  /* Changes with each new session, in which names and baselines must be written again. */
  uint64_t (*session)(void* context);
  /* Says what the plugin found, or why it is about to fail. Copies the text. */
  void (*explain)(void* context, const char* reason);
  /* For a plugin's own thread, which has no call to return from: reports a failure. */
  void (*fail)(void* context, const char* reason);
};

struct fleetprof_plugin {
  size_t size;
  /* `config` is a serialised fleetprof.pb.PluginConfig, valid during the call. */
  int (*start)(const void* config, size_t config_size, const struct fleetprof_writer* writer, void** instance);
  /* Called at the plugin's interval. NULL if the plugin runs a thread of its own. */
  int (*poll)(void* instance);
  /* Called once if start succeeded. Writes what is left, ends its threads and frees the instance. */
  void (*stop)(void* instance);
};

/* The result must stay valid. */
__attribute__((visibility("default"))) const struct fleetprof_plugin* fleetprof_plugin_v1(void);

#ifdef __cplusplus
}
#endif

#endif
