// The only file that includes CLI11, which is slow to compile.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <cstdlib>

#include "app/flags/command_line.h"
#include "app/flags/config.h"
#include "app/flags/terminal.h"
#include "base/http/http_client.h"
#include "base/text.h"
#include "proto/version.h"

namespace fleetprof {
namespace {

CLI::Option* Declare(const Flag& flag, CLI::App& parser) {
  const std::string names = (flag.letter.empty() ? "" : "-" + flag.letter + ",") + "--" + flag.name;
  const std::string help = flag.help + (flag.fallback.empty() ? "" : " Default: " + flag.fallback);
  switch (flag.kind) {
    case Flag::Kind::kSwitch: return parser.add_flag(names)->description(help);
    case Flag::Kind::kValue: return parser.add_option(names)->description(help)->type_name(flag.value_name);
    case Flag::Kind::kRepeated:
      return parser.add_option(names)->description(help)->type_name(flag.value_name)->take_all();
    case Flag::Kind::kOperand: return parser.add_option(flag.name)->description(help)->required();
    case Flag::Kind::kOperands: break;
  }
  return parser.add_option(flag.name)->description(help)->required()->expected(1, -1)->allow_extra_args()->take_all();
}

struct Parser {
  CLI::App* app;
  std::vector<CLI::Option*> options;
  CLI::Option* config;
};

Parser Declare(const Command& command, bool is_only, CLI::App& root) {
  const size_t space = command.name.find(' ');
  CLI::App* app = is_only ? &root : root.add_subcommand(command.name.substr(0, space), command.help);
  if (space != std::string::npos)
    app = app->require_subcommand(1)->add_subcommand(command.name.substr(space + 1), command.help);
  Parser parser{.app = app};
  for (const Flag& flag : command.flags) parser.options.push_back(Declare(flag, *app));
  parser.config = Declare({"config", "FILE", "A TOML file with values for flags."}, *app);
  return parser;
}

absl::StatusOr<Exit> Run(const Command& command, const Parser& parser, const std::vector<Command>& all) {
  Arguments arguments;
  for (size_t i = 0; i < command.flags.size(); ++i) {
    const Flag& flag = command.flags[i];
    if (!flag.fallback.empty()) arguments.Set(flag.name, {flag.fallback}, Arguments::Origin::kDefault);
    if (parser.options[i]->count() != 0)
      arguments.Set(flag.name, parser.options[i]->results(), Arguments::Origin::kCommandLine);
  }
  const char* config =
      parser.config->count() != 0 ? parser.config->results().back().c_str() : std::getenv("FLEETPROF_CONFIG");
  if (config != nullptr && *config != '\0') FP_RETURN_IF_ERROR(ReadConfigFile(config, command, all, arguments));
  FP_RETURN_IF_ERROR(ReadEnvironment(command, arguments));
  return command.run(arguments);
}

// Arguments that no flag took may be secrets: the value of a misspelt -X, or a URL with a password.
std::string WithoutValues(std::string_view complaint) {
  std::string shown;
  while (!complaint.empty()) {
    const std::string word = ShownUrl(std::string(TakeUntil(complaint, ' ')));
    const size_t equals = word.find('=');
    shown += (equals == std::string::npos ? word : word.substr(0, equals) + "=...") + (complaint.empty() ? "" : " ");
  }
  return shown;
}

Exit Main(int argc, char** argv, const Program& program) {
  const std::vector<Command>& commands = program.commands;
  CLI::App root(program.help, program.name);
  root.set_version_flag("--version", program.name + " " + kVersion);
  root.footer("Every flag can also come from --config FILE, or from a variable such as FLEETPROF_URL.");
  std::vector<Parser> parsers;
  parsers.reserve(commands.size());
  for (const Command& command : commands) parsers.push_back(Declare(command, commands.size() == 1, root));
  if (commands.size() != 1) root.require_subcommand(0, 1);
  try {
    root.parse(argc, argv);
  } catch (const CLI::ExtrasError& error) {
    root.exit(CLI::ParseError(Printable(WithoutValues(error.what())), CLI::ExitCodes::ExtrasError));
    return Exit::kUsage;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return root.exit(error) == 0 ? Exit::kSuccess : Exit::kUsage;
    root.exit(CLI::ParseError(Printable(error.what()), error.get_exit_code()));
    return Exit::kUsage;
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!parsers[i].app->parsed()) continue;
    const absl::StatusOr<Exit> result = Run(commands[i], parsers[i], commands);
    if (result.ok()) return *result;
    PrintError(result.status());
    return IsUsageError(result.status()) ? Exit::kUsage : Exit::kFailure;
  }
  std::fputs(root.help().c_str(), stderr);
  return Exit::kUsage;
}

}  // namespace

int RunProgram(int argc, char** argv, Program (*describe)()) {
  try {
    return static_cast<int>(Main(argc, argv, describe()));
  } catch (const std::exception& error) {
    PrintError(absl::InternalError(error.what()));
    return static_cast<int>(Exit::kFailure);
  }
}

}  // namespace fleetprof
