#pragma once

#include <memory>
#include <thread>

#include "ingest/delivery/spool.h"

namespace fleetprof {

// Moves records from a spool to the log on a thread of its own, the current session's before any backlog. Thread-safe.
class Sender {
 public:
  Sender(std::shared_ptr<Spool> spool, std::shared_ptr<LogWriter> log);
  // Does not wait for a call that is stuck in the network; the thread then keeps the spool and the log until it ends.
  ~Sender();

  // Call after appending.
  void Wake();
  // Whether the last attempt was acknowledged.
  bool is_connected() const;
  // True once after an outage that left the current session behind, so that new data would queue up behind old.
  bool TakeFellBehind();
  // Waits for the records that are in the spool now. Unless it is patient, it also ends once an attempt fails.
  absl::Status Drain(Nanos timeout, bool is_patient);

 private:
  struct State;
  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace fleetprof
