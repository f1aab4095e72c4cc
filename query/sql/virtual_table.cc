#include "query/sql/virtual_table.h"

#include <cmath>
#include <cstring>
#include <vector>

namespace fleetprof {
namespace {

struct Plan {
  std::vector<Constraint> constraints;
  uint64_t used_columns = 0;
};

struct TableHandle : sqlite3_vtab {
  ModuleHost* host = nullptr;
  std::string name;
  // Null until a query needs it.
  std::unique_ptr<VirtualTable> made;
  // Indexed by SQLite's idxNum.
  std::vector<Plan> plans;
  // A correlated subquery opens a cursor for every outer row; reusing them keeps their columns at hand.
  std::vector<std::unique_ptr<Cursor>> idle_cursors;

  VirtualTable& table() { return *(made ? made : made = host->make_table(name)); }
};

struct CursorHandle : sqlite3_vtab_cursor {
  std::unique_ptr<Cursor> cursor;
};

TableHandle& Handle(sqlite3_vtab* table) { return *static_cast<TableHandle*>(table); }
Cursor& CursorOf(sqlite3_vtab_cursor* cursor) { return *static_cast<CursorHandle*>(cursor)->cursor; }

int Report(sqlite3_vtab_cursor* cursor, const absl::Status& status) {
  if (status.ok()) return SQLITE_OK;
  Handle(cursor->pVtab).host->failure.Update(status);
  return SQLITE_ERROR;
}

bool IsComparison(int op) {
  return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ||
         op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

int Connect(sqlite3* db, void* host, int /*count*/, const char* const* arguments, sqlite3_vtab** table,
            char** /*error*/) {
  auto handle = std::make_unique<TableHandle>();
  handle->host = static_cast<ModuleHost*>(host);
  handle->name = arguments[2];
  const int declared = sqlite3_declare_vtab(db, fmt::format("CREATE TABLE x({})", handle->table().Columns()).c_str());
  if (declared != SQLITE_OK) return declared;
  handle->host->tables.insert(handle.get());
  *table = handle.release();
  return SQLITE_OK;
}

// Not Connect itself, or SQLite would also offer a table named after the module.
int Create(sqlite3* db, void* host, int count, const char* const* arguments, sqlite3_vtab** table, char** error) {
  return Connect(db, host, count, arguments, table, error);
}

int Disconnect(sqlite3_vtab* table) {
  Handle(table).host->tables.erase(table);
  delete &Handle(table);
  return SQLITE_OK;
}

int BestIndex(sqlite3_vtab* vtab, sqlite3_index_info* info) {
  TableHandle& handle = Handle(vtab);
  info->idxNum = static_cast<int>(handle.plans.size());
  Plan& plan = handle.plans.emplace_back(Plan{.used_columns = info->colUsed});
  for (int i = 0; i < info->nConstraint; ++i) {
    const Constraint constraint{info->aConstraint[i].iColumn, info->aConstraint[i].op};
    if (info->aConstraint[i].usable == 0 || !IsComparison(constraint.op) || !handle.table().Uses(constraint) ||
        sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0) {
      continue;
    }
    plan.constraints.push_back(constraint);
    info->aConstraintUsage[i].argvIndex = static_cast<int>(plan.constraints.size());
  }
  const VirtualTable::Estimate estimate = handle.table().Plan(plan.constraints);
  info->estimatedRows = std::llround(std::max(estimate.rows, 1.0));
  info->estimatedCost = std::max(estimate.cost, 1.0);
  info->orderByConsumed =
      info->nOrderBy == 1 && info->aOrderBy[0].desc == 0 && handle.table().IsSortedBy(info->aOrderBy[0].iColumn) ? 1
                                                                                                                 : 0;
  return SQLITE_OK;
}

int Open(sqlite3_vtab* vtab, sqlite3_vtab_cursor** cursor) {
  TableHandle& handle = Handle(vtab);
  if (handle.idle_cursors.empty()) handle.idle_cursors.push_back(handle.table().Open());
  *cursor = new CursorHandle{{}, std::move(handle.idle_cursors.back())};
  handle.idle_cursors.pop_back();
  return SQLITE_OK;
}

int Close(sqlite3_vtab_cursor* cursor) {
  const std::unique_ptr<CursorHandle> handle(static_cast<CursorHandle*>(cursor));
  Handle(cursor->pVtab).idle_cursors.push_back(std::move(handle->cursor));
  return SQLITE_OK;
}

int Filter(sqlite3_vtab_cursor* cursor, int plan_number, const char* /*unused*/, int count, sqlite3_value** values) {
  Plan& plan = Handle(cursor->pVtab).plans[plan_number];
  for (int i = 0; i < count; ++i) plan.constraints[i].value = values[i];
  return Report(cursor, CursorOf(cursor).Start(plan.constraints, plan.used_columns));
}

constexpr sqlite3_module kModule = {
    .xCreate = &Create,
    .xConnect = &Connect,
    .xBestIndex = &BestIndex,
    .xDisconnect = &Disconnect,
    .xDestroy = &Disconnect,
    .xOpen = &Open,
    .xClose = &Close,
    .xFilter = &Filter,
    .xNext = [](sqlite3_vtab_cursor* cursor) { return Report(cursor, CursorOf(cursor).Next()); },
    .xEof = [](sqlite3_vtab_cursor* cursor) { return CursorOf(cursor).AtEnd() ? 1 : 0; },
    .xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* result,
                  int column) { return Report(cursor, CursorOf(cursor).Get(column, result)); },
    .xRowid =
        [](sqlite3_vtab_cursor* cursor, sqlite3_int64* row) {
          *row = CursorOf(cursor).Row();
          return SQLITE_OK;
        },
};

}  // namespace

std::optional<int64_t> Constraint::Int() const {
  if (sqlite3_value_type(value) != SQLITE_INTEGER) return std::nullopt;
  return sqlite3_value_int64(value);
}

std::optional<std::string_view> Constraint::Text() const {
  if (sqlite3_value_type(value) != SQLITE_TEXT) return std::nullopt;
  const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
  return std::string_view(text, sqlite3_value_bytes(value));
}

void Constraint::Narrow(TimeRange& range) const {
  TimeRange bounds;
  if (const std::optional<int64_t> exact = Int()) {
    bounds = {*exact, *exact};
  } else if (sqlite3_value_type(value) == SQLITE_NULL) {
    range = {1, 0};
    return;
  } else if (const double real = sqlite3_value_type(value) == SQLITE_FLOAT ? sqlite3_value_double(value) : INFINITY;
             std::abs(real) < 9e18) {
    bounds = {static_cast<int64_t>(std::floor(real)), static_cast<int64_t>(std::ceil(real))};
  }
  if (op != SQLITE_INDEX_CONSTRAINT_LT && op != SQLITE_INDEX_CONSTRAINT_LE)
    range.from = std::max(range.from, bounds.from);
  if (op != SQLITE_INDEX_CONSTRAINT_GT && op != SQLITE_INDEX_CONSTRAINT_GE) range.to = std::min(range.to, bounds.to);
}

void ForgetTables(ModuleHost& host) {
  for (sqlite3_vtab* table : host.tables) {
    TableHandle& handle = Handle(table);
    handle.plans.clear();
    handle.idle_cursors.clear();
    handle.made.reset();
  }
}

bool RegisterModule(sqlite3* db, ModuleHost& host) {
  return sqlite3_create_module(db, "fleetprof", &kModule, &host) == SQLITE_OK;
}

}  // namespace fleetprof
