#include "query/stacks/stack_reader.h"

#include <fmt/format.h>

#include "base/parallel.h"
#include "proto/matchers.h"
#include "proto/profile_names.h"
#include "query/stacks/snapshots.h"

namespace fleetprof {
namespace {

class StackReader {
 public:
  StackReader(const SqlEngine& engine, PartReader& part, const StacksQuestion& request, const Watchdog& watchdog,
              CallTree& tree)
      : engine_(engine), part_(part), request_(request), watchdog_(watchdog), tree_(tree) {}

  // With one of ChooseSnapshots's conditions, or none.
  absl::Status Read(std::string snapshots) {
    snapshots_ = std::move(snapshots);
    const std::vector<StackSource>& sources = engine_.schema().stacks;
    std::vector<std::string> selects;
    selects.reserve(sources.size());
    for (const StackSource& source : sources)
      selects.push_back(fmt::format("SELECT {}, * FROM ({})", selects.size(), source.types));
    std::vector<bool> has_type(sources.size());
    FP_RETURN_IF_ERROR(Query(fmt::format("{}", fmt::join(selects, " UNION ALL ")), [&](const SqlRow& row) {
      tree_.AddType(row.Text(1), row.Text(2));
      if (!request_.type.empty() && row.Text(1) == request_.type) has_type[row.Int(0)] = true;
    }));
    for (size_t i = 0; i < sources.size(); ++i) {
      if (request_.type.empty() && !sources[i].default_types.empty())
        FP_RETURN_IF_ERROR(Query(sources[i].default_types, [&](const SqlRow& row) { tree_.PreferType(row.Text(0)); }));
      if (has_type[i]) FP_RETURN_IF_ERROR(sources[i].frames.empty() ? ReadSlices(sources[i]) : ReadSamples(sources[i]));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Query(const std::string& sql, const std::function<void(const SqlRow&)>& visit) {
    return engine_.Run(part_, sql, {request_.range}, watchdog_, RowByRow([&](const SqlRow& row) {
                         visit(row);
                         return tree_.CheckSize();
                       }));
  }

  std::string Chosen(const StackSource& source) const {
    std::string from = fmt::format("FROM ({}) WHERE type = {}", source.samples, SqlText(request_.type));
    if (request_.pid) from += fmt::format(" AND pid = {}", *request_.pid);
    if (source.has_snapshots && !snapshots_.empty()) from += fmt::format(" AND ({})", snapshots_);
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
      if (!Accepts(request_.process, row.Text(1))) return;
      const int64_t high = std::clamp<int64_t>(row.Int(2), INT32_MIN, INT32_MAX) * (int64_t{1} << 32);
      walks[row.Int(0)].push_back({RootOf(row.Text(1)), SaturatingAdd(high, row.Int(3))});
    }));
    FrameNames names(request_.name_address);
    FP_RETURN_IF_ERROR(Query(source.frames, [&](const SqlRow& row) {
      const auto found = walks.find(row.Int(0));
      if (found == walks.end()) return;
      for (const std::string& name : names.Of(row)) {
        const CallTree::FrameId frame = tree_.Frame(name, row.Text(2));
        for (Walk& walk : found->second) walk.node = tree_.Child(walk.node, frame);
      }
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
    std::pair<int64_t, int64_t> owner;
    const std::string sql = fmt::format(
        "SELECT pid, owner, process, begin_ts, end_ts, name {} ORDER BY pid, owner, ts, dur DESC NULLS FIRST",
        Chosen(source));
    return Query(sql, [&](const SqlRow& row) {
      if (!Accepts(request_.process, row.Text(2))) return;
      const Nanos begin = row.Int(3);
      if (std::exchange(owner, {row.Int(0), row.Int(1)}) != std::pair(row.Int(0), row.Int(1))) open.clear();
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
  const StacksQuestion& request_;
  const Watchdog& watchdog_;
  CallTree& tree_;
  std::string snapshots_;
};

absl::StatusOr<pb::Stacks> MergeParts(const SqlEngine& engine, Reading& reading, const StacksQuestion& question,
                                      const Watchdog& watchdog) {
  const std::vector<const PlannedPart*> parts = reading.parts();
  FP_ASSIGN_OR_RETURN(const std::vector<std::string> snapshots, ChooseSnapshots(engine, reading, question, watchdog));
  std::mutex mutex;
  // Amounts of one type may come in several units. Times are converted; of the rest, only one can be shown.
  std::map<std::string, CallTree> by_unit;
  CallTree types;
  const auto merge_part = [&](size_t i) {
    return reading.WithPart(*parts[i], [&](std::unique_ptr<PartReader> part, bool& /*is_spent*/) -> absl::Status {
      CallTree own;
      FP_RETURN_IF_ERROR(
          StackReader(engine, *part, question, watchdog, own).Read(snapshots.empty() ? "" : snapshots[i]));
      const std::lock_guard lock(mutex);
      types.AddTypesOf(own);
      return own.UnitOf(question.type) ? by_unit[*own.UnitOf(question.type)].Merge(own, 1) : absl::OkStatus();
    });
  };
  FP_RETURN_IF_ERROR(OnAllCores(parts.size(), merge_part));
  const auto nanos_of = [](const std::string& unit) -> Nanos {
    const std::map<std::string, Nanos> times = {
        {"nanoseconds", 1}, {"microseconds", 1000}, {"milliseconds", kMillisecond}, {"seconds", kSecond}};
    return times.contains(unit) ? times.at(unit) : 0;
  };
  CallTree tree;
  const bool converts =
      by_unit.size() > 1 && std::ranges::any_of(by_unit, [&](const auto& each) { return nanos_of(each.first) != 0; });
  if (!by_unit.empty()) tree.AddType(question.type, converts ? "nanoseconds" : by_unit.begin()->first);
  tree.AddTypesOf(types);
  for (const auto& [unit, own] : by_unit) {
    const int64_t factor = converts ? nanos_of(unit) : static_cast<int64_t>(unit == by_unit.begin()->first);
    if (factor != 0) FP_RETURN_IF_ERROR(tree.Merge(own, factor));
    if (factor == 0) {
      reading.Warn(fmt::format("stacks of {} in {} are left out, since they cannot be added to those in {}",
                               question.type, unit, *tree.UnitOf(question.type)));
    }
  }
  if (question.type == kTensorGrowthType) tree.DropLosses();
  return tree.Finish();
}

}  // namespace

absl::StatusOr<pb::Stacks> ReadStacks(const SqlEngine& engine, Reading& reading, StacksQuestion& question,
                                      const Watchdog& watchdog) {
  FP_ASSIGN_OR_RETURN(pb::Stacks stacks, MergeParts(engine, reading, question, watchdog));
  if (!question.type.empty()) return stacks;
  const auto types = stacks.types();
  for (const pb::Stacks::Type& type : types) {
    question.type = type.name();
    FP_ASSIGN_OR_RETURN(stacks, MergeParts(engine, reading, question, watchdog));
    if (!stacks.frames().empty()) break;
  }
  return stacks;
}

}  // namespace fleetprof
