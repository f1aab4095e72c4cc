#include "parse/described/layout.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "base/wire.h"

namespace fleetprof {
namespace {

using Type = FieldLayout::Type;

// So that reading a message needs no allocation.
constexpr size_t kMaxFields = 40;

void ParseFields(std::string_view& rest, FieldLayout& message) {
  constexpr std::string_view kSuffixes = "$#%(";
  for (uint32_t number = 1; !(rest = Trim(rest)).empty(); ++number) {
    std::string_view word = rest.substr(0, rest.find_first_of(" \n"));
    rest.remove_prefix(word.size());
    if (word == ")") return;
    FieldLayout& field = message.fields.emplace_back(FieldLayout{.repeated = word.starts_with('*')});
    word.remove_prefix(field.repeated ? 1 : 0);
    if (const size_t equals = word.find('='); equals != std::string_view::npos) {
      number = ParseInt(word.substr(0, equals)).value_or(0);
      word.remove_prefix(equals + 1);
    }
    const size_t suffix = kSuffixes.find(word.back());
    field.type = suffix == std::string_view::npos ? Type::kInt : static_cast<Type>(suffix + 1);
    field.name = word.substr(0, word.size() - (field.type == Type::kInt ? 0 : 1));
    field.number = number;
    if (field.type == Type::kMessage) ParseFields(rest, field);
  }
}

void WriteValue(const FieldLayout& field, Wire& wire, JsonWriter& json) {
  switch (field.type) {
    case Type::kInt:
      field.repeated ? wire.Ints([&](int64_t value) { json.Int(value); }) : static_cast<void>(json.Int(wire.Int()));
      break;
    case Type::kText: json.Text(wire.Bytes()); break;
    case Type::kBytes: json.Text(Hex(wire.Bytes())); break;
    case Type::kDouble: json.Real(wire.Double()); break;
    case Type::kMessage: WriteDescribed(field, wire.Bytes(), json); break;
  }
}

void WriteField(const FieldLayout& field, std::string_view message, std::optional<Wire>& last, JsonWriter& json) {
  if (field.repeated) {
    json.Key(field.name).Array([&] {
      for (Wire wire(message); wire.Next();) wire.field() == field.number ? WriteValue(field, wire, json) : wire.Skip();
    });
  } else if (last) {
    WriteValue(field, *last, json.Key(field.name));
  } else if (field.type != Type::kMessage) {
    field.type == Type::kText || field.type == Type::kBytes ? json.Key(field.name).Text("")
                                                            : json.Key(field.name).Int(0);
  }
}

void WriteUnknown(Wire& wire, JsonWriter& json) {
  json.Key(fmt::format("field_{}", wire.field()));
  if (wire.is_varint()) {
    json.Int(wire.Int());
  } else if (wire.is_bytes()) {
    json.Text(Hex(wire.Bytes()));
  } else {
    json.Int(wire.Fixed());
  }
}

}  // namespace

const FieldLayout* FieldLayout::Find(uint32_t field) const {
  const auto found = std::ranges::lower_bound(fields, field, {}, &FieldLayout::number);
  return found != fields.end() && found->number == field ? &*found : nullptr;
}

FieldLayout ParseLayout(std::string_view description) {
  FieldLayout layout{.type = Type::kMessage};
  ParseFields(description, layout);
  return layout;
}

void WriteDescribed(const FieldLayout& layout, std::string_view message, JsonWriter& json) {
  FP_CHECK(layout.fields.size() <= kMaxFields);
  // In the layout's order whatever the wire's, so that both of the device's encoders give the same text.
  std::array<std::optional<Wire>, kMaxFields> values;
  bool has_unknown = false;
  for (Wire wire(message); wire.Next(); wire.Skip()) {
    const FieldLayout* field = layout.Find(wire.field());
    has_unknown |= field == nullptr;
    if (field != nullptr) values[field - layout.fields.data()] = wire;
  }
  json.Object([&] {
    for (size_t i = 0; i < layout.fields.size(); ++i) WriteField(layout.fields[i], message, values[i], json);
    for (Wire wire(message); has_unknown && wire.Next();)
      layout.Find(wire.field()) == nullptr ? WriteUnknown(wire, json) : wire.Skip();
  });
}

}  // namespace fleetprof
