#pragma once

#include <csignal>

#include "base/time.h"

namespace fleetprof {

// Turns SIGINT and SIGTERM into something to wait for or poll. Make it before any thread, since threads inherit the
// signal mask.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // After either has seen a signal, a second one ends the process at once.
  void Wait() {
    int signal = 0;
    sigwait(&signals_, &signal);
    Release();
  }
  bool Poll(Nanos timeout = 0) {
    const timespec patience{timeout / kSecond, timeout % kSecond};
    if (!seen_ && sigtimedwait(&signals_, nullptr, &patience) > 0) Release();
    return seen_;
  }

 private:
  void Release() {
    seen_ = true;
    pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  }

  sigset_t signals_{};
  bool seen_ = false;
};

}  // namespace fleetprof
