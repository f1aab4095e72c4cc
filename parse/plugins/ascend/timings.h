// The two binary streams of one accelerator. Their records are little-endian, and count ticks of 10 ns.
#pragma once

#include "parse/plugins/ascend/task_keys.h"
#include "parse/plugins/plugin.h"

namespace fleetprof::ascend {

class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  virtual void Write(std::string_view record) = 0;
  // At a gap, and at the end: nothing that is open may be closed by what follows.
  virtual void Break() = 0;
  virtual size_t memory_bytes() const { return 0; }
};

// Pairs each task's starts and ends.
std::unique_ptr<RecordWriter> MakeHwtsWriter(Session& session, TaskKeys& keys, uint32_t device);
std::unique_ptr<RecordWriter> MakeStepWriter(Session& session, uint32_t device);

}  // namespace fleetprof::ascend
