#include "tests/support/fake_fleet.h"

#include "store/schema/core_tables.h"

namespace fleetprof {

pb::PartInfo FakeSession::Describe() const {
  pb::PartInfo info;
  *info.mutable_session() = MakeSessionHeader(id, device);
  info.mutable_session()->set_boot_id("boot");
  if (!build.empty()) AddLabel(*info.mutable_session()->mutable_labels(), "build", build);
  info.add_sequences()->set_first(first_record);
  info.mutable_sequences(0)->set_last(last_record);
  info.set_first_offset(static_cast<Offset>(first_record));
  info.set_last_offset(static_cast<Offset>(last_record));
  info.set_start_ns(samples.front().time);
  info.set_end_ns(samples.back().time);
  info.set_held_back_events(held_back_events);
  return info;
}

FakeSource::FakeSource(const std::string& name) {
  worker_.set_id(name);
  worker_.set_replica(name);
  Restart();
}

void FakeSource::Restart() {
  open_.clear();
  store_.reset();
  store_ = Unwrap(Store::Open(directory_.path(), {}));
}

void FakeSource::Write(const FakeSession& session) {
  const std::shared_ptr<PartWriter> writer = Unwrap(store_->BeginPart(session.Describe()));
  TrackGroup& group = writer->NewGroup(TrackGroup::Kind::kSnapshots);
  std::map<int, RowId> processes;
  std::map<std::pair<int, int>, TrackSlot> slots;
  std::optional<Nanos> frame;
  for (const FakeSample& sample : session.samples) {
    if (!processes.contains(sample.pid)) {
      processes[sample.pid] = writer->table(ProcessTable())
                                  .Append(sample.pid, writer->Intern(fmt::format("job{}", sample.pid)), kNull, 0, 0, 0,
                                          0, kNull, Symbol{}, Symbol{}, Symbol{}, Symbol{}, Symbol{});
    }
    const std::string gpu = std::to_string(sample.gpu);
    if (!slots.contains({sample.pid, sample.gpu})) {
      slots[{sample.pid, sample.gpu}] =
          writer->DefineTrack(group, {kFakeCounter, session.unit, "", processes[sample.pid], {{"gpu", gpu}}});
    }
    if (std::exchange(frame, sample.time) != sample.time) group.BeginFrame(sample.time);
    group.Add(slots[{sample.pid, sample.gpu}], sample.value);
  }
  if (session.state == pb::PartInfo::OPEN) {
    open_.push_back(writer);
  } else {
    Unwrap(store_->FinishPart(*writer, session.state));
  }
}

void FakeSource::Delete(const FakeSession& session) {
  pb::DeletionEntry deletion;
  *deletion.mutable_session() = session.Describe().session();
  deletion.add_parts(PartKey(session.Describe()));
  ASSERT_OK(store_->ApplyDeletion(deletion));
}

absl::StatusOr<pb::Progress> FakeSource::Progress(const pb::Empty& /*request*/) {
  FP_RETURN_IF_ERROR(Answers());
  pb::Progress progress;
  progress.add_partitions()->set_next_offset(next_offset);
  return progress;
}

absl::StatusOr<pb::PartList> FakeSource::Parts(const pb::Selector& request) {
  FP_ASSIGN_OR_RETURN(pb::PartList list, store_->ListParts(request));
  FP_ASSIGN_OR_RETURN(*list.mutable_progress(), Progress({}));
  return list;
}

absl::StatusOr<pb::DeviceList> FakeSource::Devices(const pb::DevicesRequest& request) {
  FP_RETURN_IF_ERROR(Answers());
  return store_->ListDevices(request);
}

absl::StatusOr<pb::RejectedList> FakeSource::Rejected(const pb::RejectedRequest& request) {
  FP_RETURN_IF_ERROR(Answers());
  return store_->catalog().Rejected(request);
}

absl::StatusOr<pb::FetchReply> FakeSource::Fetch(const pb::FetchRequest& request) {
  if (const std::lock_guard lock(mutex_); before_fetching) std::exchange(before_fetching, nullptr)();
  FP_RETURN_IF_ERROR(Answers());
  for (const pb::Want& want : request.wants()) ++wants[want.kind()];
  return store_->Fetch(request);
}

FakeFleet::FakeFleet(size_t sources) : service_(places(), SessionEngine(), kMinute, size_t{1} << 20) {
  for (size_t i = 0; i < sources; ++i) sources_.push_back(std::make_shared<FakeSource>(fmt::format("w{}", i)));
}

DataPlaces FakeFleet::places() {
  return {[this] { return Sources(sources_.begin(), sources_.end()); }, [this] { return EndOffsets{{0, log_end}}; },
          [](const EndOffsets&, Nanos) { return std::vector<Partition>(); }};
}

Answer<std::vector<Series>> FakeFleet::ReadSeries(SeriesQuery query, pb::Selector selector) const {
  query.names = {kFakeCounter};
  selector.set_from_ns(query.range.from);
  selector.set_to_ns(query.range.to);
  return Unwrap(service_.Ask({selector, 0}, Reader::Need::kSeries, [&](Reading& reading) {
    return ReadAllSeries(reading, ListPlannedDevices(reading), query);
  }));
}

Answer<Rows> FakeFleet::Sql(const std::string& sql, const pb::Selector& selector) const {
  Answer<Rows> answer;
  answer.coverage = Unwrap(service_.Sql({{selector, 0}, sql}, {}, [&](const pb::SqlResult& batch) {
    std::ranges::move(RowsOf(batch), std::back_inserter(answer.data));
    return absl::OkStatus();
  }));
  return answer;
}

Rows MessagesOf(const Coverage& coverage) {
  Rows messages;
  for (const Coverage::Missing& missing : coverage.missing) messages.push_back(missing.message);
  return messages;
}

pb::Selector SelectorOf(const std::string& text_format) {
  pb::Selector selector;
  selector.ParseFromString(Encode<pb::Selector>(text_format));
  return selector;
}

}  // namespace fleetprof
