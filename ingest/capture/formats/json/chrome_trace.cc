// Chrome's trace event format, which PyTorch, Node, viztracer, Clang and many others write too.
#include <xxhash.h>

#include "base/text.h"
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/convert/timeline_writer.h"
#include "ingest/capture/formats/json/chrome_event.h"
#include "ingest/capture/formats/json/json_formats.h"
#include "ingest/capture/formats/wrapped_trace.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr Nanos kMicrosecond = 1000;

uint64_t HashOf(std::initializer_list<std::string_view> texts) {
  uint64_t hash = 0;
  for (const std::string_view text : texts) hash = XXH3_64bits_withSeed(text.data(), text.size(), hash);
  return hash >> 1;
}

std::optional<CounterValue> ParseCounterValue(std::string_view text) {
  if (const std::optional<int64_t> number = ParseInt(text)) return *number;
  const std::optional<double> real = ParseReal(text);
  return real ? std::optional<CounterValue>(*real) : std::nullopt;
}

// Gives each of the file's pids and tids a number. Words, and numbers that no process can have, such as PyTorch's 0 for
// its first GPU, get one from 2^30 on.
class ChromeOwners {
 public:
  int32_t IdOf(std::string_view text) {
    // As from a table of floats.
    if (text.ends_with(".0") && ParseInt(text.substr(0, text.size() - 2))) text.remove_suffix(2);
    const int64_t number = ParseInt(text).value_or(0);
    if (number > 0 && number < kFirstMadeUp) return static_cast<int32_t>(number);
    text = text.substr(0, kLongestWord);
    if (const auto found = made_up_.find(text); found != made_up_.end()) return found->second;
    if (words_.size() == kMaxTimelineTracks) return kFirstMadeUp;
    words_.emplace_back(text);
    return made_up_[text] = kFirstMadeUp + static_cast<int32_t>(words_.size());
  }

  void Use(int32_t pid, int32_t tid) {
    if (Owner* owner = Find(pid, 0)) owner->is_used = true;
    if (Owner* owner = Find(pid, tid)) owner->is_used = true;
  }

  void Describe(const ChromeEvent& event) {
    const std::string_view what = event[ChromeEvent::kName];
    const int32_t tid = what == "thread_name" ? IdOf(event[ChromeEvent::kTid]) : 0;
    Owner* owner = Find(IdOf(event[ChromeEvent::kPid]), tid);
    if (owner == nullptr) return;
    if (what == "thread_name" || what == "process_name") owner->name = event.ArgNamed("name").substr(0, kLongestWord);
    // PyTorch gives its GPUs the name of the program.
    if (what == "process_labels" && event.ArgNamed("labels").starts_with("GPU "))
      owner->gpu = event.ArgNamed("labels").substr(0, kLongestWord);
  }

  // Only those with events, since PyTorch names sixteen GPUs on any machine.
  void NameAll(TimelineWriter& timeline) const {
    for (const auto& [ids, owner] : owners_) {
      const int32_t own = ids.second != 0 ? ids.second : ids.first;
      const std::string_view word = own > kFirstMadeUp ? std::string_view(words_[own - kFirstMadeUp - 1]) : "";
      const std::string_view name = owner.gpu.empty() ? owner.name : owner.gpu;
      if (owner.is_used) timeline.Name(ids.first, ids.second, name.empty() ? word : name);
    }
  }

 private:
  static constexpr int32_t kFirstMadeUp = 1 << 30;
  static constexpr size_t kLongestWord = 260;
  struct Owner {
    std::string name;
    std::string gpu;
    bool is_used = false;
  };

  Owner* Find(int32_t pid, int32_t tid) { return owners_.size() < kMaxTimelineTracks ? &owners_[{pid, tid}] : nullptr; }

  TextMap<int32_t> made_up_;
  std::vector<std::string> words_;
  std::map<std::pair<int32_t, int32_t>, Owner> owners_;
};

class ChromeTraceReader final : public ConvertingReader {
 public:
  ChromeTraceReader(std::unique_ptr<JsonCursor> json, std::string key)
      : json_(std::move(json)), is_bare_(key.empty()), key_(std::move(key)) {}

