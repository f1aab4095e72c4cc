#include "query/duckdb/vectors.h"

#include "base/text.h"

namespace fleetprof::duck {
namespace {

void PutText(duckdb_vector vector, size_t row, std::string_view text) {
  const std::string mended = IsAscii(text) ? "" : ValidUtf8(text);
  if (!mended.empty()) text = mended;
  duckdb_unsafe_vector_assign_string_element_len(vector, row, text.data(), text.size());
}

// Returns where the row's elements go in the child.
size_t AddList(duckdb_vector vector, size_t row, size_t size) {
  const size_t first = duckdb_list_vector_get_size(vector);
  DataOf<duckdb_list_entry>(vector)[row] = {first, size};
  duckdb_list_vector_reserve(vector, first + size);
  duckdb_list_vector_set_size(vector, first + size);
  return first;
}

OwnedValue MakeText(std::string_view text) {
  const std::string valid = ValidUtf8(text);
  return OwnedValue(duckdb_create_varchar_length(valid.data(), valid.size()));
}

OwnedValue MakeMap(const Labels& labels) {
  static const OwnedType type = MakeType(FleetType::kMap);
  std::vector<OwnedValue> owned;
  // DuckDB takes a null array for an error, even an empty one.
  std::vector<duckdb_value> keys(labels.size() + 1);
  std::vector<duckdb_value> values(labels.size() + 1);
  for (int i = 0; i < labels.size(); ++i) {
    keys[i] = owned.emplace_back(MakeText(labels[i].key())).get();
    values[i] = owned.emplace_back(MakeText(labels[i].value())).get();
  }
  return OwnedValue(duckdb_create_map_value(type.get(), keys.data(), values.data(), labels.size()));
}

}  // namespace

OwnedType MakeType(FleetType type) {
  constexpr std::array kPlain = {DUCKDB_TYPE_BIGINT, DUCKDB_TYPE_DOUBLE, DUCKDB_TYPE_VARCHAR, DUCKDB_TYPE_TIMESTAMP};
  if (type < FleetType::kList) return OwnedType(duckdb_create_logical_type(kPlain[static_cast<size_t>(type)]));
  const OwnedType text = MakeType(FleetType::kVarchar);
  return OwnedType(type == FleetType::kList ? duckdb_create_list_type(text.get())
                                            : duckdb_create_map_type(text.get(), text.get()));
}

void Put(duckdb_vector vector, size_t row, const FieldValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    DataOf<int64_t>(vector)[row] = *number;
  } else if (const auto* real = std::get_if<double>(&value)) {
    DataOf<double>(vector)[row] = *real;
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    PutText(vector, row, *text);
  } else if (const auto* list = std::get_if<std::span<const std::string>>(&value)) {
    size_t next = AddList(vector, row, list->size());
    for (const std::string& each : *list) PutText(duckdb_list_vector_get_child(vector), next++, each);
  } else if (const auto* labels = std::get_if<const Labels*>(&value)) {
    size_t next = AddList(vector, row, (*labels)->size());
    for (const pb::Label& label : **labels) {
      PutText(duckdb_struct_vector_get_child(duckdb_list_vector_get_child(vector), 0), next, label.key());
      PutText(duckdb_struct_vector_get_child(duckdb_list_vector_get_child(vector), 1), next++, label.value());
    }
  } else {
    duckdb_vector_ensure_validity_writable(vector);
    duckdb_validity_set_row_invalid(duckdb_vector_get_validity(vector), row);
  }
}

void PutConstant(duckdb_vector vector, const FieldValue& value) {
  OwnedValue made;
  if (const auto* number = std::get_if<int64_t>(&value)) made.reset(duckdb_create_int64(*number));
  if (const auto* text = std::get_if<std::string_view>(&value)) made = MakeText(*text);
  if (const auto* labels = std::get_if<const Labels*>(&value)) made = MakeMap(**labels);
  if (made) return duckdb_vector_reference_value(vector, made.get());
  // The C API has no NULL of a given type.
  Put(vector, 0, value);
  const OwnedSelection first(duckdb_create_selection_vector(duckdb_vector_size()));
  std::fill_n(duckdb_selection_vector_get_data_ptr(first.get()), duckdb_vector_size(), 0);
  duckdb_slice_vector(vector, first.get(), duckdb_vector_size());
}

}  // namespace fleetprof::duck
