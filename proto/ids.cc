#include "proto/ids.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "proto/matchers.h"

namespace fleetprof {
namespace {

constexpr int kMaxLabels = 64;

absl::Status ValidateName(std::string_view what, const std::string& name, std::string_view forbidden = {}) {
  if (name.empty()) return Error(Code::kInvalidArgument, "the {} is empty", what);
  if (name.size() > kMaxHeaderTextBytes)
    return Error(Code::kInvalidArgument, "the {} is over {} bytes", what, kMaxHeaderTextBytes);
  if (Printable(name) != name) {
    return Error(Code::kInvalidArgument, "the {} '{}' is not printable UTF-8", what, Printable(name));
  }
  if (const size_t at = name.find_first_of(forbidden); at != std::string::npos) {
    return Error(Code::kInvalidArgument, "the {} '{}' may not contain '{}'", what, name, name[at]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateHeader(const pb::SessionHeader& header) {
  FP_RETURN_IF_ERROR(ValidateName("session id", header.id(), "@/"));
  FP_RETURN_IF_ERROR(ValidateName("session instance", header.instance(), "@/"));
  FP_RETURN_IF_ERROR(ValidateName("device name", header.device()));
  if (!header.boot_id().empty()) FP_RETURN_IF_ERROR(ValidateName("boot id", header.boot_id()));
  if (!header.machine_id().empty()) FP_RETURN_IF_ERROR(ValidateName("machine id", header.machine_id()));
  if (header.labels_size() > kMaxLabels) return Error(Code::kInvalidArgument, "there are over {} labels", kMaxLabels);
  std::set<std::string_view> keys;
  for (const pb::Label& label : header.labels()) {
    FP_RETURN_IF_ERROR(ValidateName("label key", label.key(), "="));
    if (!label.value().empty()) FP_RETURN_IF_ERROR(ValidateName("label value", label.value()));
    if (!keys.insert(label.key()).second)
      return Error(Code::kInvalidArgument, "the label '{}' is given twice", label.key());
  }
  return absl::OkStatus();
}

std::string SessionName(const pb::SessionHeader& header) { return header.id() + '@' + header.instance(); }

std::string SessionKey(const std::string& id, const std::string& instance) { return id + '\0' + instance + '\0'; }

std::string PartKey(const pb::PartInfo& part) {
  return fmt::format("{}{:08x}{:016x}{:016x}", SessionKey(part.session()), part.partition() + 1, part.first_offset(),
                     static_cast<uint64_t>(part.first_receipt_ns()));
}

std::optional<Offset> FirstOffsetOf(std::string_view part_key) {
  const std::string_view place = part_key.substr(part_key.rfind('\0') + 1);
  if (place.size() != 40 || place.starts_with("00000000")) return std::nullopt;
  Offset offset = 0;
  std::from_chars(place.begin() + 8, place.begin() + 24, offset, 16);
  return offset;
}

std::optional<pb::SessionHeader> Relabelled(const pb::SessionHeader& stored, const pb::SessionHeader& sent) {
  const bool has_other_device = sent.device() != kUnknownDevice && sent.device() != stored.device();
  const bool has_other_labels = !sent.labels().empty() && (sent.labels_size() != stored.labels_size() ||
                                                           !HasLabels(stored.labels(), sent.labels()));
  if (!has_other_device && !has_other_labels) return std::nullopt;
  pb::SessionHeader header = stored;
  if (has_other_device) header.set_device(sent.device());
  if (has_other_labels) *header.mutable_labels() = sent.labels();
  return header;
}

bool IsOfAFile(const pb::SessionHeader& header) {
  const std::string& instance = header.instance();
  const bool is_hash = instance.size() == 16 && instance.find_first_not_of("0123456789abcdef") == std::string::npos;
  return header.is_named_after_file() || (header.boot_id().empty() && is_hash);
}

bool SelectsDevice(const pb::Selector& selector, std::string_view device) {
  return (selector.device().empty() || selector.device() == device) && Accepts(selector.device_matcher(), device);
}

bool SelectsLabels(const pb::Selector& selector, const Labels& labels) {
  return HasLabels(labels, selector.labels()) && Accepts(selector.label_matchers(), labels);
}

std::string OnlyDeviceOf(const pb::Selector& selector) {
  return selector.device().empty() ? OnlyValueOf(selector.device_matcher()).value_or("") : selector.device();
}

TimeRange RangeOf(const pb::Selector& selector) {
  TimeRange range;
  if (selector.has_from_ns()) range.from = selector.from_ns();
  if (selector.has_to_ns()) range.to = selector.to_ns();
  return range;
}

bool Selects(const pb::Selector& selector, const pb::PartInfo& part) {
  const pb::SessionHeader& session = part.session();
  const auto matches = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  const bool is_in_time = part.has_start_ns() ? RangeOf(selector).Overlaps(part.start_ns(), part.end_ns())
                                              : !selector.has_from_ns() && !selector.has_to_ns();
  // Events that are held back may be of any time after its start.
  const bool may_be_in_time =
      part.held_back_events() != 0 && (!part.has_start_ns() || part.start_ns() <= RangeOf(selector).to);
  return matches(selector.session_id(), session.id()) && matches(selector.instance(), session.instance()) &&
         (is_in_time || may_be_in_time) && SelectsDevice(selector, session.device()) &&
         SelectsLabels(selector, session.labels());
}

void Abridge(pb::PartInfo& part) {
  part.clear_segments_by_plugin();
  part.clear_rows_by_table();
  part.clear_losses();
  part.clear_sources();
}

void AddLabel(Labels& labels, std::string key, std::string value) {
  pb::Label& label = *labels.Add();
  label.set_key(std::move(key));
  label.set_value(std::move(value));
}

absl::Status ParseLabels(const std::vector<std::string>& pairs, Labels& labels) {
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0)
      return Error(Code::kInvalidArgument, "'{}' is no label; write KEY=VALUE", pair);
    AddLabel(labels, pair.substr(0, equals), pair.substr(equals + 1));
  }
  return absl::OkStatus();
}

bool HasLabels(const Labels& labels, const Labels& wanted) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const pb::Label& want) {
    return std::any_of(labels.begin(), labels.end(),
                       [&](const pb::Label& has) { return has.key() == want.key() && has.value() == want.value(); });
  });
}

}  // namespace fleetprof
