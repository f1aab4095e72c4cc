// speedscope's own format, which py-spy, rbspy, pyinstrument and dotnet-trace write.
#include "base/json_writer.h"
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/convert/event_sorter.h"
#include "ingest/capture/formats/json/json_formats.h"
#include "ingest/capture/section_header.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

// Its frames may come after its samples, and their weights come after them all. So each stack and each weight waits in
// the sorter, under its profile and its place there.
class SpeedscopeReader final : public ConvertingReader {
 public:
  absl::Status Read(JsonCursor& json, std::string key) {
    do {
      if (key == "shared") {
        ReadShared(json);
      } else if (key != "profiles") {
        json.Skip();
      } else if (json.Enter('[')) {
        while (json.NextElement()) ReadProfile(json);
      }
    } while (json.NextMember(key));
    if (is_over_limit_) return absl::InvalidArgumentError("the speedscope file has too many frames or profiles");
    if (!has_samples_) return NotATrace("without a speedscope sample");
    json.Finish(out_);
    return samples_.status();
  }

 private:
  static constexpr size_t kMaxEntries = 1'000'000;
  struct Frame {
    std::string name;
    std::string file;
    int64_t line = 0;
  };
  struct Profile {
    std::string labels;
    std::string unit;
  };

  static uint32_t IndexOf(const JsonValue& frame) { return std::min<uint64_t>(frame.whole.value_or(-1), UINT32_MAX); }

  void ReadShared(JsonCursor& json) {
    if (!json.Enter('{')) return;
    for (std::string key; json.NextMember(key);) {
      if (key != "frames") json.Skip();
      if (key != "frames" || !json.Enter('[')) continue;
      while (json.NextElement()) {
        const JsonValue frame = json.ReadValue();
        is_over_limit_ |= frames_.size() == kMaxEntries;
        if (is_over_limit_) continue;
        frames_.push_back(
            {frame["name"].text, frame["file"].text, Scaled(frame["line"].number.value_or(0), 1).value_or(0)});
      }
    }
  }

  void ReadProfile(JsonCursor& json) {
    is_over_limit_ |= profiles_.size() == kMaxEntries;
    if (is_over_limit_) return json.Skip();
    if (!json.Enter('{')) return;
    Profile& profile = profiles_.emplace_back();
    for (std::string key; json.NextMember(key);) {
      if (key == "name") {
        JsonWriter labels;
        labels.Object([&] { labels.Key("profile").Text(json.ReadText().substr(0, kMaxProfileTextBytes)); });
        profile.labels = labels.text();
      } else if (key == "unit") {
        profile.unit = json.ReadText();
      } else if (key != "samples" && key != "weights" && key != "events") {
        json.Skip();
      } else if (json.Enter('[')) {
        key == "events" ? ReadEvents(json) : ReadList(json, key == "weights");
      }
    }
  }

  void ReadList(JsonCursor& json, bool has_weights) {
    for (int64_t place = 0; json.NextElement(); ++place) {
      const JsonValue value = json.ReadValue();
      if (has_weights && value.number) AddWeight(place, *value.number);
      if (has_weights || !value.items) continue;
      stack_.clear();
      for (const JsonValue& frame : *value.items) stack_.push_back(IndexOf(frame));
      AddStack(place);
    }
  }

  // The time between two events belongs to the frames that are open.
  void ReadEvents(JsonCursor& json) {
    stack_.clear();
    double last = 0;
    for (int64_t place = 0; json.NextElement(); ++place) {
      const JsonValue event = json.ReadValue();
      const JsonValue& frame = event["frame"];
      const double at = std::max(last, event["at"].number.value_or(last));
      if (at > last && !stack_.empty()) {
        AddStack(place);
        AddWeight(place, at - last);
      }
      last = at;
      if (event["type"].text == "O") {
        is_over_limit_ |= stack_.size() == kMaxEntries;
        if (!is_over_limit_) stack_.push_back(IndexOf(frame));
      } else if (!stack_.empty()) {
        stack_.pop_back();
      }
    }
  }

