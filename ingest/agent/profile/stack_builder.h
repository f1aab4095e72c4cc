#pragma once

#include "ingest/agent/profile/symboliser.h"

namespace fleetprof::agent {

// Makes one stack of a sample's kernel, native and Python frames. For one thread; the arguments must outlive it.
class StackBuilder {
 public:
  StackBuilder(Symboliser& symboliser, ProfileEncoder& encoder) : symboliser_(symboliser), encoder_(encoder) {}

  // The encoder's ids, innermost first, until the next call. `process` is null for a sample that has none. A stack that
  // does not reach its thread's entry is marked, and counted in the encoder.
  std::span<const uint32_t> Build(const PerfRecord& sample, SampledProcess* process);
  void Tidy(Nanos now) { unwinder_.Tidy(now); }

 private:
  NativeStack FindCallers(const PerfRecord& sample, SampledProcess& process);
  void AddUserFrames(const PerfRecord& sample, SampledProcess& process, const NativeStack& native);
  void AddNativeFrame(const PerfRecord& sample, SampledProcess& process, NativeStack::Frame frame);
  void AddPythonFrame(const PythonStack::Frame& frame);

  Symboliser& symboliser_;
  ProfileEncoder& encoder_;
  Unwinder unwinder_;
  std::vector<uint32_t> frames_;
};

}  // namespace fleetprof::agent
