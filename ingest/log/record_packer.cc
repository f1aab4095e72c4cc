#include "ingest/log/record_packer.h"

#include <protozero/pbf_writer.hpp>

#include <utility>

namespace fleetprof {

RecordPacker::RecordPacker(const pb::SessionHeader& header, Emit emit, size_t payload_bytes)
    : header_(header.SerializeAsString()), emit_(std::move(emit)), payload_bytes_(payload_bytes) {
  Begin();
}

void RecordPacker::Begin() {
  protozero::pbf_writer record(record_);
  record.add_uint32(pb::Record::kFormatVersionFieldNumber, kRecordFormatVersion);
  record.add_message(pb::Record::kSessionFieldNumber, header_);
  record.add_uint64(pb::Record::kSequenceFieldNumber, sequence_++);
  payload_start_ = record_.size();
  segments_ = 0;
}

absl::Status RecordPacker::Add(const SegmentView& segment) {
  if (record_.size() - payload_start_ + segment.data.size() > payload_bytes_ || segments_ == kMaxRecordSegments)
    FP_RETURN_IF_ERROR(Flush());
  if (segment.data.size() <= payload_bytes_) {
    Put(segment);
    return absl::OkStatus();
  }
  for (size_t start = 0; start < segment.data.size(); start += payload_bytes_) {
    FP_RETURN_IF_ERROR(Flush());
    Put({segment.data.substr(start, payload_bytes_), segment.offset, segment.data.size(), start, segment.damage});
  }
  return absl::OkStatus();
}

void RecordPacker::Put(const SegmentView& piece) {
  // The small fields and the data's length go first, so that the data itself is copied once.
  ++segments_;
  std::string head;
  protozero::pbf_writer fields(head);
  fields.add_uint64(pb::Segment::kOffsetFieldNumber, piece.offset);
  if (piece.is_fragment()) {
    fields.add_uint64(pb::Segment::kWholeSizeFieldNumber, piece.whole_size);
    fields.add_uint64(pb::Segment::kFragmentStartFieldNumber, piece.fragment_start);
  }
  if (!piece.damage.empty())
    fields.add_string(pb::Segment::kDamageFieldNumber, piece.damage.data(), piece.damage.size());
  protozero::add_varint_to_buffer(&head, protozero::tag_and_type(static_cast<uint32_t>(pb::Segment::kDataFieldNumber),
                                                                 protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&head, piece.data.size());
  // A session that filled one record will likely fill the next.
  if (sequence_ > 1) record_.reserve(payload_start_ + payload_bytes_ + 1024);
  protozero::pbf_writer(record_).add_bytes_vectored(pb::Record::kSegmentsFieldNumber, head, piece.data);
}

absl::Status RecordPacker::Flush() { return record_.size() == payload_start_ ? absl::OkStatus() : EmitRecord(); }

absl::Status RecordPacker::Close(uint64_t capture_bytes) {
  protozero::pbf_writer record(record_);
  record.add_bool(pb::Record::kCloseFieldNumber, true);
  record.add_uint64(pb::Record::kCaptureBytesFieldNumber, capture_bytes);
  return EmitRecord();
}

absl::Status RecordPacker::EmitRecord() {
  std::string full = std::exchange(record_, {});
  Begin();
  return emit_(std::move(full));
}

}  // namespace fleetprof