  void AddStack(int64_t place) {
    const std::span innermost = std::span(stack_).last(std::min(stack_.size(), kMaxStackFrames + 1));
    samples_.Add({profiles_.size() - 1, 2 * place},
                 {reinterpret_cast<const char*>(innermost.data()), innermost.size_bytes()});
    has_samples_ = true;
  }

  void AddWeight(int64_t place, double weight) {
    has_fractions_ |= weight != std::floor(weight);
    samples_.Add({profiles_.size() - 1, (2 * place) + 1}, {reinterpret_cast<const char*>(&weight), sizeof(weight)});
  }

  bool Step() override {
    while (!encoder_.is_large() || waiting_) {
      const std::optional<EventSorter::Event> entry = samples_.Next();
      const bool is_weight = entry && entry->key.second % 2 == 1;
      if (is_weight && waiting_ == EventSorter::Key(entry->key.first, entry->key.second - 1)) {
        AddSample(profiles_[entry->key.first], LoadNumber<double>(entry->bytes, 0));
      } else if (waiting_) {
        ++unweighted_;
      }
      waiting_ = entry && !is_weight ? std::optional(entry->key) : std::nullopt;
      if (waiting_) waiting_stack_ = entry->bytes;
      if (entry) continue;
      out_.AddProfile(encoder_);
      if (unweighted_ != 0) out_.AddDamage(fmt::format("{} samples have no weight that can be used", unweighted_), 0);
      out_.Fail(samples_.status());
      return false;
    }
    out_.AddProfile(encoder_);
    return true;
  }

  void AddSample(const Profile& profile, double weight) {
    static const std::map<std::string_view, Nanos> times = {
        {"nanoseconds", 1}, {"microseconds", 1000}, {"milliseconds", kMillisecond}, {"seconds", kSecond}};
    std::tuple<std::string_view, std::string_view, int64_t> kind("samples", "count", 1);
    if (has_fractions_) kind = {"weight", kMillionths, kMillion};
    if (profile.unit == "bytes") kind = {"bytes", "bytes", 1};
    if (const auto time = times.find(profile.unit); time != times.end()) kind = {"time", "nanoseconds", time->second};
    const auto [type, unit, factor] = kind;
    const std::optional<int64_t> value = Scaled(weight, factor);
    if (!value) {
      ++unweighted_;
      return;
    }
    stack_.clear();
    for (size_t end = waiting_stack_.size(); end != 0; end -= sizeof(uint32_t)) {
      const auto index = LoadNumber<uint32_t>(waiting_stack_, end - sizeof(uint32_t));
      // The decoder counts one that is not defined.
      stack_.push_back(index >= frames_.size() ? 0
                                               : encoder_.Frame({.function = frames_[index].name,
                                                                 .file = frames_[index].file,
                                                                 .source_file = frames_[index].file,
                                                                 .line = frames_[index].line}));
    }
    encoder_.Add({.frames = stack_,
                  .values = {&*value, 1},
                  .only_type = encoder_.TypeNamed(type, unit, type),
                  .labels = profile.labels});
  }

  std::vector<Frame> frames_;
  std::vector<Profile> profiles_;
  EventSorter samples_;
  std::vector<uint32_t> stack_;
  bool has_samples_ = false;
  bool has_fractions_ = false;
  bool is_over_limit_ = false;
  // A stack whose weight comes next.
  std::optional<EventSorter::Key> waiting_;
  std::string waiting_stack_;
  uint64_t unweighted_ = 0;
  ProfileEncoder encoder_{pb::ProfileData::NONE};
};

}  // namespace

MaybeReader MakeSpeedscopeReader(std::unique_ptr<JsonCursor> json, std::string key) {
  auto reader = std::make_unique<SpeedscopeReader>();
  FP_RETURN_IF_ERROR(reader->Read(*json, std::move(key)));
  return reader;
}

}  // namespace fleetprof
