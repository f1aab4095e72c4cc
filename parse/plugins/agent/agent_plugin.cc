// fleetprof.agent: how an agent's sources are doing, and what it could not deliver.
#include "base/text.h"
#include "parse/plugins/generated_message.h"
#include "proto/agent_names.h"

namespace fleetprof {
namespace {

// The metadata must stay small whatever a device sends.
constexpr int kMaxListedSources = 64;
constexpr size_t kMaxSourceTextBytes = 500;

const Table& AgentSourceTable() {
  static const Table table("agent_source", "The agent's sources at the start of the session, and each change.",
                           {Column::Time(), Column::Symbol("name", "The plugin."),
                            Column::Symbol("state", "starting, on, off, failed or hung."),
                            Column::Symbol("reason", "What it found, or what went wrong."),
                            Column::Int("failures", "Since the agent started.")});
  return table;
}

const Table& SpoolGapTable() {
  static const Table table(
      "spool_gap", "Records, of this or earlier sessions, that the agent's spool dropped or found damaged.",
      {Column::Time("ts", "When it was reported."), Column::Int("records", "How many."),
       Column::Int("from_unix_ns", "When the first was written."), Column::Int("to_unix_ns", "And the last.")});
  return table;
}

class AgentWriter final : public ApplierOf<GeneratedMessage<pb::AgentStatus>> {
 public:
  explicit AgentWriter(Session& session) : session_(session), part_(session.part) {}

 private:
  void Write(Message& message) override {
    const Nanos ts = session_.clocks.StampAside(ClockOf(message.envelope), message.envelope.time);
    for (const pb::SourceState& source : message.data.sources()) WriteSource(source, ts);
    session_.stats.Lose(losses::kAgentDroppedSegments, message.data.dropped_segments());
    const pb::SpoolGap& gap = message.data.spool_gap();
    session_.stats.Lose(losses::kSpoolDroppedRecords, gap.records());
    if (gap.records() != 0) part_.table(SpoolGapTable()).Append(ts, gap.records(), gap.from_ns(), gap.to_ns());
  }

  void WriteSource(const pb::SourceState& sent, Nanos ts) {
    pb::SourceState source;
    source.set_name(ValidUtf8(sent.name().substr(0, kMaxSourceTextBytes)));
    source.set_state(sent.state());
    source.set_reason(ValidUtf8(sent.reason().substr(0, kMaxSourceTextBytes)));
    source.set_failures(sent.failures());
    auto& listed = *part_.info().mutable_sources();
    const auto known = std::ranges::find(listed, source.name(), &pb::SourceState::name);
    if (known != listed.end() && known->SerializeAsString() == source.SerializeAsString()) return;
    const auto [name, state, reason] = part_.InternAll(source.name(), NameOfState(source.state()), source.reason());
    part_.table(AgentSourceTable()).Append(ts, name, state, reason, source.failures());
    if (known != listed.end()) {
      *known = source;
    } else if (listed.size() < kMaxListedSources) {
      *listed.Add() = source;
    }
  }

  Session& session_;
  PartWriter& part_;
};

}  // namespace

Plugin AgentPlugin() {
  return MakePlugin<AgentWriter>({kAgentStatusPlugin}, {.tables = {&AgentSourceTable(), &SpoolGapTable()}});
}

}  // namespace fleetprof
