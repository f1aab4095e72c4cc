#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/write/part_writer.h"

namespace fleetprof {

// The parts that are being written, and the memory budget that they share. Thread-safe. Call it without holding any
// part's lock.
class OpenParts {
 public:
  explicit OpenParts(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  void Add(std::shared_ptr<PartWriter> writer);
  void Remove(const PartWriter& writer);
  std::shared_ptr<PartWriter> Find(const std::string& part_key) const;
  // The parts whose keys start with `prefix`.
  std::vector<std::shared_ptr<PartWriter>> List(const std::string& prefix = "") const;

  // Takes note of the part's size. Over the budget, it flushes the largest heads.
  void Account(PartWriter& writer);

  size_t size() const;
  size_t memory_bytes() const;

 private:
  struct Entry {
    std::shared_ptr<PartWriter> writer;
    size_t head_bytes = 0;
    size_t fixed_bytes = 0;
  };

  void Measure(PartWriter& writer);
  // Null while the heads are within the budget.
  std::shared_ptr<PartWriter> LargestOverBudget() const;

  const size_t budget_bytes_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t head_bytes_ = 0;
  size_t fixed_bytes_ = 0;
};

}  // namespace fleetprof
