#include "query/timeline/marks.h"

#include <deque>

#include "base/text.h"

namespace fleetprof {
namespace {

// Of all lanes of one table.
constexpr size_t kMaxPixels = 1'000'000;
constexpr size_t kMaxStackedLevels = 64;
constexpr size_t kMaxNameBytes = 200;
constexpr uint32_t kUnnamed = UINT32_MAX;

class Ruler {
 public:
  explicit Ruler(const MarksQuestion& question)
      : range_(question.range),
        pixels_(question.pixels),
        per_nanosecond_(static_cast<double>(pixels_) / (static_cast<double>(range_.to - range_.from) + 1)) {}

  size_t pixels() const { return pixels_; }
  size_t PixelOf(Nanos time) const {
    const auto pixel =
        static_cast<int64_t>(static_cast<double>(std::max(time, range_.from) - range_.from) * per_nanosecond_);
    return std::min<size_t>(pixel, pixels_ - 1);
  }
  Nanos VisibleLength(const TimedRow& row) const {
    return std::min(row.end, range_.to) - std::max(row.start, range_.from);
  }
  bool FillsAPixel(const TimedRow& row) const { return static_cast<double>(VisibleLength(row)) * per_nanosecond_ >= 1; }

 private:
  const TimeRange range_;
  const size_t pixels_;
  const double per_nanosecond_;
};

// The rows of one lane at one depth; or those that have none, and are stacked by their times in the end.
struct Level {
  void Add(const TimedRow& row, const Ruler& ruler) {
    if (is_stacked && ruler.FillsAPixel(row) && wide.size() < wide_limit) {
      wide.push_back({row, 0, kUnnamed, 1});
      return;
    }
    Mark& mark = pixels[ruler.PixelOf(row.start)];
    if (mark.rows++ == 0 || ruler.VisibleLength(row) > ruler.VisibleLength(mark.longest)) {
      mark.longest = row;
      mark.name = kUnnamed;
    }
  }

  bool is_stacked = false;
  size_t wide_limit = 0;
  std::vector<Mark> pixels;
  std::vector<Mark> wide;
};

// Each goes to the first level that is free, so that one which lies within another comes below it.
void Stack(std::vector<Mark>& marks) {
  std::ranges::sort(marks, {}, [](const Mark& mark) { return std::pair(mark.longest.start, ~mark.longest.end); });
  std::vector<Mark*> last_by_level;
  for (Mark& mark : marks) {
    auto free =
        std::ranges::find_if(last_by_level, [&](const Mark* last) { return last->longest.end <= mark.longest.start; });
    if (free == last_by_level.end() && last_by_level.size() == kMaxStackedLevels) {
      last_by_level.back()->rows += std::exchange(mark.rows, 0);
      continue;
    }
    if (free == last_by_level.end()) free = last_by_level.insert(free, nullptr);
    mark.level = free - last_by_level.begin();
    *free = &mark;
  }
  std::erase_if(marks, [](const Mark& mark) { return mark.rows == 0; });
}

// The wanted lanes of one table, over its sessions.
class MarkSheet {
 public:
  explicit MarkSheet(const MarksQuestion& question) : question_(question), ruler_(question) {
    for (const std::string& id : question.lanes) lanes_[id];
  }

  absl::Status Add(const FleetRows& rows, PartReader& session, const Watchdog& watchdog) {
    LaneScan scan(rows, session);
    const auto place = [&](RowId row) -> Level* {
      const auto lane = lanes_.find(scan.LaneOf(row));
      return lane == lanes_.end() ? nullptr : LevelOf(lane->second, scan.DepthOf(row));
    };
    FP_RETURN_IF_ERROR(scan.Run<Level>(question_.range, watchdog, place,
                                       [this](Level& level, const TimedRow& row) { level.Add(row, ruler_); }));
    if (pixels_ > kMaxPixels)
      return absl::ResourceExhaustedError("these lanes are too deep to draw at once; ask for fewer, or fewer pixels");
    const FieldGetter name_of = scan.Open(rows.lanes.name);
    for (auto& [id, lane] : lanes_) NameMarks(lane, name_of);
    return scan.status();
  }

  void MoveTo(const std::string& id, LaneMarks& result) {
    Sheet& lane = lanes_.at(id);
    for (auto& [depth, level] : lane.levels) {
      std::ranges::copy_if(level.pixels, std::back_inserter(level.wide),
                           [](const Mark& mark) { return mark.rows != 0; });
      for (Mark& mark : level.wide) mark.level = depth;
      if (level.is_stacked) Stack(level.wide);
      result.marks.insert(result.marks.end(), level.wide.begin(), level.wide.end());
    }
    if (!lane.levels.empty()) result.names = std::move(lane.names);
    lane.levels.clear();
  }

 private:
  struct Sheet {
    std::map<int64_t, Level> levels;
    std::vector<std::string> names;
    absl::flat_hash_map<std::string, uint32_t> places;
  };

  Level* LevelOf(Sheet& lane, std::optional<int64_t> depth) {
    Level& level = lane.levels[std::clamp<int64_t>(depth.value_or(0), 0, kMaxLaneLevels - 1)];
    if (!level.pixels.empty()) return &level;
    pixels_ += ruler_.pixels();
    if (pixels_ > kMaxPixels) return nullptr;
    level.is_stacked = !depth;
    level.wide_limit = ruler_.pixels() * kMaxStackedLevels;
    level.pixels.resize(ruler_.pixels());
    return &level;
  }

  // Before their session is closed.
  static void NameMarks(Sheet& lane, const FieldGetter& name_of) {
    const auto name = [&](Mark& mark) {
      if (mark.name != kUnnamed) return;
      FieldValue value = name_of(mark.longest.row);
      if (auto* text = std::get_if<std::string_view>(&value)) *text = CutText(*text, kMaxNameBytes);
      const auto [place, is_new] = lane.places.try_emplace(FieldText(value), lane.names.size());
      if (is_new) lane.names.push_back(place->first);
      mark.name = place->second;
    };
    for (auto& [depth, level] : lane.levels) {
      std::ranges::for_each(level.pixels, name);
      std::ranges::for_each(level.wide, name);
    }
  }

  const MarksQuestion& question_;
  const Ruler ruler_;
  std::map<std::string, Sheet> lanes_;
  size_t pixels_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<LaneMarks>> ReadMarks(const Schema& schema, Reading& reading, const MarksQuestion& question,
                                                 const Watchdog& watchdog) {
  std::deque<MarkSheet> sheets;
  for (size_t i = 0; i < schema.fleet_rows.size(); ++i) sheets.emplace_back(question);
  const auto is_wanted = [&](const LaneRule& rule) {
    return std::ranges::any_of(question.lanes, [&](std::string_view id) { return TakeUntil(id, ':') == rule.kind; });
  };
  FP_RETURN_IF_ERROR(ForEachDrawnTable(schema, reading, is_wanted, [&](size_t table, PartReader& session) {
    return sheets[table].Add(*schema.fleet_rows[table], session, watchdog);
  }));
  std::vector<LaneMarks> lanes(question.lanes.size());
  for (MarkSheet& sheet : sheets) {
    for (size_t i = 0; i < lanes.size(); ++i) sheet.MoveTo(question.lanes[i], lanes[i]);
  }
  return lanes;
}

}  // namespace fleetprof
