#include "query/sql/work_limit.h"

#include <fmt/format.h>

#include <utility>
#include <vector>

namespace fleetprof {
namespace {

constexpr uint64_t kBytesBetweenChecks = uint64_t{256} << 10;
// Of the product of two lengths.
constexpr int64_t kMaxSearchCost = int64_t{1} << 31;
constexpr int64_t kCostWorthACheck = int64_t{1} << 16;

sqlite3_mem_methods system_heap;
thread_local WorkLimit* own_limit = nullptr;

int64_t LengthOf(sqlite3_value* value) {
  const int type = sqlite3_value_type(value);
  return type == SQLITE_TEXT || type == SQLITE_BLOB ? sqlite3_value_bytes(value) : 1;
}

// Null for any other type.
const char* TextOf(sqlite3_value* value) {
  return sqlite3_value_type(value) == SQLITE_TEXT ? reinterpret_cast<const char*>(sqlite3_value_text(value)) : nullptr;
}

}  // namespace

void WorkLimit::Install() {
  static const bool is_installed = [] {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &system_heap);
    sqlite3_mem_methods heap = system_heap;
    heap.xMalloc = [](int bytes) { return Allows(bytes) ? system_heap.xMalloc(bytes) : nullptr; };
    heap.xRealloc = [](void* old, int bytes) { return Allows(bytes) ? system_heap.xRealloc(old, bytes) : nullptr; };
    return sqlite3_config(SQLITE_CONFIG_MALLOC, &heap) == SQLITE_OK;
  }();
  FP_CHECK(is_installed);
}

WorkLimit::WorkLimit(const Watchdog& watchdog, uint64_t max_bytes)
    : watchdog_(watchdog), max_bytes_(max_bytes), outer_(std::exchange(own_limit, this)) {}

WorkLimit::~WorkLimit() { own_limit = outer_; }

bool WorkLimit::Allows(int bytes) {
  WorkLimit* const limit = own_limit;
  if (limit == nullptr) return true;
  limit->bytes_ += bytes;
  if (limit->bytes_ < limit->next_check_) return true;
  if (limit->is_over_bytes() || !limit->watchdog_.Check().ok()) return false;
  limit->next_check_ = limit->bytes_ + kBytesBetweenChecks;
  return true;
}

SearchGuard::~SearchGuard() {
  for (const auto& [key, function] : functions_) sqlite3_finalize(function.builtin);
  sqlite3_close(plain_);
}

bool SearchGuard::AddTo(sqlite3* db) {
  const std::initializer_list<std::pair<const char*, int>> guarded = {{"instr", 2}, {"replace", 3}, {"trim", 2},
                                                                      {"ltrim", 2}, {"rtrim", 2},   {"like", 2},
                                                                      {"like", 3},  {"glob", 2},    {"json_patch", 2}};
  return std::ranges::all_of(guarded, [&](const auto& each) {
    Function& function = functions_.try_emplace(each, Function{this, each.first}).first->second;
    return sqlite3_create_function(db, each.first, each.second, SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS,
                                   &function, &Call, nullptr, nullptr) == SQLITE_OK;
  });
}

void SearchGuard::Call(sqlite3_context* call, int count, sqlite3_value** values) {
  Function& function = *static_cast<Function*>(sqlite3_user_data(call));
  const int64_t cost = LengthOf(values[0]) * LengthOf(values[1]);
  if (cost > kMaxSearchCost) {
    const std::string refusal = fmt::format("{}() would take too long over {} and {} bytes; shorten one with substr()",
                                            function.name, LengthOf(values[0]), LengthOf(values[1]));
    return sqlite3_result_error(call, refusal.c_str(), -1);
  }
  if (cost > kCostWorthACheck && !function.guard->watchdog_.Check().ok())
    return sqlite3_result_error_code(call, SQLITE_INTERRUPT);
  // These two run on every row of many queries. A long pattern must meet SQLite's limit, which bounds their recursion.
  constexpr int64_t kShortPatternBytes = 1000;
  const char* pattern = TextOf(values[0]);
  const char* text = TextOf(values[1]);
  if (count == 2 && pattern != nullptr && text != nullptr && LengthOf(values[0]) < kShortPatternBytes) {
    if (function.name == "like") return sqlite3_result_int(call, sqlite3_strlike(pattern, text, 0) == 0 ? 1 : 0);
    if (function.name == "glob") return sqlite3_result_int(call, sqlite3_strglob(pattern, text) == 0 ? 1 : 0);
  }
  function.guard->CallBuiltin(function, call, count, values);
}

void SearchGuard::CallBuiltin(Function& function, sqlite3_context* call, int count, sqlite3_value** values) {
  if (plain_ == nullptr) {
    if (sqlite3_open_v2(":memory:", &plain_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK)
      return sqlite3_result_error_nomem(call);
    sqlite3_limit(plain_, SQLITE_LIMIT_LENGTH, sqlite3_limit(sqlite3_context_db_handle(call), SQLITE_LIMIT_LENGTH, -1));
  }
  int result = SQLITE_OK;
  if (function.builtin == nullptr) {
    const std::string sql = fmt::format("SELECT {}({})", function.name, fmt::join(std::vector(count, '?'), ", "));
    result = sqlite3_prepare_v2(plain_, sql.c_str(), -1, &function.builtin, nullptr);
  }
  for (int i = 0; i < count && result == SQLITE_OK; ++i)
    result = sqlite3_bind_value(function.builtin, i + 1, values[i]);
  if (result == SQLITE_OK) result = sqlite3_step(function.builtin);
  if (result == SQLITE_ROW) {
    sqlite3_result_value(call, sqlite3_column_value(function.builtin, 0));
  } else {
    sqlite3_result_error(call, sqlite3_errmsg(plain_), -1);
    sqlite3_result_error_code(call, result);
  }
  if (function.builtin == nullptr) return;
  sqlite3_reset(function.builtin);
  sqlite3_clear_bindings(function.builtin);
}

}  // namespace fleetprof
