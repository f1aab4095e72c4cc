#include "query/duckdb/supply.h"

#include "query/read/block_source.h"
#include "store/join/joined_part.h"

namespace fleetprof::duck {

Supply::Supply(const Schema& schema, pb::EngineInput input, std::vector<EngineChannel> channels)
    : schema_(schema), input_(std::move(input)), idle_(std::move(channels)) {}

std::vector<ChosenSession> Supply::Choose(const Conditions& conditions) const {
  const pb::Selector selector = conditions.ToSelector();
  const pb::Matcher ids = conditions.MatcherOf("session_id");
  std::vector<ChosenSession> chosen;
  uint32_t parts = 0;
  for (const pb::EngineInput::Session& session : input_.sessions()) {
    const pb::SessionHeader& header = session.header();
    if (SelectsDevice(selector, header.device()) && SelectsLabels(selector, header.labels()) &&
        Accepts(ids, header.id()))
      chosen.push_back({&session, parts});
    parts += session.parts_size();
  }
  return chosen;
}

pb::FetchReply Supply::Call(const pb::EngineFetch& request) {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return !idle_.empty(); });
  EngineChannel channel = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  pb::FetchReply reply;
  if (!channel.Send(request) || !channel.Receive(reply)) std::_Exit(1);
  lock.lock();
  idle_.push_back(std::move(channel));
  freed_.notify_one();
  return reply;
}

pb::FetchReply Supply::Fetch(const std::vector<uint32_t>& parts, const pb::Want& want) {
  pb::EngineFetch request;
  request.mutable_parts()->Add(parts.begin(), parts.end());
  *request.mutable_want() = want;
  return Call(request);
}

void Supply::NoteFailure(uint32_t part, const absl::Status& failure) {
  // The service has noted what it could not fetch.
  if (failure.ok() || absl::IsUnavailable(failure)) return;
  pb::EngineFetch request;
  request.add_parts(part);
  request.set_damage(MessageOf(failure));
  Call(request);
}

std::unique_ptr<PartReader> Supply::Open(const ChosenSession& chosen) {
  PartReaders parts;
  for (uint32_t part = chosen.first_part; part < chosen.first_part + chosen.session->parts_size(); ++part) {
    const auto fetch = [this, part](const pb::Want& want) {
      return std::move(*Fetch({part}, want).mutable_fetched(0));
    };
    absl::StatusOr<std::unique_ptr<PartReader>> opened = OpenByFetching(fetch, {}, cache_);
    NoteFailure(part, opened.status());
    if (opened.ok() && *opened) parts.push_back(*std::move(opened));
  }
  if (parts.empty()) return nullptr;
  absl::StatusOr<std::unique_ptr<PartReader>> joined = JoinParts(schema_, std::move(parts));
  NoteFailure(chosen.first_part, joined.status());
  return std::move(joined).value_or(nullptr);
}

}  // namespace fleetprof::duck
