// NVIDIA's management library, loaded at run time, so that the agent needs neither its header nor the driver.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace fleetprof::agent {

// For one thread. The library stays loaded, since another instance may be stuck in it. From Attach to Detach it is a
// client of the driver, which then resets no GPU and changes no MIG instance.
class Nvml {
 public:
  // A GPU, or a MIG instance of one.
  using Device = void*;
  enum Result : int {  // NOLINT(performance-enum-size): the library returns an int.
    kSuccess = 0,
    kNotSupported = 3,
    kNoPermission = 4,
    kNotFound = 6,
    kInsufficientSize = 7,
    kDriverNotLoaded = 9,
    kFunctionNotFound = 13,
    kGpuIsLost = 15,
    kResetRequired = 16,
  };
  struct Memory {
    int64_t total = 0;
    int64_t used = 0;
    // By the driver. If it cannot say, that is part of `used`.
    std::optional<int64_t> reserved;
  };
  struct Process {
    int32_t pid = 0;
    std::optional<int64_t> bytes;
  };
  struct ProcessSample {
    uint32_t pid;
    uint64_t microseconds;
    uint32_t sm_percent, memory_percent, encoder_percent, decoder_percent;
  };

  // As opposed to a value that this GPU, driver or user just does not have.
  static bool IsFault(Result result) {
    return result != kSuccess && result != kNotSupported && result != kNoPermission && result != kFunctionNotFound;
  }

  // kNotFound if there is no library.
  absl::Status Load(const std::string& library);
  // kNotFound if there is no driver. Both do nothing the second time. Handles last until Detach.
  absl::Status Attach();
  void Detach();
  bool is_attached() const { return is_attached_; }
  ~Nvml() { Detach(); }

  // Calls nvml<name>, if the library has it.
  template <typename... Args>
  Result Call(const char* name, Args... args) const {
    const auto function = reinterpret_cast<Result (*)(Args...)>(Find(name));
    return function == nullptr ? kFunctionNotFound : function(args...);
  }
  // For the calls whose last argument receives a value.
  template <typename Value, typename... Args>
  std::optional<Value> Get(const char* name, Args... args) const {
    Value value{};
    return Call(name, args..., &value) == kSuccess ? std::optional(value) : std::nullopt;
  }
  absl::Status Check(const char* name, Result result) const;

  // Empty if unknown.
  std::string GetText(const char* name, Device device) const;
  Result GetMemory(Device device, Memory& memory) const;
  // Of all kinds, each pid once. Returns the first fault or refusal, beside which the other kinds are still listed.
  Result GetProcesses(Device device, std::vector<Process>& processes) const;
  // Idle processes have none. Nothing if the GPU does not say, or has no sample that new.
  std::optional<std::vector<ProcessSample>> GetProcessSamples(Device device, uint64_t since_microseconds) const;

 private:
  void* Find(std::string_view name) const;
  Result AddProcesses(std::string_view kind, Device device, std::vector<Process>& processes) const;

  void* library_ = nullptr;
  bool is_attached_ = false;
};

}  // namespace fleetprof::agent
