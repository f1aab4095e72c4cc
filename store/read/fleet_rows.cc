#include "store/read/fleet_rows.h"

#include "base/text.h"

namespace fleetprof {

absl::Status ScanColumns::status() const {
  for (const ColumnReader& reader : readers_) FP_RETURN_IF_ERROR(reader.status());
  return absl::OkStatus();
}

Field FieldOf(const Table& table, const std::string& path) {
  return [&table, path](ScanColumns& columns) -> FieldGetter {
    std::string_view rest = path;
    const std::string_view name = TakeUntil(rest, '.');
    ColumnReader& own = columns.Open(table, name);
    if (!rest.empty()) {
      const Table& target = table.columns()[table.IndexOf(name)].refers_to();
      return [&own, next = FieldOf(target, std::string(rest))(columns)](RowId row) { return next(own.Number(row)); };
    }
    if (own.type() == ColumnType::kInt) {
      return [&own](RowId row) {
        const Cell cell = own.Number(row);
        return cell == kNull ? FieldValue() : cell;
      };
    }
    FP_CHECK(own.type() != ColumnType::kReal);
    return [&own](RowId row) {
      const std::optional<std::string_view> text = own.Bytes(row);
      return text ? FieldValue(*text) : FieldValue();
    };
  };
}

Field FixedField(std::string_view text) {
  return [text](ScanColumns& /*columns*/) -> FieldGetter { return [text](RowId /*row*/) { return text; }; };
}

Field FieldIf(Field condition, Field then, Field other) {
  return [condition = std::move(condition), then = std::move(then), other = std::move(other)](ScanColumns& columns) {
    return [holds = condition(columns), first = then ? then(columns) : nullptr,
            second = other ? other(columns) : nullptr](RowId row) {
      const FieldGetter& chosen = IsNull(holds(row)) ? second : first;
      return chosen ? chosen(row) : FieldValue();
    };
  };
}

Field FieldExcept(Field field, std::vector<std::variant<int64_t, std::string_view>> values) {
  return [field = std::move(field), values = std::move(values)](ScanColumns& columns) -> FieldGetter {
    return [value_of = field(columns), values](RowId row) {
      const FieldValue value = value_of(row);
      const auto is_it = [&]<typename T>(const T& each) {
        return std::holds_alternative<T>(value) && std::get<T>(value) == each;
      };
      return std::ranges::any_of(values, [&](const auto& each) { return std::visit(is_it, each); }) ? FieldValue()
                                                                                                    : value;
    };
  };
}

Field StackField(const Table& table, const Table& frames, Field name) {
  return [&table, &frames, name = std::move(name)](ScanColumns& columns) -> FieldGetter {
    ColumnReader& stacks = columns.Open(frames, "callchain_id");
    ColumnReader& depths = columns.Open(frames, "depth");
    std::vector<std::tuple<Cell, Cell, RowId>> index(columns.part().table(frames).rows());
    for (RowId row = 0; row < std::ssize(index); ++row) index[row] = {stacks.Number(row), depths.Number(row), row};
    std::ranges::sort(index);
    return [index = std::move(index), &own = columns.Open(table, "callchain_id"), name_of = name(columns),
            names = std::vector<std::string>()](RowId row) mutable {
      names.clear();
      const auto stack_of = [](const auto& entry) { return std::get<0>(entry); };
      for (const auto& [stack, depth, frame] : std::ranges::equal_range(index, own.Number(row), {}, stack_of)) {
        const FieldValue text = name_of(frame);
        names.emplace_back(IsNull(text) ? "[unknown]" : std::get<std::string_view>(text));
      }
      return FieldValue(std::span<const std::string>(names));
    };
  };
}

}  // namespace fleetprof
