#include "parse/worker/summariser.h"

#include <sys/resource.h>

#include <condition_variable>
#include <mutex>

namespace fleetprof {

Summariser::Summariser(Store& store, std::function<absl::Status()> check_room)
    : thread_([&store, has_room = std::move(check_room)](const std::stop_token& stop) {
        // A worker that catches up needs its cores more. On Linux this is the thread's priority alone.
        setpriority(PRIO_PROCESS, 0, 10);
        std::mutex mutex;
        std::condition_variable_any stopped;
        std::unique_lock lock(mutex);
        absl::Status before;
        constexpr uint64_t kPassesToAThoroughOne = 30;
        uint64_t passes = 0;
        while (!stopped.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
          const bool is_thorough = passes++ % kPassesToAThoroughOne == 0;
          const absl::Status outcome = has_room().ok() ? store.Summarise(stop, is_thorough) : before;
          if (std::exchange(before, outcome).ok() && !outcome.ok())
            LogWarning("summaries are held up, so answers over long times are slower: " + MessageOf(outcome));
        }
      }) {}

}  // namespace fleetprof
