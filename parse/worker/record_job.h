#pragma once

#include <mutex>

#include "parse/session/decoded_record.h"
#include "parse/worker/fatal_records.h"
#include "parse/worker/pipeline.h"

namespace fleetprof {

// Carries a failure from the pipeline's threads back to the one that submits. Thread-safe.
class FirstFailure {
 public:
  // Does nothing after a failure, since a later step must not pass over one that failed.
  template <typename Step>
  void Attempt(const Step& step) {
    if (!status().ok()) return;
    const absl::Status result = step();
    const std::lock_guard lock(mutex_);
    status_.Update(result);
  }
  absl::Status status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  absl::Status status_;
};

inline absl::StatusOr<DecodedRecord> DecodeRecordAt(const RecordPlace& place, const SharedBytes& bytes) {
  const FatalRecords::Decoding decoding(place);
  return DecodeRecord(bytes);
}

// Decodes a record, and then calls `absl::Status apply(absl::StatusOr<DecodedRecord>&, const SharedBytes&)`.
template <typename Apply>
Pipeline::Job MakeRecordJob(const RecordPlace& place, std::string record, FirstFailure& failure, Apply apply) {
  const auto bytes = std::make_shared<const std::string>(std::move(record));
  const auto decoded = std::make_shared<absl::StatusOr<DecodedRecord>>();
  return {bytes->size(), [place, bytes, decoded] { *decoded = DecodeRecordAt(place, bytes); },
          [bytes, decoded, apply, &failure] { failure.Attempt([&] { return apply(*decoded, bytes); }); }};
}

}  // namespace fleetprof
