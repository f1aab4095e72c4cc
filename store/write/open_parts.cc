#include "store/write/open_parts.h"

#include <algorithm>

#include "proto/matchers.h"

namespace fleetprof {

void OpenParts::Add(const std::shared_ptr<PartWriter>& writer, bool is_listed) {
  const std::lock_guard lock(mutex_);
  entries_.emplace(writer.get(), Entry{writer});
  if (!is_listed) return;
  FP_CHECK(listed_.emplace(writer->key(), writer).second);
  of_device_.emplace(writer->device(), writer);
}

bool OpenParts::Remove(const PartWriter& writer) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(&writer);
  if (found == entries_.end()) return false;
  head_bytes_ -= found->second.head_bytes;
  fixed_bytes_ -= found->second.fixed_bytes;
  if (const auto listed = listed_.find(writer.key()); listed != listed_.end() && listed->second.get() == &writer) {
    const auto [first, end] = of_device_.equal_range(writer.device());
    of_device_.erase(std::find_if(first, end, [&](const auto& entry) { return entry.second.get() == &writer; }));
    listed_.erase(listed);
  }
  entries_.erase(found);
  return true;
}

void OpenParts::AddDeferred(const std::string& key, std::shared_ptr<DeferredPart> part) {
  const std::lock_guard lock(mutex_);
  FP_CHECK(deferred_.emplace(key, std::move(part)).second);
}

void OpenParts::RemoveDeferred(const std::string& key) {
  const std::lock_guard lock(mutex_);
  deferred_.erase(key);
}

std::shared_ptr<PartWriter> OpenParts::Find(const std::string& part_key) const {
  const std::lock_guard lock(mutex_);
  const auto found = listed_.find(part_key);
  return found == listed_.end() || deferred_.contains(part_key) ? nullptr : found->second;
}

OpenParts::Listing OpenParts::List(const std::string& prefix, const std::string& device) const {
  const std::lock_guard lock(mutex_);
  Listing listing;
  const auto add = [&](const std::shared_ptr<PartWriter>& writer) {
    if (!deferred_.contains(writer->key())) listing.writers.push_back(writer);
  };
  if (prefix.empty() && !device.empty()) {
    for (auto [it, end] = of_device_.equal_range(device); it != end; ++it) add(it->second);
  } else {
    for (auto it = listed_.lower_bound(prefix); it != listed_.end() && it->first.starts_with(prefix); ++it)
      add(it->second);
  }
  for (auto it = deferred_.lower_bound(prefix); it != deferred_.end() && it->first.starts_with(prefix); ++it)
    listing.deferred.push_back(it->second);
  return listing;
}

OpenParts::Listing OpenParts::List(const pb::DevicesRequest& page) const {
  const std::lock_guard lock(mutex_);
  Listing listing;
  const std::string* last = nullptr;
  uint32_t devices = 0;
  const std::optional<std::string> only = OnlyValueOf(page.device_matcher());
  const auto [first, end] = only && *only > page.after()
                                ? of_device_.equal_range(*only)
                                : std::pair(of_device_.upper_bound(page.after()), of_device_.end());
  for (auto it = first; it != end; ++it) {
    if (!Accepts(page.device_matcher(), it->first) || deferred_.contains(it->second->key())) continue;
    if ((last == nullptr || *last != it->first) && ++devices > page.limit() && page.limit() != 0) break;
    last = &it->first;
    listing.writers.push_back(it->second);
  }
  for (const auto& [key, part] : deferred_) listing.deferred.push_back(part);
  return listing;
}

void OpenParts::Account(PartWriter& writer) {
  {
    const auto part_lock = writer.Lock();
    Measure(writer);
  }
  for (const std::shared_ptr<PartWriter>& largest : LargestOverBudget()) {
    const auto part_lock = largest->Lock();
    largest->Flush();
    Measure(*largest);
  }
}

size_t OpenParts::borrowed_bytes() const {
  const std::lock_guard lock(mutex_);
  return std::clamp(fixed_bytes_, decoder_share(), decoder_limit()) - decoder_share();
}

void OpenParts::Measure(PartWriter& writer) {
  const size_t head_bytes = writer.head_bytes();
  const size_t fixed_bytes = writer.fixed_bytes();
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(&writer);
  if (found == entries_.end()) return;
  head_bytes_ += head_bytes - std::exchange(found->second.head_bytes, head_bytes);
  fixed_bytes_ += fixed_bytes - std::exchange(found->second.fixed_bytes, fixed_bytes);
}

std::vector<std::shared_ptr<PartWriter>> OpenParts::LargestOverBudget() const {
  const std::lock_guard lock(mutex_);
  const size_t share = budget_bytes_ - std::min(fixed_bytes_, decoder_share());
  if (head_bytes_ <= share) return {};
  std::vector<const Entry*> heap;
  heap.reserve(entries_.size());
  for (const auto& [writer, entry] : entries_) heap.push_back(&entry);
  std::ranges::make_heap(heap, {}, &Entry::head_bytes);
  // A little more than needed, so that a fleet of small parts is not searched for each record.
  std::vector<std::shared_ptr<PartWriter>> largest;
  for (size_t left = head_bytes_; left > share - (share / 256); heap.pop_back()) {
    std::ranges::pop_heap(heap, {}, &Entry::head_bytes);
    left -= heap.back()->head_bytes;
    largest.push_back(heap.back()->writer);
  }
  return largest;
}

bool OpenParts::HasRoomFor(size_t bytes) const {
  const std::lock_guard lock(mutex_);
  // Some room stays for those that are there to grow.
  return entries_.empty() || fixed_bytes_ + bytes <= decoder_limit() / 8 * 7;
}

size_t OpenParts::BytesToGiveUp(const PartWriter& writer) const {
  const std::lock_guard lock(mutex_);
  if (fixed_bytes_ <= decoder_limit() || entries_.size() == 1) return 0;
  const size_t own = entries_.at(&writer).fixed_bytes;
  return own * entries_.size() >= fixed_bytes_ ? own : 0;
}

size_t OpenParts::size() const {
  const std::lock_guard lock(mutex_);
  return listed_.size();
}

size_t OpenParts::deferred_size() const {
  const std::lock_guard lock(mutex_);
  return deferred_.size();
}

size_t OpenParts::memory_bytes() const {
  const std::lock_guard lock(mutex_);
  return head_bytes_ + fixed_bytes_;
}

}  // namespace fleetprof
