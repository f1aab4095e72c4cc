#include "query/stacks/frame_names.h"

namespace fleetprof {

std::vector<std::string> FrameNames::Of(const SqlRow& row) {
  enum FrameColumn : uint8_t { kStack, kName, kFile, kBuildId, kAddress, kIsNamed };
  std::string stored(row.Text(kName));
  if (!name_address_ || row.values.size() <= kIsNamed) return {std::move(stored)};
  if (row.Int(kStack) == stack_ && !inlined_.empty() && inlined_.front() == stored &&
      (row.IsNull(kAddress) || row.Int(kAddress) == address_)) {
    inlined_.pop_front();
    return {};
  }
  inlined_.clear();
  if (row.IsNull(kBuildId) || row.IsNull(kAddress)) return {std::move(stored)};
  std::vector<std::string> names = name_address_(row.Text(kBuildId), row.Int(kAddress));
  // Another tool's addresses may count from elsewhere, so a name that it gave stays.
  if (names.empty() || (row.Int(kIsNamed) != 0 && names[0] != stored)) return {std::move(stored)};
  inlined_.assign(names.begin() + 1, names.end());
  stack_ = row.Int(kStack);
  address_ = row.Int(kAddress);
  return names;
}

}  // namespace fleetprof
