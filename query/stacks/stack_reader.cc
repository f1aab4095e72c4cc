#include "query/stacks/stack_reader.h"

#include <fmt/format.h>

#include "proto/profile_names.h"

namespace fleetprof {
namespace {

class StackReader {
 public:
  StackReader(const SqlEngine& engine, PartReader& part, const pb::StacksRequest& request, const Watchdog& watchdog,
              CallTree& tree)
      : engine_(engine), part_(part), request_(request), watchdog_(watchdog), tree_(tree) {}

  absl::Status Read() {
    const std::vector<StackSource>& sources = engine_.schema().stacks;
    std::vector<std::string> selects;
    selects.reserve(sources.size());
    for (const StackSource& source : sources)
      selects.push_back(fmt::format("SELECT {}, * FROM ({})", selects.size(), source.types));
    std::vector<bool> has_type(sources.size());
    FP_RETURN_IF_ERROR(Query(fmt::format("{}", fmt::join(selects, " UNION ALL ")), [&](const SqlRow& row) {
      tree_.AddType(row.Text(1), row.Text(2));
      if (!request_.type().empty() && row.Text(1) == request_.type()) has_type[row.Int(0)] = true;
    }));
    for (size_t i = 0; i < sources.size(); ++i) {
      if (has_type[i]) FP_RETURN_IF_ERROR(sources[i].frames.empty() ? ReadSlices(sources[i]) : ReadSamples(sources[i]));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Query(const std::string& sql, const std::function<void(const SqlRow&)>& visit) {
    return engine_.Run(part_, sql, RangeOf(request_), watchdog_, RowByRow([&](const SqlRow& row) {
                         visit(row);
                         return tree_.CheckSize();
                       }));
  }

  std::string Chosen(const StackSource& source) const {
    std::string from = fmt::format("FROM ({}) WHERE type = {}", source.samples, SqlText(request_.type()));
    if (request_.has_pid()) from += fmt::format(" AND pid = {}", request_.pid());
    if (request_.has_process()) from += " AND process = " + SqlText(request_.process());
    return from;
  }

  CallTree::NodeId RootOf(std::string_view process) {
    return process.empty() ? CallTree::kRoot : tree_.Child(CallTree::kRoot, tree_.Frame(process, "", true));
  }

  absl::Status ReadSamples(const StackSource& source) {
    // For each stack and process, how far down the tree it has come.
    struct Walk {
      CallTree::NodeId node;
      int64_t value;
    };
    absl::flat_hash_map<int64_t, std::vector<Walk>> walks;
    // Not every source and store has only possible values, and sum() fails where it overflows. So it adds halves.
    const std::string sums = fmt::format(
        "SELECT coalesce(stack, -1), process, sum(value >> 32), sum(value & 0xFFFFFFFF) {0} "
        "AND value BETWEEN -{1} AND {1} GROUP BY 1, 2",
        Chosen(source), kMaxProfileTotal);
    FP_RETURN_IF_ERROR(Query(sums, [&](const SqlRow& row) {
      const int64_t high = std::clamp<int64_t>(row.Int(2), INT32_MIN, INT32_MAX) * (int64_t{1} << 32);
      walks[row.Int(0)].push_back({RootOf(row.Text(1)), SaturatingAdd(high, row.Int(3))});
    }));
    FP_RETURN_IF_ERROR(Query(source.frames, [&](const SqlRow& row) {
      const auto found = walks.find(row.Int(0));
      if (found == walks.end()) return;
      const CallTree::FrameId frame = tree_.Frame(row.Text(1), row.Text(2));
      for (Walk& walk : found->second) walk.node = tree_.Child(walk.node, frame);
    }));
    for (const auto& [stack, ended] : walks) {
      for (const auto& [node, value] : ended)
        tree_.Add(node == CallTree::kRoot ? tree_.Child(node, tree_.Frame("[no stack]", "")) : node, value);
    }
    return absl::OkStatus();
  }

  // A slice's value is its own time, without that of those inside it.
  absl::Status ReadSlices(const StackSource& source) {
    std::vector<std::pair<CallTree::NodeId, Nanos>> open;
    std::pair<int64_t, int64_t> lane;
    const std::string sql =
        fmt::format("SELECT pid, lane, process, begin_ts, end_ts, name {} ORDER BY pid, lane, ts, dur DESC NULLS FIRST",
                    Chosen(source));
    return Query(sql, [&](const SqlRow& row) {
      const Nanos begin = row.Int(3);
      if (std::exchange(lane, {row.Int(0), row.Int(1)}) != std::pair(row.Int(0), row.Int(1))) open.clear();
      while (!open.empty() && open.back().second <= begin) open.pop_back();
      const Nanos end = open.empty() ? row.Int(4) : std::min(row.Int(4), open.back().second);
      if (end <= begin) return;
      const CallTree::NodeId parent = open.empty() ? RootOf(row.Text(2)) : open.back().first;
      if (!open.empty()) tree_.Add(parent, WrappingSub(begin, end));
      open.emplace_back(tree_.Child(parent, tree_.Frame(row.Text(5), "")), end);
      tree_.Add(open.back().first, WrappingSub(end, begin));
    });
  }

  const SqlEngine& engine_;
  PartReader& part_;
  const pb::StacksRequest& request_;
  const Watchdog& watchdog_;
  CallTree& tree_;
};

}  // namespace

absl::Status ReadStacks(const SqlEngine& engine, PartReader& part, const pb::StacksRequest& request,
                        const Watchdog& watchdog, CallTree& tree) {
  return StackReader(engine, part, request, watchdog, tree).Read();
}

}  // namespace fleetprof
