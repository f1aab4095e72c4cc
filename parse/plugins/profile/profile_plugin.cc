// fleetprof.profile: sampled stacks, from the agent and from other tools' files.
#include "parse/plugins/generated_message.h"
#include "parse/plugins/profile/callchains.h"
#include "parse/plugins/profile/tables.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace profile {
namespace {

// With more, they are forgotten, and get new rows when they come again.
constexpr size_t kMaxKnownThreads = 200'000;
constexpr size_t kMaxKnownEvents = 1000;

struct ProfileMessage : GeneratedMessage<pb::ProfileData, kMaxListEntries> {
  void Read() {
    GeneratedMessage::Read();
    const auto require = [](bool holds, const char* otherwise) {
      if (!holds) throw Wire::Malformed(otherwise);
    };
    require(std::cmp_less_equal(data.value_types_size(), kMaxProfileValueTypes), "it has too many value types");
    for (const pb::ProfileData::Stack& stack : data.stacks())
      require(std::cmp_less_equal(stack.frames_size(), kMaxStackFrames), "a stack has too many frames");
    for (const pb::ProfileData::Frame& frame : data.frames())
      require(frame.function().size() <= kMaxProfileTextBytes, "a function's name is too long");
    for (const pb::ProfileData::Sample& sample : data.samples()) {
      require(sample.values_size() == (sample.has_only_type() ? 1 : data.value_types_size()),
              "a sample has not one value for each type");
      require(!sample.has_only_type() || std::cmp_less(sample.only_type(), data.value_types_size()),
              "a sample's type is not defined");
    }
  }
};

class ProfileWriter final : public ApplierOf<ProfileMessage> {
 public:
  explicit ProfileWriter(Session& session)
      : session_(session),
        part_(session.part),
        samples_(part_.table(SampleTable())),
        values_(part_.table(ValueTable())),
        callchains_(session),
        no_state_(part_.Intern("-")) {}

  size_t memory_bytes() const override {
    return callchains_.memory_bytes() + (threads_.capacity() * sizeof(*threads_.begin())) +
           (thread_rows_.capacity() * sizeof(*thread_rows_.begin()));
  }

 private:
  struct ValueType {
    Symbol type;
    Symbol unit;
    RowId event = kNull;
  };
  struct Thread {
    Cell pid = kNull;
    Cell tid = kNull;
    Symbol process;
  };

  void Write(ProfileMessage& message) override {
    const pb::ProfileData& data = message.data;
    if (data.stands_alone()) {
      auto others = std::exchange(threads_, {});
      callchains_.WithOwnIds([&] { WriteInScope(data); });
      threads_ = std::move(others);
      return;
    }
    if (std::exchange(scope_, data.scope()) != data.scope()) {
      callchains_.ForgetIds();
      threads_.clear();
    }
    WriteInScope(data);
  }

  void WriteInScope(const pb::ProfileData& data) {
    session_.stats.Lose(losses::kProfileSamplesLost, data.lost_samples());
    session_.stats.Lose(losses::kProfileNotesLost, data.lost_notes());
    session_.stats.Lose(losses::kStacksCut, data.cut_stacks());
    callchains_.Define(data);
    for (const pb::ProfileData::Thread& thread : data.threads()) DefineThread(thread, data.stands_alone());
    std::vector<ValueType> types;
    for (const pb::ProfileData::ValueType& type : data.value_types())
      types.push_back({part_.Intern(type.type()), part_.Intern(type.unit()), EventRow(type.event())});
    Nanos time = 0;
    for (const pb::ProfileData::Sample& sample : data.samples()) {
      time = WrappingAdd(time, sample.time());
      if (session_.clocks.Admits(time)) WriteSample(sample, types, Stamp(data.clock(), time));
    }
    if (data.end_time() != 0 && session_.clocks.Admits(data.end_time())) Stamp(data.clock(), data.end_time());
    for (const pb::ProfileData::Setting& setting : data.settings())
      session_.info.AddConfig("profile", setting.key(), setting.value());
  }

