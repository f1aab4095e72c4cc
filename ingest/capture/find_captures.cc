#include "ingest/capture/find_captures.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "base/text.h"
#include "ingest/capture/file_source.h"
#include "proto/app_names.h"

namespace fleetprof {
namespace {

namespace fs = std::filesystem;

std::string FitForId(const std::string& text) {
  std::string name = Printable(text).substr(0, 150);
  std::replace(name.begin(), name.end(), '@', '_');
  return name.empty() ? "capture" : ValidUtf8(name);
}

struct Piece {
  fs::path stem;
  std::string started;
  int64_t number = 0;
  CapturePaths capture;
};

std::optional<Piece> AsPiece(const CapturePaths& capture) {
  constexpr std::string_view kStarted = "_00000000_000000";
  const std::string& name = capture.name;
  const size_t last = name.rfind('_');
  if (last == std::string::npos || last < kStarted.size()) return std::nullopt;
  const std::string started = name.substr(last - kStarted.size(), kStarted.size());
  const std::optional<int64_t> number = ParseInt(name.substr(last + 1));
  const bool fits = std::equal(started.begin(), started.end(), kStarted.begin(),
                               [](char c, char pattern) { return pattern == '_' ? c == '_' : c >= '0' && c <= '9'; });
  if (!fits || !number || *number < 0) return std::nullopt;
  return Piece{capture.files[0].parent_path() / name.substr(0, last - kStarted.size()), started, *number, capture};
}

std::vector<CapturePaths> JoinPieces(const std::vector<CapturePaths>& files) {
  std::vector<CapturePaths> captures;
  std::vector<Piece> pieces;
  for (const CapturePaths& file : files) {
    if (std::optional<Piece> piece = AsPiece(file)) {
      pieces.push_back(*std::move(piece));
    } else {
      captures.push_back(file);
    }
  }
  std::sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
    return std::tie(a.stem, a.started, a.number) < std::tie(b.stem, b.started, b.number);
  });
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (i > 0 && pieces[i].stem == pieces[i - 1].stem && pieces[i].number - 1 == pieces[i - 1].number) {
      captures.back().files.push_back(pieces[i].capture.files[0]);
    } else {
      captures.push_back(pieces[i].capture);
    }
  }
  return captures;
}

// Devices all give their capture the same name, so captures of one name are told apart by their folders.
std::vector<CapturePaths> WithDistinctNames(std::vector<CapturePaths> captures) {
  std::map<std::string, std::set<fs::path>> folders_by_name;
  for (const CapturePaths& capture : captures) folders_by_name[capture.name].insert(capture.files[0].parent_path());
  for (CapturePaths& capture : captures) {
    const std::string folder = capture.files[0].parent_path().filename();
    if (folders_by_name[capture.name].size() > 1 && !folder.empty())
      capture.name = FitForId(folder + '-' + capture.name);
  }
  return captures;
}

absl::StatusOr<std::vector<fs::path>> ListFolder(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    std::error_code dangling;
    if (it->path().filename().string().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (it->path().filename() == "data" && it->is_symlink(dangling) && it->is_directory(dangling)) {
      // A job's may be a link. Other links are not followed, since they could form a loop.
      for (fs::directory_iterator inner(it->path(), error); !error && inner != fs::directory_iterator();
           inner.increment(error)) {
        if (inner->is_regular_file(dangling)) files.push_back(inner->path());
      }
      if (error) break;
    } else if (it->is_regular_file(dangling)) {
      files.push_back(it->path());
    }
  }
  if (error) return Error(Code::kUnavailable, "cannot list {}: {}", folder.string(), error.message());
  if (files.empty()) return Error(Code::kNotFound, "the folder {} holds no file", folder.string());
  std::sort(files.begin(), files.end());
  return files;
}

// A job that ran in a container has its descriptors beside its directory, not in it.
void AddContainerSlices(const fs::path& job, std::vector<AscendSlice>& slices) {
  std::set<std::pair<uint32_t, std::string>> own;
  for (const AscendSlice& slice : slices) own.emplace(slice.device_id, slice.tag);
  for (const fs::path& file : ListFolder(job.parent_path() / "container").value_or(std::vector<fs::path>())) {
    const std::optional<AscendSlice> slice = AscendSlice::Parse(file);
    if (slice && slice->job == job && !own.contains({slice->device_id, slice->tag})) slices.push_back(*slice);
  }
}

// A container/ inside a job's directory is that job's, whatever either is called.
void JoinInnerContainers(std::map<fs::path, CapturePaths>& jobs) {
  std::erase_if(jobs, [&](const auto& inner) {
    std::error_code ignored;
    const auto outer = jobs.find(inner.first.parent_path());
    if (outer == jobs.end() || fs::exists(inner.first, ignored)) return false;
    std::ranges::copy(inner.second.slices, std::back_inserter(outer->second.slices));
    return true;
  });
}

}  // namespace

std::string SessionIdOfFile(const fs::path& path) {
  if (path == kStandardInput) return "stdin";
  fs::path stem = path.stem();
  if (const fs::path outer = path.extension(); outer == ".gz" || outer == ".zst" || outer == ".zip") stem = stem.stem();
  return FitForId(stem.string());
}

absl::StatusOr<std::vector<CapturePaths>> FindCaptures(const std::vector<std::string>& paths) {
  std::vector<CapturePaths> files;
  std::map<fs::path, CapturePaths> jobs;
  for (const std::string& path : paths) {
    std::error_code ignored;
    const bool is_folder = fs::is_directory(path, ignored);
    FP_ASSIGN_OR_RETURN(const std::vector<fs::path> found, is_folder ? ListFolder(path) : std::vector<fs::path>{path});
    for (const fs::path& file : found) {
      if (const std::optional<AscendSlice> slice = AscendSlice::Parse(file)) {
        jobs[slice->job].slices.push_back(*slice);
        jobs[slice->job].found_in_folder |= is_folder;
      } else if (!is_folder || !IsAscendClutter(file)) {
        files.push_back({SessionIdOfFile(file), {file}, is_folder});
      }
    }
  }
  std::vector<CapturePaths> captures = WithDistinctNames(JoinPieces(files));
  JoinInnerContainers(jobs);
  for (auto& [folder, job] : jobs) {
    job.name = FitForId(folder.filename());
    if (job.found_in_folder) AddContainerSlices(folder, job.slices);
    captures.push_back(std::move(job));
  }
  return captures;
}

}  // namespace fleetprof
