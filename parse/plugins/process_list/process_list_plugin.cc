// fleetprof.processes: who the pids in an agent's other messages are.
#include "parse/plugins/generated_message.h"
#include "proto/agent_names.h"

namespace fleetprof {
namespace {

class ProcessListWriter final : public ApplierOf<GeneratedMessage<pb::ProcessList>> {
 public:
  explicit ProcessListWriter(Session& session)
      : session_(session), group_(session.part.NewGroup(TrackGroup::Kind::kChanges)) {}

 private:
  void Write(Message& message) override {
    for (const pb::ProcessList::Process& process : message.data.processes()) {
      if (process.pid() <= 0 || !IsPossibleTime(static_cast<Nanos>(process.start_ns()))) {
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      const std::string& program = process.program().empty() ? process.name() : process.program();
      session_.processes.Identify(process.pid(), static_cast<Nanos>(process.start_ns()), process.name(),
                                  {process.container(), process.pod(), program, process.unit(), process.user()});
    }
    if (!message.data.has_unreadable()) return;
    LazyTrack& track = unreadable_[CutText(message.data.source(), PartWriter::kMaxNameBytes)];
    if (!track) {
      track = session_.part.DefineTrack(group_, {.name = tracks::kUnreadableProcesses,
                                                 .unit = tracks::kCount,
                                                 .labels = {{"source", message.data.source()}}});
    }
    group_.BeginFrame(session_.clocks.StampAside(ClockOf(message.envelope), message.envelope.time));
    group_.Add(*track, message.data.unreadable());
  }

  Session& session_;
  TrackGroup& group_;
  TextMap<LazyTrack> unreadable_;
};

}  // namespace

Plugin ProcessListPlugin() {
  return MakePlugin<ProcessListWriter>(
      {kProcessListPlugin},
      {.views = {{"process_identity",
                  "The processes whose start an agent has reported, with their container, pod, program, unit and user.",
                  "SELECT ipid, pid, name, _started AS start_ts, _container AS container, _pod AS pod, "
                  "coalesce(_agent_program, name) AS program, _agent_unit AS unit, _agent_user AS user FROM process "
                  "WHERE _started NOTNULL"}}});
}

}  // namespace fleetprof
