#include "ingest/profile/pprof_file.h"

#include <array>

#include "base/json_writer.h"
#include "base/wire.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

enum PprofField : uint8_t {
  kValueType = 1,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kText = 6,
  kTime = 9,
  kDuration = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kDefaultType = 14
};

// By field number: b for bytes, n for a number, and e for either.
constexpr std::string_view kPprofWireTypes = "-bbbbbbnnnnbnenn";
// Each costs more memory than it takes in the file.
constexpr size_t kMaxPprofEntries = 8'000'000;
// Of one sample.
constexpr size_t kMaxPprofLabels = 16;
constexpr size_t kMaxPprofLabelBytes = 256;

// A message's numbers, by field, up to the last that we use. Those that it lacks are 0.
std::array<int64_t, 7> NumbersOf(std::string_view message) {
  std::array<int64_t, 7> numbers{};
  for (Wire wire(message); wire.Next();) {
    if (wire.is_varint() && wire.field() < numbers.size()) {
      const uint32_t field = wire.field();
      numbers[field] = wire.Int();
    } else {
      wire.Skip();
    }
  }
  return numbers;
}

bool IsValueType(std::string_view message) {
  bool fits = !message.empty();
  const auto check = [&] {
    for (Wire wire(message); wire.Next(); wire.Skip()) fits = fits && wire.is_varint() && wire.field() <= 2;
  };
  return ReadWire(check).ok() && fits;
}

std::string_view Defined(const absl::flat_hash_map<int64_t, std::string_view>& table, int64_t id) {
  const auto found = table.find(id);
  if (found == table.end()) throw Wire::Malformed("it refers to a location or function that the file lacks");
  return found->second;
}

constexpr uint32_t kLocationLine = 4;

// An entry is read again for each frame that refers to it, so it may not be padded. It has a few numbers, and perhaps
// lines, each of which is a frame.
int64_t IdOfEntry(std::string_view entry, uint32_t line_field = 0) {
  constexpr size_t kBytesForAFrame = 160;
  size_t lines = 0;
  for (Wire wire(entry); wire.Next(); wire.Skip()) lines += wire.field() == line_field ? 1 : 0;
  if (entry.size() > kBytesForAFrame * (1 + std::min(lines, kMaxStackFrames)))
    throw Wire::Malformed("an entry is padded");
  return NumbersOf(entry)[1];
}

}  // namespace

