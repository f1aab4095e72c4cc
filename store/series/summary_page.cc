#include "store/series/summary_page.h"

#include <cmath>
#include <numeric>

#include "base/text_map.h"
#include "store/codec/bytes.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxIdBytes = size_t{1} << 30;

// Of a step's first number; the steps since the one before follow them.
enum StepFlag : uint8_t {
  kHasTotalsTimes = 1,
  // Every value is the last one of the step before.
  kIsUnchanged = 2,
  kHolds = 4,
  kStepFlags = 3,
};

void PutSigned(int64_t value, std::string& out) { PutVarint(ZigZag(value), out); }

void PutText(std::string_view text, std::string& out) {
  PutVarint(text.size(), out);
  out += text;
}

// Sizes are mostly whole pages.
int64_t ScaleOf(const std::vector<Step>& steps, bool is_real) {
  int64_t scale = 0;
  for (const Step& step : steps) {
    for (const int64_t value : {step.first, step.last, step.min, step.max, step.at_peak}) {
      if (is_real || value == INT64_MIN || scale == 1) return 1;
      if (scale == 0 || value % scale != 0) scale = std::gcd(scale, value);
    }
  }
  return std::max<int64_t>(scale, 1);
}

// As its distance from a guess if it is a whole number of the scale, and otherwise as its bits.
void PutAmount(double amount, int64_t scale, int64_t guess, std::string& out) {
  const auto whole = std::abs(amount) < 0x1p60 ? static_cast<int64_t>(amount) : 0;
  const uint64_t distance = ZigZag(WrappingSub(whole / scale, guess));
  const bool is_short = static_cast<double>(whole) == amount && whole % scale == 0 && distance >> 63 == 0;
  PutVarint(is_short ? distance << 1 : 1, out);
  if (!is_short) out += BigEndian(std::bit_cast<uint64_t>(amount));
}

double TakeAmount(ByteReader& in, int64_t scale, int64_t guess) {
  const uint64_t code = in.Varint();
  if ((code & 1) != 0) return std::bit_cast<double>(FromBigEndian(in.Take(sizeof(double))));
  return static_cast<double>(WrappingMul(WrappingAdd(UnZigZag(code >> 1), guess), scale));
}

int64_t GuessSum(const Step& step, int64_t scale, bool is_real) {
  return is_real ? 0 : WrappingMul(static_cast<int64_t>(step.count), step.min / scale);
}

bool IsUnchanged(const Step& step, int64_t value, bool is_real) {
  return step.at_peak == value &&
         (step.count == 0 || (step.first == value && step.min == value && step.max == value && step.increase == 0 &&
                              step.sum == ToDouble(value, is_real) * static_cast<double>(step.count)));
}

// `total` is empty for a total itself.
std::string EncodeSteps(const PageHead& head, const std::vector<Step>& steps, bool is_real,
                        std::span<const Step> total) {
  std::string out;
  const int64_t scale = ScaleOf(steps, is_real);
  PutVarint(scale, out);
  Nanos start = FloorTo(head.span.from, head.step);
  int64_t before = 0;
  auto whole = total.begin();
  for (const Step& step : steps) {
    while (whole != total.end() && whole->start < step.start) ++whole;
    const bool has_totals_times =
        whole != total.end() && std::tie(step.count, step.first_time, step.last_time) ==
                                    std::tie(whole->count, whole->first_time, whole->last_time);
    const bool is_unchanged = IsUnchanged(step, before, is_real);
    const bool holds = step.count != 0 && step.held_until != step.last_time;
    PutVarint(((step.start - std::exchange(start, step.start)) / head.step) << kStepFlags |
                  (has_totals_times ? kHasTotalsTimes : 0) | (is_unchanged ? kIsUnchanged : 0) | (holds ? kHolds : 0),
              out);
    if (!has_totals_times) PutVarint(step.count, out);
    if (!has_totals_times && step.count != 0) {
      PutVarint(step.first_time - step.start, out);
      PutVarint(step.last_time - step.first_time, out);
    }
    if (holds) PutSigned(head.span.to - step.held_until, out);
    if (total.empty()) PutVarint(step.peak_time - step.start, out);
    if (is_unchanged) continue;
    const auto put = [&](int64_t value, int64_t from) { PutSigned(WrappingSub(value / scale, from / scale), out); };
    put(step.at_peak, before);
    before = step.at_peak;
    if (step.count == 0) continue;
    put(step.first, step.at_peak);
    put(step.last, step.at_peak);
    put(step.min, std::min(step.first, step.last));
    put(step.max, std::max(step.first, step.last));
    PutAmount(step.sum, scale, GuessSum(step, scale, is_real), out);
    PutAmount(step.increase, scale, 0, out);
    before = step.last;
  }
  return out;
}

