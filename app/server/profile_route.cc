#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "base/text.h"
#include "proto/matchers.h"
#include "query/export/stack_formats.h"
#include "query/stacks/stack_reader.h"

namespace fleetprof {

absl::StatusOr<HttpReply> GetProfile(const QueryService& queries, DebugFiles& debug_files, const HttpRequest& http) {
  const std::string format = http.Find("format").value_or("json");
  if (format != "json" && format != "folded" && format != "pprof")
    return Error(Code::kInvalidArgument, "format is '{}'; use json, folded or pprof", format);
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http));
  FP_ASSIGN_OR_RETURN(const Watchdog watchdog, ReadWatchdog(http));
  StacksQuestion request{http.Find("type").value_or(""), RangeOf(scope.selector)};
  for (const std::string& pattern : http.All("process")) AddPattern(pattern, request.process);
  if (const auto pid = http.Find("pid")) {
    if (!ParseInt(*pid)) return Error(Code::kInvalidArgument, "pid is '{}', which is no number", *pid);
    request.pid = ParseInt(*pid);
  }
  AddressNames names(debug_files, watchdog);
  if (debug_files.has_places()) request.name_address = std::bind_front(&AddressNames::Of, &names);
  FP_ASSIGN_OR_RETURN(Answer<pb::Stacks> answer, queries.Ask(scope, Reader::Need::kTables, [&](Reading& reading) {
    return ReadStacks(queries.sql(), reading, request, watchdog);
  }));
  std::ranges::copy(names.warnings(), std::back_inserter(answer.coverage.warnings));
  const pb::Stacks& stacks = answer.data;
  if (format == "json")
    return AnswerReply(answer.coverage, [&](JsonWriter& json) { WriteStacks(stacks, request.type, json); });

  if (stacks.frames().empty() && format == "pprof") return absl::NotFoundError(ExplainNoStacks(stacks));
  if (stacks.frames().empty())
    answer.coverage.warnings.insert(answer.coverage.warnings.begin(), ExplainNoStacks(stacks));
  const std::string name = scope.selector.session_id().empty() ? "profile" : scope.selector.session_id();
  HttpReply reply = format == "pprof" ? DownloadReply(name + ".pb.gz", "application/gzip", &answer.coverage)
                                      : DownloadReply(name + ".folded", "text/plain; charset=utf-8", &answer.coverage);
  FP_ASSIGN_OR_RETURN(reply.body,
                      format == "pprof" ? EncodePprof(stacks, request.type) : FoldStacks(stacks, request.type));
  return reply;
}

void AddProfileRoute(Router& router, const QueryService& queries, DebugFiles& debug_files) {
  router.Add({"GET", "/api/v1/profile", WithScope({"type", "pid", "process", "format", "timeout"}),
              std::bind_front(GetProfile, std::cref(queries), std::ref(debug_files))});
}

}  // namespace fleetprof
