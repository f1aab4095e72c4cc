// Makes series of summaries where their steps fit the question, and of samples for the rest. The answer is the same.
#pragma once

#include <set>

#include "query/read/reader.h"
#include "store/series/summary_page.h"

namespace fleetprof {

inline constexpr size_t kMaxSeriesPoints = 5'000'000;

// What a plan has of one device; or with a label to group by, of one device with one value of it.
struct PlannedDevice {
  std::string name;
  std::string group;
  TimeRange span = kNoTime;
  // Those that no summary covers.
  std::vector<const PlannedPart*> parts;
  std::vector<const PlannedDay*> days;
};

// In order of name and group. With a label, sessions that lack it are left out.
std::vector<PlannedDevice> ListPlannedDevices(const Reading& reading, const std::string& group_label = "");

struct SeriesQuery {
  // None for all.
  std::vector<std::string> names;
  Matchers labels;
  Grouping grouping = Grouping::kTrack;
  // 0 keeps every sample; see also kWholeRange.
  Nanos step = 0;
  TimeRange range;
  // Step's fields of these names are right only if they are asked for.
  bool with_peaks = false;
  bool with_increase = false;
  bool without_applications = false;
  // With samples: also DeviceSeries::snapshot_times.
  bool with_snapshot_times = false;
  // Leaves out the tracks that are part of these.
  std::vector<SeriesId> left_out;
  // Paging: only series after this key, and if there are more, at least the first `limit`.
  std::string after;
  uint32_t limit = 0;
};

// The tracks of one device, name and labels, across sessions. It has its latest details, and some points.
struct Series : SeriesSet::Points {
  std::string device;
  std::string name;
  SeriesId id;

  // All its points as one.
  Step Whole() const;
};

struct DeviceSeries {
  // In order of name and id.
  std::vector<Series> series;
  // By name, when the device listed all tracks that have it.
  std::map<std::string, std::set<Nanos>> snapshot_times;
};

struct SeriesJob {
  const PlannedDevice* device;
  const SeriesQuery* query;
};

// Calls `visit` for each job, from several threads. kResourceExhausted if one has over kMaxSeriesPoints.
using SeriesVisitor = std::function<absl::Status(size_t job, DeviceSeries found)>;
absl::Status ReadSeries(Reading& reading, std::span<const SeriesJob> jobs, const SeriesVisitor& visit);

// All series of the devices, in order, within kMaxSeriesPoints together.
absl::StatusOr<std::vector<Series>> ReadAllSeries(Reading& reading, std::span<const PlannedDevice> devices,
                                                  const SeriesQuery& query);

// By name and unit, the most series that one session or summary of the devices has.
using TrackNames = std::map<std::pair<std::string, std::string>, uint32_t>;
absl::StatusOr<TrackNames> ReadTrackNames(Reading& reading, std::span<const PlannedDevice> devices);

}  // namespace fleetprof
