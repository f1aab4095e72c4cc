#include "query/export/stack_formats.h"

#include <zlib.h>
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "query/stacks/call_tree.h"

namespace fleetprof {
namespace {

using protozero::pbf_writer;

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
  json.Key("unit").Text(UnitOf(stacks, type)).Key("total").Int(total).Key("types").Array([&] {
    for (const pb::Stacks::Type& each : stacks.types())
      json.Object([&] { json.Key("name").Text(each.name()).Key("unit").Text(each.unit()); });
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
      json.Key("value").Int(value);
    });
  });
  json.Close(']');
}

std::string FoldStacks(const pb::Stacks& stacks) {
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
  for (const auto& [line, value] : lines) text += fmt::format("{}{}\n", line, value);
  return text;
}

// The field numbers are those of pprof's Profile message.
absl::StatusOr<std::string> EncodePprof(const pb::Stacks& stacks, const std::string& type) {
  std::string bytes;
  pbf_writer profile(bytes);
  std::vector<std::string> texts = {"", type, UnitOf(stacks, type), "process"};
  const auto add = [&](int field, std::initializer_list<std::pair<int, int64_t>> numbers) {
    pbf_writer message(profile, field);
    for (const auto& [inner, number] : numbers) message.add_int64(inner, number);
  };
  add(1, {{1, 1}, {2, 2}});
  // One mapping that says that it has its functions, so that pprof looks for no binary.
  add(3, {{1, 1}, {7, 1}});
  // Frame N is function and location N + 1, and has the texts 2N + 4 and 2N + 5.
  for (int64_t id = 1; const pb::Stacks::Frame& frame : stacks.frames()) {
    texts.insert(texts.end(), {frame.name(), frame.file()});
    add(5, {{1, id}, {2, (2 * id) + 2}, {4, (2 * id) + 3}});
    pbf_writer location(profile, 4);
    location.add_int64(1, id);
    location.add_int64(2, 1);
    pbf_writer(location, 4).add_int64(1, id++);
  }
  ForEachStack(stacks, [&](const std::vector<uint32_t>& frames, int64_t value) {
    const bool has_process = stacks.frames(static_cast<int>(frames[0])).is_process();
    pbf_writer sample(profile, 2);
    for (size_t i = frames.size(); i > (has_process && frames.size() > 1 ? 1 : 0); --i)
      sample.add_uint64(1, frames[i - 1] + 1);
    sample.add_int64(2, value);
    if (!has_process) return;
    pbf_writer label(sample, 3);
    label.add_int64(1, 3);
    label.add_int64(2, (int64_t{2} * frames[0]) + 4);
  });
  for (const std::string& text : texts) profile.add_string(6, text);
  return Gzip(bytes);
}

}  // namespace fleetprof
