// fleetprof-sql THREADS MEMORY_BYTES SPILL_DIRECTORY: runs one fleet query for the fleetprof that has started it.
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "base/text.h"
#include "parse/session/session_schema.h"
#include "query/duckdb/engine.h"

namespace fleetprof {
namespace {

absl::Status Answer(const duck::EngineOptions& options, duck::Engine& engine, const EngineChannel& control) {
  const absl::Status opened = engine.Open();
  absl::Status gone = absl::CancelledError("the query service has gone");
  pb::EngineQuery query;
  if (!control.Receive(query)) return gone;
  FP_RETURN_IF_ERROR(opened);
  pb::EngineNews news;
  FP_ASSIGN_OR_RETURN(*news.mutable_needs(), engine.Prepare(query.sql()));
  pb::EngineInput input;
  if (!control.Send(news) || !control.Receive(input)) return gone;
  std::vector<EngineChannel> channels;
  for (int i = 1; std::cmp_less_equal(i, options.threads); ++i)
    channels.emplace_back(Descriptor(kFirstEngineChannel + i));
  // DuckDB's threads may outlast a query that has failed.
  static duck::Supply supply(SessionSchema(), std::move(input), std::move(channels));
  if (query.as_parquet()) {
    return engine.WriteParquet(supply, [&](std::string_view piece) {
      news.set_parquet(std::string(piece));
      control.Send(news);
    });
  }
  return engine.Run(supply, [&](const pb::SqlResult& rows) {
    *news.mutable_rows() = rows;
    return control.Send(news) ? absl::OkStatus() : gone;
  });
}

[[noreturn]] void Serve(const duck::EngineOptions& options) {
  // Ingest and scrapes come first, and this is the first to go if the machine runs out of memory.
  setpriority(PRIO_PROCESS, 0, 10);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  umask(077);
  std::thread([] {
    pollfd service{.fd = kFirstEngineChannel, .events = POLLRDHUP};
    while (poll(&service, 1, -1) <= 0) {
    }
    std::_Exit(1);
  }).detach();
  const EngineChannel control{Descriptor(kFirstEngineChannel)};
  duck::Engine engine(SessionSchema(), options);
  const absl::Status outcome = Answer(options, engine, control);
  pb::EngineNews news;
  news.mutable_end()->set_code(outcome.raw_code());
  news.mutable_end()->set_message(MessageOf(outcome));
  control.Send(news);
  std::_Exit(0);
}

}  // namespace
}  // namespace fleetprof

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("fleetprof starts this program by itself, for `fleetprof sql`.\n", stderr);
    return 2;
  }
  const auto number = [&](int i) { return static_cast<uint64_t>(fleetprof::ParseInt(argv[i]).value_or(1)); };
  fleetprof::Serve({number(1), number(2), argv[3]});
}
