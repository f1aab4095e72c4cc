#include "query/export/perfetto/perfetto_export.h"

#include "base/text.h"

namespace fleetprof {
namespace {

// The stacks of one session, with each frame and name once.
class InternedStacks {
 public:
  // A stack's frames come one after the other, outermost first.
  void AddFrame(int64_t stack, std::string_view function, std::string_view file) {
    if (interned_.stacks().empty() || std::cmp_not_equal(interned_.stacks().rbegin()->iid(), stack))
      interned_.add_stacks()->set_iid(stack);
    const auto [frame, is_new] = frames_.try_emplace({std::string(function), std::string(file)}, frames_.size() + 1);
    interned_.mutable_stacks()->rbegin()->add_frame_iids(frame->second);
    if (!is_new) return;
    perfetto::Interned::Frame& added = *interned_.add_frames();
    added.set_iid(frame->second);
    added.set_function_iid(AddText(*interned_.mutable_functions(), function));
    const auto [mapping, is_new_file] = files_.try_emplace(std::string(file), files_.size() + 1);
    added.set_mapping_iid(mapping->second);
    if (!is_new_file) return;
    interned_.add_mappings()->set_iid(mapping->second);
    if (!file.empty()) {
      interned_.mutable_mappings()->rbegin()->add_path_iids(
          AddText(*interned_.mutable_paths(), file.substr(file.starts_with('/') ? 1 : 0)));
    }
  }

  const perfetto::Interned& interned() const { return interned_; }

 private:
  static uint64_t AddText(google::protobuf::RepeatedPtrField<perfetto::Interned::Text>& texts, std::string_view text) {
    perfetto::Interned::Text& added = *texts.Add();
    added.set_iid(texts.size());
    added.set_text(ValidUtf8(text));
    return added.iid();
  }

  perfetto::Interned interned_;
  std::map<std::pair<std::string, std::string>, uint64_t> frames_;
  std::map<std::string, uint64_t> files_;
};

}  // namespace

absl::Status PerfettoExport::AddSession(const SessionQuery& query, Nanos shift) {
  packets_.BeginSession(query, shift);
  if (!std::exchange(has_begun_, true)) {
    perfetto::Clocks& clocks = *packets_.Add().mutable_clocks();
    for (const uint32_t id : {perfetto::Clocks::REALTIME, perfetto::Clocks::BOOTTIME}) {
      perfetto::Clocks::Reading& reading = *clocks.add_readings();
      reading.set_id(id);
      // The first instant at which neither reads less than 0.
      reading.set_time(
          std::max<Nanos>(id == perfetto::Clocks::REALTIME ? unix_offset_ : WrappingSub(0, unix_offset_), 0));
    }
    // Whatever the device ran: it tells Perfetto what the bits of a thread's state mean.
    perfetto::SystemInfo::Kernel& kernel = *packets_.Add().mutable_system_info()->mutable_kernel();
    kernel.set_name("Linux");
    kernel.set_release("4.14.0-or-later");
  }
  FP_RETURN_IF_ERROR(tracks_.AddSession());
  FP_RETURN_IF_ERROR(scheduling_.AddSession());
  FP_RETURN_IF_ERROR(AddStackSamples());
  FP_RETURN_IF_ERROR(AddLog());
  return packets_.Flush();
}

// Each event is a sequence. Samples without a thread are from files that have only totals.
absl::Status PerfettoExport::AddStackSamples() {
  InternedStacks stacks;
  FP_RETURN_IF_ERROR(
      packets_.Each("SELECT callchain_id, name, file FROM perf_frame WHERE callchain_id IN "
                    "(SELECT callchain_id FROM perf_sample WHERE thread_id NOTNULL) ORDER BY callchain_id, depth",
                    [&](const SqlRow& row) { stacks.AddFrame(row.Int(0), row.Text(1), row.Text(2)); }));
  std::map<int64_t, int64_t> pids;
  FP_RETURN_IF_ERROR(packets_.Each("SELECT thread_id, process_id FROM perf_thread",
                                   [&](const SqlRow& row) { pids[row.Int(0)] = row.Int(1); }));
  std::map<std::string, uint32_t, std::less<>> sequences;
  std::map<std::pair<uint32_t, int64_t>, int64_t> totals;
  return packets_.Each(
      "SELECT timestamp_trace, report_value, cpu_id, thread_id, callchain_id, event_count FROM perf_sample "
      "CROSS JOIN perf_report r ON r.id = event_type_id WHERE thread_id NOTNULL ORDER BY 1",
      [&](const SqlRow& row) {
        const Nanos time = packets_.TimeOf(row.Int(0));
        const auto [sequence, is_new] = sequences.try_emplace(std::string(row.Text(1)), last_sequence_ + 1);
        if (is_new) {
          perfetto::Packet& first = packets_.Add(time, ++last_sequence_);
          first.set_flags(perfetto::Packet::CLEARS_STATE);
          first.mutable_defaults()->mutable_samples()->mutable_timebase()->set_name(ValidUtf8(row.Text(1)));
          *first.mutable_interned() = stacks.interned();
        }
        perfetto::Packet& packet = packets_.Add(time, sequence->second);
        packet.set_flags(perfetto::Packet::NEEDS_STATE);
        perfetto::StackSample& sample = *packet.mutable_stack_sample();
        sample.set_cpu(row.Int(2));
        sample.set_pid(pids[row.Int(3)]);
        sample.set_tid(row.Int(3));
        sample.set_stack_iid(row.Int(4));
        int64_t& total = totals[{sequence->second, row.Int(2)}];
        sample.set_count(total = WrappingAdd(total, row.Int(5)));
      });
}

absl::Status PerfettoExport::AddLog() {
  return packets_.Each("SELECT ts, pid, tid, level, tag, context FROM log", [&](const SqlRow& row) {
    perfetto::Log::Line& line = *packets_.Add().mutable_log()->add_lines();
    line.set_unix_ns(SaturatingAdd(packets_.TimeOf(row.Int(0)), unix_offset_));
    line.set_pid(row.Int(1));
    line.set_tid(row.Int(2));
    const size_t level = std::string_view("??VDIWEF").find(row.Text(3));
    line.set_priority(level == std::string_view::npos ? 0 : level);
    line.set_tag(ValidUtf8(row.Text(4)));
    line.set_text(ValidUtf8(row.Text(5)));
  });
}

}  // namespace fleetprof