  // Reads as far as it takes to know that it is a trace.
  absl::Status Start() {
    while (!has_events_ && !system_trace_ && ReadOn()) {
    }
    if (!has_events_ && !system_trace_)
      return NotATrace(json_->has_failed() ? "that is cut or damaged before any event" : "without a trace event");
    out_.Add(kTimelinePlugin, "");
    return absl::OkStatus();
  }

 private:
  bool Step() override {
    if (const std::optional<SegmentView> text = system_trace_ ? system_trace_->Next() : std::nullopt) {
      text->damage.empty() ? out_.AddSegment(text->data) : out_.AddDamage(std::string(text->damage), 0, text->data);
      return true;
    }
    system_trace_.reset();
    if (is_read_) return timeline_.Send();
    while (!system_trace_ && ReadOn()) {
    }
    if (!system_trace_) Finish();
    return true;
  }

  // One event, or one member of the outermost object. False at the end.
  bool ReadOn() {
    if (is_in_events_) {
      // A program that is still running has not closed its bare array, which the format allows.
      is_in_events_ = is_bare_ ? json_->NextElementOrEnd() : json_->NextElement();
      if (is_in_events_ && json_->Read(event_)) AddEvent();
      return true;
    }
    if (std::exchange(has_begun_, true) && (is_bare_ || has_left_ || !json_->NextMember(key_))) {
      has_left_ = true;
      return false;
    }
    if (is_bare_ || key_ == "traceEvents") {
      is_in_events_ = json_->Enter('[');
    } else if (key_ == "systemTraceEvents") {
      system_trace_ = MakeReaderOfText(json_->ReadText());
    } else if (key_ == "baseTimeNanoseconds") {
      base_time_ = json_->ReadValue().whole.value_or(0);
    } else {
      json_->Skip();
    }
    return true;
  }

  void Finish() {
    // No machine has been up since 2001, so such times are Unix times.
    constexpr Nanos kLeastUnixTime = 1'000'000'000 * kSecond;
    is_read_ = true;
    json_->Finish(out_);
    owners_.NameAll(timeline_);
    const Nanos first = timeline_.earliest().value_or(0);
    if (const Nanos unix_ns = SaturatingAdd(first, base_time_); unix_ns >= kLeastUnixTime)
      out_.SetWallTime(first, unix_ns);
  }

  void AddEvent() {
    using enum ChromeEvent::Field;
    // Some writers end with an empty one, for the sake of the comma before it.
    if (event_[kPhase].size() != 1)
      return event_[kName].empty() && event_[kTime].empty() ? void() : timeline_.CountInvalid();
    has_events_ = true;
    char phase = event_[kPhase][0];
    if (phase == 'M') return owners_.Describe(event_);
    FindThread();
    TimelineEvent event{.track = thread_,
                        .time = ParseScaled(event_[kTime], kMicrosecond).value_or(-1),
                        .name = event_[kName],
                        .category = event_[kCategory]};
    if (phase == 'C') return AddCounters(event.time);
    if (phase == 'X') {
      // Chrome leaves the duration out, or gives -1, where a slice has not ended.
      if (event_[kDuration].empty() || event_[kDuration] == "-1") phase = 'B';
      event.duration = ParseScaled(event_[kDuration], kMicrosecond).value_or(-1);
    } else if (event_[kInstantScope] == "p" || event_[kInstantScope] == "g") {
      event.track = timeline_.TrackOf(event_[kInstantScope] == "p" ? pid_ : 0, 0);
    }
    if (event.name == "[memory]") AddTorchMemory(event.time);
    AddDetails();
    // Only the nestable async slices share a stack with those of other names.
    const bool nests = phase == 'b' || phase == 'e' || phase == 'n';
    const uint64_t id =
        event_[kId].empty() ? 0 : HashOf({event_[kId], event_[kIdScope], event.category, nests ? "" : event.name});
    timeline_.AddByPhase(event, {phase, id, event_[kBindPoint] == "e"}, pid_, details_);
  }

