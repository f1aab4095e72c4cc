#include "app/flags/terminal.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"

namespace fleetprof {
namespace {

constexpr char kClearLine[] = "\r\033[K";

void Say(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

absl::Status PrintResult(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return absl::OkStatus();
  return ErrnoError("write to", "standard output");
}

void PrintWarning(std::string_view message) { Say("warning: " + Printable(message) + '\n'); }
void PrintError(const absl::Status& failure) { Say("error: " + Printable(MessageOf(failure)) + '\n'); }

bool IsAtTerminal() { return isatty(STDIN_FILENO) == 1 && isatty(STDERR_FILENO) == 1; }

bool Confirm(std::string_view question) {
  Say(Printable(question) + " [y/N] ");
  std::array<char, 16> line{};
  const std::string_view answer = Trim(std::fgets(line.data(), line.size(), stdin) == nullptr ? "" : line.data());
  return answer == "y" || answer == "Y" || answer == "yes";
}

ProgressLine::ProgressLine(std::string_view what, uint64_t total)
    : what_(Printable(what)), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (drawn_ != start_) Say(kClearLine);
}

void ProgressLine::Update(uint64_t bytes) {
  if (!on_terminal_ || SteadyNow() - drawn_ < 200 * kMillisecond) return;
  drawn_ = SteadyNow();
  const auto rate = static_cast<uint64_t>(static_cast<double>(bytes) * kSecond / static_cast<double>(drawn_ - start_));
  const std::string share = total_ == 0 ? "" : fmt::format(" of {} ({}%)", FormatBytes(total_), bytes * 100 / total_);
  Say(fmt::format("{}{}: {}{}, {}/s", kClearLine, what_, FormatBytes(bytes), share, FormatBytes(rate)));
}

}  // namespace fleetprof
