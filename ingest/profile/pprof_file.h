#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <vector>

#include "base/status.h"
#include "ingest/profile/profile_encoder.h"

namespace fleetprof {

// The tables of a profile in pprof's format. It points into the file's bytes.
class PprofFile {
 public:
  struct ValueType {
    std::string_view type;
    std::string_view unit;
  };
  struct Sample {
    // Innermost first, with inlined calls. It ends one frame past the format's limit.
    std::vector<ProfileFrame> frames;
    std::vector<int64_t> values;
    // A JSON object, or empty.
    std::string labels;
  };
  // A field of the outermost message.
  struct Field {
    uint32_t number = 0;
    // With its tag.
    size_t size = 0;
    int64_t value = 0;
    std::string_view bytes;
  };
  static constexpr uint32_t kSampleField = 2;

  // The one that `bytes` starts with; nothing if that is cut, or none of pprof's.
  static std::optional<Field> ReadField(std::string_view bytes);
  // The format has no magic number. This looks for a value type among fields that all fit it.
  static bool Recognises(std::string_view start);

  // Reads as far as the fields are whole. kInvalidArgument if that is not far enough to name the value types.
  static absl::StatusOr<PprofFile> Read(std::string_view bytes);

  const std::vector<ValueType>& value_types() const { return value_types_; }
  // Unix time; 0 if it has none.
  Nanos time() const { return time_; }
  Nanos duration() const { return duration_; }
  // Its period, duration and default type, where it has them.
  const std::vector<std::pair<std::string_view, std::string>>& settings() const { return settings_; }
  size_t readable_bytes() const { return readable_bytes_; }
  // Fails if it is malformed, or refers to something that the file does not define.
  absl::Status ReadSample(std::string_view bytes, Sample& sample) const;

 private:
  using ById = absl::flat_hash_map<int64_t, std::string_view>;

  // These throw as Wire does.
  std::string_view Text(int64_t index) const;
  void AddLocation(std::string_view location, std::vector<ProfileFrame>& frames) const;

  void ReadSettings(std::string_view period_type, int64_t period, int64_t default_type);
  std::string LabelsAsJson(const std::vector<std::string_view>& labels) const;

  std::vector<ValueType> value_types_;
  std::vector<std::pair<std::string_view, std::string>> settings_;
  Nanos time_ = 0;
  Nanos duration_ = 0;
  size_t readable_bytes_ = 0;
  std::vector<std::string_view> texts_;
  ById mappings_;
  ById locations_;
  ById functions_;
};

}  // namespace fleetprof
