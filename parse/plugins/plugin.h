// What a plugin folder provides. Decoding has two steps: a stateless one, which runs on many segments at once and is
// the only one that can fail, so that a bad segment leaves no row; and an ordered one, which writes the rows.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/wire.h"
#include "parse/trackers/clock_tracker.h"
#include "parse/trackers/process_tracker.h"
#include "parse/trackers/session_info.h"
#include "parse/trackers/stats.h"
#include "proto/envelope.h"

namespace fleetprof {

// What the plugins of one session share.
struct Session {
  explicit Session(PartWriter& writer)
      : part(writer), info(writer), stats(writer), clocks(writer, stats), processes(writer) {}

  PartWriter& part;
  SessionInfo info;
  Stats stats;
  ClockTracker clocks;
  ProcessTracker processes;
  // For ArgsTracker.
  Cell argsets = 0;
};

// The result of the first step. A plugin's Message derives from it.
struct Decoded {
  virtual ~Decoded() = default;

  Envelope envelope;
  // Of the segment in its capture.
  uint64_t offset = 0;
  // What the envelope and the message point into, for a plugin that holds events back.
  std::shared_ptr<const std::string> bytes;
};

// For the first step to throw, below ReadWire, at a segment that would cost far more than its size.
struct OverLimit : Wire::Malformed {
  using Malformed::Malformed;
};

// Adds an entry to a message's list. One of two bytes may take a hundred once it is read, so lists have a limit.
inline constexpr size_t kMaxListEntries = size_t{1} << 20;
// For lists whose entries each become a process or a track.
inline constexpr size_t kMaxListedSeries = size_t{1} << 15;
template <typename Entry, typename... Arguments>
Entry& AddEntry(std::vector<Entry>& list, size_t most, Arguments&&... arguments) {
  if (list.size() >= most) [[unlikely]] {
    throw OverLimit("a list has too many entries");
  }
  return list.emplace_back(std::forward<Arguments>(arguments)...);
}

// The second step, for one session. It runs under the part's lock.
class Applier {
 public:
  virtual ~Applier() = default;

  virtual void Apply(Decoded& decoded) = 0;
  // Before the clocks change, where another capture follows: writes the events that it holds back.
  virtual void EndCapture() {}
  // After the last segment.
  virtual void Finish() {}
  // Events that wait to be put in order.
  virtual size_t held_back() const { return 0; }
  // State that grows with the session.
  virtual size_t memory_bytes() const { return 0; }
};

struct Plugin {
  // The envelope names that it decodes; the first is its own.
  std::vector<std::string_view> names;
  Schema schema;
  // Runs below ReadWire, so it may use Wire.
  std::unique_ptr<Decoded> (*decode)(const Envelope& envelope) = nullptr;
  std::unique_ptr<Applier> (*start)(Session& session) = nullptr;
};

template <typename M>
class ApplierOf : public Applier {
 public:
  using Message = M;

  void Apply(Decoded& decoded) final { Write(static_cast<Message&>(decoded)); }

 private:
  virtual void Write(Message& message) = 0;
};

// `Writer` derives from ApplierOf<Message> and is built from a Session; Message has `void Read()`, which reads
// its envelope.
template <typename Writer>
Plugin MakePlugin(std::vector<std::string_view> names, Schema schema) {
  const auto decode = [](const Envelope& envelope) -> std::unique_ptr<Decoded> {
    auto message = std::make_unique<typename Writer::Message>();
    message->envelope = envelope;
    message->Read();
    return message;
  };
  const auto start = [](Session& session) -> std::unique_ptr<Applier> { return std::make_unique<Writer>(session); };
  return {std::move(names), std::move(schema), decode, start};
}

}  // namespace fleetprof
