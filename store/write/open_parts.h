#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/write/deferred_part.h"
#include "store/write/part_writer.h"

namespace fleetprof {

// The parts that are being written, and the memory budget that they share. Thread-safe. Call it without holding any
// part's lock.
class OpenParts {
 public:
  // Decoders that need more than their share may borrow up to `credit_bytes` from the rest of the store.
  OpenParts(size_t budget_bytes, size_t credit_bytes) : budget_bytes_(budget_bytes), credit_bytes_(credit_bytes) {}

  // One that is not listed only counts against the budget. It may have the name of one that is.
  void Add(const std::shared_ptr<PartWriter>& writer, bool is_listed);
  // False if it was not there.
  bool Remove(const PartWriter& writer);
  void AddDeferred(const std::string& key, std::shared_ptr<DeferredPart> part);
  void RemoveDeferred(const std::string& key);

  // Null while the part is deferred, even if its decoding has begun.
  std::shared_ptr<PartWriter> Find(const std::string& part_key) const;
  // At one moment, so that a part that moves between the two lists is in one.
  struct Listing {
    std::vector<std::shared_ptr<PartWriter>> writers;
    std::vector<std::shared_ptr<DeferredPart>> deferred;
  };
  // The parts whose keys start with `prefix`. With a device, it may leave out those of others.
  Listing List(const std::string& prefix = "", const std::string& device = "") const;

  // Those of a page of devices; and all that are deferred.
  Listing List(const pb::DevicesRequest& page) const;

  // Takes note of the part's size. Over the budget, it flushes the largest heads.
  void Account(PartWriter& writer);
  size_t borrowed_bytes() const;

  // Flushing cannot free the state of decoders, so these keep that within its share. One part is always allowed.
  // Whether another part of about that many bytes may be decoded.
  bool HasRoomFor(size_t bytes) const;
  // The part's bytes if decoders are over their share and it is among the larger ones; otherwise 0.
  size_t BytesToGiveUp(const PartWriter& writer) const;

  size_t size() const;
  size_t deferred_size() const;
  size_t memory_bytes() const;

 private:
  struct Entry {
    std::shared_ptr<PartWriter> writer;
    size_t head_bytes = 0;
    size_t fixed_bytes = 0;
  };

  void Measure(PartWriter& writer);
  // None while the heads are within the budget.
  std::vector<std::shared_ptr<PartWriter>> LargestOverBudget() const;
  // Heads keep a quarter, or every record would become a shard of its own.
  size_t decoder_share() const { return budget_bytes_ / 4 * 3; }
  size_t decoder_limit() const { return decoder_share() + credit_bytes_; }

  const size_t budget_bytes_;
  const size_t credit_bytes_;
  mutable std::mutex mutex_;
  std::map<const PartWriter*, Entry> entries_;
  std::map<std::string, std::shared_ptr<PartWriter>> listed_;
  // The same, by device.
  std::multimap<std::string, std::shared_ptr<PartWriter>> of_device_;
  std::map<std::string, std::shared_ptr<DeferredPart>> deferred_;
  size_t head_bytes_ = 0;
  size_t fixed_bytes_ = 0;
};

}  // namespace fleetprof
