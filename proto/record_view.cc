#include "proto/record_view.h"

#include <algorithm>

#include "base/wire.h"
#include "proto/ids.h"

namespace fleetprof {
namespace {

SegmentView ReadSegment(Wire wire) {
  SegmentView segment;
  while (wire.Next()) {
    switch (wire.field()) {
      case pb::Segment::kDataFieldNumber: segment.data = wire.Bytes(); break;
      case pb::Segment::kOffsetFieldNumber: segment.offset = wire.Int(); break;
      case pb::Segment::kWholeSizeFieldNumber: segment.whole_size = wire.Int(); break;
      case pb::Segment::kFragmentStartFieldNumber: segment.fragment_start = wire.Int(); break;
      case pb::Segment::kDamageFieldNumber: segment.damage = wire.Bytes(); break;
      default: wire.Skip();
    }
  }
  return segment;
}

bool Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  const google::protobuf::LogSilencer quiet;  // Invalid UTF-8 is reported by our own error.
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

absl::StatusOr<RecordView> ParseRecord(std::string_view bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the record is empty");
  if (bytes.size() > kMaxRecordBytes) {
    return Error(Code::kInvalidArgument, "the record has {} bytes, over the limit of {}; fragment large segments",
                 bytes.size(), kMaxRecordBytes);
  }
  RecordView record;
  uint32_t version = 0;
  bool parsed = true;
  const absl::Status read = ReadWire([&] {
    for (Wire wire(bytes); wire.Next();) {
      switch (wire.field()) {
        case pb::Record::kFormatVersionFieldNumber: version = wire.Uint32(); break;
        case pb::Record::kSessionFieldNumber: parsed &= Parse(wire.Bytes(), record.session); break;
        case pb::Record::kSequenceFieldNumber: record.sequence = wire.Int(); break;
        case pb::Record::kSegmentsFieldNumber:
          if (record.segments.size() == kMaxRecordSegments) throw Wire::Malformed("it has over 65,536 segments");
          record.segments.push_back(ReadSegment(wire.Message()));
          break;
        case pb::Record::kCloseFieldNumber: record.close = wire.Int() != 0; break;
        case pb::Record::kSealFieldNumber: parsed &= Parse(wire.Bytes(), record.seal.emplace()); break;
        case pb::Record::kCaptureBytesFieldNumber: record.capture_bytes = wire.Int(); break;
        case pb::Record::kDeletionFieldNumber: parsed &= Parse(wire.Bytes(), record.deletion.emplace()); break;
        default: wire.Skip();
      }
    }
  });
  if (version > kRecordFormatVersion) {
    return Error(Code::kInvalidArgument, "the record has format {}, and this fleetprof reads up to {}; upgrade it",
                 version, kRecordFormatVersion);
  }
  FP_RETURN_IF_ERROR(Within("not a record", read));
  if (version == 0) return absl::InvalidArgumentError("not a record: it has no format version");
  if (!parsed) return absl::InvalidArgumentError("the record's session header, seal or deletion is malformed");
  FP_RETURN_IF_ERROR(ValidateHeader(record.session));
  if (record.sequence >> 63 != 0) return absl::InvalidArgumentError("the sequence number is 2^63 or more");
  const auto is_own = [&](const std::string& part) { return part.starts_with(SessionKey(record.session)); };
  if (record.deletion && !std::ranges::all_of(record.deletion->parts(), is_own))
    return absl::InvalidArgumentError("the deletion names a part of another session");
  return record;
}

}  // namespace fleetprof
