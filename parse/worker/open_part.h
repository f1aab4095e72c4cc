#pragma once

#include <memory>

#include "parse/session/session_decoder.h"
#include "proto/sequence_set.h"
#include "store/store.h"

namespace fleetprof {

// Where a record stood in the log.
struct RecordPlace {
  Partition partition = kNoPartition;
  Offset offset = 0;
  Nanos receipt_ns = 0;
};

// A part that is being decoded into a store. For one thread at a time. Destroying it before End abandons the part.
class OpenPart {
 public:
  static absl::StatusOr<std::unique_ptr<OpenPart>> Begin(Store& store, const pb::SessionHeader& session,
                                                         const RecordPlace& first);
  ~OpenPart() { store_.AbandonPart(*writer_); }

  const SequenceSet& sequences() const { return sequences_; }
  const pb::SessionHeader& session() const { return session_; }
  const RecordPlace& first() const { return first_; }
  Offset last_offset() const { return last_offset_; }

  // The record's sequence number must be new. Both add what they did to `counters`.
  absl::Status Accept(DecodedRecord& record, const RecordPlace& place, pb::WorkerCounters& counters);
  // Returns once the part is durable.
  absl::StatusOr<pb::PartInfo> End(pb::PartInfo::State state, pb::WorkerCounters& counters);

 private:
  OpenPart(Store& store, std::shared_ptr<PartWriter> writer, const RecordPlace& first);

  Store& store_;
  const std::shared_ptr<PartWriter> writer_;
  const pb::SessionHeader session_;
  const RecordPlace first_;
  Offset last_offset_;
  SequenceSet sequences_;
  SessionDecoder decoder_;
};

}  // namespace fleetprof
