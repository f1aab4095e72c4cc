#include "ingest/machine/process_identity.h"

#include <fnmatch.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "ingest/machine/program_name.h"

namespace fleetprof {
namespace {

constexpr size_t kLongestComm = 15;

bool IsMadeOf(std::string_view text, size_t size, std::string_view alphabet) {
  return text.size() == size && text.find_first_not_of(alphabet) == std::string_view::npos;
}

// The kernel keeps a long name's start; OpenHarmony and Android keep an app's end.
bool IsCutFrom(std::string_view comm, std::string_view name) {
  return name == comm || (comm.size() == kLongestComm && (name.starts_with(comm) || name.ends_with(comm)));
}

std::string FullName(const ProcessStat& stat, std::string_view command) {
  if (stat.comm.size() != kLongestComm) return stat.comm;
  std::string_view program = TakeUntil(command, '\0');
  program = TakeUntil(program, ' ');
  program = program.substr(program.rfind('/') + 1).substr(0, 255);
  return IsCutFrom(stat.comm, program) ? std::string(program) : stat.comm;
}

}  // namespace

Nanos TickLength() {
  static const Nanos length = kSecond / sysconf(_SC_CLK_TCK);
  return length;
}

std::optional<ProcessStat> ProcessStat::Parse(std::string_view text) {
  // The name may hold any bytes, parentheses too; nothing after it does.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  ProcessStat stat{.comm = std::string(text.substr(open + 1, close - open - 1))};
  text.remove_prefix(close + 1);
  // Numbered as in proc(5).
  std::array<std::string_view, 25> words;
  for (size_t i = 3; i < words.size(); ++i) words[i] = TakeWord(text);
  if (text.empty()) return std::nullopt;
  const auto field = [&](size_t number) { return ParseInt(words[number]).value_or(0); };
  constexpr int64_t kKernelThreadFlag = 0x200000;
  stat.parent = static_cast<int32_t>(field(4));
  stat.is_kernel_thread = (field(9) & kKernelThreadFlag) != 0;
  stat.cpu_ticks = WrappingAdd(field(14), field(15));
  stat.threads = static_cast<int32_t>(field(20));
  stat.start_ticks = field(22);
  // A main thread that has ended shows as a zombie while the others go on.
  stat.has_exited = (words[3] == "Z" || words[3] == "X") && stat.threads <= 1;
  for (const size_t number : {10, 12, 14, 15, 23, 24})
    stat.activity = (stat.activity * 0x9E3779B97F4A7C15) + static_cast<uint64_t>(field(number));
  return stat;
}

ContainerIds ContainerIds::Parse(std::string_view cgroups) {
  constexpr std::string_view kHex = "0123456789abcdef";
  ContainerIds ids;
  while (!cgroups.empty()) {
    std::string_view path = TakeUntil(cgroups, '\n');
    while (!path.empty()) {
      std::string_view group = TakeUntil(path, '/');
      if (group.starts_with("lxc.payload.")) ids.container = group.substr(12);
      if (group.ends_with(".service") || group.ends_with(".scope")) ids.unit = group;
      if (group.ends_with(".scope") || group.ends_with(".slice")) group.remove_suffix(6);
      const std::string_view last = group.substr(group.find_last_of("-:") + 1);
      if (IsMadeOf(last, 64, kHex) && group.find("conmon") == std::string_view::npos) ids.container = last;
      const size_t pod = group.starts_with("pod") || group.find("kubepods") != std::string_view::npos
                             ? group.rfind("pod")
                             : std::string_view::npos;
      const std::string_view uid = pod == std::string_view::npos ? "" : group.substr(pod + 3, 36);
      // systemd spells the dashes as underscores. A static pod has a hash in place of a UUID.
      if (IsMadeOf(uid, 36, "0123456789abcdef-_") || IsMadeOf(uid, 32, kHex)) ids.pod = uid;
    }
  }
  std::ranges::replace(ids.pod, '_', '-');
  if (!ids.container.empty()) ids.unit.clear();
  return ids;
}

bool ProcessIdentifier::Update(int32_t pid, const ProcessStat& stat, bool is_thorough,
                               pb::ProcessList::Process& identity) {
  const auto start_ns = static_cast<uint64_t>(WrappingMul(stat.start_ticks, TickLength()));
  const bool is_new = identity.pid() != pid || identity.start_ns() != start_ns;
  bool changed = is_new || !IsCutFrom(stat.comm, identity.name());
  if (!changed && !is_thorough) return false;
  if (is_new) identity.Clear();
  identity.set_pid(pid);
  identity.set_start_ns(start_ns);
  if (stat.is_kernel_thread) {
    identity.set_name(stat.comm);
    return changed;
  }
  const auto read = [&](const char* file) { return reader_.ReadPiece(fmt::format("{}/proc/{}/{}", root_, pid, file)); };
  const auto set = [&](std::string* field, std::string_view value) {
    changed |= *field != value;
    *field = value;
  };
  // Only these two parts of it are used, since arguments may hold secrets.
  const std::string_view command = read("cmdline").value_or("");
  if (changed) identity.set_name(FullName(stat, command));
  // A process that rewrites its command line, or is ending, goes on as the program that it was.
  if (const std::string_view program = ProgramOf(command); changed || !program.empty())
    set(identity.mutable_program(), program.substr(0, 255));
  if (const std::optional<std::string_view> cgroups = read("cgroup")) {
    const ContainerIds ids = ContainerIds::Parse(*cgroups);
    set(identity.mutable_container(), ids.container);
    set(identity.mutable_pod(), ids.pod);
    set(identity.mutable_unit(), ids.unit);
  }
  // Others cannot change it without running another program.
  if (!changed && identity.user() != UserOf(0)) return false;
  ForEachKey(read("status").value_or(""), ':', [&](std::string_view key, std::string_view rest) {
    if (key == "Uid") set(identity.mutable_user(), UserOf(TakeNumber(rest).value_or(-1)));
  });
  return changed;
}

const std::string& ProcessIdentifier::UserOf(int64_t uid) {
  if (users_.size() > 10'000) users_.clear();
  const auto [known, is_new] = users_.try_emplace(uid, std::to_string(uid));
  if (!is_new) return known->second;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  if (root_.empty()) {
    getpwuid_r(static_cast<uid_t>(uid), &entry, text.data(), text.size(), &found);
  } else if (FILE* file = std::fopen((root_ + "/etc/passwd").c_str(), "re")) {
    // A container's own users are not the machine's.
    while (fgetpwent_r(file, &entry, text.data(), text.size(), &found) == 0 && entry.pw_uid != uid) continue;
    std::fclose(file);
  }
  if (found != nullptr) known->second = entry.pw_name;
  return known->second;
}

ProcessFilter::ProcessFilter(const std::vector<std::string>& pids, std::vector<std::string> names)
    : names_(std::move(names)) {
  for (const std::string& pid : pids) pids_.push_back(static_cast<int32_t>(ParseInt(pid).value_or(0)));
}

bool ProcessFilter::Accepts(int32_t pid, const std::string& name) const {
  return (pids_.empty() && names_.empty()) || std::ranges::find(pids_, pid) != pids_.end() ||
         std::ranges::any_of(names_,
                             [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
}

}  // namespace fleetprof
