#include "parse/session/session_decoder.h"

#include "parse/plugins/registry.h"
#include "parse/trackers/raw_segments.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

// The metadata must stay small whatever a device sends.
constexpr size_t kMaxListedPlugins = 64;
constexpr size_t kMaxListedTextBytes = 200;
constexpr int kMaxListedDamage = 20;

DecodedSegment Orphan(std::string_view data, uint64_t offset) {
  return {.source = {.data = data, .offset = offset},
          .reason = "part of a segment whose other fragments are missing",
          .loss = &losses::kOrphanFragments};
}

}  // namespace

SessionDecoder::SessionDecoder(PartWriter& part)
    : session_(part), appliers_(Plugins().size()), has_sent_data_(Plugins().size()) {}

void SessionDecoder::Apply(DecodedRecord& record, pb::WorkerCounters& counters) {
  for (DecodedSegment& segment : record.segments) {
    session_.part.info().set_segment_bytes(session_.part.info().segment_bytes() + segment.source.data.size());
    if (segment.source.is_fragment()) {
      AddFragment(segment.source, counters);
    } else {
      GiveUpFragments();
      ApplySegment(segment, counters);
    }
  }
  capture_bytes_ = record.view.capture_bytes;
  Publish(counters);
}

void SessionDecoder::ApplySegment(DecodedSegment& segment, pb::WorkerCounters& counters) {
  if (segment.source.damage.empty()) {
    CountSegment(segment, counters);
  } else {
    NoteDamage(segment.source);
  }
  if (segment.plugin == nullptr) return KeepRaw(segment);
  const size_t index = segment.plugin - Plugins().data();
  if (!appliers_[index]) appliers_[index] = segment.plugin->start(session_);
  if (!has_sent_data_[index] && !segment.message->envelope.is_config()) {
    has_sent_data_[index] = true;
    session_.info.AddSource(segment.plugin->names.front(), ClockOf(segment.message->envelope));
  }
  appliers_[index]->Apply(*segment.message);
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
  size_t bytes = session_.processes.memory_bytes() + partial_.data.capacity();
  for (const std::unique_ptr<Applier>& applier : appliers_) bytes += applier ? applier->memory_bytes() : 0;
  session_.part.set_decoder_bytes(bytes);
}

}  // namespace fleetprof
