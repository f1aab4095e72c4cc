// What AMD's compute driver says of ROCm's processes. Their work bypasses the scheduler that fdinfo's times come from.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/agent/gpu/drm_cards.h"

namespace fleetprof::agent {

class Kfd {
 public:
  // Of one process on one GPU, over all its partitions.
  struct Use {
    int64_t vram_bytes = 0;
    // The share of the compute units that its waves fill at this instant. Only some GPUs say; 0 otherwise.
    double occupancy = 0;
  };
  // By pid, as the host numbers them, and then by the card's id. A GPU that a process does not use is left out.
  using Uses = std::map<int32_t, std::map<std::string, Use>>;

  Kfd(const std::string& root, const std::vector<DrmCard>& cards);

  Uses Read() const;

 private:
  struct Node {
    std::string gpu_id;
    DrmCard card;
  };

  std::string directory_;
  std::vector<Node> nodes_;
  std::map<std::string, int64_t> compute_units_;
};

}  // namespace fleetprof::agent