void TakeValues(ByteReader& in, int64_t scale, bool is_real, int64_t& before, Step& step) {
  const auto take = [&](int64_t from) { return WrappingAdd(from, WrappingMul(UnZigZag(in.Varint()), scale)); };
  before = step.at_peak = take(before);
  if (step.count == 0) return;
  step.first = take(step.at_peak);
  before = step.last = take(step.at_peak);
  step.min = take(std::min(step.first, step.last));
  step.max = take(std::max(step.first, step.last));
  step.sum = TakeAmount(in, scale, GuessSum(step, scale, is_real));
  step.increase = TakeAmount(in, scale, 0);
}

// `total` is null for a total itself. False if they are malformed.
bool DecodeSteps(const PageHead& head, std::string_view bytes, bool is_real, const std::vector<Step>* total,
                 std::vector<Step>& steps) {
  ByteReader in(bytes);
  const auto scale = static_cast<int64_t>(in.Varint());
  Nanos start = FloorTo(head.span.from, head.step);
  const auto take_time = [&](Nanos from) { return WrappingAdd(from, static_cast<Nanos>(in.Varint())); };
  int64_t before = 0;
  steps.clear();
  for (size_t place = 0; !in.empty() && in.ok() && scale > 0;) {
    const uint64_t code = in.Varint();
    start = WrappingAdd(start, WrappingMul(static_cast<int64_t>(code >> kStepFlags), head.step));
    while (total != nullptr && place < total->size() && (*total)[place].start < start) ++place;
    if (total != nullptr ? place == total->size() : (code & kHasTotalsTimes) != 0) return false;
    Step& step = steps.emplace_back(Step{.start = start});
    if ((code & kHasTotalsTimes) != 0) {
      const Step& whole = (*total)[place];
      std::tie(step.count, step.first_time, step.last_time) = std::tie(whole.count, whole.first_time, whole.last_time);
    } else if (step.count = in.Varint(); step.count != 0) {
      step.first_time = take_time(start);
      step.last_time = take_time(step.first_time);
    }
    step.held_until = (code & kHolds) != 0 ? WrappingSub(head.span.to, UnZigZag(in.Varint())) : step.last_time;
    step.peak_time = total == nullptr ? take_time(start) : (*total)[place].peak_time;
    if ((code & kIsUnchanged) != 0) {
      step.at_peak = before;
      if (step.count != 0) step.first = step.last = step.min = step.max = before;
      step.sum = ToDouble(before, is_real) * static_cast<double>(step.count);
    } else {
      TakeValues(in, scale, is_real, before, step);
    }
    step.peak_total = total == nullptr ? ToDouble(step.max, is_real) : (*total)[place].peak_total;
  }
  return in.ok() && scale > 0;
}

absl::Status MalformedPage() { return absl::DataLossError("a summary is damaged"); }

absl::StatusOr<PageHead> TakeHead(ByteReader& in) {
  PageHead head{static_cast<Nanos>(in.Varint()),
                {static_cast<Nanos>(in.Varint()), static_cast<Nanos>(in.Varint())},
                in.Varint() != 0};
  if (!in.ok() || head.step <= 0 || !IsPossibleTime(head.span.from) || !IsPossibleTime(head.span.to))
    return MalformedPage();
  return head;
}

}  // namespace

