#include "ingest/capture/ascend_files.h"

#include <fmt/core.h>

#include <vector>

#include "base/text.h"
#include "proto/app_names.h"

namespace fleetprof {
namespace {

std::optional<uint32_t> ParseDeviceId(std::string_view text) {
  const int64_t id = ParseInt(text).value_or(-1);
  return id >= 0 && id <= UINT32_MAX ? std::optional(static_cast<uint32_t>(id)) : std::nullopt;
}

// JOB/ or JOB/data/; or container/DEVICE/data/, which lies in the job's directory or beside it.
std::filesystem::path JobOf(const std::filesystem::path& file, std::string_view job_in_name) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(file, ignored).lexically_normal().parent_path();
  if (folder.filename() == "data") folder = folder.parent_path();
  if (folder.parent_path().filename() != "container") return folder;
  folder = folder.parent_path().parent_path();
  return job_in_name.empty() || folder.filename().string().starts_with("JOB") ? folder : folder / job_in_name;
}

}  // namespace

std::optional<AscendSlice> AscendSlice::Parse(const std::filesystem::path& path) {
  const std::string name = path.filename();
  std::vector<std::string_view> parts;
  for (std::string_view rest = name; !rest.empty();) parts.push_back(TakeUntil(rest, '.'));
  if (!parts.empty() && (parts.back() == "gz" || parts.back() == "zst")) parts.pop_back();
  if (parts.size() < 3 || !parts.back().starts_with("slice_")) return std::nullopt;
  AscendSlice slice{.path = path, .number = ParseInt(parts.back().substr(6)).value_or(-1)};
  parts.pop_back();
  if (slice.number < 0) return std::nullopt;

  // Framework[.host].TAG.DEVICE[.JOB], or else a name that ends in DEVICE[.JOB].
  const bool is_text = parts[0] == "Framework";
  const bool has_job = !ParseDeviceId(parts.back()) || (is_text && ParseDeviceId(parts[parts.size() - 2]));
  const std::string_view job = has_job ? parts.back() : "";
  if (has_job) parts.pop_back();
  const std::optional<uint32_t> device = ParseDeviceId(parts.back());
  if (!device) return std::nullopt;
  parts.pop_back();
  slice.device_id = *device;
  slice.job = JobOf(path, job);
  if (is_text) {
    for (size_t i = parts.size() > 2 && parts[1] == "host" ? 2 : 1; i < parts.size(); ++i)
      slice.tag += fmt::format("{}{}", slice.tag.empty() ? "" : ".", parts[i]);
  } else if (name.starts_with("hwts.") || name.find("hwts.data") != std::string::npos) {
    slice.tag = kHwtsTag;
  } else if (name.starts_with("training_trace.")) {
    slice.tag = kStepTraceTag;
  }
  return slice.tag.empty() ? std::nullopt : std::optional(std::move(slice));
}

bool IsAscendClutter(const std::filesystem::path& path) {
  const std::string name = path.filename();
  std::error_code ignored;
  const bool is_marker_or_copy =
      name.ends_with(".done") ||
      (name.ends_with(".zip") && std::filesystem::exists(path.parent_path() / path.stem(), ignored));
  return (is_marker_or_copy && name.find(".slice_") != std::string::npos) || name.starts_with("host_start.log") ||
         name.starts_with("dev_start.log");
}

}  // namespace fleetprof
