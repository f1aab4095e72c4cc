#include "store/catalog/import_notes.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/descriptor.h"
#include "base/files.h"

namespace fleetprof {
namespace {

constexpr char kReconciledFile[] = "reconciled";
constexpr char kNoteEnding[] = ".part";

}  // namespace

std::filesystem::path ImportNotes::PathOf(const pb::PartInfo& part) const {
  const std::string key = PartKey(part);
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return directory_ / fmt::format("{:016x}{:016x}{}", hash.high64, hash.low64, kNoteEnding);
}

absl::Status ImportNotes::Put(const pb::ImportNote& note, bool is_durable) const {
  FP_RETURN_IF_ERROR(MakePrivateDirectory(directory_));
  const std::filesystem::path path = PathOf(note.entry().part());
  if (is_durable) return ReplaceFile(path, note.SerializeAsString());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  return file && file.WriteAt(0, note.SerializeAsString()) ? absl::OkStatus() : ErrnoError("write", path);
}

void ImportNotes::Remove(const pb::PartInfo& part) const { unlink(PathOf(part).c_str()); }

absl::Status ImportNotes::ForEach(const std::function<absl::Status(const pb::ImportNote&)>& visit) const {
  if (!exists()) return absl::OkStatus();
  std::error_code error;
  for (std::filesystem::directory_iterator it(directory_, error), end; !error && it != end; it.increment(error)) {
    if (it->path().extension() != kNoteEnding) continue;
    pb::ImportNote note;
    if (note.ParseFromString(ReadFile(it->path()).value_or("")) && PathOf(note.entry().part()) == it->path()) {
      FP_RETURN_IF_ERROR(visit(note));
    } else {
      LogWarning(fmt::format("{} is damaged; it named an imported session", it->path().string()));
    }
  }
  if (error) return Error(Code::kUnavailable, "cannot list {}: {}", directory_.string(), error.message());
  return absl::OkStatus();
}

bool ImportNotes::exists() const { return access(directory_.c_str(), F_OK) == 0; }

bool ImportNotes::is_reconciled() const { return access((directory_ / kReconciledFile).c_str(), F_OK) == 0; }

absl::Status ImportNotes::MarkReconciled() const {
  FP_RETURN_IF_ERROR(MakePrivateDirectory(directory_));
  const Descriptor folder(open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || syncfs(folder.get()) != 0) return ErrnoError("write", directory_);
  return ReplaceFile(directory_ / kReconciledFile, "");
}

void ImportNotes::MarkUnreconciled() const { unlink((directory_ / kReconciledFile).c_str()); }

}  // namespace fleetprof
