#pragma once

#include <map>
#include <string>
#include <thread>

#include "query/cluster/cluster.h"

namespace fleetprof {

// Takes off the list, on a thread of its own, the workers that have a bucket and have long been silent. Nothing depends
// on their disks, so nobody drains them; one that is alive after all announces itself again. What `cluster` refers to
// must outlive it.
class GoneWorkers {
 public:
  explicit GoneWorkers(Cluster cluster);

 private:
  void Check();

  const Cluster cluster_;
  // By id, on the steady clock.
  std::map<std::string, Nanos> silent_since_;
  std::jthread thread_;
};

}  // namespace fleetprof
