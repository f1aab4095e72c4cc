#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "base/compression.h"
#include "base/text.h"
#include "base/wire.h"
#include "proto/record_view.h"
#include "query/export/session_json.h"

namespace fleetprof {
namespace {

constexpr std::string_view kRejectedPath = "/api/v1/rejected/";
// Each costs memory beside its bytes, and a million small ones would fit in a body.
constexpr size_t kMaxRecordsInABatch = 65'536;

// About what each takes in the log and the store beside its bytes, for the limit on rates.
constexpr int64_t kRecordOverheadBytes = 128;
constexpr int64_t kSessionOverheadBytes = 8192;

// Not a pb::RecordBatch, which would spend 40 bytes on each of millions of empty records before one is looked at.
absl::Status ForEachRecord(std::string_view batch, const std::function<absl::Status(std::string_view)>& visit) {
  size_t count = 0;
  absl::Status visited;
  const absl::Status read = ReadWire([&] {
    for (Wire wire(batch); visited.ok() && wire.Next();) {
      if (wire.field() != pb::RecordBatch::kRecordsFieldNumber) {
        wire.Skip();
      } else if (visited = visit(wire.Bytes()); visited.ok()) {
        ++count;
      }
    }
  });
  FP_RETURN_IF_ERROR(Within(fmt::format("record {} of the batch", count), visited));
  if (read.ok() && count != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the body must be a protobuf RecordBatch with at least one record; to send a capture, use fleetprof publish");
}

struct CheckedBatch {
  std::vector<OutgoingRecord> records;
  OpenSessions::Changes changes;
  IngestRates::BytesByDevice bytes;
};

absl::StatusOr<std::string> WithHeader(std::string_view bytes, const pb::SessionHeader& header) {
  const google::protobuf::LogSilencer quiet;
  pb::Record record;
  if (!record.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return absl::InvalidArgumentError("the record is malformed");
  *record.mutable_session() = header;
  std::string rewritten = record.SerializeAsString();
  // It has grown.
  FP_RETURN_IF_ERROR(ParseRecord(rewritten).status());
  return rewritten;
}

absl::Status CheckRecord(std::string_view bytes, const Caller& caller, CheckedBatch& batch) {
  if (batch.records.size() == kMaxRecordsInABatch)
    return Error(Code::kResourceExhausted, "a batch may have {} records", kMaxRecordsInABatch);
  FP_ASSIGN_OR_RETURN(RecordView record, ParseRecord(bytes));
  if (record.is_control()) return absl::InvalidArgumentError("it is a seal or a deletion, which only fleetprof writes");
  FP_RETURN_IF_ERROR(caller.Confine(record.session));
  FP_ASSIGN_OR_RETURN(std::string kept, caller.device.empty() ? std::string(bytes) : WithHeader(bytes, record.session));
  batch.changes.Add(record.session, record.close);
  batch.bytes[record.session.device()] +=
      std::ssize(kept) + (record.close ? kSessionOverheadBytes : kRecordOverheadBytes);
  batch.records.push_back({PartitionKey(record.session), std::move(kept)});
  return absl::OkStatus();
}

absl::StatusOr<CheckedBatch> ReadBatch(const HttpRequest& request) {
  std::string unpacked;
  if (request.content_encoding == "zstd") {
    absl::StatusOr<std::string> body = DecompressRecords(request.body, kMaxBodyBytes);
    FP_RETURN_IF_ERROR(Within("the body", body.status()));
    unpacked = *std::move(body);
  } else if (!request.content_encoding.empty()) {
    return Error(Code::kInvalidArgument, "the Content-Encoding is '{}'; use zstd or none", request.content_encoding);
  }
  CheckedBatch batch;
  FP_RETURN_IF_ERROR(ForEachRecord(request.content_encoding.empty() ? request.body : unpacked,
                                   [&](std::string_view bytes) { return CheckRecord(bytes, request.caller, batch); }));
  return batch;
}

// All or nothing: a producer that is told no can correct its batch and send it again.
absl::StatusOr<HttpReply> AppendRecords(Router& router, LogWriter& log, OpenSessions& open, IngestRates& rates,
                                        const HttpRequest& request) {
  const absl::StatusOr<CheckedBatch> batch = ReadBatch(request);
  if (absl::IsPermissionDenied(batch.status())) router.Count(refusals::kOtherDevice);
  if (absl::IsResourceExhausted(batch.status())) router.Count(refusals::kBodyTooLarge);
  FP_RETURN_IF_ERROR(batch.status());
  std::optional<Refusal> refusal = rates.Admit(request.caller, batch->bytes);
  if (!refusal) refusal = open.Admit(batch->changes);
  if (refusal) return router.Refuse(*refusal, request.accepts_only_protobuf);
  FP_RETURN_IF_ERROR(RetryableLog(log, router).Append(batch->records));
  JsonWriter json;
  json.Object([&] { json.Key("accepted").Int(batch->records.size()); });
  return HttpReply{200, kJsonType, json.Take()};
}

// How far one session is stored, for a producer that may not read. It must know the instance, so it cannot browse.
absl::StatusOr<HttpReply> GetReceipt(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(request));
  if (scope.selector.instance().empty()) return absl::InvalidArgumentError("give session=ID@INSTANCE");
  scope.selector.set_session_id(request.caller.OwnSessionId(scope.selector.session_id()));
  scope.selector.set_device(request.caller.device);
  // So that producers cannot tie up the threads.
  scope.wait = std::min(scope.wait, 2 * kSecond);
  FP_ASSIGN_OR_RETURN(const bool any_id, ReadSwitch(request, "any_id"));
  FP_ASSIGN_OR_RETURN(const Plan plan, FindStoredCapture(queries, scope, request.caller, any_id));
  return AnswerReply(plan.coverage, [&](JsonWriter& json) { WriteSession(plan.sessions.front(), json); });
}

// From "PARTITION/OFFSET".
absl::StatusOr<pb::RejectedRequest> ReadPlace(std::string_view text) {
  const size_t slash = std::min(text.find('/'), text.size());
  const int64_t partition = ParseInt(text.substr(0, slash)).value_or(-1);
  const int64_t offset = slash == text.size() ? -1 : ParseInt(text.substr(slash + 1)).value_or(-1);
  if (partition < 0 || partition > INT32_MAX || offset < 0)
    return Error(Code::kInvalidArgument, "'{}' is not PARTITION/OFFSET", text);
  pb::RejectedRequest place;
  place.set_from_partition(static_cast<Partition>(partition));
  place.set_from_offset(offset);
  return place;
}

absl::StatusOr<HttpReply> ListRejected(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(request));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, request.Count("limit", 100, 10'000));
  FP_ASSIGN_OR_RETURN(pb::RejectedRequest page, ReadPlace(request.Find("after").value_or("0/0")));
  if (request.Find("after")) page.set_from_offset(SaturatingAdd(page.from_offset(), 1));
  page.set_limit(limit + 1);
  FP_ASSIGN_OR_RETURN(Answer<pb::RejectedList> answer, queries.Rejected(page, scope.wait));
  auto& records = *answer.data.mutable_records();
  const bool has_more = static_cast<uint32_t>(records.size()) > limit;
  if (has_more) records.RemoveLast();
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("rejected").Array([&] {
      for (const pb::RejectedRecord& record : records) {
        json.Object([&] {
          json.Key("partition")
              .Int(record.partition())
              .Key("offset")
              .Int(record.offset())
              .Key("received")
              .Seconds(record.receipt_ns());
          json.Key("bytes").Int(record.size()).Key("reason").Text(record.reason());
        });
      }
    });
    has_more ? json.Key("next").Text(fmt::format("{}/{}", records.rbegin()->partition(), records.rbegin()->offset()))
             : json.Key("next").Null();
  });
}

absl::StatusOr<HttpReply> GetRejected(const QueryService& queries, const HttpRequest& request) {
  FP_ASSIGN_OR_RETURN(pb::RejectedRequest place, ReadPlace(request.path.substr(kRejectedPath.size())));
  place.set_limit(1);
  place.set_with_bytes(true);
  FP_ASSIGN_OR_RETURN(const Answer<pb::RejectedList> answer, queries.Rejected(place, 0));
  const auto& found = answer.data.records();
  if (found.empty() || found[0].partition() != place.from_partition() || found[0].offset() != place.from_offset()) {
    return Error(Code::kNotFound, "no rejected record is known at offset {} of partition {}", place.from_offset(),
                 place.from_partition());
  }
  return HttpReply{200, "application/octet-stream", answer.data.first_bytes()};
}

}  // namespace

void AddRecordRoutes(Router& router, const QueryService& queries, LogWriter* log, OpenSessionLimit limit,
                     IngestRates& rates) {
  const auto append = [&router, log, &rates, open = std::make_shared<OpenSessions>(limit)](const HttpRequest& request) {
    return AppendRecords(router, *log, *open, rates, request);
  };
  if (log != nullptr) router.Add({"POST", "/api/v1/records", {}, append, Lane::kIngest});
  router.Add({"GET",
              "/api/v1/receipt",
              {"session", "any_id", "wait"},
              std::bind_front(GetReceipt, std::cref(queries)),
              Lane::kWork});
  router.Add(
      {"GET", "/api/v1/rejected", {"limit", "after", "wait"}, std::bind_front(ListRejected, std::cref(queries))});
  router.Add({"GET",
              fmt::format("{}{{partition}}/{{offset}}", kRejectedPath),
              {},
              std::bind_front(GetRejected, std::cref(queries))});
}

}  // namespace fleetprof
