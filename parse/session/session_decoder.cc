#include "parse/session/session_decoder.h"

#include "base/text.h"
#include "parse/plugins/registry.h"
#include "parse/trackers/raw_segments.h"

namespace fleetprof {
namespace {

// The metadata must stay small whatever a device sends.
constexpr size_t kMaxListedPlugins = 64;
constexpr size_t kMaxListedTextBytes = 200;
constexpr int kMaxListedDamage = 20;
// What a session's processes, tracks and open events may take. Rows depend on it.
constexpr size_t kMaxStateBytes = size_t{768} << 20;
// It is measured after this much data, since a record may have many segments.
constexpr uint64_t kMeasureEveryBytes = uint64_t{64} << 10;

DecodedSegment Orphan(std::string_view data, uint64_t offset) {
  return {.source = {.data = data, .offset = offset},
          .reason = "part of a segment whose other fragments are missing",
          .loss = &losses::kOrphanFragments};
}

}  // namespace

SessionDecoder::SessionDecoder(PartWriter& part)
    : session_(part), appliers_(Plugins().size()), has_sent_data_(Plugins().size()) {}

void SessionDecoder::Apply(DecodedRecord& record, pb::WorkerCounters& counters) {
  pb::PartInfo& info = session_.part.info();
  if (record.view.sequence == 0 && info.segment_bytes() == 0 && info.session().boot_id().empty())
    content_.emplace(*info.mutable_content());
  for (DecodedSegment& segment : record.segments) {
    const uint64_t before = info.segment_bytes();
    info.set_segment_bytes(before + segment.source.data.size());
    if (segment.source.is_fragment()) {
      AddFragment(segment.source, counters);
    } else {
      GiveUpFragments();
      ApplySegment(segment, counters);
    }
    if (before / kMeasureEveryBytes == info.segment_bytes() / kMeasureEveryBytes) continue;
    Measure();
    is_over_limit_ |= session_.part.fixed_bytes() - partial_.data.capacity() > kMaxStateBytes;
  }
  capture_bytes_ = record.view.capture_bytes;
  Publish(counters);
}

void SessionDecoder::ApplySegment(DecodedSegment& segment, pb::WorkerCounters& counters) {
  if (content_) MarkContent(segment);
  if (segment.content) return;
  if (segment.clocks) return SwitchClocks(*segment.clocks);
  if (segment.source.damage.empty()) {
    CountSegment(segment, counters);
  } else {
    NoteDamage(segment.source);
  }
  if (segment.plugin == nullptr) return KeepRaw(segment);
  if (is_over_limit_) {
    segment.reason = "the session has too many processes, tracks or open events";
    segment.loss = &losses::kSegmentsOverLimit;
    return KeepRaw(segment);
  }
  const size_t index = segment.plugin - Plugins().data();
  if (!appliers_[index]) appliers_[index] = segment.plugin->start(session_);
  if (!has_sent_data_[index] && !segment.message->envelope.is_config()) {
    has_sent_data_[index] = true;
    session_.info.AddSource(segment.plugin->names.front(), ClockOf(segment.message->envelope));
  }
  appliers_[index]->Apply(*segment.message);
}

void SessionDecoder::MarkContent(const DecodedSegment& segment) {
  if (segment.content) {
    *session_.part.info().mutable_content() = *segment.content;
    return content_.reset();
  }
  if (!segment.source.damage.empty()) return content_->NoteDamage();
  // A text trace is cut into segments wherever a read has ended.
  const bool is_text = segment.plugin_name == kTextTracePlugin && segment.message;
  content_->Add(is_text ? segment.message->envelope.payload : segment.source.data);
}

void SessionDecoder::SwitchClocks(const pb::ClockSnapshot& clocks) {
  for (const std::unique_ptr<Applier>& applier : appliers_) {
    if (applier) applier->EndCapture();
  }
  session_.clocks.SwitchSnapshot(ClockTracker::SnapshotOf(clocks));
}

void SessionDecoder::AddFragment(const SegmentView& fragment, pb::WorkerCounters& counters) {
  if (fragment.offset != partial_.offset || fragment.whole_size != partial_.whole_size ||
      fragment.fragment_start != partial_.data.size()) {
    GiveUpFragments();
  }
  if (fragment.fragment_start != partial_.data.size() || fragment.whole_size > kMaxSegmentBytes ||
      fragment.data.size() > fragment.whole_size - partial_.data.size()) {
    return KeepRaw(Orphan(fragment.data, fragment.offset));
  }
  partial_.offset = fragment.offset;
  partial_.whole_size = fragment.whole_size;
  partial_.data += fragment.data;
  if (partial_.data.size() < partial_.whole_size) return;
  const auto whole = std::make_shared<const std::string>(std::exchange(partial_, {}).data);
  DecodedSegment segment = DecodeSegment({.data = *whole, .offset = fragment.offset, .damage = fragment.damage}, whole);
  ApplySegment(segment, counters);
}

void SessionDecoder::GiveUpFragments() {
  if (partial_.data.empty()) return;
  const PartialSegment partial = std::exchange(partial_, {});
  KeepRaw(Orphan(partial.data, partial.offset));
}

void SessionDecoder::KeepRaw(const DecodedSegment& segment) {
  KeepRawBytes(session_.part, segment.source.offset, segment.plugin_name, segment.reason, segment.source.data);
  if (segment.loss == nullptr) return;
  session_.stats.Lose(*segment.loss);
  session_.stats.Count(
      "other", segment.loss == &losses::kUnknownPluginSegments ? StatType::kNotSupported : StatType::kInvalidData);
}

void SessionDecoder::NoteDamage(const SegmentView& source) {
  session_.stats.Lose(losses::kDamagedBytes, source.data.size());
  pb::PartInfo& info = session_.part.info();
  if (info.damage_size() == kMaxListedDamage) return;
  pb::Damage& damage = *info.add_damage();
  damage.set_offset(source.offset);
  damage.set_bytes(source.data.size());
  damage.set_reason(ValidUtf8(source.damage.substr(0, kMaxListedTextBytes)));
}

void SessionDecoder::CountSegment(const DecodedSegment& segment, pb::WorkerCounters& counters) {
  const bool decoded = segment.plugin != nullptr;
  ++(*counters.mutable_segments_by_plugin())[std::string(decoded ? segment.plugin->names.front() : "other")];
  auto& listed = *session_.part.info().mutable_segments_by_plugin();
  const std::string name =
      decoded ? std::string(segment.plugin_name) : ValidUtf8(segment.plugin_name.substr(0, kMaxListedTextBytes));
  const bool fits = decoded || listed.size() < kMaxListedPlugins || listed.contains(name);
  ++listed[fits && !name.empty() ? name : "other"];
}

void SessionDecoder::Finish(pb::WorkerCounters& counters) {
  GiveUpFragments();
  for (const std::unique_ptr<Applier>& applier : appliers_) {
    if (applier) applier->Finish();
  }
  session_.processes.Finish();
  session_.info.Finish(capture_bytes_ != 0 ? capture_bytes_ : session_.part.info().segment_bytes(),
                       session_.clocks.range());
  Publish(counters);
}

void SessionDecoder::Publish(pb::WorkerCounters& counters) {
  session_.clocks.Publish();
  session_.processes.Publish();
  session_.stats.Publish(counters);
  size_t held_back = 0;
  for (const std::unique_ptr<Applier>& applier : appliers_) held_back += applier ? applier->held_back() : 0;
  session_.part.info().set_held_back_events(held_back);
  Measure();
}

void SessionDecoder::Measure() {
  size_t bytes = session_.processes.memory_bytes() + partial_.data.capacity();
  for (const std::unique_ptr<Applier>& applier : appliers_) bytes += applier ? applier->memory_bytes() : 0;
  session_.part.set_decoder_bytes(bytes);
}

}  // namespace fleetprof
