#include "store/write/deferred_part.h"

#include "store/catalog/keys.h"

namespace fleetprof {

DeferredPart::~DeferredPart() {
  // One by one: thousands of deleted ranges would slow every read. If this fails, the next start cleans up.
  WriteBatch batch;
  for (uint32_t index = 0; index < records_; ++index) batch.Delete(keys::DeferredRecord(id_, index));
  database_.Write(batch).IgnoreError();
}

pb::PartInfo DeferredPart::info() const {
  const std::lock_guard lock(mutex_);
  return info_;
}

absl::Status DeferredPart::Add(int64_t offset, int64_t receipt_ns, std::string_view record,
                               google::protobuf::RepeatedPtrField<pb::SequenceRange> sequences) {
  WriteBatch batch;
  batch.Put(keys::DeferredRecord(id_, records_++), BigEndian(offset) + BigEndian(receipt_ns) + std::string(record));
  FP_RETURN_IF_ERROR(database_.Write(batch));
  const std::lock_guard lock(mutex_);
  info_.set_last_offset(offset);
  info_.set_last_receipt_ns(std::max(info_.last_receipt_ns(), receipt_ns));
  *info_.mutable_sequences() = std::move(sequences);
  return absl::OkStatus();
}

absl::Status DeferredPart::ForEach(
    const std::function<absl::Status(int64_t offset, int64_t receipt_ns, std::string record)>& visit) const {
  for (uint32_t index = 0; index < records_; ++index) {
    FP_ASSIGN_OR_RETURN(const std::optional<std::string> value, database_.Get(keys::DeferredRecord(id_, index)));
    if (!value || value->size() < 16) return absl::DataLossError("a deferred record is gone from the store");
    FP_RETURN_IF_ERROR(visit(static_cast<int64_t>(FromBigEndian(value->substr(0, 8))),
                             static_cast<int64_t>(FromBigEndian(value->substr(8, 8))), value->substr(16)));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
