// Stands in for libnvidia-ml.so.1, with its ABI. It answers from the JSON file that NVML_STANDIN names, which it reads
// again whenever the GPUs are counted. A value that is left out is not supported. The file `journal` gets a + for each
// attachment and a - for each release.
#include <nlohmann/json.hpp>

#include <atomic>
#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>
#include <thread>

namespace {

using Json = nlohmann::json;

enum : int {  // NOLINT(performance-enum-size): the ABI's.
  kSuccess = 0,
  kUninitialised = 1,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kLost = 15,
  kWrongVersion = 25,
};

struct ProcessInfo {
  uint32_t pid;
  uint64_t used;
#if NVML_ENTRY_BYTES >= 24
  uint32_t gpu_instance = UINT32_MAX;
  uint32_t compute_instance = UINT32_MAX;
#endif
#if NVML_ENTRY_BYTES == 32
  uint64_t protected_memory = 0;
#endif
};
static_assert(sizeof(ProcessInfo) == NVML_ENTRY_BYTES);

struct UtilisationSample {
  uint32_t pid;
  uint64_t time;
  uint32_t sm, memory, encoder, decoder;
};
struct MemorySecond {
  uint32_t version;
  uint64_t total, reserved, free, used;
};

Json ReadState() { return Json::parse(std::ifstream(std::getenv("NVML_STANDIN"))); }

// Handles point into it. An agent's thread that was blocked may still use its own.
thread_local Json state;
std::atomic<int> attachments = 0;

void Note(int change) {
  attachments += change;
  if (const Json now = ReadState(); now.contains("journal"))
    std::ofstream(now.at("journal").get<std::string>(), std::ios::app) << (change > 0 ? '+' : '-');
}

template <typename Value>
int Give(const Json* device, const char* key, Value* value) {
  if (device->value("lost", false)) return kLost;
  if (!device->contains(key) || device->at(key).is_null()) return kNotSupported;
  *value = device->at(key).get<Value>();
  return kSuccess;
}

int GiveText(const Json* device, const char* key, char* buffer, uint32_t size) {
  std::string text;
  const int result = Give(device, key, &text);
  if (result == kSuccess && text.size() >= size) return kInsufficientSize;
  if (result == kSuccess) std::memcpy(buffer, text.c_str(), text.size() + 1);
  return result;
}

// The call that sizes a list sees only its first entry, as if the rest had started since.
int GiveProcesses(const Json* device, const char* key, uint32_t* count, ProcessInfo* infos) {
  if (device->contains("process_error")) return device->at("process_error");
  const Json list = device->value(key, Json::array());
  const uint32_t room = std::exchange(*count, infos == nullptr ? std::min<size_t>(list.size(), 1) : list.size());
  if (room < list.size()) return kInsufficientSize;
  for (const Json& process : list) *infos++ = {process.at("pid"), process.value("used", UINT64_MAX)};
  return kSuccess;
}

}  // namespace

#define NVML_JOIN_INNER(a, b) a##b
#define NVML_JOIN(a, b) NVML_JOIN_INNER(a, b)

