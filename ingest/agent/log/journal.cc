#include "ingest/agent/log/journal.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <systemd/sd-journal.h>

#include <cstring>
#include <system_error>

#include "base/text.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kJournalBytesPerPoll = size_t{4} << 20;
constexpr Nanos kJournalTimePerPoll = 500 * kMillisecond;
constexpr size_t kMaxJournalFieldBytes = size_t{1} << 20;
constexpr size_t kMaxJournalTagBytes = 256;

absl::Status JournalStatus(int result, std::string_view action) {
  if (result >= 0) return absl::OkStatus();
  return Error(Code::kUnavailable, "cannot {}: {}", action, std::generic_category().message(-result));
}

// From syslog's priority.
uint32_t LevelLetter(std::string_view priority) {
  constexpr std::string_view kLetters = "FFFEWIID";
  const int64_t number = ParseInt(priority).value_or(-1);
  return number >= 0 && number < std::ssize(kLetters) ? kLetters[number] : 0;
}

}  // namespace

// It is never unloaded.
struct Journal::Library {
  void* Find(const char* name) {
    void* const function = handle != nullptr ? dlsym(handle, name) : nullptr;
    is_whole = is_whole && function != nullptr;
    return function;
  }

  void* handle = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
  bool is_whole = true;
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define FP_JOURNAL_CALL(name) \
  decltype(&sd_journal_##name) name = reinterpret_cast<decltype(name)>(Find("sd_journal_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  FP_JOURNAL_CALL(open);
  FP_JOURNAL_CALL(open_directory);
  FP_JOURNAL_CALL(close);
  FP_JOURNAL_CALL(get_fd);
  FP_JOURNAL_CALL(process);
  FP_JOURNAL_CALL(seek_head);
  FP_JOURNAL_CALL(seek_tail);
  FP_JOURNAL_CALL(seek_cursor);
  FP_JOURNAL_CALL(test_cursor);
  FP_JOURNAL_CALL(get_cursor);
  FP_JOURNAL_CALL(next);
  FP_JOURNAL_CALL(previous);
  FP_JOURNAL_CALL(get_data);
  FP_JOURNAL_CALL(get_realtime_usec);
  FP_JOURNAL_CALL(set_data_threshold);
#undef FP_JOURNAL_CALL
};

absl::StatusOr<std::unique_ptr<Journal>> Journal::Open(Options options) {
  static const Library library;
  if (!library.is_whole) return absl::NotFoundError("the journal needs libsystemd.so.0, which cannot be loaded");
  std::unique_ptr<Journal> journal(new Journal(library, std::move(options.units)));
  sd_journal*& handle = journal->journal_;
  const std::string place = options.directory.empty() ? options.root : options.directory;
  const int opened = place.empty() ? library.open(&handle, SD_JOURNAL_LOCAL_ONLY)
                                   : library.open_directory(&handle, place.c_str(),
                                                            options.directory.empty() ? SD_JOURNAL_OS_ROOT : 0);
  FP_RETURN_IF_ERROR(JournalStatus(opened, "open the journal " + place));
  // From now on it notices new and rotated files.
  FP_RETURN_IF_ERROR(JournalStatus(library.get_fd(handle), "watch the journal"));
  library.set_data_threshold(handle, kMaxJournalFieldBytes);
  FP_RETURN_IF_ERROR(JournalStatus(library.seek_tail(handle), "seek in the journal"));
  if (library.previous(handle) > 0) {
    journal->NoteCursor();
  } else if (options.directory.empty()) {
    return absl::NotFoundError("no journal can be read; it needs journald, and root or the group systemd-journal");
  }
  FP_RETURN_IF_ERROR(journal->Seek(options.cursor));
  return journal;
}

Journal::~Journal() { library_.close(journal_); }

absl::Status Journal::Seek(const std::optional<std::string>& cursor) {
  cursor_ = cursor.value_or(cursor_);
  may_repeat_ = !cursor_.empty();
  return JournalStatus(may_repeat_ ? library_.seek_cursor(journal_, cursor_.c_str()) : library_.seek_head(journal_),
                       "seek in the journal");
}

void Journal::NoteCursor() {
  char* text = nullptr;
  if (library_.get_cursor(journal_, &text) >= 0) cursor_ = text;
  std::free(text);
}

absl::Status Journal::Poll(LineBatch& batch, size_t enough) {
  FP_RETURN_IF_ERROR(JournalStatus(library_.process(journal_), "watch the journal"));
  const Nanos deadline = SteadyNow() + kJournalTimePerPoll;
  for (size_t bytes = 0; bytes < kJournalBytesPerPoll && batch.size() < enough && SteadyNow() < deadline;) {
    const int moved = library_.next(journal_);
    if (moved <= 0) return JournalStatus(moved, "read the journal");
    if (std::exchange(may_repeat_, false) && library_.test_cursor(journal_, cursor_.c_str()) > 0) continue;
    bytes += AddEntry(batch);
    NoteCursor();
  }
  return absl::OkStatus();
}

std::string Journal::Field(const char* name) const {
  const void* data = nullptr;
  size_t size = 0;
  if (library_.get_data(journal_, name, &data, &size) < 0) return {};
  const std::string_view field(static_cast<const char*>(data), size);
  return std::string(field.substr(std::min(std::strlen(name) + 1, size), kMaxJournalFieldBytes));
}

size_t Journal::AddEntry(LineBatch& batch) const {
  const std::string unit = Field("_SYSTEMD_UNIT");
  const auto matches = [&](const std::string& pattern) { return fnmatch(pattern.c_str(), unit.c_str(), 0) == 0; };
  if (!units_.empty() && std::ranges::none_of(units_, matches)) return 0;
  pb::LogData::Line* const line = batch.Add();
  if (line == nullptr) return 0;
  uint64_t microseconds = 0;
  line->set_unix_ns(library_.get_realtime_usec(journal_, &microseconds) < 0
                        ? UnixNow()
                        : WrappingMul(static_cast<int64_t>(microseconds), 1000));
  line->set_pid(static_cast<uint32_t>(ParseInt(Field("_PID")).value_or(0)));
  line->set_tid(static_cast<uint32_t>(ParseInt(Field("TID")).value_or(0)));
  line->set_level(LevelLetter(Field("PRIORITY")));
  std::string tag = Field("SYSLOG_IDENTIFIER");
  if (tag.empty()) tag = unit.empty() ? Field("_COMM") : unit;
  line->set_tag(tag.substr(0, kMaxJournalTagBytes));
  line->set_text(Field("MESSAGE"));
  return line->ByteSizeLong();
}

}  // namespace fleetprof::agent
