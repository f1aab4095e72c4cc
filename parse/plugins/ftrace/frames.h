#pragma once

#include <deque>
#include <map>

#include "parse/plugins/plugin.h"

namespace fleetprof::ftrace {

// Finds OpenHarmony's frames in its markers, and fills frame_slice, frame_maps and gpu_slice. A vsync begins a frame in
// an application, which sends it to the render service; that composes those it has in a frame of its own, which ends
// when the GPU is done with it.
class Frames {
 public:
  explicit Frames(Session& session) : session_(session) {}

  static void Declare(Schema& schema);

  // Each marker that begins a slice, with its row in callstack.
  void Begin(Nanos ts, Itid itid, std::string_view name, RowId slice) {
    if (name.size() > 10 && name[0] == 'H' && std::string_view("ROUM").find(name[2]) != std::string_view::npos)
      BeginNamed(ts, itid, name, slice);
  }
  // Until then, no end matters.
  bool has_any() const { return !frames_.empty(); }
  void End(Nanos ts, Itid itid, RowId slice);

  static constexpr std::string_view kGpuWork = "H:M: Frame queued";
  void BeginGpuWork(Nanos ts, Ipid ipid, int64_t cookie);
  void EndGpuWork(Nanos ts, Ipid ipid, int64_t cookie);

  // At the end of a recording, since only then is it known which were never drawn.
  void Settle();
  size_t memory_bytes() const { return (frames_.size() * sizeof(Frame)) + ((sent_.size() + on_gpu_.size()) * 64); }

 private:
  struct Frame {
    Ipid ipid = kNull;
    RowId row = kNull;
    RowId expected_row = kNull;
    // The frame ends with either.
    std::array<RowId, 2> slices = {kNull, kNull};
    Nanos ts = 0;
    Cell end = kNull;
    Cell expected_ts = kNull;
    Cell deadline = kNull;
    Cell vsync = kNull;
    // Its vsync's time as the markers have it, by which they refer to it.
    Cell stamp = kNull;
    Cell gpu_since = kNull;
    bool is_composed = false;
    bool is_sent = false;
    bool has_left_cpu = false;
    bool is_out_of_step = false;
  };

  void BeginNamed(Nanos ts, Itid itid, std::string_view name, RowId slice);
  Frame& Add(Nanos ts, Itid itid, RowId slice, Cell vsync);
  void BeginVsync(Nanos ts, Itid itid, std::string_view text, RowId slice);
  void NumberOnUiThread(Itid itid, std::string_view text);
  void Send(Itid itid, std::string_view text);
  void Receive(Itid itid, std::string_view text);
  // Null if there is none.
  Frame* Newest(Itid itid, const std::function<bool(const Frame&)>& fits = nullptr);
  bool IsMain(Itid itid) const;
  void Set(RowId row, const char* column, Cell value);
  void Judge(const Frame& frame);

  Session& session_;
  std::deque<Frame> frames_;
  // Each thread's last few.
  absl::flat_hash_map<Itid, std::deque<Frame*>> recent_;
  // By the sender's pid and its number for them.
  std::map<std::pair<int64_t, int64_t>, Frame*> sent_;
  std::map<std::pair<Ipid, int64_t>, Frame*> on_gpu_;
};

}  // namespace fleetprof::ftrace
