#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "app/server/access/caller.h"

namespace fleetprof {

// The tokens that a server accepts. It keeps only their hashes, so the time of a search says nothing of any token.
// Thread-safe once it is filled.
class TokenTable {
 public:
  static constexpr size_t kMinTokenBytes = 16;

  // Each line has a token, its roles, and perhaps device=NAME. A failure names the line, and quotes no token.
  static absl::StatusOr<TokenTable> Read(const std::string& path);

  // False if it has the token already.
  bool Add(std::string_view token, Caller caller);
  std::optional<Caller> Find(std::string_view token) const;
  // As TokenDigest gives them.
  std::vector<std::string> DigestsOf(Role role) const;
  size_t size() const { return callers_.size(); }

 private:
  struct Digest {
    // In constant time.
    bool operator==(const Digest& other) const;

    std::string bytes;
  };
  struct Bucket {
    size_t operator()(const Digest& digest) const;
  };

  std::unordered_map<Digest, Caller, Bucket> callers_;
};

}  // namespace fleetprof
