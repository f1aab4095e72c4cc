#include "parse/trackers/raw_segments.h"

namespace fleetprof {

const Table& RawSegmentTable() {
  static const Table table("raw_segment", "Whatever was not decoded, kept whole.",
                           {
                               Column::Id(),
                               Column::Int("offset", "Where it lay in the capture, in unpacked bytes."),
                               Column::Symbol("plugin", "The plugin that it names, if it can be read that far."),
                               Column::Symbol("reason", "Why it was not decoded."),
                               Column::Int("size", "Bytes."),
                               Column::Blob("data", "The segment with its envelope, or the bytes that were skipped."),
                           });
  return table;
}

void KeepRawBytes(PartWriter& part, uint64_t offset, std::string_view plugin, std::string_view reason,
                  std::string_view bytes) {
  const Symbol plugin_symbol = plugin.empty() ? Symbol{} : part.Intern(plugin);
  part.table(RawSegmentTable()).Append(offset, plugin_symbol, part.Intern(reason), bytes.size(), bytes);
}

}  // namespace fleetprof
