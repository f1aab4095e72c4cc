#pragma once

#include "ingest/capture/formats/json/json_cursor.h"

namespace fleetprof {

// One event of a Chrome trace, as RapidJSON hands it over. Writers give numbers as text and the other way round, so all
// of its own fields are kept as text. They point into the cursor, until that is next used.
class ChromeEvent : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, ChromeEvent> {
 public:
  enum Field : uint8_t {
    kName,
    kCategory,
    kPhase,
    kTime,
    kDuration,
    kPid,
    kTid,
    kId,
    kInstantScope,
    kIdScope,
    kBindPoint,
    kBindId,
    kFlowIn,
    kFlowOut,
    kArgs,
    kOther
  };
  enum class Type : uint8_t { kNumber, kText, kFlag };
  struct Arg {
    std::string_view key;
    // An array or an object is text: its JSON.
    std::string_view value;
    Type type;
  };

  // Empty if it has none.
  std::string_view operator[](Field field) const { return fields_[field]; }
  const std::vector<Arg>& args() const { return args_; }
  std::string_view ArgNamed(std::string_view key) const {
    const auto found = std::ranges::find(args_, key, &Arg::key);
    return found == args_.end() ? std::string_view() : found->value;
  }

  void Start(const rapidjson::InsituStringStream& stream, const char* original) {
    stream_ = &stream;
    original_ = original;
    fields_ = {};
    args_.clear();
    depth_ = 0;
    field_ = kOther;
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (depth_ == 1) field_ = FieldNamed({text, size});
    if (IsAtArg()) key_ = {text, size};
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) { return Value({text, size}, Type::kText); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return Value({text, size}, Type::kNumber);
  }
  bool Bool(bool value) { return Value(value ? "1" : "", Type::kFlag); }
  bool StartObject() { return StartArray(); }
  bool EndObject(rapidjson::SizeType size) { return EndArray(size); }
  bool StartArray() {
    if (IsAtArg()) nested_ = Place() - 1;
    if (depth_ == 1) key_ = {};
    return ++depth_ <= kMaxDepth;
  }
  bool EndArray(rapidjson::SizeType /*size*/) {
    --depth_;
    return !IsAtArg() || Value({nested_, Place()}, Type::kText);
  }

 private:
  // RapidJSON recurses.
  static constexpr size_t kMaxDepth = 200;

  static Field FieldNamed(std::string_view key) {
    using std::operator""sv;
    switch (key.size()) {
      case 1: return key == "s"sv ? kInstantScope : kOther;
      case 2: return Among(key, {{"ph", kPhase}, {"ts", kTime}, {"id", kId}, {"bp", kBindPoint}});
      case 3: return Among(key, {{"pid", kPid}, {"tid", kTid}, {"dur", kDuration}, {"cat", kCategory}, {"id2", kId}});
      case 4: return Among(key, {{"name", kName}, {"args", kArgs}});
      default:
        return Among(key, {{"scope", kIdScope}, {"bind_id", kBindId}, {"flow_in", kFlowIn}, {"flow_out", kFlowOut}});
    }
  }
  [[gnu::always_inline]] static Field Among(std::string_view key,
                                            std::initializer_list<std::pair<std::string_view, Field>> fields) {
#pragma GCC unroll 5
    for (const auto& [name, field] : fields) {
      if (key == name) return field;
    }
    return kOther;
  }

  bool IsAtArg() const { return depth_ == 2 && field_ == kArgs; }
  const char* Place() const { return original_ + (stream_->src_ - stream_->head_); }
  bool Value(std::string_view text, Type type) {
    // id2 is an object with one member.
    if (field_ < kArgs && (depth_ == 1 || field_ == kId)) fields_[field_] = text;
    if (IsAtArg()) args_.push_back({key_, text, type});
    return true;
  }

  const rapidjson::InsituStringStream* stream_ = nullptr;
  const char* original_ = nullptr;
  std::array<std::string_view, kArgs> fields_{};
  std::vector<Arg> args_;
  size_t depth_ = 0;
  Field field_ = kOther;
  std::string_view key_;
  const char* nested_ = nullptr;
};

}  // namespace fleetprof
