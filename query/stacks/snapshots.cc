#include "query/stacks/snapshots.h"

#include "base/parallel.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

// A program whose last report is so much older than its device's has ended.
constexpr Nanos kLongestReportingPause = 2 * kMinute;

struct LastReport {
  Nanos unix_ns = 0;
  size_t part = 0;
  Nanos ts = 0;
};
// Device, the session's labels, and process.
using Reporter = std::tuple<std::string, std::string, std::string>;

}  // namespace

absl::StatusOr<std::vector<std::string>> ChooseSnapshots(const SqlEngine& engine, Reading& reading,
                                                         const StacksQuestion& question, const Watchdog& watchdog) {
  const auto source = std::ranges::find_if(engine.schema().stacks, &StackSource::has_snapshots);
  if (source == engine.schema().stacks.end() || std::ranges::count(kSnapshotTypes, question.type) == 0)
    return std::vector<std::string>();
  const std::string sql =
      fmt::format("SELECT process, max(ts) FROM ({}) WHERE type = {} AND process NOTNULL GROUP BY 1", source->samples,
                  SqlText(question.type));
  const std::vector<const PlannedPart*> parts = reading.parts();
  std::mutex mutex;
  std::map<Reporter, LastReport> reports;
  std::map<std::string, Nanos> last_by_device;
  FP_RETURN_IF_ERROR(OnAllCores(parts.size(), [&](size_t i) {
    const pb::SessionHeader& session = parts[i]->info.session();
    std::string labels;
    for (const pb::Label& label : session.labels()) labels += label.SerializeAsString();
    return reading.WithPart(*parts[i], [&](std::unique_ptr<PartReader> part, bool& /*is_spent*/) {
      return engine.Run(*part, sql, {question.range}, watchdog, RowByRow([&](const SqlRow& row) {
        const LastReport report{SaturatingAdd(row.Int(1), part->info().unix_offset_ns()), i, row.Int(1)};
        const std::lock_guard lock(mutex);
        LastReport& last =
            reports.try_emplace({session.device(), labels, std::string(row.Text(0))}, report).first->second;
        if (std::tie(report.unix_ns, report.part) > std::tie(last.unix_ns, last.part)) last = report;
        last_by_device[session.device()] = std::max(last_by_device[session.device()], report.unix_ns);
        return absl::OkStatus();
      }));
    });
  }));
  std::vector<std::string> conditions(parts.size(), "process ISNULL");
  for (const auto& [reporter, last] : reports) {
    if (last.unix_ns >= last_by_device[std::get<0>(reporter)] - kLongestReportingPause)
      conditions[last.part] += fmt::format(" OR (ts = {} AND process = {})", last.ts, SqlText(std::get<2>(reporter)));
  }
  return conditions;
}

}  // namespace fleetprof
