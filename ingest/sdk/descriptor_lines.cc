#include "ingest/sdk/descriptor_lines.h"

#include <fmt/format.h>

#include "base/text.h"
#include "proto/app_names.h"

namespace fleetprof::sdk {
namespace {

// The lines have no escapes.
absl::Status CheckWord(std::string_view what, const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\r\n") == std::string::npos) return absl::OkStatus();
  return Error(Code::kInvalidArgument, "its {} '{}' is empty or holds white space", what, Printable(word));
}

absl::StatusOr<std::string> Spell(const TaskDescriptor& task) {
  FP_RETURN_IF_ERROR(CheckWord("op_name", task.op_name));
  return fmt::format("{} {} {} {}", task.op_name, task.block_dim, task.task_id, task.stream_id);
}

absl::StatusOr<std::string> Spell(const GraphDescriptor& graph) {
  FP_RETURN_IF_ERROR(CheckWord("op_name", graph.op_name));
  FP_RETURN_IF_ERROR(CheckWord("op_type", graph.op_type));
  std::string line = fmt::format("op_name:{} op_type:{}", graph.op_name, graph.op_type);
  for (const auto& [side, tensors] : {std::pair("input", &graph.inputs), {"output", &graph.outputs}}) {
    for (size_t i = 0; i < tensors->size(); ++i) {
      const Tensor& tensor = (*tensors)[i];
      FP_RETURN_IF_ERROR(CheckWord("format", tensor.format));
      line += fmt::format(" {0}_id:{1} {0}_format:{2} {0}_data_type:{3} {0}_shape:\"{4}\"", side, i, tensor.format,
                          tensor.data_type, fmt::join(tensor.shape, ","));
    }
  }
  return line;
}

absl::StatusOr<std::string> Spell(const PointDescriptor& point) {
  FP_RETURN_IF_ERROR(CheckWord("op_name", point.op_name));
  return fmt::format("{} {}", point.point_id, point.op_name);
}

absl::StatusOr<std::string> Spell(const TextDescriptor& free) {
  std::string_view text = free.text;
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.find('\n') != std::string_view::npos) return absl::InvalidArgumentError("its text has several lines");
  return std::string(text);
}

// Text fits any tag, since it may be such a line.
bool FitsTag(const Descriptor& descriptor, std::string_view tag) {
  constexpr std::array kTags = {kTaskTag, kGraphTag, kPointTag};
  return descriptor.index() >= kTags.size() || tag == kTags[descriptor.index()] ||
         std::ranges::find(kTags, tag) == kTags.end();
}

}  // namespace

absl::StatusOr<pb::AscendData> MakeChunks(uint32_t device_id, std::string_view tag,
                                          const std::vector<Descriptor>& descriptors) {
  if (tag.empty() || tag.size() > kMaxTagBytes)
    return Error(Code::kInvalidArgument, "the tag has {} bytes; use 1 to {}", tag.size(), kMaxTagBytes);
  if (AscendRecordBytes(tag) != 0) return Error(Code::kInvalidArgument, "the tag {} is that of a binary stream", tag);
  pb::AscendData data;
  uint64_t offset = 0;
  for (size_t i = 0; i < descriptors.size(); ++i) {
    absl::StatusOr<std::string> line = std::visit([](const auto& each) { return Spell(each); }, descriptors[i]);
    FP_RETURN_IF_ERROR(Within(fmt::format("descriptor {}", i), line.status()));
    if (line->size() > kMaxDescriptorLineBytes)
      return Error(Code::kInvalidArgument, "descriptor {} has over {} bytes", i, kMaxDescriptorLineBytes);
    if (!FitsTag(descriptors[i], tag))
      return Error(Code::kInvalidArgument, "descriptor {} is not of the kind that the tag {} holds", i, tag);
    *line += '\n';
    for (size_t start = 0; start < line->size(); start += kMaxChunkBytes) {
      pb::AscendData::Chunk& chunk = *data.add_chunks();
      chunk.set_device_id(device_id);
      chunk.set_tag(std::string(tag));
      chunk.set_data(line->substr(start, kMaxChunkBytes));
      chunk.set_offset(offset + start);
      chunk.set_starts_line(start == 0);
    }
    offset += line->size();
  }
  return data;
}

}  // namespace fleetprof::sdk
