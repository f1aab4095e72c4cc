#include "proto/content_marks.h"

#include <xxhash.h>

#include <algorithm>

#include "base/big_endian.h"

namespace fleetprof {
namespace {

// Stored marks depend on these three.
constexpr uint64_t kLeastMarkDistance = 4;
constexpr uint64_t kMarkGrowth = 50;
constexpr size_t kMarkBytes = 2;

}  // namespace

ContentMarker::ContentMarker(pb::ContentMarks& marks)
    : marks_(marks), hash_(XXH3_createState(), &XXH3_freeState), next_mark_(kLeastMarkDistance) {
  XXH3_64bits_reset(hash_.get());
}

void ContentMarker::Add(std::string_view bytes) {
  uint64_t position = marks_.bytes();
  marks_.set_bytes(position + bytes.size());
  while (!marks_.has_damage() && !bytes.empty()) {
    const size_t size = std::min<uint64_t>(bytes.size(), next_mark_ - position);
    XXH3_64bits_update(hash_.get(), bytes.data(), size);
    marks_.set_hash(XXH3_64bits_digest(hash_.get()));
    bytes.remove_prefix(size);
    position += size;
    if (position != next_mark_) continue;
    *marks_.mutable_marks() += BigEndian(marks_.hash(), kMarkBytes);
    next_mark_ += std::max(kLeastMarkDistance, next_mark_ / kMarkGrowth);
  }
}

bool BeginAlike(const pb::ContentMarks& a, const pb::ContentMarks& b) {
  if (a.bytes() == b.bytes() && !a.has_damage() && !b.has_damage()) return a.hash() == b.hash();
  return a.marks().starts_with(b.marks()) || b.marks().starts_with(a.marks());
}

}  // namespace fleetprof
