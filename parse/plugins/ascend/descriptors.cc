#include "parse/plugins/ascend/descriptors.h"

#include <array>
#include <span>

#include "base/json_writer.h"
#include "base/text.h"

namespace fleetprof::ascend {
namespace {

// Numbered from the base. The last three exist only from base 30 on.
constexpr auto kTypes = std::to_array<std::string_view>({"BOOL", "INT", "INT8", "INT16", "INT32", "INT64", "UINT",
                                                         "UINT8", "UINT16", "UINT32", "UINT64", "FLOAT", "FLOAT16",
                                                         "FLOAT32", "FLOAT64", "COMPLEX64", "COMPLEX128", "INT4"});
constexpr char kUnknownType[] = "UNKNOWN";

std::string TypeName(int64_t number, uint32_t base) {
  const int64_t count = std::ssize(kTypes) - (base < 30 ? 3 : 0);
  return number >= base && number < base + count ? fmt::format("NUMBER_TYPE_{}", kTypes[number - base]) : kUnknownType;
}

std::optional<int64_t> ParseId(std::string_view text) {
  const std::optional<int64_t> number = ParseInt(text);
  return number >= 0 ? number : std::nullopt;
}

struct Tensor {
  std::string_view direction;
  int64_t position = 0;
  std::string_view format;
  Cell type = kNull;
  std::string_view shape;
};

struct GraphLine {
  std::string_view name;
  std::string_view type;
  std::vector<Tensor> tensors;

  // Keys that it does not know are passed over.
  bool Read(std::string_view key, std::string_view value) {
    if (key == "op_name") name = value;
    if (key == "op_type") type = value;
    const std::string_view direction = TakeUntil(key, '_');
    if (direction != "input" && direction != "output") return true;
    if (key == "id") {
      tensors.push_back({direction, ParseId(value).value_or(-1)});
      return tensors.back().position >= 0;
    }
    if (tensors.empty() || tensors.back().direction != direction) return false;
    if (key == "format") tensors.back().format = value;
    if (key == "data_type") return (tensors.back().type = ParseInt(value).value_or(kNull)) != kNull;
    if (key != "shape") return true;
    if (value.size() < 2 || !value.starts_with('"') || !value.ends_with('"')) return false;
    tensors.back().shape = value.substr(1, value.size() - 2);
    return true;
  }
};

std::string Quoted(std::string_view text) {
  JsonWriter json;
  return std::string(json.Text(text).text());
}

}  // namespace

bool DescriptorWriter::Write(uint32_t device, std::string_view tag, std::string_view line, uint32_t type_base) {
  // Without this prefix a stream is the GE backend's, whose types have other numbers.
  const bool is_vm = tag.starts_with("vm_") || tag.starts_with("vm.");
  if (is_vm) tag.remove_prefix(3);
  Words words;
  while (!(line = Trim(line)).empty()) {
    words.push_back(line.substr(0, line.find_first_of(" \t")));
    line.remove_prefix(words.back().size());
  }
  if (words.empty()) return true;
  if (tag == "task_desc_info") return WriteTask(device, words);
  if (tag == "graph_desc_info")
    return WriteOp(device, words, is_vm && type_base != 0 ? std::optional(type_base) : std::nullopt);
  if (tag == "point") return WritePoint(device, words);
  return tag != "nonsink" || WriteNonsink(device, words);
}

DescriptorWriter::Name& DescriptorWriter::NameOf(uint32_t device, std::string_view name) {
  Name& known = names_[fmt::format("{} {}", device, name)];
  if (known.row == kNull) known.row = part_.table(NameTable()).Append(device, part_.Intern(name), kNull, kNull, kNull);
  return known;
}

RowId DescriptorWriter::AddTask(uint32_t device, std::string_view name, Cell block_dim, int64_t task, int64_t stream) {
  const auto [name_symbol, key] = part_.InternAll(name, TaskKeys::Spell(stream, task));
  keys_.Name(device, stream, task, name_symbol);
  return part_.table(TaskTable()).Append(device, name_symbol, block_dim, task, stream, key);
}

bool DescriptorWriter::WriteTask(uint32_t device, const Words& words) {
  if (words.size() != 4 && words.size() != 5) return false;
  const auto fields = std::span(words).last(4);  // A fifth, in front, is the model's name.
  const std::array numbers = {ParseId(fields[1]), ParseId(fields[2]), ParseId(fields[3])};
  if (!numbers[0] || !numbers[1] || !numbers[2]) return false;
  const RowId row = AddTask(device, fields[0], *numbers[0], *numbers[1], *numbers[2]);
  Name& name = NameOf(device, fields[0]);
  TableWriter& names = part_.table(NameTable());
  names.Set(name.row, NameTable().SlotOf("task"), row);
  if (!std::exchange(name.has_task, true)) names.Set(name.row, NameTable().SlotOf("first_task"), row);
  return true;
}

bool DescriptorWriter::WriteNonsink(uint32_t device, const Words& words) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (std::string_view word : std::span(words).subspan(1)) {
    const std::optional<int64_t> stream = ParseId(TakeUntil(word, '_'));
    const std::optional<int64_t> task = ParseId(word);
    if (!stream || !task) return false;
    pairs.emplace_back(*stream, *task);
  }
  for (const auto& [stream, task] : pairs) AddTask(device, words[0], kNull, task, stream);
  return !pairs.empty();
}

