// Puts an application's counters, slices and operator descriptors on its machine's timeline. Needs C++17.
//
//   fleetprof::sdk::Session session;
//   if (auto status = session.Start({}); !status.ok()) std::cerr << status.message;
//
//   static const fleetprof::sdk::Counter depth("queue.depth");
//   depth.Set(queue.size());
//   FLEETPROF_SLICE("load batch");
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace fleetprof::sdk {

struct [[nodiscard]] Status {
  enum class Code : uint8_t {
    kOk,
    // Nothing was done, and trying again will not help.
    kInvalid,
    // Nothing was done, or data was lost.
    kFailed,
    // The data was taken but is not acknowledged yet. It is still being sent, so do not report it again.
    kDelayed,
  };
  Code code = Code::kOk;
  std::string message;

  bool ok() const { return code == Code::kOk; }
};

// Counters and slices may be used from any thread, at any time. Without a running Session they do nothing. They never
// block: each thread has a buffer, and what does not fit is dropped and counted.
//
// Making one looks up its name under a lock, so keep it, for example in a static. Equal names are the same counter or
// slice. Names are cut at 1,024 bytes; past 65,536 of them, new ones only count as dropped.

class Counter {
 public:
  explicit Counter(std::string_view name, std::string_view unit = {});
  void Set(int64_t value) const noexcept;

 private:
  int32_t id_;
};

// NaN and infinity are counted as invalid, and not stored.
class RealCounter {
 public:
  explicit RealCounter(std::string_view name, std::string_view unit = {});
  void Set(double value) const noexcept;

 private:
  int32_t id_;
};

// Nanoseconds on CLOCK_BOOTTIME, the clock of the timeline.
int64_t Now() noexcept;

class Slice {
 public:
  explicit Slice(std::string_view name);
  // For a span that is not a scope. `value` is the application's own, such as a batch's number.
  void Record(int64_t start, int64_t end, int64_t value = 0) const noexcept;

 private:
  int32_t id_;
};

// Records a slice from here to the end of the scope.
class ScopedSlice {
 public:
  explicit ScopedSlice(const Slice& slice, int64_t value = 0) noexcept : slice_(slice), value_(value), start_(Now()) {}
  ScopedSlice(const ScopedSlice&) = delete;
  ScopedSlice& operator=(const ScopedSlice&) = delete;
  ~ScopedSlice() { slice_.Record(start_, Now(), value_); }

 private:
  const Slice slice_;
  const int64_t value_;
  const int64_t start_;
};

// How many samples and slices this process has dropped.
uint64_t Dropped() noexcept;

// The lines of MindSpore's descriptor streams. Names and formats may hold no white space, and text no line break.
struct TaskDescriptor {
  std::string op_name;
  uint32_t block_dim = 0;
  uint32_t task_id = 0;
  uint32_t stream_id = 0;
};
struct Tensor {
  std::string format;
  // MindSpore's number; see Options::ascend_type_base.
  int32_t data_type = 0;
  std::vector<int64_t> shape;
};
struct GraphDescriptor {
  std::string op_name;
  std::string op_type;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};
struct PointDescriptor {
  uint32_t point_id = 0;
  std::string op_name;
};
struct TextDescriptor {
  std::string text;
};
using Descriptor = std::variant<TaskDescriptor, GraphDescriptor, PointDescriptor, TextDescriptor>;

// Lines under these tags fill the ascend_* tables. Those of any tag are kept in desc_line.
inline constexpr std::string_view kTaskTag = "vm_task_desc_info";
inline constexpr std::string_view kGraphTag = "vm_graph_desc_info";
inline constexpr std::string_view kPointTag = "vm_point";
inline constexpr size_t kMaxTagBytes = 63;

// An amount that belongs to a stack of an interpreter, such as the bytes that it has allocated.
struct StackAmount {
  struct Frame {
    std::string function;
    std::string file;
    int32_t line = 0;
  };
  // Innermost first.
  std::vector<Frame> frames;
  int64_t value = 0;
};

struct Options {
  // Lets a later library tell which members a program knew.
  size_t size = sizeof(Options);

  // At most one of these three. With none: FLEETPROF_BROKERS, FLEETPROF_URL, or else the local server.
  std::string url;
  std::string brokers;
  // An .htrace file, which must not exist. It has no place for the device, name and labels.
  std::string file;

  // For HTTPS: authorities to trust in place of the system's; by default FLEETPROF_CA_FILE.
  std::string ca_file;
  std::string topic_prefix = "fleetprof";
  // For librdkafka.
  std::map<std::string, std::string> kafka;

  // By default FLEETPROF_DEVICE, the name of this machine's agent, or else its host name.
  std::string device;
  // Starts the ids of the sessions; by default the program's name.
  std::string name;
  std::map<std::string, std::string> labels;

  // Of each thread's buffer, at 32 bytes each. It applies to the buffers that are made from now on.
  size_t buffer_events = size_t{1} << 15;
  // Where records wait for the log: in this directory, which outlives the process, or else in memory.
  std::string spool;
  size_t spool_bytes = size_t{32} << 20;
  // How long Flush, Report and Stop wait for the log.
  int64_t timeout_ms = 5000;
  int64_t session_length_ms = int64_t{15} * 60 * 1000;
  // The number of the type BOOL: 27 up to MindSpore 0.5, and 30 from 0.6 to 1.5. With 0 it is told from the numbers
  // that have been reported, and types are UNKNOWN until they show it.
  uint32_t ascend_type_base = 0;
  // Holds the token to show to the server; by default FLEETPROF_TOKEN_FILE.
  std::string token_file;
};

// Sends what the process records, from a thread of its own. One can run at a time. A child of fork() has none running,
// and may start its own. exit() stops it. All but Start are thread-safe.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  // Stops it.
  ~Session();

  // Does not need the log to be reachable.
  Status Start(const Options& options);

  // These wait until the log has acknowledged all that came before.
  Status Flush();
  // Sends each descriptor's line in chunks of at most 1,024 bytes. Takes all or none.
  Status Report(uint32_t device_id, std::string_view tag, const std::vector<Descriptor>& descriptors);
  Status Stop();

  // Adds them, as of now, to the profile of that type. It does not wait.
  Status ReportStacks(std::string_view type, std::string_view unit, const std::vector<StackAmount>& stacks);

 private:
  class Running;
  std::shared_ptr<Running> running_;
};

}  // namespace fleetprof::sdk
#pragma GCC visibility pop

#define FLEETPROF_SDK_JOIN_INNER(a, b) a##b
#define FLEETPROF_SDK_JOIN(a, b) FLEETPROF_SDK_JOIN_INNER(a, b)

// A slice from here to the end of the scope. The name must be a string literal.
#define FLEETPROF_SLICE(name)                                                                   \
  static const ::fleetprof::sdk::Slice FLEETPROF_SDK_JOIN(fleetprof_slice_, __LINE__)("" name); \
  const ::fleetprof::sdk::ScopedSlice FLEETPROF_SDK_JOIN(fleetprof_scope_,                      \
                                                         __LINE__)(FLEETPROF_SDK_JOIN(fleetprof_slice_, __LINE__))
