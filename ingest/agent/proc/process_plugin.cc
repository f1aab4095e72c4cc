// Every process: who it is, its CPU and disk use as process-plugin, and its memory as memory-plugin.
#include <protozero/pbf_writer.hpp>

#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/agent/proc/process_table.h"
#include "proto/agent_names.h"

namespace fleetprof::agent {
namespace {

class ProcessPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    table_.emplace(root(), ProcessFilter(Settings("pids"), Settings("names")), Setting("pss") == "true");
    FP_RETURN_IF_ERROR(table_->Scan());
    return Describe();
  }

  std::string Describe() const {
    return fmt::format(
        "{}/proc{}", root(),
        table_->unreadable() == 0 ? "" : "; other users' I/O needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    FP_RETURN_IF_ERROR(table_->Scan());
    uint64_t session = 0;
    do {
      session = writer().session();
      // Also now and then, for the part of a session that follows a seal or a gap.
      const bool name_all = session != named_session_ || ts - named_ts_ >= kMinute;
      WriteIdentities(name_all, ts);
      WriteSamples(ts);
      if (name_all) named_ts_ = ts;
    } while (!writer().FlushInto(session));
    named_session_ = session;
    return absl::OkStatus();
  }

  void WriteIdentities(bool all, Nanos ts) {
    pb::ProcessList list;
    list.set_source("process");
    list.set_unreadable(table_->unreadable());
    for (auto& [pid, entry] : table_->entries()) {
      if ((std::exchange(entry.identity_changed, false) || all) && entry.is_chosen)
        *list.add_processes() = entry.identity;
    }
    Write(kProcessListPlugin, list, ts);
  }

  void WriteSamples(Nanos ts) {
    std::string usage;
    std::string memory;
    // Each entry goes into its list as it is, without a copy of the message.
    const auto append = [&](const google::protobuf::MessageLite& entry, int field, std::string& list) {
      entry.SerializeToString(&scratch_);
      protozero::pbf_writer(list).add_message(field, scratch_);
    };
    for (const auto& [pid, entry] : table_->entries()) {
      if (!entry.is_chosen) continue;
      append(entry.usage, hiprofiler::ProcessData::kProcessesFieldNumber, usage);
      if (entry.memory.pid() != 0) append(entry.memory, hiprofiler::MemoryData::kProcessesFieldNumber, memory);
    }
    writer().Write("process-plugin", std::move(usage), ts);
    if (!memory.empty()) writer().Write("memory-plugin", std::move(memory), ts);
  }

  std::optional<ProcessTable> table_;
  std::string scratch_;
  uint64_t named_session_ = 0;
  Nanos named_ts_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeProcessPlugin() { return std::make_unique<ProcessPlugin>(); }

}  // namespace fleetprof::agent
