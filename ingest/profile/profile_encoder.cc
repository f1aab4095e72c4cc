#include "ingest/profile/profile_encoder.h"

#include <xxhash.h>

#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr size_t kLargeMessageBytes = size_t{256} << 10;
constexpr size_t kFullScopeBytes = size_t{2} << 20;
// Leaves room for those of one more message.
constexpr size_t kFullScopeIds = kMaxProfileIds / 2;

std::string_view Capped(std::string_view text) { return text.substr(0, kMaxProfileTextBytes); }

void AppendToKey(std::string& key, uint64_t number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof(number));
}
void AppendToKey(std::string& key, std::string_view text) {
  AppendToKey(key, Capped(text).size());
  key += Capped(text);
}

template <typename... Parts>
void MakeKey(std::string& key, char kind, const Parts&... parts) {
  key.assign(1, kind);
  (AppendToKey(key, parts), ...);
}

}  // namespace

std::string PythonFrameName(std::string_view function, std::string_view file, int64_t line) {
  return fmt::format("{} ({}:{})", function, file.substr(file.rfind('/') + 1), line);
}

ProfileEncoder::ProfileEncoder(pb::ProfileData::Clock clock, Spell spell) : spell_(spell) { header_.set_clock(clock); }

void ProfileEncoder::AddValueType(std::string_view type, std::string_view unit, std::string_view event) {
  pb::ProfileData::ValueType& added = *header_.add_value_types();
  added.set_type(std::string(Capped(type)));
  added.set_unit(std::string(Capped(unit)));
  added.set_event(std::string(Capped(event)));
}

std::optional<uint32_t> ProfileEncoder::TypeNamed(std::string_view type, std::string_view unit,
                                                  std::string_view event) {
  const auto& types = header_.value_types();
  const size_t place = std::ranges::find(types, Capped(type), &pb::ProfileData::ValueType::type) - types.begin();
  if (place == kMaxProfileValueTypes) return std::nullopt;
  if (std::cmp_equal(place, types.size())) AddValueType(type, unit, event);
  return place;
}

void ProfileEncoder::AddSetting(std::string_view key, std::string_view value) {
  pb::ProfileData::Setting& setting = *samples_.add_settings();
  setting.set_key(std::string(key));
  setting.set_value(std::string(Capped(value)));
}

std::pair<uint32_t, bool> ProfileEncoder::Intern() {
  const XXH128_hash_t hash = XXH3_128bits(key_.data(), key_.size());
  const auto [entry, is_new] = ids_.try_emplace({hash.high64, hash.low64}, ids_.size() + 1);
  if (is_new) message_bytes_ += key_.size() + 8;
  return {entry->second, is_new};
}

uint32_t ProfileEncoder::File(std::string_view path, std::string_view build_id) {
  if (path.empty()) return 0;
  MakeKey(key_, 'b', path, build_id);
  const auto [id, is_new] = Intern();
  if (!is_new) return id;
  pb::ProfileData::File& file = *defined_.add_files();
  file.set_id(id);
  file.set_path(std::string(Capped(path)));
  file.set_build_id(std::string(Capped(build_id)));
  return id;
}

uint32_t ProfileEncoder::Frame(const ProfileFrame& frame) {
  const uint32_t file = File(frame.file, frame.build_id);
  MakeKey(key_, 'f', file, frame.function, frame.ip.value_or(0), frame.address.value_or(0), frame.source_file,
          frame.line);
  const auto [id, is_new] = Intern();
  if (!is_new) return id;
  pb::ProfileData::Frame& sent = *defined_.add_frames();
  sent.set_id(id);
  sent.set_file(file);
  sent.set_function(std::string(spell_ != nullptr ? Capped(spell_(frame.function)) : Capped(frame.function)));
  if (frame.ip) sent.set_ip(*frame.ip);
  if (frame.address) sent.set_address(*frame.address);
  if (frame.function_address) sent.set_function_address(*frame.function_address);
  sent.set_source_file(std::string(Capped(frame.source_file)));
  sent.set_line(frame.line);
  return id;
}

uint32_t ProfileEncoder::Thread(int32_t pid, int32_t tid, std::string_view name, std::string_view process_name) {
  MakeKey(key_, 't', pid, tid, name, process_name);
  const auto [id, is_new] = Intern();
  if (!is_new) return id;
  pb::ProfileData::Thread& thread = *defined_.add_threads();
  thread.set_id(id);
  thread.set_pid(pid);
  thread.set_tid(tid);
  thread.set_name(std::string(Capped(name)));
  thread.set_process_name(std::string(Capped(process_name)));
  return id;
}

void ProfileEncoder::Add(const ProfileSample& sample) {
  FP_CHECK(std::ssize(sample.values) == (sample.only_type ? 1 : header_.value_types_size()));
  const std::span<const uint32_t> frames = sample.frames.first(std::min(sample.frames.size(), kMaxStackFrames));
  if (frames.size() < sample.frames.size()) CountCutStack();
  key_.assign(1, 's');
  if (!frames.empty()) key_.append(reinterpret_cast<const char*>(frames.data()), frames.size_bytes());
  const auto [stack_id, is_new] = Intern();
  if (is_new) {
    pb::ProfileData::Stack& stack = *defined_.add_stacks();
    stack.set_id(stack_id);
    stack.mutable_frames()->Add(frames.rbegin(), frames.rend());
  }
  pb::ProfileData::Sample& sent = *samples_.add_samples();
  sent.set_stack(stack_id);
  sent.set_thread(sample.thread);
  if (sample.cpu) sent.set_cpu(*sample.cpu);
  sent.set_time(WrappingSub(sample.time, std::exchange(last_time_, sample.time)));
  sent.mutable_values()->Add(sample.values.begin(), sample.values.end());
  if (sample.only_type) sent.set_only_type(*sample.only_type);
  if (!sample.labels.empty()) sent.set_labels(std::string(sample.labels));
  message_bytes_ += 16 + sample.values.size_bytes() + sample.labels.size();
}

bool ProfileEncoder::is_large() const { return message_bytes_ >= kLargeMessageBytes; }

std::string ProfileEncoder::TakeMessage() {
  // Messages that follow each other read as one.
  const std::string defined = std::exchange(defined_, {}).SerializeAsString();
  definitions_ += defined;
  last_time_ = 0;
  message_bytes_ = 0;
  if (header_.stands_alone()) Restart(0);
  return header_.SerializeAsString() + defined + std::exchange(samples_, {}).SerializeAsString();
}

bool ProfileEncoder::is_scope_full() const {
  return ids_.size() >= kFullScopeIds || definitions_.size() >= kFullScopeBytes;
}

void ProfileEncoder::Restart(uint64_t scope) {
  FP_CHECK(message_bytes_ == 0);
  header_.set_scope(scope);
  definitions_.clear();
  ids_.clear();
}

}  // namespace fleetprof
