#include "ingest/delivery/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "proto/record_view.h"

namespace fleetprof {
namespace {

// Data is dropped, and read back, a file at a time.
constexpr uint64_t kMaxFileBytes = uint64_t{512} << 10;
constexpr uint64_t kMaxMemoryBytes = uint64_t{4} << 20;
constexpr char kGapFile[] = "gap";
constexpr char kStepFile[] = "step";
constexpr char kCheckpointEnding[] = ".checkpoint";

void Widen(pb::SpoolGap& gap, uint64_t records, Nanos from_ns, Nanos to_ns) {
  if (records == 0) return;
  gap.set_from_ns(gap.records() == 0 ? from_ns : std::min(gap.from_ns(), from_ns));
  gap.set_to_ns(gap.records() == 0 ? to_ns : std::max(gap.to_ns(), to_ns));
  gap.set_records(gap.records() + records);
}

// Less than asked for if the file cannot give more.
std::string ReadRange(const std::filesystem::path& path, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), size, static_cast<off_t>(offset)), 0));
  return bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Spool>> Spool::Open(const std::filesystem::path& directory, uint64_t max_bytes) {
  FP_RETURN_IF_ERROR(MakePrivateDirectory(directory));
  Descriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock) return ErrnoError("open", directory);
  if (access(directory.c_str(), W_OK) != 0) return ErrnoError("write to", directory);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0)
    return Error(Code::kFailedPrecondition, "another process is using the spool {}", directory.string());
  std::unique_ptr<Spool> spool(new Spool(directory, max_bytes, std::move(lock)));
  FP_RETURN_IF_ERROR(spool->Recover());
  if (pb::SpoolStep step; step.ParseFromString(ReadFile(directory / kStepFile).value_or("")))
    spool->FinishStep(step).IgnoreError();
  return spool;
}

absl::Status Spool::TakeStep(const pb::SpoolStep& step) {
  absl::Status taken =
      step.records().empty() ? absl::OkStatus() : ReplaceFile(directory_ / kStepFile, step.SerializeAsString());
  taken.Update(FinishStep(step));
  return taken;
}

// Records that are appended twice are the same bytes, which the log's readers drop.
absl::Status Spool::FinishStep(const pb::SpoolStep& step) {
  for (const pb::SpoolStep::Record& record : step.records()) Append({record.session_id(), record.data()});
  absl::Status saved;
  for (const auto& [plugin, state] : step.checkpoints())
    saved.Update(ReplaceFile(directory_ / (plugin + kCheckpointEnding), state));
  unlink((directory_ / kStepFile).c_str());
  return saved;
}

std::string Spool::checkpoint(const std::string& plugin) const {
  return ReadFile(directory_ / (plugin + kCheckpointEnding)).value_or("");
}

std::unique_ptr<Spool> Spool::InMemory(uint64_t max_bytes) {
  return std::unique_ptr<Spool>(new Spool({}, max_bytes, Descriptor()));
}

Spool::Spool(std::filesystem::path directory, uint64_t max_bytes, Descriptor lock)
    : directory_(std::move(directory)), max_bytes_(max_bytes), lock_(std::move(lock)) {}

Spool::~Spool() {
  if (lock_) flock(lock_.get(), LOCK_UN);
}

absl::Status Spool::Recover() {
  if (!gap_.ParseFromString(ReadFile(directory_ / kGapFile).value_or(""))) gap_.Clear();
  std::error_code error;
  for (std::filesystem::directory_iterator it(directory_, error), end; !error && it != end; it.increment(error)) {
    const int64_t number = ParseInt(it->path().stem().string()).value_or(0);
    if (number <= 0 || PathOf(number).filename() != it->path().filename()) continue;
    struct stat status{};
    if (access(it->path().c_str(), R_OK) != 0 || stat(it->path().c_str(), &status) != 0)
      return ErrnoError("read", it->path());
    const auto header = spool_file::ParseHeader(ReadRange(it->path(), 0, spool_file::kMaxHeaderBytes));
    if (absl::IsFailedPrecondition(header.status())) return Within(it->path().string(), header.status());
    // Without its header, the frames still count.
    files_[number] = {.session_id = header.ok() ? header->session_id : "?",
                      .size = static_cast<uint64_t>(status.st_size),
                      .start = header.ok() ? header->size : 0,
                      .acknowledged = header.ok() ? header->size : 0};
    bytes_ += status.st_size;
    next_number_ = std::max<uint64_t>(next_number_, number + 1);
  }
  if (error) return Error(Code::kUnavailable, "cannot list {}: {}", directory_.string(), error.message());
  return absl::OkStatus();
}