bool DescriptorWriter::WritePoint(uint32_t device, const Words& words) {
  const std::optional<int64_t> point = ParseId(words[0]);
  if (!point || words.size() != 2) return false;
  part_.table(PointTable()).Append(device, *point, part_.Intern(words[1]));
  return true;
}

bool DescriptorWriter::WriteOp(uint32_t device, const Words& words, std::optional<uint32_t> type_base) {
  GraphLine op;
  for (std::string_view word : words) {
    const bool has_key = word.find(':') != std::string_view::npos;
    const std::string_view key = TakeUntil(word, ':');
    if (!has_key || !op.Read(key, word)) return false;
  }
  if (op.name.empty() || op.type.empty()) return false;
  const RowId id = part_.table(OpTable()).rows();
  std::string info;
  for (const Tensor& tensor : op.tensors) {
    const std::string type = type_base ? TypeName(tensor.type, *type_base) : kUnknownType;
    if (type == kUnknownType) session_.stats.Lose(losses::kUnknownDataTypes);
    const auto [direction, format, type_symbol, shape] =
        part_.InternAll(tensor.direction, tensor.format, type, tensor.shape);
    part_.table(TensorTable()).Append(id, direction, tensor.position, format, type_symbol, tensor.type, shape);
    // Spaced as Python's json module does it, like MindSpore's files.
    info += fmt::format(R"({}"{}_{}": {{"format": {}, "data_type": "{}", "shape": {}}})", info.empty() ? "" : ", ",
                        tensor.direction, tensor.position, Quoted(tensor.format), type, Quoted(tensor.shape));
  }
  const std::string_view first = op.name.substr(0, op.name.find('/'));
  const bool has_subgraph = first == "Default" || first == "Gradients";
  const auto [full_name, short_name, type] =
      part_.InternAll(op.name, has_subgraph ? op.name.substr(op.name.rfind('/') + 1) : op.name, op.type);
  const Symbol subgraph = has_subgraph ? part_.Intern(first) : Symbol{};
  Name& name = NameOf(device, op.name);
  part_.table(OpTable()).Append(device, full_name, short_name, type, subgraph, std::string_view('{' + info + '}'),
                                name.row);
  if (!std::exchange(name.has_op, true)) part_.table(NameTable()).Set(name.row, NameTable().SlotOf("op"), id);
  return true;
}

}  // namespace fleetprof::ascend