  // Files with and without times may share a session. The first decides where it lies, and the others join it there.
  Nanos Stamp(pb::ProfileData::Clock clock, Nanos time) {
    const bool is_boot = clock == pb::ProfileData::BOOT;
    if (is_boot || (clock == pb::ProfileData::UNIX && !began_untimed_)) {
      last_ts_ = session_.clocks.Stamp(is_boot ? Clock::kBoot : Clock::kReal, time);
    } else if (!last_ts_) {
      began_untimed_ = true;
      last_ts_ = session_.clocks.Stamp(Clock::kBoot, 0);
    }
    return *last_ts_;
  }

  void WriteSample(const pb::ProfileData::Sample& sample, std::span<const ValueType> types, Nanos ts) {
    if (sample.has_only_type()) types = types.subspan(sample.only_type(), 1);
    const Symbol labels = InternUnlessEmpty(sample.labels());
    const Cell chain = callchains_.Of(sample.stack());
    const auto found = threads_.find(sample.thread());
    const Thread thread = found != threads_.end() ? found->second : Thread{};
    const Cell cpu = sample.has_cpu() ? Cell{sample.cpu()} : kNull;
    for (int i = 0; const ValueType& type : types) {
      const int64_t value = sample.values(i++);
      if (!AddToTotal(totals_[type.type.id], value)) {
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      values_.Append(ts, type.type, type.unit, chain, thread.pid, thread.process, value, labels);
      if (type.event != kNull) samples_.Append(chain, ts, thread.tid, value, type.event, ts, cpu, no_state_);
    }
  }

  static bool AddToTotal(int64_t& total, int64_t value) {
    const int64_t room = kMaxProfileTotal - total;
    if (value > room || value < -room) return false;
    total += std::abs(value);
    return true;
  }

  void DefineThread(const pb::ProfileData::Thread& sent, bool may_lack_pid) {
    const Symbol process = InternUnlessEmpty(sent.process_name());
    if (may_lack_pid && sent.pid() == 0)
      return DefineId(threads_, sent.id(), Thread{.process = process}, kMaxProfileIds);
    DefineId(threads_, sent.id(), Thread{sent.pid(), sent.tid(), process}, kMaxProfileIds);
    ListThread(sent.pid(), sent.pid(), process);
    if (sent.tid() != sent.pid()) ListThread(sent.pid(), sent.tid(), InternUnlessEmpty(sent.name()));
  }

  void ListThread(int32_t pid, int32_t tid, Symbol name) {
    TableWriter& table = part_.table(PerfThreadTable());
    if (thread_rows_.size() == kMaxKnownThreads) thread_rows_.clear();
    if (const auto [row, is_new] = thread_rows_.try_emplace({pid, tid}, table.rows()); is_new) {
      table.Append(tid, pid, name);
    } else if (!name.is_null()) {
      table.Set(row->second, PerfThreadTable().SlotOf("thread_name"), name.id);
    }
  }

  RowId EventRow(std::string_view event) {
    if (event.empty()) return kNull;
    TableWriter& table = part_.table(ReportTable());
    if (event_rows_.size() == kMaxKnownEvents) event_rows_.clear();
    const auto [kind, name] = part_.InternAll("config_name", event);
    const auto [row, is_new] = event_rows_.try_emplace(name.id, table.rows());
    if (is_new) table.Append(kind, name);
    return row->second;
  }

  Symbol InternUnlessEmpty(std::string_view text) { return text.empty() ? Symbol{} : part_.Intern(text); }

  Session& session_;
  PartWriter& part_;
  TableWriter& samples_;
  TableWriter& values_;
  Callchains callchains_;
  const Symbol no_state_;
  uint64_t scope_ = 0;
  std::optional<Nanos> last_ts_;
  bool began_untimed_ = false;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, RowId> thread_rows_;
  absl::flat_hash_map<Cell, RowId> event_rows_;
  // By the symbol of their type.
  absl::flat_hash_map<Cell, int64_t> totals_;
};

}  // namespace
}  // namespace profile

Plugin ProfilePlugin() { return MakePlugin<profile::ProfileWriter>({kProfilePlugin}, profile::Tables()); }

}  // namespace fleetprof
