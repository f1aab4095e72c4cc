#include "app/cli/commands.h"
#include "app/flags/command_line.h"

int main(int argc, char** argv) {
  return fleetprof::RunProgram(argc, argv, [] {
    return fleetprof::Program{
        "fleetprof",
        "A streaming profiler for fleets of devices.",
        {fleetprof::ServeCommand(),        fleetprof::WorkerCommand(),      fleetprof::QueryCommand(),
         fleetprof::TopicsCreateCommand(), fleetprof::ImportCommand(),      fleetprof::PublishCommand(),
         fleetprof::TopCommand(),          fleetprof::CountersCommand(),    fleetprof::CompareCommand(),
         fleetprof::ProfileCommand(),      fleetprof::SqlCommand(),         fleetprof::ExportCommand(),
         fleetprof::SessionsCommand(),     fleetprof::TablesCommand(),      fleetprof::StatusCommand(),
         fleetprof::DrainCommand(),        fleetprof::AcknowledgeCommand(), fleetprof::ReplayCommand(),
         fleetprof::DeleteCommand(),       fleetprof::BackupCommand(),      fleetprof::RestoreCommand(),
         fleetprof::CheckCommand()}};
  });
}
