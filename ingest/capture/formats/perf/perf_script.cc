// The text of `perf script`: a line for each sample, and below it one for each of its frames, innermost first.
#include "base/text.h"
#include "ingest/capture/convert/converting_reader.h"
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/formats/perf/event_types.h"
#include "ingest/capture/lines.h"
#include "ingest/machine/kernel_files.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxScriptLineBytes = size_t{1} << 20;

// "NAME [PID/]TID [[CPU]] SECONDS: [PERIOD] [EVENT:] [FRAME]", where the name may have spaces.
struct SampleLine {
  std::string_view name;
  int32_t pid = 0;
  int32_t tid = 0;
  std::optional<uint32_t> cpu;
  Nanos time = 0;
  std::optional<int64_t> period;
  std::string_view event = "samples";
  std::string_view rest;

  static std::optional<SampleLine> Parse(std::string_view line) {
    for (size_t colon = line.find(':'); colon < 256; colon = line.find(':', colon + 1)) {
      if (SampleLine sample; sample.ReadStart(line.substr(0, colon))) {
        sample.ReadEnd(line.substr(colon + 1));
        return sample;
      }
    }
    return std::nullopt;
  }

 private:
  static std::string_view TakeLastWord(std::string_view& text) {
    const std::string_view word = text.substr(text.find_last_of(" \t") + 1);
    text = Trim(text.substr(0, text.size() - word.size()));
    return word;
  }

  bool ReadStart(std::string_view text) {
    const std::string_view seconds = TakeLastWord(text);
    time = seconds.find('.') == std::string_view::npos ? -1 : ParseScaled(seconds, kSecond).value_or(-1);
    std::string_view word = TakeLastWord(text);
    if (word.starts_with('[') && word.ends_with(']')) {
      if (const int64_t number = ParseInt(word.substr(1, word.size() - 2)).value_or(-1); number >= 0) cpu = number;
      word = TakeLastWord(text);
    }
    const std::optional<int64_t> first = ParseInt(TakeUntil(word, '/'));
    const std::optional<int64_t> second = word.empty() ? first : ParseInt(word);
    pid = static_cast<int32_t>(first.value_or(0));
    tid = static_cast<int32_t>(second.value_or(0));
    name = text;
    return time >= 0 && first && second;
  }

  void ReadEnd(std::string_view text) {
    rest = text;
    std::string_view word = TakeWord(text);
    period = ParseInt(word);
    if (period) rest = text, word = TakeWord(text);
    if (!word.ends_with(':')) return;
    event = word.substr(0, word.size() - 1);
    rest = text;
  }
};

// "ADDRESS [FUNCTION[+0xOFFSET]] [(FILE)]", where both may have spaces and brackets.
std::optional<ProfileFrame> ParseScriptFrame(std::string_view line) {
  ProfileFrame frame{.ip = ParseHex(TakeWord(line))};
  if (!frame.ip) return std::nullopt;
  line = Trim(line);
  size_t open = line.size();
  for (int depth = 0; line.ends_with(')') && open != 0;) {
    const char c = line[--open];
    depth += c == ')' ? 1 : (c == '(' ? -1 : 0);
    if (depth == 0) break;
  }
  if (open < line.size() && line[open] == '(' && (open == 0 || line[open - 1] == ' ')) {
    frame.file = line.substr(open + 1, line.size() - open - 2);
    line = Trim(line.substr(0, open));
  }
  frame.function = line.substr(0, line.rfind("+0x"));
  if (frame.function == "[unknown]") frame.function = {};
  if (frame.file == "[unknown]" || frame.file == "inlined") frame.file = {};
  if (frame.function.empty() && !frame.file.empty()) frame.address = frame.ip;
  return frame;
}

class PerfScriptReader final : public ConvertingReader {
 public:
  PerfScriptReader(Lookahead& input, char line_end, bool growing)
      : input_(input), line_end_(line_end), growing_(growing) {}

