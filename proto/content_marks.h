// Tells a capture that has grown, or was cut, from another capture, by hashes of its beginnings.
#pragma once

#include <memory>
#include <string_view>

#include "proto/catalog.pb.h"

struct XXH3_state_s;

namespace fleetprof {

// The result does not depend on how the bytes are split among calls. For one thread at a time.
class ContentMarker {
 public:
  // `marks` must outlive it.
  explicit ContentMarker(pb::ContentMarks& marks);

  void Add(std::string_view bytes);
  void NoteDamage() { marks_.set_has_damage(true); }

 private:
  pb::ContentMarks& marks_;
  const std::shared_ptr<XXH3_state_s> hash_;
  uint64_t next_mark_;
};

// Whether the two agree for as long as both are whole. Where one is longer, up to the last 2% of the other go unseen.
bool BeginAlike(const pb::ContentMarks& a, const pb::ContentMarks& b);

}  // namespace fleetprof