std::optional<PprofFile::Field> PprofFile::ReadField(std::string_view bytes) {
  try {
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    if (!reader.next()) return std::nullopt;
    Field field{.number = reader.tag()};
    // Later versions of the format may add fields.
    const char expected = field.number < kPprofWireTypes.size() ? kPprofWireTypes[field.number] : 'e';
    if (reader.wire_type() == protozero::pbf_wire_type::varint && expected != 'b') {
      field.value = reader.get_int64();
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited && expected != 'n') {
      const protozero::data_view view = reader.get_view();
      field.bytes = {view.data(), view.size()};
    } else {
      return std::nullopt;
    }
    field.size = bytes.size() - reader.length();
    return field;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

bool PprofFile::Recognises(std::string_view start) {
  while (const std::optional<Field> field = ReadField(start)) {
    if (field->number >= kPprofWireTypes.size()) return false;
    if (field->number == kValueType) return IsValueType(field->bytes);
    start.remove_prefix(field->size);
  }
  return false;
}

absl::StatusOr<PprofFile> PprofFile::Read(std::string_view bytes) {
  PprofFile file;
  std::vector<std::array<int64_t, 7>> types;
  size_t entries = 0;
  std::string_view period_type;
  int64_t period = 0;
  int64_t default_type = 0;
  while (const std::optional<Field> field = ReadField(bytes.substr(file.readable_bytes_))) {
    const auto note = [&] {
      switch (field->number) {
        case kValueType: types.push_back(NumbersOf(field->bytes)); break;
        case kMapping: file.mappings_[IdOfEntry(field->bytes)] = field->bytes; break;
        case kLocation: file.locations_[IdOfEntry(field->bytes, kLocationLine)] = field->bytes; break;
        case kFunction: file.functions_[IdOfEntry(field->bytes)] = field->bytes; break;
        case kText: file.texts_.push_back(field->bytes); break;
        case kTime: file.time_ = field->value; break;
        case kDuration: file.duration_ = field->value; break;
        case kPeriodType: period_type = field->bytes; break;
        case kPeriod: period = field->value; break;
        case kDefaultType: default_type = field->value; break;
        default: break;
      }
    };
    if (!ReadWire(note).ok()) break;
    file.readable_bytes_ += field->size;
    if (types.size() > kMaxProfileValueTypes)
      return Error(Code::kInvalidArgument, "the pprof profile has over {} sample types", kMaxProfileValueTypes);
    if (field->number != kSampleField && ++entries > kMaxPprofEntries)
      return Error(Code::kInvalidArgument, "the pprof profile has over {} names and locations", kMaxPprofEntries);
  }
  const auto name_types = [&] {
    for (const auto& type : types) file.value_types_.push_back({file.Text(type[1]), file.Text(type[2])});
  };
  if (!ReadWire(name_types).ok()) {
    return Error(Code::kInvalidArgument, "the pprof profile is cut or damaged at byte {}, before its table of names",
                 file.readable_bytes_);
  }
  // No sample depends on them.
  ReadWire([&] { file.ReadSettings(period_type, period, default_type); }).IgnoreError();
  return file;
}

void PprofFile::ReadSettings(std::string_view period_type, int64_t period, int64_t default_type) {
  if (duration_ != 0) settings_.emplace_back("duration_ns", std::to_string(duration_));
  if (period != 0) settings_.emplace_back("period", std::to_string(period));
  if (default_type != 0) settings_.emplace_back(kDefaultTypeSetting, Text(default_type));
  if (period_type.empty()) return;
  settings_.emplace_back("period_type", Text(NumbersOf(period_type)[1]));
  settings_.emplace_back("period_unit", Text(NumbersOf(period_type)[2]));
}

std::string PprofFile::LabelsAsJson(const std::vector<std::string_view>& labels) const {
  JsonWriter json;
  json.Object([&] {
    for (const std::string_view label : labels) {
      const std::array<int64_t, 7> numbers = NumbersOf(label);
      const auto cut = [&](int64_t index) { return Text(index).substr(0, kMaxPprofLabelBytes); };
      json.Key(cut(numbers[1]));
      numbers[2] != 0 ? json.Text(cut(numbers[2])) : json.Int(numbers[3]);
    }
  });
  return std::string(json.text());
}

std::string_view PprofFile::Text(int64_t index) const {
  if (index < 0 || index >= std::ssize(texts_)) throw Wire::Malformed("it refers to a name that the file lacks");
  return texts_[index];
}

void PprofFile::AddLocation(std::string_view location, std::vector<ProfileFrame>& frames) const {
  const auto [unused, id, mapping_id, address, lines, is_folded, later] = NumbersOf(location);
  ProfileFrame binary;
  if (address != 0) binary.ip = address;
  // Writers that know no mappings refer to one all the same.
  if (const auto found = mappings_.find(mapping_id); found != mappings_.end()) {
    const auto [none, own_id, start, limit, offset, path, build_id] = NumbersOf(found->second);
    binary.file = Text(path);
    binary.build_id = Text(build_id);
    if (address != 0) binary.address = WrappingAdd(WrappingSub(address, start), offset);
  }
  const size_t before = frames.size();
  for (Wire wire(location); frames.size() <= kMaxStackFrames && wire.Next();) {
    if (wire.field() != kLocationLine) {
      wire.Skip();
      continue;
    }
    const std::array<int64_t, 7> line = NumbersOf(wire.Bytes());
    ProfileFrame& frame = frames.emplace_back(binary);
    // The id is reserved for none, but some writers number their functions from it.
    if (line[1] == 0 && !functions_.contains(0)) continue;
    const std::array<int64_t, 7> function = NumbersOf(Defined(functions_, line[1]));
    // Its name for people, or else the linker's.
    frame.function = Text(function[2]).empty() ? Text(function[3]) : Text(function[2]);
    frame.source_file = Text(function[4]);
    frame.line = line[2];
    if (frame.file.empty()) frame.file = frame.source_file;
  }
  if (frames.size() == before) frames.push_back(binary);
}

absl::Status PprofFile::ReadSample(std::string_view bytes, Sample& sample) const {
  sample.frames.clear();
  sample.values.clear();
  const auto add_location = [&](int64_t id) {
    if (sample.frames.size() <= kMaxStackFrames) AddLocation(Defined(locations_, id), sample.frames);
  };
  const auto add_value = [&](int64_t value) {
    if (sample.values.size() == value_types_.size()) throw Wire::Malformed("it has more values than there are types");
    sample.values.push_back(value);
  };
  std::vector<std::string_view> labels;
  return ReadWire([&] {
    for (Wire wire(bytes); wire.Next();) {
      switch (wire.field()) {
        case 1: wire.Ints(add_location); break;
        case 2: wire.Ints(add_value); break;
        case 3: labels.size() < kMaxPprofLabels ? labels.push_back(wire.Bytes()) : wire.Skip(); break;
        default: wire.Skip();
      }
    }
    if (sample.values.size() < value_types_.size()) throw Wire::Malformed("it has fewer values than there are types");
    sample.labels = labels.empty() ? "" : LabelsAsJson(labels);
  });
}

}  // namespace fleetprof