  void FindThread() {
    const std::string_view pid = event_[ChromeEvent::kPid];
    const std::string_view tid = event_[ChromeEvent::kTid];
    if (thread_ != 0 && pid == last_pid_ && tid == last_tid_) return;
    last_pid_ = pid;
    last_tid_ = tid;
    pid_ = owners_.IdOf(pid);
    const int32_t number = tid.empty() ? pid_ : owners_.IdOf(tid);
    thread_ = timeline_.TrackOf(pid_, number);
    if (thread_ > newest_thread_) owners_.Use(pid_, number);
    newest_thread_ = std::max(newest_thread_, thread_);
  }

  void AddDetails() {
    for (const auto& [key, value, type] : event_.args()) {
      const std::optional<int64_t> number = type == ChromeEvent::Type::kNumber ? ParseInt(value) : std::nullopt;
      if (type == ChromeEvent::Type::kFlag) {
        details_.AddFlag(key, !value.empty());
      } else {
        number ? details_.AddNumber(key, *number) : details_.AddText(key, value);
      }
    }
    if (event_[ChromeEvent::kBindId].empty()) return;
    const uint64_t flow = HashOf({event_[ChromeEvent::kBindId]});
    if (!event_[ChromeEvent::kFlowIn].empty()) details_.ContinueFlow(flow);
    if (!event_[ChromeEvent::kFlowOut].empty()) details_.StartFlow(flow);
  }

  // Each arg is a counter of its own.
  void AddCounters(Nanos time) {
    const std::string_view id = event_[ChromeEvent::kId];
    for (const auto& [key, text, type] : event_.args()) {
      counter_name_ = event_[ChromeEvent::kName];
      if (!id.empty()) counter_name_.append(" ").append(id);
      if (key != "value" && key != event_[ChromeEvent::kName]) counter_name_.append(" ").append(key);
      const std::optional<CounterValue> value = ParseCounterValue(text);
      value ? timeline_.AddSample(timeline_.CounterOf({.name = counter_name_, .family = kProcessFamily, .pid = pid_}),
                                  time, *value)
            : timeline_.CountInvalid();
    }
  }

  void AddTorchMemory(Nanos time) {
    const bool is_cpu = event_.ArgNamed("Device Type") == "0";
    const std::string_view gpu = is_cpu ? "" : event_.ArgNamed("Device Id");
    const auto add = [&](std::string_view arg, std::string_view name) {
      if (const std::optional<int64_t> bytes = ParseInt(event_.ArgNamed(arg))) {
        timeline_.AddSample(timeline_.CounterOf({.name = name, .unit = tracks::kBytes, .pid = pid_, .gpu = gpu}), time,
                            *bytes);
      }
    };
    add("Total Allocated", is_cpu ? "torch.cpu.allocated" : tracks::kGpuProcessMemory);
    if (!is_cpu) add("Total Reserved", "torch.gpu.reserved");
  }

  const std::unique_ptr<JsonCursor> json_;
  // An array of events, with no object around it.
  const bool is_bare_;
  std::string key_;
  bool has_begun_ = false;
  bool has_left_ = false;
  bool is_in_events_ = false;
  bool has_events_ = false;
  bool is_read_ = false;
  Nanos base_time_ = 0;
  std::unique_ptr<SegmentReader> system_trace_;

  TimelineWriter timeline_{out_};
  ChromeOwners owners_;
  ChromeEvent event_;
  EventDetails details_;
  std::string counter_name_;
  // Of the last event.
  std::string last_pid_;
  std::string last_tid_;
  int32_t pid_ = 0;
  TrackId thread_ = 0;
  TrackId newest_thread_ = 0;
};

}  // namespace

MaybeReader MakeChromeTraceReader(std::unique_ptr<JsonCursor> json, std::string key) {
  auto reader = std::make_unique<ChromeTraceReader>(std::move(json), std::move(key));
  FP_RETURN_IF_ERROR(reader->Start());
  return reader;
}

}  // namespace fleetprof
