#include "query/export/stack_formats.h"

#include <zlib.h>

#include "base/text.h"
#include "proto/foreign/pprof.pb.h"
#include "proto/profile_names.h"
#include "query/stacks/call_tree.h"

namespace fleetprof {
namespace {

std::string UnitOf(const pb::Stacks& stacks, const std::string& type) {
  const auto found = std::ranges::find(stacks.types(), type, &pb::Stacks::Type::name);
  return found == stacks.types().end() ? "" : found->unit();
}

absl::StatusOr<std::string> Gzip(std::string& bytes) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    return absl::ResourceExhaustedError("zlib has no memory");
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == bytes.size();
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (!is_whole) return absl::ResourceExhaustedError("the profile is too large to pack");
  return packed;
}

}  // namespace

std::string ExplainNoStacks(const pb::Stacks& stacks) {
  std::string types;
  for (const pb::Stacks::Type& type : stacks.types()) types += (types.empty() ? "" : ", ") + type.name();
  if (!types.empty()) return "no stack matches; the selected sessions have the types " + types;
  return "the selected sessions have no stacks; an agent samples them with --plugin profile.enabled=true";
}

void WriteStacks(const pb::Stacks& stacks, const std::string& type, JsonWriter& json) {
  type.empty() ? json.Key("type").Null() : json.Key("type").Text(type);
  int64_t total = 0;
  for (const int64_t value : stacks.node_values()) total = SaturatingAdd(total, value);
  const auto shown = [](const std::string& unit) { return unit == kMillionths ? "count" : unit; };
  const auto write_value = [&json, has_fractions = UnitOf(stacks, type) == kMillionths](int64_t value) {
    has_fractions ? json.Real(static_cast<double>(value) / kMillion) : json.Int(value);
  };
  json.Key("unit").Text(shown(UnitOf(stacks, type))).Key("total");
  write_value(total);
  json.Key("types").Array([&] {
    for (const pb::Stacks::Type& each : stacks.types())
      json.Object([&] { json.Key("name").Text(each.name()).Key("unit").Text(shown(each.unit())); });
  });
  json.Key("frames").Array([&] {
    for (const pb::Stacks::Frame& frame : stacks.frames()) {
      json.Object([&] {
        json.Key("name").Text(frame.name()).Key("is_process").Bool(frame.is_process());
        frame.file().empty() ? json.Key("file").Null() : json.Key("file").Text(frame.file());
      });
    }
  });
  json.Key("stacks").Open('[');
  ForEachStack(stacks, [&](const std::vector<uint32_t>& frames, int64_t value) {
    json.Object([&] {
      json.Key("frames").Array([&] {
        for (const uint32_t frame : frames) json.Int(frame);
      });
      json.Key("value");
      write_value(value);
    });
  });
  json.Close(']');
}

std::string FoldStacks(const pb::Stacks& stacks, const std::string& type) {
  std::vector<std::string> names;
  for (const pb::Stacks::Frame& frame : stacks.frames())
    std::ranges::replace(names.emplace_back(Printable(frame.name())), ';', ':');
  // Frames of one name in different files make one line.
  std::map<std::string, int64_t> lines;
  ForEachStack(stacks, [&](const std::vector<uint32_t>& frames, int64_t value) {
    std::string line;
    for (const uint32_t frame : frames) line += names[frame] + ';';
    line.back() = ' ';
    lines[line] = SaturatingAdd(lines[line], value);
  });
  std::string text;
  const bool has_fractions = UnitOf(stacks, type) == kMillionths;
  for (const auto& [line, value] : lines) {
    text += has_fractions ? fmt::format("{}{}\n", line, static_cast<double>(value) / kMillion)
                          : fmt::format("{}{}\n", line, value);
  }
  return text;
}

absl::StatusOr<std::string> EncodePprof(const pb::Stacks& stacks, const std::string& type) {
  pprof::Profile profile;
  const auto add_text = [&](const std::string& text) {
    profile.add_texts(text);
    return profile.texts_size() - 1;
  };
  add_text("");
  pprof::Profile::ValueType& value_type = *profile.add_sample_types();
  value_type.set_type(add_text(type));
  value_type.set_unit(add_text(UnitOf(stacks, type)));
  // pprof compares no profiles that lack it.
  *profile.mutable_period_type() = value_type;
  profile.set_period(1);
  const int64_t process_key = add_text("process");
  // It says that it has its functions, so that pprof looks for no binary.
  pprof::Profile::Mapping& mapping = *profile.add_mappings();
  mapping.set_id(1);
  mapping.set_has_functions(true);
  // Frame N is function and location N + 1.
  for (const pb::Stacks::Frame& frame : stacks.frames()) {
    pprof::Profile::Function& function = *profile.add_functions();
    function.set_id(profile.functions_size());
    function.set_name(add_text(frame.name()));
    function.set_file(add_text(frame.file()));
    pprof::Profile::Location& location = *profile.add_locations();
    location.set_id(function.id());
    location.set_mapping(mapping.id());
    location.add_lines()->set_function(function.id());
  }
  ForEachStack(stacks, [&](const std::vector<uint32_t>& frames, int64_t value) {
    const bool has_process = stacks.frames(static_cast<int>(frames[0])).is_process();
    pprof::Profile::Sample& sample = *profile.add_samples();
    for (size_t i = frames.size(); i > (has_process && frames.size() > 1 ? 1 : 0); --i)
      sample.add_locations(frames[i - 1] + 1);
    sample.add_values(value);
    if (!has_process) return;
    pprof::Profile::Label& label = *sample.add_labels();
    label.set_key(process_key);
    label.set_text(profile.functions(static_cast<int>(frames[0])).name());
  });
  std::string bytes = profile.SerializeAsString();
  return Gzip(bytes);
}

}  // namespace fleetprof
