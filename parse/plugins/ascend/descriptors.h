#pragma once

#include "base/text_map.h"
#include "parse/plugins/ascend/task_keys.h"
#include "parse/plugins/plugin.h"

namespace fleetprof::ascend {

// Decodes descriptor lines into the tables of tasks, operators and points.
class DescriptorWriter {
 public:
  DescriptorWriter(Session& session, TaskKeys& keys) : session_(session), part_(session.part), keys_(keys) {}

  // False, with no row, if the line is not what its tag says. Lines of other tags are free text.
  bool Write(uint32_t device, std::string_view tag, std::string_view line, uint32_t type_base);

  size_t memory_bytes() const { return names_.capacity() * 192; }

 private:
  using Words = std::vector<std::string_view>;
  struct Name {
    RowId row = kNull;
    bool has_task = false;
    bool has_op = false;
  };

  bool WriteTask(uint32_t device, const Words& words);
  bool WriteNonsink(uint32_t device, const Words& words);
  bool WritePoint(uint32_t device, const Words& words);
  // Without a base, the types have no names.
  bool WriteOp(uint32_t device, const Words& words, std::optional<uint32_t> type_base);
  RowId AddTask(uint32_t device, std::string_view name, Cell block_dim, int64_t task, int64_t stream);
  Name& NameOf(uint32_t device, std::string_view name);

  Session& session_;
  PartWriter& part_;
  TaskKeys& keys_;
  TextMap<Name> names_;
};

}  // namespace fleetprof::ascend
