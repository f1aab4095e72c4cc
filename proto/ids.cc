#include "proto/ids.h"

#include <algorithm>
#include <set>

#include "proto/support/text.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxNameBytes = 200;
constexpr int kMaxLabels = 64;

absl::Status ValidateName(std::string_view what, const std::string& name, std::string_view forbidden = {}) {
  if (name.empty()) return Error(Code::kInvalidArgument, "the {} is empty", what);
  if (name.size() > kMaxNameBytes) return Error(Code::kInvalidArgument, "the {} is over {} bytes", what, kMaxNameBytes);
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

bool Selects(const pb::Selector& selector, const pb::PartInfo& part) {
  const pb::SessionHeader& session = part.session();
  const auto matches = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  return matches(selector.session_id(), session.id()) && matches(selector.instance(), session.instance()) &&
         matches(selector.device(), session.device()) && HasLabels(session.labels(), selector.labels()) &&
         (!selector.has_from_ns() || (part.has_end_ns() && part.end_ns() >= selector.from_ns())) &&
         (!selector.has_to_ns() || (part.has_start_ns() && part.start_ns() <= selector.to_ns()));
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