extern "C" {

int nvmlInit_v2() {
  const int result = ReadState().value("init", 0);
  if (result == kSuccess) Note(1);
  return result;
}
int nvmlShutdown() {
  Note(-1);
  return kSuccess;
}
const char* nvmlErrorString(int code) { return code == 18 ? "Driver/library version mismatch" : "Stand-in's error"; }

int nvmlDeviceGetCount_v2(uint32_t* count) {
  if (attachments == 0) return kUninitialised;
  state = ReadState();
  *count = state.at("gpus").size();
  return kSuccess;
}
int nvmlDeviceGetHandleByIndex_v2(uint32_t index, const Json** device) {
  *device = &state.at("gpus").at(index);
  return (*device)->value("lost", false) ? kLost : (*device)->value("open_error", 0);
}
int nvmlDeviceGetUUID(const Json* device, char* text, uint32_t size) { return GiveText(device, "uuid", text, size); }
int nvmlDeviceGetName(const Json* device, char* text, uint32_t size) { return GiveText(device, "name", text, size); }

int nvmlDeviceGetUtilizationRates(const Json* device, uint32_t* rates) {
  while (ReadState().value("block", false)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::this_thread::sleep_for(std::chrono::milliseconds(device->value("slow_ms", 0)));
  if (device->contains("error")) return device->at("error");
  const int result = Give(device, "load", rates);
  return result != kSuccess ? result : Give(device, "memory_load", rates + 1);
}

int nvmlDeviceGetMemoryInfo(const Json* device, uint64_t* memory) {
  if (device->contains("memory_error")) return device->at("memory_error");
  const int result = Give(device, "total", memory);
  if (result != kSuccess) return result;
  memory[2] = device->at("used").get<uint64_t>() + device->value("reserved", uint64_t{0});
  memory[1] = memory[0] - memory[2];
  return kSuccess;
}

#if NVML_ENTRY_BYTES >= 24
int nvmlDeviceGetMemoryInfo_v2(const Json* device, MemorySecond* memory) {
  if (memory->version != (sizeof(MemorySecond) | 2 << 24)) return kWrongVersion;
  if (device->contains("memory_error")) return device->at("memory_error");
  const int result = Give(device, "total", &memory->total);
  if (result != kSuccess) return result;
  memory->reserved = device->value("reserved", uint64_t{0});
  memory->used = device->at("used");
  memory->free = memory->total - memory->reserved - memory->used;
  return kSuccess;
}
int nvmlDeviceGetConfComputeMemSizeInfo() { return kNotSupported; }
#define NVML_SUFFIX _v3
#else
#define NVML_SUFFIX
#endif
#if NVML_ENTRY_BYTES == 24
int nvmlDeviceGetRunningProcessDetailList() { return kNotSupported; }
#endif

int NVML_JOIN(nvmlDeviceGetComputeRunningProcesses, NVML_SUFFIX)(const Json* device, uint32_t* count,
                                                                 ProcessInfo* infos) {
  return GiveProcesses(device, "compute", count, infos);
}
int NVML_JOIN(nvmlDeviceGetGraphicsRunningProcesses, NVML_SUFFIX)(const Json* device, uint32_t* count,
                                                                  ProcessInfo* infos) {
  return GiveProcesses(device, "graphics", count, infos);
}

int nvmlDeviceGetProcessUtilization(const Json* device, UtilisationSample* samples, uint32_t* count, uint64_t since) {
  std::deque<UtilisationSample> busy;
  const uint64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  for (const Json& process : device->value("compute", Json::array())) {
    if (process.contains("sm") && now > since)
      busy.push_back({process.value("host_pid", process.at("pid")), now, process.at("sm")});
  }
  if (device->value("junk_sample", false)) busy.push_back({0xDEAD, UINT64_MAX - 9, 0xBEEF});
  if (busy.empty()) return kNotFound;
  if (std::exchange(*count, busy.size()) < busy.size() || samples == nullptr) return kInsufficientSize;
  std::ranges::copy(busy, samples);
  return kSuccess;
}

int nvmlDeviceGetTemperature(const Json* device, int sensor, uint32_t* celsius) {
  return Give(device, sensor == 0 ? "celsius" : "", celsius);
}
int nvmlDeviceGetPowerUsage(const Json* device, uint32_t* power) { return Give(device, "milliwatts", power); }
int nvmlDeviceGetEnforcedPowerLimit(const Json* device, uint32_t* power) {
  return Give(device, "limit_milliwatts", power);
}
int nvmlDeviceGetClockInfo(const Json* device, int clock, uint32_t* mhz) {
  return Give(device, std::array{"mhz", "sm_mhz", "memory_mhz"}.at(clock), mhz);
}
int nvmlDeviceGetCurrentClocksThrottleReasons(const Json* device, uint64_t* mask) {
  return Give(device, "throttle", mask);
}
int nvmlDeviceGetTotalEccErrors(const Json* device, int kind, int counter, uint64_t* count) {
  return counter != 0 ? kNotSupported : Give(device, kind == 0 ? "corrected" : "uncorrected", count);
}

int nvmlDeviceGetMigMode(const Json* device, uint32_t* current, uint32_t* pending) {
  *current = *pending = device->contains("mig") ? 1 : 0;
  return kSuccess;
}
int nvmlDeviceGetMaxMigDeviceCount(const Json* device, uint32_t* count) {
  *count = device->at("mig").size();
  return kSuccess;
}
int nvmlDeviceGetMigDeviceHandleByIndex(const Json* device, uint32_t index, const Json** instance) {
  *instance = &device->at("mig").at(index);
  return (*instance)->is_null() ? kNotFound : kSuccess;
}
int nvmlDeviceGetGpuInstanceId(const Json* device, uint32_t* id) { return Give(device, "gpu_instance", id); }
}
