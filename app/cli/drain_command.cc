#include "app/cli/api_client.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {
namespace {

absl::StatusOr<Exit> Drain(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::ConnectToCluster(arguments));
  pb::DrainRequest request;
  request.set_worker(ValidUtf8(arguments.Text("WORKER")));
  request.set_forget(arguments.Switch("forget"));
  uint64_t parts = 0;
  uint64_t bytes = 0;
  for (ProgressLine progress("draining " + request.worker(), 0);;) {
    pb::DrainReply reply;
    FP_RETURN_IF_ERROR(client.CallInternal("cluster/drain", request, reply));
    if (reply.had_imports()) PrintWarning("it held imported sessions, which no log has; answers no longer name them");
    parts += reply.parts();
    progress.Update(bytes += reply.stored_bytes());
    if (!reply.has_cursor()) break;
    *request.mutable_cursor() = reply.cursor();
  }
  FP_RETURN_IF_ERROR(PrintResult(
      request.forget() ? fmt::format("forgot {}; fleetprof replay --all rebuilds what only it held\n", request.worker())
                       : fmt::format("drained {}: moved {}, {}; it can be stopped\n", request.worker(),
                                     Counted(parts, "part"), FormatBytes(bytes))));
  return Exit::kSuccess;
}

}  // namespace

Command DrainCommand() {
  return {"drain",
          "Move a worker's partitions and sessions to the other workers of its replica, so that it can be stopped.",
          Join({{{"WORKER", "", "Its id or URL, as `status` shows them.", "", Flag::Kind::kOperand},
                 {"forget", "", "Only take a worker that is gone for good off the list.", "", Flag::Kind::kSwitch}},
                ApiClient::ClusterFlags()}),
          Drain};
}

}  // namespace fleetprof
