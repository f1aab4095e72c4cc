#pragma once

#include <csignal>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "parse/worker/record_place.h"

namespace fleetprof {

// Remembers, in a file, the records over which the process has died, so that the next one can set them aside. A crash
// names its record. A kill does not, and is mostly no record's fault: it counts against one that was taking much memory
// or time, and two such kills are needed. There may be one in a process, since it handles the signals of crashes.
// Thread-safe.
class FatalRecords {
 public:
  // If the file cannot be used, it warns, and remembers nothing.
  explicit FatalRecords(const std::filesystem::path& file);
  // No Decoding may be left.
  ~FatalRecords();

  bool Has(const RecordPlace& place) const;

  // Marks its thread as decoding that record, if there is a FatalRecords. They do not nest.
  class Decoding {
   public:
    explicit Decoding(const RecordPlace& place);
    ~Decoding();
    Decoding(const Decoding&) = delete;
    Decoding& operator=(const Decoding&) = delete;

   private:
    friend class FatalRecords;
    FatalRecords* const owner_;
    const RecordPlace place_;
    // The process's memory at the first look, and how many looks there were.
    int64_t first_resident_bytes_ = 0;
    int looks_ = 0;
    bool is_suspect_ = false;
  };

 private:
  void Look();
  // Needs mutex_.
  void WriteSuspects() const;
  static void OnCrash(int signal, siginfo_t* info, void* context);

  Descriptor file_;
  // From earlier processes.
  std::map<RecordPlace, int64_t> strikes_;
  mutable std::mutex mutex_;
  std::vector<Decoding*> under_way_;
  std::jthread watcher_;
};

}  // namespace fleetprof
