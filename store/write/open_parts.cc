#include "store/write/open_parts.h"

#include <algorithm>

namespace fleetprof {

void OpenParts::Add(std::shared_ptr<PartWriter> writer) {
  const std::lock_guard lock(mutex_);
  const std::string key = writer->key();
  FP_CHECK(entries_.emplace(key, Entry{std::move(writer)}).second);
}

void OpenParts::Remove(const PartWriter& writer) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(writer.key());
  if (found == entries_.end()) return;
  head_bytes_ -= found->second.head_bytes;
  fixed_bytes_ -= found->second.fixed_bytes;
  entries_.erase(found);
}

std::shared_ptr<PartWriter> OpenParts::Find(const std::string& part_key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(part_key);
  return found == entries_.end() ? nullptr : found->second.writer;
}

std::vector<std::shared_ptr<PartWriter>> OpenParts::List(const std::string& prefix) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<PartWriter>> writers;
  for (auto it = entries_.lower_bound(prefix); it != entries_.end() && it->first.starts_with(prefix); ++it) {
    writers.push_back(it->second.writer);
  }
  return writers;
}

void OpenParts::Account(PartWriter& writer) {
  {
    const auto part_lock = writer.Lock();
    Measure(writer);
  }
  while (const std::shared_ptr<PartWriter> largest = LargestOverBudget()) {
    const auto part_lock = largest->Lock();
    largest->Flush();
    Measure(*largest);
  }
}

void OpenParts::Measure(PartWriter& writer) {
  const size_t head_bytes = writer.head_bytes();
  const size_t fixed_bytes = writer.fixed_bytes();
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(writer.key());
  if (found == entries_.end() || found->second.writer.get() != &writer) return;
  head_bytes_ += head_bytes - std::exchange(found->second.head_bytes, head_bytes);
  fixed_bytes_ += fixed_bytes - std::exchange(found->second.fixed_bytes, fixed_bytes);
}

std::shared_ptr<PartWriter> OpenParts::LargestOverBudget() const {
  const std::lock_guard lock(mutex_);
  // Heads keep a quarter whatever the decoders hold, or every record would become a shard of its own.
  const size_t allowed = budget_bytes_ - std::min(fixed_bytes_, budget_bytes_ / 4 * 3);
  if (head_bytes_ <= allowed) return nullptr;
  return std::max_element(entries_.begin(), entries_.end(),
                          [](const auto& a, const auto& b) { return a.second.head_bytes < b.second.head_bytes; })
      ->second.writer;
}

size_t OpenParts::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

size_t OpenParts::memory_bytes() const {
  const std::lock_guard lock(mutex_);
  return head_bytes_ + fixed_bytes_;
}

}  // namespace fleetprof
