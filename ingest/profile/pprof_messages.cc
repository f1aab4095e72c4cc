#include "ingest/profile/pprof_messages.h"

#define ZLIB_CONST
#include <absl/cleanup/cleanup.h>
#include <zlib.h>

#include "base/json_writer.h"
#include "ingest/profile/pprof_file.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxUnpackedBytes = size_t{64} << 20;

// Both are JSON objects, or empty.
std::string JoinLabels(std::string_view first, std::string_view second) {
  if (first.empty() || second.empty()) return std::string(first.empty() ? second : first);
  return fmt::format("{},{}", first.substr(0, first.size() - 1), second.substr(1));
}

std::string LabelsAsJson(const std::map<std::string, std::string>& labels) {
  JsonWriter json;
  json.Object([&] {
    for (const auto& [key, value] : labels) json.Key(key).Text(value);
  });
  return labels.empty() ? "" : std::string(json.text());
}

// The places of the types that are kept.
std::vector<size_t> AddTypes(const PprofFile& file, const PprofOrigin& origin, ProfileEncoder& encoder) {
  // Counts at different rates cannot be added, and times can.
  const bool has_time = std::ranges::count(file.value_types(), "cpu", &PprofFile::ValueType::type) != 0;
  std::vector<size_t> kept;
  for (size_t i = 0; i < file.value_types().size(); ++i) {
    const std::string name = origin.name_of_type(file.value_types()[i].type);
    if (name.empty() || (has_time && name == "samples")) continue;
    encoder.AddValueType(name, file.value_types()[i].unit, "");
    kept.push_back(i);
  }
  return kept;
}

}  // namespace

absl::StatusOr<std::string> Gunzip(std::string_view bytes) {
  if (!bytes.starts_with("\x1F\x8B")) return std::string(bytes);
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()), .avail_in = static_cast<uInt>(bytes.size())};
  FP_CHECK(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK);
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string unpacked;
  int outcome = Z_OK;
  while (outcome == Z_OK) {
    if (unpacked.size() == kMaxUnpackedBytes) return absl::ResourceExhaustedError("it unpacks to over 64 MiB");
    unpacked.resize(std::min(kMaxUnpackedBytes, (2 * unpacked.size()) + (size_t{64} << 10)));
    stream.next_out = reinterpret_cast<Bytef*>(unpacked.data()) + stream.total_out;
    stream.avail_out = unpacked.size() - stream.total_out;
    outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome == Z_OK && stream.avail_out != 0) outcome = Z_BUF_ERROR;
  }
  if (outcome != Z_STREAM_END) return absl::InvalidArgumentError("its gzip is cut or damaged");
  unpacked.resize(stream.total_out);
  return unpacked;
}

absl::StatusOr<std::vector<std::string>> PprofToMessages(std::string_view bytes, const PprofOrigin& origin,
                                                         PprofAllowance& allowance) {
  FP_ASSIGN_OR_RETURN(const std::string unpacked, Gunzip(bytes));
  allowance.bytes -= std::ssize(unpacked);
  if (allowance.bytes < 0) return absl::ResourceExhaustedError("its profiles unpack to over 64 MiB");
  if (!PprofFile::Recognises(unpacked)) return absl::InvalidArgumentError("it is no pprof profile");
  FP_ASSIGN_OR_RETURN(const PprofFile file, PprofFile::Read(unpacked));
  if (file.readable_bytes() != unpacked.size())
    return absl::InvalidArgumentError("the pprof profile is cut or damaged");
  ProfileEncoder encoder(origin.boot_time ? pb::ProfileData::BOOT : pb::ProfileData::UNIX);
  encoder.StandAlone();
  const std::vector<size_t> kept = AddTypes(file, origin, encoder);
  const Nanos time = origin.boot_time.value_or(file.time() > 0 ? file.time() : UnixNow());
  const std::string labels = LabelsAsJson(origin.labels);
  std::vector<std::string> messages;
  size_t message_bytes = 0;
  PprofFile::Sample sample;
  for (std::string_view rest = unpacked; !rest.empty() && !kept.empty();) {
    const PprofFile::Field field = PprofFile::ReadField(rest).value();
    rest.remove_prefix(field.size);
    if (field.number != PprofFile::kSampleField) continue;
    FP_RETURN_IF_ERROR(Within("a sample cannot be read", file.ReadSample(field.bytes, sample)));
    allowance.frames -= std::ssize(sample.frames);
    if (allowance.frames < 0) return absl::ResourceExhaustedError("its stacks have over 5,000,000 frames");
    std::vector<int64_t> values;
    values.reserve(kept.size());
    for (const size_t type : kept) values.push_back(sample.values[type]);
    if (std::ranges::count(values, 0) == std::ssize(values)) continue;
    std::vector<uint32_t> frames;
    frames.reserve(sample.frames.size());
    for (const ProfileFrame& frame : sample.frames) frames.push_back(encoder.Frame(frame));
    encoder.Add({.frames = frames,
                 .values = values,
                 .time = time,
                 .thread = encoder.Thread(0, 0, "", origin.process),
                 .labels = JoinLabels(labels, sample.labels)});
    if (encoder.is_large()) message_bytes += messages.emplace_back(encoder.TakeMessage()).size();
    if (message_bytes > kMaxUnpackedBytes) return absl::ResourceExhaustedError("its stacks take over 64 MiB");
  }
  if (!encoder.is_empty()) messages.push_back(encoder.TakeMessage());
  return messages;
}

}  // namespace fleetprof
