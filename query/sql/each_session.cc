#include "query/sql/each_session.h"

#include <protozero/pbf_writer.hpp>

#include <condition_variable>

#include "base/parallel.h"

namespace fleetprof {
namespace {

// Lets sessions that are read side by side give their rows in order. Each holds at most one batch while it waits.
class Turns {
 public:
  std::stop_token stopped() const { return stop_.get_token(); }
  void Stop() { stop_.request_stop(); }

  absl::Status Await(size_t index) {
    std::unique_lock lock(mutex_);
    const bool has_turn = turned_.wait(lock, stopped(), [&] { return turn_ == index; });
    return has_turn ? absl::OkStatus() : absl::CancelledError("the query was cancelled");
  }

  // Returns the first failure of all, since that cancels the others.
  absl::Status Conclude(size_t index, absl::Status outcome) {
    if (outcome.ok()) outcome = Await(index);
    std::unique_lock lock(mutex_);
    failure_.Update(outcome);
    if (outcome.ok()) ++turn_;
    outcome = failure_;
    lock.unlock();
    outcome.ok() ? turned_.notify_all() : Stop();
    return outcome;
  }

 private:
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any turned_;
  size_t turn_ = 0;
  absl::Status failure_;
};

}  // namespace

absl::Status RunOnEachSession(const SqlEngine& engine, Reading& reading, std::string_view sql, const SqlTimes& times,
                              const Watchdog& watchdog, const SessionRowSink& sink) {
  const std::vector<PlannedSession>& sessions = reading.plan().sessions;
  Turns turns;
  const std::stop_callback pass_on(watchdog.cancelled, [&] { turns.Stop(); });
  const Watchdog shared{watchdog.allowed, turns.stopped(), watchdog.start};
  return OnAllCores(sessions.size(), [&](size_t i) {
    // The sink's failures are not the source's.
    absl::Status taken;
    const absl::Status read =
        reading.WithJoinedParts(engine.schema(), sessions[i].parts, [&](PartReader& part, bool& is_spent) {
          const absl::Status ran = engine.Run(part, sql, times, shared, [&](const pb::SqlResult& rows) {
            if (rows.rows() == 0) return absl::OkStatus();
            FP_RETURN_IF_ERROR(turns.Await(i));
            is_spent = true;
            reading.Commit();
            return taken = sink(sessions[i], rows);
          });
          return taken.ok() ? ran : absl::OkStatus();
        });
    return turns.Conclude(i, taken.ok() ? read : taken);
  });
}

pb::SqlResult WithSession(const pb::SessionHeader& session, const pb::SqlResult& rows) {
  pb::SqlResult result;
  result.add_columns("session_id");
  result.add_columns("device");
  result.MergeFrom(rows);
  std::string start;
  protozero::pbf_writer(start).add_string(kTextCell, session.id());
  protozero::pbf_writer(start).add_string(kTextCell, session.device());
  std::string& cells = *result.mutable_cells();
  cells.clear();
  FP_CHECK(ReadWire([&] {
             for (protozero::pbf_reader reader(rows.cells()); reader && rows.columns_size() != 0;) {
               const char* begin = reader.data().data();
               for (int i = 0; i < rows.columns_size() && reader.next(); ++i) reader.skip();
               cells.append(start).append(begin, reader.data().data());
             }
           }).ok());
  return result;
}

}  // namespace fleetprof
