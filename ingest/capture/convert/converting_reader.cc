#include "ingest/capture/convert/converting_reader.h"

#include "proto/envelope.h"
#include "proto/profile_names.h"

namespace fleetprof {

void SegmentQueue::Add(std::string_view plugin, std::string_view payload) {
  WrapPayload(plugin, payload, segments_.emplace_back(Segment{.offset = offset_}).data);
}

void SegmentQueue::AddProfile(ProfileEncoder& encoder) {
  Add(kProfilePlugin, encoder.TakeMessage());
  if (encoder.is_scope_full()) encoder.Restart(encoder.scope() + 1);
}

void SegmentQueue::AddDamage(std::string reason, uint64_t offset, std::string_view bytes) {
  Reach(offset);
  segments_.push_back({std::string(bytes.substr(0, size_t{1} << 20)), offset_, std::move(reason)});
}

void SegmentQueue::SetWallTime(Nanos boot_ns, Nanos unix_ns) {
  if (clocks_.boottime() != 0 || !IsPossibleTime(boot_ns) || !IsPossibleTime(unix_ns)) return;
  // A reading of 0 stands for none.
  const int later = boot_ns == 0 || unix_ns == 0 ? 1 : 0;
  clocks_.set_boottime(boot_ns + later);
  clocks_.set_realtime(unix_ns + later);
}

std::optional<SegmentView> ConvertingReader::Next() {
  while (out_.segments_.empty() && !has_ended_ && out_.status_.ok()) has_ended_ = !Step();
  if (out_.segments_.empty()) return std::nullopt;
  current_ = std::move(out_.segments_.front());
  out_.segments_.pop_front();
  return SegmentView{.data = current_.data, .offset = current_.offset, .damage = current_.damage};
}

}  // namespace fleetprof
