#include "app/flags/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

using Values = std::vector<std::string>;

const Flag* FindFlag(const Command& command, std::string_view name) {
  const auto found = std::ranges::find(command.flags, name, &Flag::name);
  const bool settable =
      found != command.flags.end() && found->kind != Flag::Kind::kOperand && found->kind != Flag::Kind::kOperands;
  return settable ? &*found : nullptr;
}

std::string SectionOf(const Command& command) { return command.name.substr(0, command.name.find(' ')); }

// Tables become KEY=VALUE, and nested ones dotted keys, which is how Kafka's properties are spelled.
void Flatten(const toml::node& node, const std::string& key, Values& values) {
  if (const toml::table* table = node.as_table()) {
    for (const auto& [name, inner] : *table)
      Flatten(inner, (key.empty() ? "" : key + ".") + std::string(name.str()), values);
  } else if (const toml::array* array = node.as_array()) {
    for (const toml::node& element : *array) Flatten(element, key, values);
  } else {
    std::ostringstream text;
    node.visit([&](const auto& value) { text << value; });
    values.push_back((key.empty() ? "" : key + "=") + node.value_exact<std::string>().value_or(text.str()));
  }
}

absl::Status SetFlag(const Flag& flag, Values values, Arguments::Origin origin, Arguments& arguments) {
  if (flag.kind != Flag::Kind::kRepeated && values.size() != 1)
    return Error(Code::kInvalidArgument, "{} takes one value", flag.name);
  if (flag.kind == Flag::Kind::kSwitch) {
    if (values[0] == "1" || values[0] == "0") values[0] = values[0] == "1" ? "true" : "false";
    if (values[0] != "true" && values[0] != "false")
      return Error(Code::kInvalidArgument, "{} is '{}'; use true or false", flag.name, values[0]);
  }
  arguments.Set(flag.name, std::move(values), origin);
  return absl::OkStatus();
}

// `section` is null at the top level.
absl::Status ReadTable(const toml::table& table, const Command* section, const Command& command,
                       const std::vector<Command>& all, Arguments& arguments) {
  for (const auto& [key, node] : table) {
    const std::string_view name = key.str();
    const auto named = std::ranges::find(all, name, &SectionOf);
    if (section == nullptr && named != all.end() && node.is_table()) {
      FP_RETURN_IF_ERROR(ReadTable(*node.as_table(), &*named, command, all, arguments));
      continue;
    }
    const std::string place = fmt::format("line {}", key.source().begin.line);
    const auto knows = [&](const Command& other) { return FindFlag(other, name) != nullptr; };
    if (section != nullptr ? !knows(*section) : std::ranges::none_of(all, knows)) {
      return Error(Code::kInvalidArgument, "{}: {} has no flag --{}", place,
                   section != nullptr ? section->name : (all.size() == 1 ? all[0].name : "fleetprof"), name);
    }
    const Flag* flag = section == nullptr || section == &command ? FindFlag(command, name) : nullptr;
    if (flag == nullptr) continue;
    Values values;
    Flatten(node, "", values);
    FP_RETURN_IF_ERROR(Within(
        place, SetFlag(*flag, values, section == nullptr ? Arguments::Origin::kFile : Arguments::Origin::kFileSection,
                       arguments)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadConfigFile(const std::string& path, const Command& command, const std::vector<Command>& all,
                            Arguments& arguments) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  FP_RETURN_IF_ERROR(UsageError(text.status()));
  if (text->find('\0') != std::string::npos)
    return UsageError(fmt::format("{} is not UTF-8, which TOML requires; is it saved as UTF-16?", path));
  try {
    return UsageError(Within(path, ReadTable(toml::parse(*text), nullptr, command, all, arguments)));
  } catch (const toml::parse_error& error) {
    return UsageError(fmt::format("{}: line {}: {}", path, error.source().begin.line, error.description()));
  }
}

absl::Status ReadEnvironment(const Command& command, Arguments& arguments) {
  for (const Flag& flag : command.flags) {
    std::string variable = "FLEETPROF_" + flag.name;
    std::ranges::transform(variable, variable.begin(),
                           [](unsigned char c) { return c == '-' ? '_' : std::toupper(c); });
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr || *value == '\0' || FindFlag(command, flag.name) == nullptr) continue;
    Values values(1);
    for (const char c : std::string_view(value))
      c == ',' && flag.kind == Flag::Kind::kRepeated ? values.emplace_back() : values.back() += c;
    FP_RETURN_IF_ERROR(UsageError(Within(variable, SetFlag(flag, values, Arguments::Origin::kEnvironment, arguments))));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
