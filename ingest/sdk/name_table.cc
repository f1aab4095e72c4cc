#include "ingest/sdk/name_table.h"

#include <pthread.h>

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

namespace fleetprof::sdk {
namespace {

constexpr size_t kMaxNames = 65536;
constexpr size_t kMaxNameBytes = 1024;

struct NameTable {
  using Key = std::tuple<NameKind, std::string, std::string>;

  std::mutex mutex;
  std::map<Key, int32_t> ids;
  std::vector<const Key*> keys;
};

NameTable& Names() {
  static NameTable* const table = [] {
    // A child of fork() must not find the lock taken.
    const auto unlock = [] { Names().mutex.unlock(); };
    pthread_atfork([] { Names().mutex.lock(); }, unlock, unlock);
    return new NameTable();
  }();
  return *table;
}

}  // namespace

int32_t NumberName(NameKind kind, std::string_view name, std::string_view unit) {
  NameTable::Key key(kind, name.substr(0, kMaxNameBytes), unit.substr(0, kMaxNameBytes));
  NameTable& table = Names();
  const std::lock_guard lock(table.mutex);
  if (table.keys.size() == kMaxNames && !table.ids.contains(key)) return -1;
  const auto [entry, is_new] = table.ids.try_emplace(std::move(key), static_cast<int32_t>(table.keys.size()));
  if (is_new) table.keys.push_back(&entry->first);
  return entry->second;
}

pb::AppData::Name DescribeName(int32_t id) {
  NameTable& table = Names();
  const std::lock_guard lock(table.mutex);
  const auto& [kind, text, unit] = *table.keys[id];
  pb::AppData::Name name;
  name.set_id(id);
  name.set_name(text);
  name.set_unit(unit);
  name.set_is_real(kind == NameKind::kRealCounter);
  return name;
}

}  // namespace fleetprof::sdk
