/* An agent plugin that reports the number in a file as a counter, in hiprofiler's mock-plugin message.
 *
 *   cc -shared -fPIC -I ../include file_counter.c -o file_counter.so
 *   fleetprof-agent --plugin heat.library=$PWD/file_counter.so --plugin heat.name=cpu.millicelsius \
 *                   --plugin heat.file=/sys/class/thermal/thermal_zone0/temp
 *
 * It codes protobuf by hand, to need no library. */
#include <errno.h>
#include <fleetprof/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kTextSize = 128 };

struct counter {
  const struct fleetprof_writer* writer;
  char file[kTextSize];
  char name[kTextSize];
};

struct bytes {
  const uint8_t* at;
  const uint8_t* end;
};

static uint64_t take_varint(struct bytes* in) {
  uint64_t value = 0;
  for (int shift = 0; in->at < in->end && shift < 64; shift += 7) {
    value |= (uint64_t)(*in->at & 0x7F) << shift;
    if (*in->at++ < 0x80) break;
  }
  return value;
}

/* Moves past the next field of that number that holds bytes, and returns them; `at` is NULL if there is none. */
static struct bytes take_field(struct bytes* in, uint64_t number) {
  while (in->at < in->end) {
    const uint64_t tag = take_varint(in);
    const uint64_t value = take_varint(in);
    if ((tag & 7) != 2) continue;
    const struct bytes field = {in->at, in->at + value};
    in->at = field.end;
    if (tag >> 3 == number) return field;
  }
  return (struct bytes){NULL, NULL};
}

/* PluginConfig has its settings in field 3, each with a key in field 1 and a value in field 2. */
static int find_setting(struct bytes config, const char* wanted, char* text) {
  for (struct bytes setting = take_field(&config, 3); setting.at != NULL; setting = take_field(&config, 3)) {
    const struct bytes key = take_field(&setting, 1);
    const struct bytes value = take_field(&setting, 2);
    if ((size_t)(key.end - key.at) != strlen(wanted) || memcmp(key.at, wanted, strlen(wanted)) != 0) continue;
    if (value.at == NULL || value.end - value.at >= kTextSize) return 0;
    memcpy(text, value.at, value.end - value.at);
    return 1;
  }
  return 0;
}

static uint8_t* put_varint(uint8_t* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = (uint8_t)(value | 0x80);
  *out++ = (uint8_t)value;
  return out;
}

static uint8_t* put_number(uint8_t* out, uint64_t field, uint64_t value) {
  return put_varint(put_varint(out, field << 3), value);
}

static uint8_t* put_bytes(uint8_t* out, uint64_t field, const void* bytes, size_t size) {
  return (uint8_t*)memcpy(put_varint(put_varint(out, field << 3 | 2), size), bytes, size) + size;
}

static int start(const void* config, size_t config_size, const struct fleetprof_writer* writer, void** instance) {
  const struct bytes settings = {config, (const uint8_t*)config + config_size};
  struct counter* counter = calloc(1, sizeof(*counter));
  if (counter == NULL) return FLEETPROF_FAILED;
  if (!find_setting(settings, "file", counter->file) || !find_setting(settings, "name", counter->name)) {
    writer->explain(writer->context, "it needs the settings file and name, each under 128 bytes");
    free(counter);
    return FLEETPROF_FAILED;
  }
  counter->writer = writer;
  writer->explain(writer->context, counter->file);
  *instance = counter;
  return FLEETPROF_OK;
}

static int poll_file(void* instance) {
  const struct counter* counter = instance;
  const struct fleetprof_writer* writer = counter->writer;
  FILE* file = fopen(counter->file, "re");
  if (file == NULL) {
    writer->explain(writer->context, strerror(errno));
    return FLEETPROF_FAILED;
  }
  char text[32];
  text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
  fclose(file);
  char* rest = NULL;
  const int64_t value = strtoll(text, &rest, 10);
  if (rest == text || value != (int32_t)value) return FLEETPROF_OK; /* Unknown is no sample, not 0. */

  /* Counters are known by number, which must differ from other plugins'. */
  uint32_t id = 0;
  for (const char* c = counter->name; *c != '\0'; ++c) id = ((id * 31) + (uint8_t)*c) & INT32_MAX;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);

  /* The name goes with every sample, so no session lacks it. */
  uint8_t item[2 * kTextSize];
  uint8_t message[4 * kTextSize];
  uint8_t* item_end = put_bytes(put_number(item, 1, id), 2, counter->name, strlen(counter->name));
  uint8_t* end = put_bytes(message, 1, item, item_end - item);
  item_end = put_number(put_number(item, 1, id), 2, (uint64_t)value);
  item_end = put_number(item_end, 3, ((uint64_t)now.tv_sec * 1000000000U) + now.tv_nsec);
  end = put_bytes(end, 2, item, item_end - item);
  writer->write(writer->context, "mock-plugin", message, end - message);
  return FLEETPROF_OK;
}

const struct fleetprof_plugin* fleetprof_plugin_v1(void) {
  static const struct fleetprof_plugin plugin = {sizeof(plugin), start, poll_file, free};
  return &plugin;
}
