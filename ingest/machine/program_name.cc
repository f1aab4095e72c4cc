#include "ingest/machine/program_name.h"

#include <algorithm>
#include <array>

#include "ingest/machine/kernel_files.h"

namespace fleetprof {
namespace {

struct Interpreter {
  // Lists have spaces between their words. Names may be followed by a version.
  std::string_view names;
  // Short options, which may be joined: those without a value, with one, and before a module.
  std::string_view plain_letters;
  std::string_view value_letters;
  char module_letter = 0;
  // Whole arguments: those without a value, where * ends a prefix, and those whose value follows.
  std::string_view plain_words;
  std::string_view value_words;
};

constexpr auto kInterpreters = std::to_array<Interpreter>({
    {"python pypy", "bBdEiIOPqRsStuvx", "WX", 'm', "", "--check-hash-based-pycs"},
    {"sh bash dash ash zsh ksh", "aeEfhlmnuvx", "oO", 0, "--login --noprofile --norc --posix", "--rcfile"},
    {"node nodejs", "", "r", 0,
     "--max-*=* --inspect --inspect*=* --no-* --enable-* --experimental-*=* --expose-gc --env-file=* --import=* "
     "--require=*",
     "--require --import --loader --env-file"},
    {"ruby", "dvw", "CEIr", 0, "--yjit --jit --disable-gems", ""},
    {"perl", "tTwWX", "IM", 0, "", ""},
    {"php", "nq", "cd", 'f', "", ""},
    {"julia", "q", "tp", 0, "--project* --threads=*", "--threads"},
    {"java", "", "", 0,
     "-D* -X* -jar -m --module -server -ea* -da* -verbose* -javaagent:* -agentlib:* -agentpath:* --add-*=* "
     "--enable-preview",
     "-cp -classpath --class-path -p --module-path --add-opens --add-exports --add-modules"},
});

template <typename Test>
bool AnyWord(std::string_view list, Test test) {
  while (!list.empty()) {
    if (test(TakeWord(list))) return true;
  }
  return false;
}

bool Matches(std::string_view pattern, std::string_view argument) {
  if (pattern.find('*') == std::string_view::npos) return pattern == argument;
  const bool needs_value = pattern.ends_with("*=*");
  return argument.starts_with(TakeUntil(pattern, '*')) &&
         (!needs_value || argument.find('=') != std::string_view::npos);
}

std::string_view FileName(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  return path.substr(path.rfind('/') + 1);
}

const Interpreter* FindInterpreter(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
  const auto* found = std::ranges::find_if(kInterpreters, [&](const Interpreter& each) {
    return AnyWord(each.names, [&](std::string_view own) { return own == name; });
  });
  return found == kInterpreters.end() ? nullptr : found;
}

}  // namespace

std::string_view ProgramOf(std::string_view command_line) {
  const auto take = [&] { return TakeUntil(command_line, '\0'); };
  const Interpreter* interpreter = FindInterpreter(FileName(take()));
  while (interpreter != nullptr && !command_line.empty()) {
    const std::string_view argument = take();
    const auto is_argument = [&](std::string_view pattern) { return Matches(pattern, argument); };
    if (argument == "--") return FileName(take());
    if (argument.starts_with('+') || argument.starts_with('@')) break;
    if (!argument.starts_with('-')) return FileName(argument);
    if (AnyWord(interpreter->plain_words, is_argument)) continue;
    if (AnyWord(interpreter->value_words, is_argument)) {
      take();
      continue;
    }
    const size_t letter = argument.find_first_not_of(interpreter->plain_letters, 1);
    if (argument.size() == 1) break;
    if (letter == std::string_view::npos) continue;
    const std::string_view value = letter + 1 < argument.size() ? argument.substr(letter + 1) : take();
    if (argument[letter] == interpreter->module_letter) return FileName(value);
    if (interpreter->value_letters.find(argument[letter]) == std::string_view::npos) break;
  }
  return "";
}

}  // namespace fleetprof
