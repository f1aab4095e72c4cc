#pragma once

#include <memory>

#include "parse/session/session_decoder.h"
#include "parse/worker/record_place.h"
#include "proto/sequence_set.h"
#include "store/store.h"

namespace fleetprof {

// A part's name, with nothing in it yet.
pb::PartInfo NamePart(const pb::SessionHeader& session, const RecordPlace& first);

// A part that is being decoded into a store. For one thread at a time. Destroying it before End abandons the part.
class OpenPart {
 public:
  // Takes only the name from `named`. See Store::BeginPart for `is_listed`.
  static absl::StatusOr<std::unique_ptr<OpenPart>> Begin(Store& store, const pb::PartInfo& named,
                                                         bool is_listed = true);
  ~OpenPart() { store_.AbandonPart(*writer_); }

  // See OpenParts.
  size_t BytesToGiveUp() const { return store_.open_parts().BytesToGiveUp(*writer_); }

  // The record's sequence number must be new. Both add what they did to `counters`.
  absl::Status Accept(DecodedRecord& record, const RecordPlace& place, pb::WorkerCounters& counters);
  // The part is durable after the store's Sync.
  absl::StatusOr<pb::PartInfo> End(pb::PartInfo::State state, pb::WorkerCounters& counters);

 private:
  OpenPart(Store& store, std::shared_ptr<PartWriter> writer)
      : store_(store), writer_(std::move(writer)), decoder_(*writer_) {}

  Store& store_;
  const std::shared_ptr<PartWriter> writer_;
  SequenceSet sequences_;
  RecordPlace last_place_;
  SessionDecoder decoder_;
};

}  // namespace fleetprof
