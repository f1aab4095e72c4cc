// What the kernel says of an open GPU in /proc/PID/fdinfo.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace fleetprof::agent {

struct DrmClient {
  struct Engine {
    std::optional<int64_t> busy_ns;
    std::optional<int64_t> cycles;
    std::optional<int64_t> total_cycles;
    int64_t capacity = 1;
  };

  std::string driver;
  // Empty on a chip.
  std::string pdev;
  std::optional<int64_t> id;
  std::map<std::string, Engine, std::less<>> engines;
  // In bytes, by region and then by kind: total, shared, resident, purgeable or active.
  std::map<std::string, std::map<std::string, int64_t, std::less<>>, std::less<>> memory;

  // Nothing if the file is not a DRM client's.
  static std::optional<DrmClient> Parse(std::string_view fdinfo);

  // What it holds in a region: what is resident, or if the driver does not say, its total.
  struct Held {
    int64_t bytes = 0;
    // The part of it that other clients hold too.
    int64_t shared_bytes = 0;
  };
  std::map<std::string_view, Held> held() const;

  // The share of `elapsed` for which each engine was busy since `before`, from 0 to 1. A counter that has dipped is
  // raised to its earlier value, so that no time counts twice.
  std::map<std::string, double> LoadSince(const DrmClient& before, Nanos elapsed);
};

// The bytes of each of a GPU's clients; nothing for one whose driver does not say. The kernel tells how much a client
// shares, but not with whom. So a region's shared buffers are taken to be those of the client that shares the most,
// and are divided among all that share: the sum is never more than what is in use.
std::vector<std::optional<int64_t>> DivideMemory(const std::vector<const DrmClient*>& clients);

}  // namespace fleetprof::agent
