#include "ingest/agent/sched/trace_instance.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

constexpr std::string_view kInstancePrefix = "fleetprof-";
// Its input ends when the agent does. The kernel may need a moment more to close the agent's files.
constexpr std::string_view kRemoverScript = R"(exec 2>/dev/null; read -r _; rmdir "$0" || { sleep 1; rmdir "$0"; })";

Descriptor LockInstance(const std::string& path) {
  Descriptor directory(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW));
  return directory && flock(directory.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(directory) : Descriptor();
}

void RemoveInstance(const std::string& path) {
  std::error_code ignored;
  // A plain directory that stands in for tracefs does not drop the files by itself.
  if (rmdir(path.c_str()) != 0 && errno == ENOTEMPTY) std::filesystem::remove_all(path, ignored);
}

}  // namespace

absl::StatusOr<std::unique_ptr<TraceInstance>> TraceInstance::Create(const std::string& tracefs,
                                                                     const std::vector<std::string>& events,
                                                                     int64_t buffer_kb) {
  const std::string instances = tracefs + "/instances/";
  for (const std::string& name : ListDirectory(instances)) {
    if (!name.starts_with(kInstancePrefix)) continue;
    if (const Descriptor orphan = LockInstance(instances + name)) RemoveInstance(instances + name);
  }
  const std::string path = fmt::format("{}{}{}", instances, kInstancePrefix, RandomHex(8));
  if (mkdir(path.c_str(), 0700) != 0) {
    if (errno == ENOENT) return Error(Code::kNotFound, "tracefs is not mounted; mount -t tracefs nodev {}", tracefs);
    if (WasDenied() || errno == EROFS)
      return Error(Code::kNotFound, "it may not write to {}; run as root, with tracefs mounted read-write", instances);
    return absl::UnavailableError(MessageOf(ErrnoError("create", path)));
  }
  std::unique_ptr<TraceInstance> instance(new TraceInstance(path));
  instance->lock_ = LockInstance(path);
  // An image without a shell does without.
  auto remover = ChildProcess::Spawn({"/bin/sh", "-c", std::string(kRemoverScript), path}, ChildProcess::Pipe::kInput);
  if (remover.ok()) instance->remover_ = *std::move(remover);
  FP_RETURN_IF_ERROR(instance->Configure(events, buffer_kb));
  return instance;
}

TraceInstance::~TraceInstance() {
  // The kernel keeps an instance while any of its files is open.
  trace_ = Descriptor();
  free_on_close_ = Descriptor();
  RemoveInstance(path_);
}

absl::Status TraceInstance::Configure(const std::vector<std::string>& events, int64_t buffer_kb) {
  FP_RETURN_IF_ERROR(Set("tracing_on", "0"));
  // An instance inherits the options of whoever traces at the top, and these would change the lines.
  for (const char* option : {"nooverwrite", "disable_on_free", "context-info", "nolatency-format", "noraw", "nohex",
                             "nobin", "nostacktrace"}) {
    FP_RETURN_IF_ERROR(Set("trace_options", option, /*append=*/true));
  }
  // Older kernels lack these.
  for (const char* option : {"record-tgid", "nofields", "nouserstacktrace"})
    Set("trace_options", option, /*append=*/true).IgnoreError();
  free_on_close_ = Descriptor(open((path_ + "/free_buffer").c_str(), O_WRONLY | O_CLOEXEC));
  FP_RETURN_IF_ERROR(Set("trace_clock", "boot"));
  FP_RETURN_IF_ERROR(Set("buffer_size_kb", std::to_string(buffer_kb)));
  for (std::string event : events) {
    std::ranges::replace(event, '/', ':');
    if (!Set("set_event", event, /*append=*/true).ok())
      return Error(Code::kInvalidArgument, "the kernel has no event {}; see available_events in tracefs", event);
  }
  return Set("trace", "");
}

absl::Status TraceInstance::Set(std::string_view file, std::string_view value, bool append) const {
  const std::string path = fmt::format("{}/{}", path_, file);
  const std::string line = fmt::format("{}\n", value);
  const Descriptor control(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | (append ? O_APPEND : O_TRUNC), 0600));
  if (control && write(control.get(), line.data(), line.size()) > 0) return absl::OkStatus();
  return ErrnoError(fmt::format("write '{}' to", value), path);
}

absl::Status TraceInstance::Stop() {
  FP_RETURN_IF_ERROR(Set("tracing_on", "0"));
  trace_ = Descriptor(open((path_ + "/trace").c_str(), O_RDONLY | O_CLOEXEC));
  return trace_ ? absl::OkStatus() : ErrnoError("open", path_ + "/trace");
}

absl::StatusOr<bool> TraceInstance::Read(size_t bytes, std::string& lines) {
  std::string text = std::exchange(partial_line_, {});
  std::array<char, 16384> piece{};
  for (const size_t enough = text.size() + bytes; !has_read_all_ && text.size() < enough;) {
    const ssize_t size = read(trace_.get(), piece.data(), piece.size());
    if (size < 0) return ErrnoError("read", path_ + "/trace");
    text.append(piece.data(), size);
    has_read_all_ = size == 0;
  }
  const size_t whole = has_read_all_ ? text.size() : text.rfind('\n') + 1;
  partial_line_ = text.substr(whole);
  for (std::string_view rest = std::string_view(text).substr(0, whole); !rest.empty();) {
    const std::string_view line = TakeUntil(rest, '\n');
    // The header counts some of the losses that CountLost does.
    if (line.empty() || line.starts_with('#')) continue;
    lines.append(line).push_back('\n');
    ++events_read_;
  }
  return !has_read_all_;
}

uint64_t TraceInstance::CountLost() const {
  uint64_t lost = 0;
  uint64_t held = 0;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (key == "entries") held += ParseInt(value).value_or(0);
    if (key == "overrun" || key == "commit overrun" || key == "dropped events") lost += ParseInt(value).value_or(0);
  };
  for (const std::string& cpu : ListDirectory(path_ + "/per_cpu"))
    ForEachKey(ReadText(fmt::format("{}/per_cpu/{}/stats", path_, cpu)).value_or(""), ':', add);
  return lost + (has_read_all_ ? 0 : held - std::min(held, events_read_));
}

}  // namespace fleetprof::agent
