#pragma once

#include "app/flags/command.h"

namespace fleetprof {

// One file each.
Command ServeCommand();
Command WorkerCommand();
Command QueryCommand();
Command TopicsCreateCommand();
Command ImportCommand();
Command PublishCommand();
Command SqlCommand();
Command TopCommand();
Command CountersCommand();
Command CompareCommand();
Command ProfileCommand();
Command ExportCommand();
Command SessionsCommand();
Command TablesCommand();
Command StatusCommand();
Command DrainCommand();
Command AcknowledgeCommand();
Command ReplayCommand();
Command DeleteCommand();
Command BackupCommand();
Command RestoreCommand();
Command CheckCommand();

}  // namespace fleetprof
