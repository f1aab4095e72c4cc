#pragma once

#include <string_view>

#include "base/text_map.h"
#include "store/write/table_writer.h"

namespace fleetprof {

// Gives each text a row of data_dict. Guarded by the part's lock.
class Dictionary {
 public:
  explicit Dictionary(TableWriter& table) : table_(table) { Intern(""); }

  // A symbol stays valid for good, but equal texts need not get equal symbols: compare the texts.
  Symbol Intern(std::string_view text) {
    const auto found = ids_.find(text);
    return found != ids_.end() ? Symbol{found->second} : Add(text);
  }

  size_t memory_bytes() const { return bytes_; }

 private:
  // When it has remembered this much, it forgets all and starts again, so that names with serial numbers in them
  // cannot fill the memory. Ids depend on these two, which makes them constants of the format.
  static constexpr size_t kMaxBytes = size_t{16} << 20;
  static constexpr size_t kEntryBytes = 80;

  Symbol Add(std::string_view text) {
    if (bytes_ > kMaxBytes) {
      ids_ = TextMap<Cell>();
      bytes_ = 0;
    }
    bytes_ += text.size() + kEntryBytes;
    return {ids_.emplace(text, table_.Append(text)).first->second};
  }

  TableWriter& table_;
  TextMap<Cell> ids_;
  size_t bytes_ = 0;
};

}  // namespace fleetprof
