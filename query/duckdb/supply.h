#pragma once

#include <condition_variable>
#include <mutex>

#include "proto/fleet_sql.pb.h"
#include "query/duckdb/conditions.h"
#include "query/fleet/engine_channel.h"
#include "store/read/part_reader.h"

namespace fleetprof::duck {

struct ChosenSession {
  const pb::EngineInput::Session* session;
  // The number of its first part.
  uint32_t first_part;
};

// The sessions that the query service has planned, and the way to their data. The service deals with what no source
// gives, so that is only left out. If the service has gone, the process ends. Thread-safe.
class Supply {
 public:
  // The schema must outlive it.
  Supply(const Schema& schema, pb::EngineInput input, std::vector<EngineChannel> channels);

  const Schema& schema() const { return schema_; }
  const pb::EngineInput& input() const { return input_; }
  TimeRange range() const { return {input_.from_ns(), input_.to_ns()}; }
  std::vector<ChosenSession> Choose(const Conditions& conditions) const;

  // One for each part.
  pb::FetchReply Fetch(const std::vector<uint32_t>& parts, const pb::Want& want);
  // Null if nothing of it can be read.
  std::unique_ptr<PartReader> Open(const ChosenSession& chosen);
  // Makes the answer incomplete.
  void NoteFailure(uint32_t part, const absl::Status& failure);

 private:
  pb::FetchReply Call(const pb::EngineFetch& request);

  const Schema& schema_;
  const pb::EngineInput input_;
  ColumnCache cache_{size_t{32} << 20};
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<EngineChannel> idle_;
};

}  // namespace fleetprof::duck
