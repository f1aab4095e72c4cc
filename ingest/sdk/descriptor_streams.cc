#include "ingest/sdk/descriptor_streams.h"

#include <algorithm>

#include "base/status.h"
#include "ingest/sdk/include/fleetprof/sdk.h"

namespace fleetprof::sdk {

void DescriptorStreams::Add(const pb::AscendData& report) {
  const std::string& tag = report.chunks(0).tag();
  if (tag == kGraphTag) {
    std::string lines;
    for (const pb::AscendData::Chunk& chunk : report.chunks()) lines += chunk.data();
    numbers_.Scan(lines);
  }
  RepeatIfDue(&report);
  Send(report);
  if (tag != kTaskTag && tag != kGraphTag && tag != kPointTag) return;
  std::string bytes = report.SerializeAsString();
  if (std::erase(kept_, bytes) == 0) kept_bytes_ += bytes.size();
  kept_.push_back(std::move(bytes));
  for (; kept_bytes_ > kMaxKeptBytes; kept_.pop_front()) kept_bytes_ -= kept_.front().size();
}

void DescriptorStreams::RepeatIfDue(const pb::AscendData* but) {
  if (!std::exchange(is_repeat_due_, false)) return;
  const std::string following = but == nullptr ? "" : but->SerializeAsString();
  for (const std::string& bytes : kept_) {
    pb::AscendData report;
    FP_CHECK(report.ParseFromString(bytes));
    if (bytes != following) Send(report);
  }
}

void DescriptorStreams::Send(const pb::AscendData& report) {
  // Of one message, so that a long list need not be joined from fragments.
  constexpr int kMaxChunks = 256;
  uint64_t& offset = offsets_[{report.chunks(0).device_id(), report.chunks(0).tag()}];
  for (int first = 0; first < report.chunks_size(); first += kMaxChunks) {
    pb::AscendData some;
    some.set_type_base(type_base_ != 0 ? type_base_ : numbers_.InferBase());
    for (int i = first; i < std::min(first + kMaxChunks, report.chunks_size()); ++i)
      (*some.add_chunks() = report.chunks(i)).set_offset(offset + report.chunks(i).offset());
    emit_(some.SerializeAsString());
  }
  offset += report.chunks().rbegin()->offset() + report.chunks().rbegin()->data().size();
}

}  // namespace fleetprof::sdk
