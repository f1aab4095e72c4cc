#include "query/cluster/sql_fan_out.h"

#include <protozero/pbf_writer.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace fleetprof {
namespace {

class FanOut {
 public:
  FanOut(const pb::SqlRequest& request, const Watchdog& watchdog, const PartRowSink& sink, Coverage& coverage)
      : request_(request), watchdog_(watchdog), sink_(sink), coverage_(coverage) {}

  absl::Status Run(const std::vector<const PlannedPart*>& parts) {
    const std::stop_callback pass_on(watchdog_.cancelled, [&] { stop_.request_stop(); });
    std::atomic<size_t> next = 0;
    InParallel(std::min(parts.size(), kPartsAtOnce), [&](size_t /*thread*/) {
      for (size_t i = next++; i < parts.size() && !stop_.stop_requested(); i = next++) Conclude(i, Ask(i, *parts[i]));
      return true;
    });
    return failure_.ok() && stop_.stop_requested() ? watchdog_.Check() : failure_;
  }

 private:
  absl::Status AwaitTurn(size_t index) {
    std::unique_lock lock(mutex_);
    const bool has_turn = turned_.wait(lock, stop_.get_token(), [&] { return turn_ == index; });
    return has_turn ? absl::OkStatus() : absl::CancelledError("the query was cancelled");
  }

  absl::Status Ask(size_t index, const PlannedPart& part) {
    pb::SqlRequest request = request_;
    *request.mutable_part() = part.ref();
    bool has_rows = false;
    absl::Status taken;
    const auto take = [&](const pb::SqlResult& rows) {
      if (rows.rows() == 0) return absl::OkStatus();
      FP_RETURN_IF_ERROR(AwaitTurn(index));
      has_rows = true;
      return taken = sink_(part, rows);
    };
    for (const std::shared_ptr<Node>& node : part.holders) {
      *request.mutable_limit() = watchdog_.limit();
      absl::Status ran = AskUnlessGone(*node, request, take);
      FP_RETURN_IF_ERROR(taken);
      if (!IsNodeTrouble(ran)) return ran;
      // A worker also hangs up when the time is over.
      FP_RETURN_IF_ERROR(watchdog_.Check());
      if (!has_rows && node != part.holders.back()) continue;
      FP_RETURN_IF_ERROR(AwaitTurn(index));
      coverage_.NoteFailure(*node, Within("session " + SessionName(part.info.session()), ran));
      break;
    }
    return absl::OkStatus();
  }

  // A worker that is frozen must cost one wait, and not one for each of its parts.
  absl::Status AskUnlessGone(Node& node, const pb::SqlRequest& request, const RowSink& sink) {
    if (const std::lock_guard lock(mutex_); gone_.contains(&node)) return gone_[&node];
    absl::Status ran = node.Sql(request, stop_.get_token(), sink);
    if (!absl::IsUnavailable(ran) || node.Progress({}).ok()) return ran;
    const std::lock_guard lock(mutex_);
    return gone_[&node] = ran;
  }

  void Conclude(size_t index, absl::Status outcome) {
    if (outcome.ok()) outcome = AwaitTurn(index);
    {
      const std::lock_guard lock(mutex_);
      failure_.Update(outcome);
      if (outcome.ok()) ++turn_;
    }
    outcome.ok() ? turned_.notify_all() : void(stop_.request_stop());
  }

  const pb::SqlRequest& request_;
  const Watchdog& watchdog_;
  // These two belong to the part whose turn it is.
  const PartRowSink& sink_;
  Coverage& coverage_;

  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any turned_;
  size_t turn_ = 0;
  absl::Status failure_;
  std::map<const Node*, absl::Status> gone_;
};

}  // namespace

absl::Status FanOutSql(const std::vector<const PlannedPart*>& parts, const pb::SqlRequest& request,
                       const Watchdog& watchdog, const PartRowSink& sink, Coverage& coverage) {
  return FanOut(request, watchdog, sink, coverage).Run(parts);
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
  // Whoever reads the cells reports it if they are malformed.
  const absl::Status read = ReadWire([&] {
    for (protozero::pbf_reader reader(rows.cells()); reader && rows.columns_size() != 0;) {
      const char* begin = reader.data().data();
      for (int i = 0; i < rows.columns_size() && reader.next(); ++i) reader.skip();
      cells.append(start).append(begin, reader.data().data());
    }
  });
  if (!read.ok()) cells += start;
  return result;
}

}  // namespace fleetprof