std::filesystem::path Spool::PathOf(uint64_t number) const { return directory_ / fmt::format("{:012}.spool", number); }

void Spool::Append(const OutgoingRecord& record) {
  const std::lock_guard lock(mutex_);
  current_session_ = record.key;
  if (lock_) {
    const bool written = ExtendNewest(record, /*in_memory=*/false) || BeginFile(record, /*in_memory=*/false);
    if (!written && !disk_failed_)
      LogWarning(MessageOf(ErrnoError("write to the spool", directory_)) + "; records wait in memory");
    disk_failed_ = !written;
    if (written && synced_) fdatasync(newest_.get());
    if (written) return;
  }
  if (!ExtendNewest(record, /*in_memory=*/true)) BeginFile(record, /*in_memory=*/true);
}

void Spool::MakeRoom(size_t bytes, bool in_memory) {
  while (!files_.empty() && bytes_ + bytes + spool_file::kMaxHeaderBytes > max_bytes_) Drop(files_.begin());
  while (in_memory && lock_ && memory_bytes_ != 0 && memory_bytes_ + bytes > kMaxMemoryBytes)
    Drop(std::ranges::find_if(files_, [](const auto& file) { return file.second.content.has_value(); }));
}

bool Spool::ExtendNewest(const OutgoingRecord& record, bool in_memory) {
  if (!frames_ || files_.rbegin()->second.content.has_value() != in_memory) return false;
  const auto end_it = [&] {
    frames_.reset();
    newest_ = Descriptor();
    return false;
  };
  if (files_.rbegin()->second.session_id != record.key) return end_it();
  const std::string frame = frames_->Make(record.bytes, UnixNow());
  const uint64_t most = std::min(in_memory ? kMaxMemoryBytes / 16 : kMaxFileBytes, max_bytes_ / 8);
  if (files_.rbegin()->second.size + frame.size() > most) return end_it();
  MakeRoom(frame.size(), in_memory);
  if (!frames_) return false;
  File& file = files_.rbegin()->second;
  if (in_memory) {
    *file.content += frame;
    memory_bytes_ += frame.size();
  } else if (!newest_.WriteAt(file.size, frame)) {
    return end_it();
  }
  file.size += frame.size();
  bytes_ += frame.size();
  return true;
}

bool Spool::BeginFile(const OutgoingRecord& record, bool in_memory) {
  spool_file::FrameMaker frames;
  std::string frame = frames.Make(record.bytes, UnixNow());
  MakeRoom(frame.size(), in_memory);
  File file{.session_id = record.key, .size = frame.size()};
  if (in_memory) {
    memory_bytes_ += frame.size();
    file.content = std::move(frame);
  } else {
    const std::filesystem::path path = PathOf(next_number_);
    const std::string header = spool_file::MakeHeader(record.key);
    Descriptor created(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!created || !created.WriteAt(0, header + frame)) {
      const int cause = errno;
      unlink(path.c_str());
      errno = cause;
      return false;
    }
    if (synced_) fsync(lock_.get());
    newest_ = std::move(created);
    file.start = file.acknowledged = header.size();
    file.size += header.size();
  }
  bytes_ += file.size;
  files_[next_number_++] = std::move(file);
  frames_ = std::move(frames);
  return true;
}

std::string Spool::ReadFrom(const Files::value_type& entry, uint64_t offset) const {
  const auto& [number, file] = entry;
  if (file.content) return file.content->substr(offset);
  std::string bytes = ReadRange(PathOf(number), offset, file.size - offset);
  bytes.resize(file.size - offset);  // What cannot be read counts as damaged.
  return bytes;
}

std::optional<Spool::Batch> Spool::Peek(Flow flow, size_t max_bytes) {
  std::unique_lock lock(mutex_);
  const auto file = std::ranges::min_element(
      files_, {}, [&](const auto& entry) { return std::pair(!IsIn(flow, entry.second), entry.second.postponements); });
  if (file == files_.end() || !IsIn(flow, file->second)) return std::nullopt;
  const std::string frames = ReadFrom(*file, file->second.start);
  const size_t done = file->second.acknowledged - file->second.start;
  Batch batch{.file = file->first, .end = file->second.size};
  lock.unlock();

  // A record's base may have been acknowledged.
  spool_file::FrameUnpacker unpacker;
  std::string_view rest = std::string_view(frames).substr(0, done);
  for (bool damaged = false; const auto frame = spool_file::TakeFrame(rest, damaged);) unpacker.Note(*frame);
  rest = std::string_view(frames).substr(done);
  Nanos time = UnixNow();
  for (size_t bytes = 0; !rest.empty() && bytes < max_bytes;) {
    bool damaged = false;
    const std::optional<spool_file::Frame> frame = spool_file::TakeFrame(rest, damaged);
    if (frame) {
      time = frame->unix_ns;
      unpacker.Note(*frame);
      std::string record = unpacker.Unpack(*frame);
      const absl::StatusOr<RecordView> view = ParseRecord(record);
      if (!view.ok()) Widen(batch.damage, 1, time, time);
      bytes += record.size();
      if (view.ok()) batch.records.push_back({PartitionKey(view->session), std::move(record)});
    }
    // How many records the bytes were is not known.
    if (damaged) Widen(batch.damage, 1, time, time);
  }
  batch.end -= rest.size();
  return batch;
}

