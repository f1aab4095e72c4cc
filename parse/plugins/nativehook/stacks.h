#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <tuple>
#include <vector>

#include "parse/plugins/nativehook/symboliser.h"

namespace fleetprof::nativehook {

struct Callchain {
  Cell id = -1;
  Cell last_library = kNull;
  Cell last_symbol = kNull;
};

// Resolves an event's stack, however the device sent it, and writes its frames at first use.
class Stacks {
 public:
  explicit Stacks(Session& session) : session_(session) {}

  // Whether it would change what an id or address means.
  bool Redefines(const Definition& definition) const;
  void Define(const Definition& definition);
  Callchain Of(const Event& event);
  // Empty if it was not defined.
  std::string_view ThreadName(const Event& event) const {
    return Text(Definition::Kind::kThreadName, event.pid, event.thread_name_id);
  }

  size_t memory_bytes() const { return bytes_ + symboliser_.memory_bytes() + (inline_chains_.capacity() * 48); }

 private:
  using Key = std::tuple<Definition::Kind, int32_t, uint32_t>;

  // A definition that owns its text.
  struct Meaning {
    std::string text;
    std::string file;
    Frame frame;
    std::vector<uint64_t> numbers;
    bool numbers_are_addresses = false;
    // Of a stack, by process, once it was used.
    absl::flat_hash_map<int32_t, Callchain> chains;
  };
  struct NamedFrame {
    Frame frame;
    std::string symbol;
    std::string file;
    std::string address;
  };

  // The process's own, or else the one that all share.
  const Meaning* Find(Definition::Kind kind, int32_t pid, uint32_t id) const;
  std::string_view Text(Definition::Kind kind, int32_t pid, uint32_t id) const;
  Callchain OfInlineFrames(const Event& event);
  Callchain OfStackId(const Event& event);
  NamedFrame Name(int32_t pid, const Frame& frame, std::string_view symbol, std::string_view file) const;
  NamedFrame NameAddress(int32_t pid, uint64_t ip) const;
  // Innermost first.
  Callchain WriteChain(const std::vector<NamedFrame>& frames);

  Session& session_;
  Symboliser symboliser_;
  absl::flat_hash_map<Key, Meaning> meanings_;
  // By a 128-bit hash of the frames.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, Callchain> inline_chains_;
  std::string scratch_;
  Cell chains_ = 0;
  size_t bytes_ = 0;
};

}  // namespace fleetprof::nativehook
