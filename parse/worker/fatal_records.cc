#include "parse/worker/fatal_records.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr int64_t kFatalStrikes = 2;
constexpr size_t kMaxRemembered = 1000;
constexpr auto kLookInterval = std::chrono::milliseconds(20);
// A record is a suspect once the process has grown by this much while it was decoded, or after 10 s.
constexpr int64_t kSuspectGrowthBytes = int64_t{32} << 20;
constexpr int kSuspectLooks = 500;
constexpr std::array kCrashSignals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

// The file is a list of these: those of earlier processes, one for a crash, and then the suspects.
struct Strike {
  int64_t partition = 0;
  int64_t offset = 0;
  int64_t receipt_ns = 0;
  int64_t count = 0;
};

std::string BytesOf(const RecordPlace& place, int64_t count) {
  const Strike strike{place.partition, place.offset, place.receipt_ns, count};
  return {reinterpret_cast<const char*>(&strike), sizeof(strike)};
}

std::map<RecordPlace, int64_t> ReadStrikes(const std::string& bytes) {
  std::map<RecordPlace, int64_t> strikes;
  for (size_t at = 0; at + sizeof(Strike) <= bytes.size(); at += sizeof(Strike)) {
    Strike strike;
    std::memcpy(&strike, &bytes[at], sizeof(strike));
    if (strike.count <= 0) continue;
    int64_t& count = strikes[{static_cast<Partition>(strike.partition), strike.offset, strike.receipt_ns}];
    count = std::min(count + std::min(strike.count, kFatalStrikes), kFatalStrikes);
  }
  while (strikes.size() > kMaxRemembered)
    strikes.erase(std::ranges::min_element(strikes, {}, [](const auto& each) { return each.first.receipt_ns; }));
  return strikes;
}

int64_t ResidentBytes() {
  const std::string pages = ReadFile("/proc/self/statm").value_or("");
  std::string_view rest = pages;
  TakeUntil(rest, ' ');
  return ParseInt(TakeUntil(rest, ' ')).value_or(0) * sysconf(_SC_PAGESIZE);
}

std::atomic<FatalRecords*> fatal_records = nullptr;
thread_local const FatalRecords::Decoding* own_decoding = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

}  // namespace

FatalRecords::FatalRecords(const std::filesystem::path& file) : strikes_(ReadStrikes(ReadFile(file).value_or(""))) {
  std::string bytes;
  for (const auto& [place, count] : strikes_) bytes += BytesOf(place, count);
  // With room for a crash, which a full disk would not give.
  bytes += BytesOf({}, 0);
  file_ = Descriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file_ || !file_.WriteAt(0, bytes)) {
    LogWarning(MessageOf(ErrnoError("write", file)) + "; a record that kills this process will not be set aside");
    return;
  }
  WriteSuspects();
  FP_CHECK(fatal_records.exchange(this) == nullptr);
  struct sigaction action{};
  action.sa_sigaction = &OnCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kCrashSignals) sigaction(signal, &action, &earlier_actions[signal]);
  watcher_ = std::jthread([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kLookInterval)) Look();
  });
}

FatalRecords::~FatalRecords() {
  if (fatal_records != this) return;
  for (const int signal : kCrashSignals) sigaction(signal, &earlier_actions[signal], nullptr);
  fatal_records = nullptr;
}

bool FatalRecords::Has(const RecordPlace& place) const {
  const auto found = strikes_.find(place);
  return found != strikes_.end() && found->second >= kFatalStrikes;
}

void FatalRecords::OnCrash(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_own_doing = info->si_code > 0 || info->si_pid == getpid();
  if (const Decoding* decoding = own_decoding; decoding != nullptr && is_own_doing) {
    const Strike strike{decoding->place_.partition, decoding->place_.offset, decoding->place_.receipt_ns,
                        kFatalStrikes};
    const FatalRecords& self = *decoding->owner_;
    self.file_.WriteAt(self.strikes_.size() * sizeof(strike), {reinterpret_cast<const char*>(&strike), sizeof(strike)});
  }
  sigaction(signal, &earlier_actions[signal], nullptr);
  // A fault comes again by itself.
  if (info->si_code <= 0) raise(signal);
}

void FatalRecords::Look() {
  if (const std::lock_guard lock(mutex_); under_way_.empty()) return;
  const int64_t resident = ResidentBytes();
  const std::lock_guard lock(mutex_);
  bool has_news = false;
  for (Decoding* decoding : under_way_) {
    if (decoding->looks_++ == 0) decoding->first_resident_bytes_ = resident;
    if (resident - decoding->first_resident_bytes_ > kSuspectGrowthBytes || decoding->looks_ > kSuspectLooks)
      has_news |= !std::exchange(decoding->is_suspect_, true);
  }
  if (has_news) WriteSuspects();
}

void FatalRecords::WriteSuspects() const {
  std::string bytes;
  for (const Decoding* decoding : under_way_) bytes += decoding->is_suspect_ ? BytesOf(decoding->place_, 1) : "";
  const size_t start = (strikes_.size() + 1) * sizeof(Strike);
  if (!file_.WriteAt(start, bytes) || ftruncate(file_.get(), static_cast<off_t>(start + bytes.size())) != 0)
    LogWarning("cannot note which records are being decoded");
}

FatalRecords::Decoding::Decoding(const RecordPlace& place)
    : owner_(place.partition == kNoPartition ? nullptr : fatal_records.load()), place_(place) {
  if (owner_ == nullptr) return;
  const std::lock_guard lock(owner_->mutex_);
  owner_->under_way_.push_back(this);
  own_decoding = this;
}

FatalRecords::Decoding::~Decoding() {
  if (owner_ == nullptr) return;
  own_decoding = nullptr;
  const std::lock_guard lock(owner_->mutex_);
  std::erase(owner_->under_way_, this);
  if (is_suspect_) owner_->WriteSuspects();
}

}  // namespace fleetprof