 private:
  bool Step() override {
    out_.Reach(input_.position());
    const std::string_view whole = PeekLine(input_, 0, line_end_, kMaxScriptLineBytes);
    const std::string_view line = Trim(whole);
    const bool is_cut = !whole.ends_with(line_end_) && !line.empty() && !line.ends_with(')');
    const std::optional<SampleLine> next = whole.starts_with('\t') ? std::nullopt : SampleLine::Parse(line);
    if (line.empty() || next) EndSample();
    const std::optional<ProfileFrame> frame = sample_ && !next ? ParseScriptFrame(line) : std::nullopt;
    if (is_cut) {
      // Without its outer frames, it would count for the wrong callers.
      sample_.reset();
      out_.AddDamage("a line is cut, or over the limit of 1 MiB", input_.position(), whole);
    } else if (next) {
      sample_line_ = line;
      sample_ = SampleLine::Parse(sample_line_);
      frames_.clear();
    } else if (frame) {
      if (frames_.size() <= kMaxStackFrames) frames_.push_back(encoder_.Frame(*frame));
    } else if (!line.empty() && !line.starts_with('#') && !(sample_ && whole.starts_with(' '))) {
      // Indented lines of a sample are its source lines.
      out_.AddDamage("a line is neither a sample nor a frame", input_.position(), whole);
    }
    input_.Take(whole.size());
    const bool must_send = whole.empty() || (growing_ && input_.Buffered().empty());
    if (!sample_ && must_send && !encoder_.is_empty()) out_.AddProfile(encoder_);
    return !whole.empty();
  }

  void EndSample() {
    if (!sample_) return;
    const SampleLine sample = *std::exchange(sample_, std::nullopt);
    // Without call graphs, its one frame is in its own line.
    const std::optional<ProfileFrame> own = frames_.empty() ? ParseScriptFrame(sample.rest) : std::nullopt;
    if (own) frames_.push_back(encoder_.Frame(*own));
    const std::optional<uint32_t> type = TypeOfPerfEvent(encoder_, sample.event, sample.period.has_value());
    if (!type) return out_.AddDamage("the file has over 64 events", input_.position());
    const int64_t value = sample.period.value_or(1);
    // Only a main thread's samples name their process.
    if (sample.pid == sample.tid && process_names_.size() < kMaxProfileIds) process_names_[sample.pid] = sample.name;
    const auto process = process_names_.find(sample.pid);
    const uint32_t thread = encoder_.Thread(sample.pid, sample.tid, sample.name,
                                            process == process_names_.end() ? sample.name : process->second);
    encoder_.Add({.frames = frames_,
                  .values = {&value, 1},
                  .time = sample.time,
                  .thread = thread,
                  .cpu = sample.cpu,
                  .only_type = type});
    if (encoder_.is_large()) out_.AddProfile(encoder_);
  }

  Lookahead& input_;
  const char line_end_;
  const bool growing_;
  std::string sample_line_;
  // Points into that.
  std::optional<SampleLine> sample_;
  std::vector<uint32_t> frames_;
  absl::flat_hash_map<int32_t, std::string> process_names_;
  ProfileEncoder encoder_{pb::ProfileData::BOOT};
};

}  // namespace

MaybeReader MakePerfScriptReader(Lookahead& input, const ReadOptions& options) {
  constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
  const TextLayout layout = TextLayout::Of(input, kMaxScriptLineBytes);
  for (size_t at = layout.start; at < kMaxHeaderBytes;) {
    const std::string_view whole = PeekLine(input, at, layout.line_end, kMaxScriptLineBytes);
    at += whole.size();
    if (!whole.empty() && (Trim(whole).empty() || whole.starts_with('#'))) continue;
    const std::optional<SampleLine> sample = SampleLine::Parse(Trim(whole));
    // A log's line may begin alike, but goes on with other text.
    if (!sample || (sample->event == "samples" && !Trim(sample->rest).empty() && !ParseScriptFrame(sample->rest)))
      break;
    input.Take(layout.start);
    return std::make_unique<PerfScriptReader>(input, layout.line_end, options.growing);
  }
  return nullptr;
}

}  // namespace fleetprof