void Spool::Acknowledge(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  const auto file = files_.find(batch.file);
  if (file == files_.end()) {
    // Dropped while on their way, so not lost after all.
    gap_.set_records(gap_.records() - std::min<uint64_t>(gap_.records(), batch.records.size()));
    return SaveGap();
  }
  NoteGap(batch.damage);
  file->second.acknowledged = batch.end;
  if (batch.end == file->second.size) Remove(file);
  if (files_.empty()) synced_ = false;
}

void Spool::Postpone(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  const auto refused = files_.find(batch.file);
  if (refused == files_.end()) return;
  for (auto& [number, file] : files_) file.postponements += file.session_id == refused->second.session_id ? 1 : 0;
}

void Spool::Drop(Files::iterator file) {
  const std::string waiting = ReadFrom(*file, file->second.acknowledged);
  std::string_view rest = waiting;
  pb::SpoolGap lost;
  bool damaged = false;
  while (const auto frame = spool_file::TakeFrame(rest, damaged)) Widen(lost, 1, frame->unix_ns, frame->unix_ns);
  if (gap_.records() == 0) LogWarning("the spool is full, and drops its oldest records");
  Remove(file);
  dropped_records_ += lost.records();
  NoteGap(lost);
}

void Spool::Remove(Files::iterator file) {
  if (std::next(file) == files_.end()) {
    newest_ = Descriptor();
    frames_.reset();
  }
  bytes_ -= file->second.size;
  if (file->second.content) {
    memory_bytes_ -= file->second.size;
  } else {
    unlink(PathOf(file->first).c_str());
  }
  files_.erase(file);
}

void Spool::KeepSynced() {
  const std::lock_guard lock(mutex_);
  if (!lock_ || std::exchange(synced_, true)) return;
  for (const auto& [number, file] : files_) {
    if (!file.content) fdatasync(Descriptor(open(PathOf(number).c_str(), O_RDONLY | O_CLOEXEC)).get());
  }
  fsync(lock_.get());
}

void Spool::NoteGap(const pb::SpoolGap& more) {
  if (more.records() == 0) return;
  Widen(gap_, more.records(), more.from_ns(), more.to_ns());
  SaveGap();
}

void Spool::SaveGap() const {
  if (!lock_) return;
  if (gap_.records() == 0) {
    unlink((directory_ / kGapFile).c_str());
  } else {
    // On a full disk, the gap is still reported unless the agent dies first.
    ReplaceFile(directory_ / kGapFile, gap_.SerializeAsString()).IgnoreError();
  }
}

pb::SpoolGap Spool::gap() const {
  const std::lock_guard lock(mutex_);
  return gap_;
}

void Spool::ClearGap(const pb::SpoolGap& reported) {
  const std::lock_guard lock(mutex_);
  gap_.set_records(gap_.records() - std::min(gap_.records(), reported.records()));
  gap_.set_from_ns(std::min(reported.to_ns(), gap_.to_ns()));
  SaveGap();
}

uint64_t Spool::waiting_bytes(Flow flow) const {
  const std::lock_guard lock(mutex_);
  uint64_t bytes = 0;
  for (const auto& [number, file] : files_) bytes += IsIn(flow, file) ? file.size - file.acknowledged : 0;
  return bytes;
}

Spool::Position Spool::end() const {
  const std::lock_guard lock(mutex_);
  return files_.empty() ? Position() : Position(files_.rbegin()->first, files_.rbegin()->second.size);
}

bool Spool::IsEmptyBefore(Position position) const {
  const std::lock_guard lock(mutex_);
  return files_.empty() || Position(files_.begin()->first, files_.begin()->second.acknowledged) >= position;
}

}  // namespace fleetprof
