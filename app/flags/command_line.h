#pragma once

#include "app/flags/command.h"

namespace fleetprof {

struct Program {
  std::string name;
  std::string help;
  // A single one is run without being named.
  std::vector<Command> commands;
};

// Gathers the chosen command's flags, runs it, prints its failure, and returns the exit code.
int RunProgram(int argc, char** argv, Program (*describe)());

}  // namespace fleetprof