SeriesShape SummaryShape(Nanos step) {
  return {{Grouping::kTrack, Grouping::kOverGpus, Grouping::kProgram, Grouping::kDevice}, step, /*with_peaks=*/true};
}

std::string EncodePage(const PageHead& head, const std::map<SeriesId, SeriesSet::Points>& series) {
  std::string ids;
  std::string bodies;
  // A process on one GPU has the steps of its track, and so has a program of one process.
  TextMap<size_t> offsets;
  // Totals come first, since the others lean on them.
  for (const bool totals : {true, false}) {
    for (const auto& [id, points] : series) {
      if ((id.grouping == Grouping::kDevice) != totals) continue;
      const std::string body = EncodeSteps(head, points.steps, id.is_real,
                                           totals ? std::span<const Step>() : series.at(TotalIdOf(id)).steps);
      const auto [offset, is_new] = offsets.try_emplace(body, bodies.size());
      if (is_new) PutText(body, bodies);
      PutVarint(static_cast<uint64_t>(id.grouping) << 2 | (id.is_real ? 2 : 0) | (id.is_application ? 1 : 0), ids);
      for (const std::string* text : {&id.labels, &id.unit, &id.details}) PutText(*text, ids);
      PutVarint(is_new ? 0 : offset->second + 1, ids);
    }
  }
  std::string page;
  for (const uint64_t number :
       {head.step, head.span.from, head.span.to, Nanos{head.is_tangled ? 1 : 0}, std::ssize(ids)})
    PutVarint(number, page);
  PutPacked(ids, page);
  PutText(bodies, page);
  return page;
}

absl::StatusOr<PageHead> ReadPageHead(std::string_view page) {
  ByteReader in(page);
  return TakeHead(in);
}

absl::Status AddPage(std::string_view page, const std::function<bool(const SeriesId&)>& is_wanted, TimeRange range,
                     SeriesSet& set) {
  ByteReader in(page);
  FP_ASSIGN_OR_RETURN(const PageHead head, TakeHead(in));
  const uint64_t id_bytes = in.Varint();
  if (id_bytes > kMaxIdBytes) return MalformedPage();
  std::string unpacked;
  in.Packed(id_bytes, unpacked);
  const std::string_view bodies = in.Take(in.Varint());
  if (!in.ok()) return MalformedPage();
  ByteReader new_bodies(bodies);
  std::map<SeriesId, std::vector<Step>> totals;
  std::vector<Step> own;
  SeriesId id;
  for (ByteReader ids(unpacked); !ids.empty();) {
    const uint64_t code = ids.Varint();
    id.grouping = static_cast<Grouping>((code >> 2) & 3);
    id.is_real = (code & 2) != 0;
    id.is_application = (code & 1) != 0;
    for (std::string* text : {&id.labels, &id.unit, &id.details}) *text = ids.Take(ids.Varint());
    const uint64_t repeats = ids.Varint();
    ByteReader earlier(bodies.substr(std::min<uint64_t>(repeats - 1, bodies.size())));
    ByteReader& source = repeats == 0 ? new_bodies : earlier;
    const std::string_view body = source.Take(source.Varint());
    if (!ids.ok() || !source.ok()) return MalformedPage();
    const bool is_total = id.grouping == Grouping::kDevice;
    const bool wanted = is_wanted(id);
    if (!wanted && !is_total) continue;
    std::vector<Step>& steps = is_total ? totals[id] : own;
    if (!DecodeSteps(head, body, id.is_real, is_total ? nullptr : &totals[TotalIdOf(id)], steps))
      return MalformedPage();
    const auto first = std::ranges::partition_point(steps, [&](const Step& step) { return step.start < range.from; });
    const auto end = std::partition_point(first, steps.end(), [&](const Step& step) { return step.start <= range.to; });
    if (wanted) FP_RETURN_IF_ERROR(set.AddSteps(id, std::span<const Step>(first, end)));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
