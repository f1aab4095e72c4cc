#include "ingest/agent/host/plugin_host.h"

#include "base/text.h"

namespace fleetprof::agent {
namespace {

// With as many, a plugin is tried again only once one of them has returned.
constexpr size_t kMaxHungRuns = 3;
// A driver may be loaded later.
constexpr Nanos kAbsentPause = kMinute;

void SetState(pb::SourceState& source, pb::SourceState::State state, std::string_view reason) {
  source.set_state(state);
  source.set_reason(ValidUtf8(reason.substr(0, 500)));
  if (state == pb::SourceState::FAILED || state == pb::SourceState::HUNG) source.set_failures(source.failures() + 1);
}

}  // namespace

PluginHost::PluginHost(std::vector<PluginSpec> specs, Nanos timeout, std::shared_ptr<Collector> collector)
    : timeout_(timeout), collector_(std::move(collector)) {
  for (PluginSpec& spec : specs) {
    Slot& slot = slots_.emplace_back(Slot{std::move(spec)});
    slot.state.set_name(slot.spec.name);
    if (slot.spec.use == PluginSpec::Use::kNever) SetState(slot.state, pb::SourceState::OFF, slot.spec.why_not);
    Supervise(slot);
  }
}

std::vector<pb::SourceState> PluginHost::Supervise() {
  std::vector<pb::SourceState> changed;
  for (Slot& slot : slots_) {
    const pb::SourceState before = slot.state;
    Supervise(slot);
    if (slot.state.state() != before.state() || slot.state.reason() != before.reason()) changed.push_back(slot.state);
  }
  return changed;
}

void PluginHost::Supervise(Slot& slot) {
  const Nanos now = SteadyNow();
  if (!slot.run) {
    std::erase_if(slot.hung, [](const auto& run) { return run->progress().has_ended; });
    if (slot.spec.use == PluginSpec::Use::kNever || now < slot.launch_at || slot.hung.size() == kMaxHungRuns) return;
    slot.run = PluginRun::Launch(slot.spec, collector_);
    slot.launch_at = now;
    return;
  }
  const PluginRun::Progress progress = slot.run->progress();
  if (progress.has_ended) {
    const bool absent = absl::IsNotFound(progress.failure) && slot.spec.use == PluginSpec::Use::kIfPresent &&
                        !progress.is_working && slot.state.failures() == 0;
    SetState(slot.state, absent ? pb::SourceState::OFF : pb::SourceState::FAILED, MessageOf(progress.failure));
    slot.launch_at = now + (absent ? kAbsentPause : slot.backoff.Next());
    slot.run.reset();
  } else if (!progress.call.empty() && now - progress.called_at > timeout_) {
    SetState(slot.state, pb::SourceState::HUNG,
             fmt::format("{} has not returned in {} s", progress.call, FormatSeconds(timeout_)));
    slot.run->Abandon();
    slot.hung.push_back(std::move(slot.run));
    slot.launch_at = now + slot.backoff.Next();
  } else if (progress.is_working && progress.failure.ok()) {
    SetState(slot.state, pb::SourceState::ON, progress.explanation);
    if (now - slot.launch_at > kMinute) slot.backoff.Reset();
  }
}

std::vector<pb::SourceState> PluginHost::states() const {
  std::vector<pb::SourceState> states;
  states.reserve(slots_.size());
  for (const Slot& slot : slots_) states.push_back(slot.state);
  return states;
}

std::vector<std::string> PluginHost::Stop(Nanos timeout) {
  const Nanos deadline = SteadyNow() + timeout;
  for (Slot& slot : slots_) {
    if (slot.run) slot.run->RequestStop();
  }
  std::vector<std::string> late;
  for (Slot& slot : slots_) {
    slot.spec.use = PluginSpec::Use::kNever;
    const std::shared_ptr<PluginRun> run = std::exchange(slot.run, nullptr);
    if (!run || run->AwaitEnd(deadline, std::min(timeout, timeout_))) continue;
    run->Abandon();
    if (run->progress().has_written_all) continue;
    collector_->CountDropped();
    late.push_back(slot.spec.name);
  }
  return late;
}

}  // namespace fleetprof::agent
