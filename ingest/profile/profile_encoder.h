#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "proto/profile.pb.h"

namespace fleetprof {

// As ProfileData's, with its file spelt out.
struct ProfileFrame {
  std::string_view function;
  std::string_view file;
  std::string_view build_id;
  std::optional<uint64_t> ip;
  std::optional<uint64_t> address;
  std::optional<uint64_t> function_address;
  std::string_view source_file;
  int64_t line = 0;
};

// "train (train.py:12)". Stacks are merged by name, so this keeps lines apart.
std::string PythonFrameName(std::string_view function, std::string_view file, int64_t line);

struct ProfileSample {
  // Innermost first.
  std::span<const uint32_t> frames;
  std::span<const int64_t> values;
  Nanos time = 0;
  uint32_t thread = 0;
  std::optional<uint32_t> cpu;
  std::optional<uint32_t> only_type;
  std::string_view labels;
};

// Writes ProfileData messages in which each file, frame, stack and thread is defined once. It copies what it is given,
// and cuts what is over the format's limits. Its memory is bounded if the caller takes each message once that is large,
// and restarts once the scope is full. For one thread.
class ProfileEncoder {
 public:
  // Turns a symbol into the name to send. It is called once for each frame.
  using Spell = std::string (*)(std::string_view symbol);

  explicit ProfileEncoder(pb::ProfileData::Clock clock, Spell spell = nullptr);

  void AddValueType(std::string_view type, std::string_view unit, std::string_view event);
  // The place of the type of that name, which is added if it is new. Nothing if there are too many.
  std::optional<uint32_t> TypeNamed(std::string_view type, std::string_view unit, std::string_view event);
  bool has_types() const { return !header_.value_types().empty(); }
  void AddSetting(std::string_view key, std::string_view value);
  void SetEndTime(Nanos time) { samples_.set_end_time(time); }

  // From now on each message defines all that it uses, and leaves others' ids alone. Ids then hold until TakeMessage.
  void StandAlone() { header_.set_stands_alone(true); }

  // The ids hold until Restart.
  uint32_t Frame(const ProfileFrame& frame);
  uint32_t Thread(int32_t pid, int32_t tid, std::string_view name, std::string_view process_name);
  void Add(const ProfileSample& sample);
  void CountLost(uint64_t samples, uint64_t notes) {
    samples_.set_lost_samples(samples_.lost_samples() + samples);
    samples_.set_lost_notes(samples_.lost_notes() + notes);
  }

  void CountCutStack() { samples_.set_cut_stacks(samples_.cut_stacks() + 1); }

  bool is_empty() const { return samples_.samples().empty() && samples_.lost_samples() + samples_.lost_notes() == 0; }
  bool is_large() const;
  // What was added since the last call.
  std::string TakeMessage();
  // All that the messages taken in this scope defined. Before a message, it makes that decode without the earlier ones.
  const std::string& definitions() const { return definitions_; }

  bool is_scope_full() const;
  // Forgets all ids. Only between messages.
  void Restart(uint64_t scope);
  uint64_t scope() const { return header_.scope(); }

 private:
  // The id of the thing that key_ describes, and whether it is new.
  std::pair<uint32_t, bool> Intern();
  uint32_t File(std::string_view path, std::string_view build_id);

  const Spell spell_;
  pb::ProfileData header_;
  pb::ProfileData defined_;
  pb::ProfileData samples_;
  Nanos last_time_ = 0;
  size_t message_bytes_ = 0;
  std::string definitions_;
  std::string key_;
  // By a 128-bit hash of the key.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint32_t> ids_;
};

}  // namespace fleetprof
