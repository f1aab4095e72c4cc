#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "ingest/log/compression.h"
#include "proto/record_view.h"
#include "proto/support/text.h"

namespace fleetprof {
namespace {

constexpr std::string_view kRejectedPath = "/api/v1/rejected/";

// All or nothing: a producer that is told no can correct its batch and send it again.
absl::StatusOr<HttpReply> AppendRecords(LogWriter& log, const HttpRequest& request) {
  std::string unpacked;
  if (request.content_encoding == "zstd") {
    absl::StatusOr<std::string> body = DecompressRecords(request.body, kMaxBodyBytes);
    FP_RETURN_IF_ERROR(Within("the body", body.status()));
    unpacked = *std::move(body);
  } else if (!request.content_encoding.empty()) {
    return Error(Code::kInvalidArgument, "the Content-Encoding is '{}'; use zstd or none", request.content_encoding);
  }
  pb::RecordBatch batch;
  if (!batch.ParseFromString(request.content_encoding.empty() ? request.body : unpacked) || batch.records().empty()) {
    return absl::InvalidArgumentError(
        "the body must be a protobuf RecordBatch with at least one record; to send a capture, use fleetprof publish");
  }
  std::vector<OutgoingRecord> records;
  for (std::string& bytes : *batch.mutable_records()) {
    const absl::StatusOr<RecordView> record = ParseRecord(bytes);
    FP_RETURN_IF_ERROR(Within(fmt::format("record {} of the batch", records.size()), record.status()));
    if (record->is_control()) {
      return Error(Code::kInvalidArgument,
                   "record {} of the batch is a seal or a deletion, which only fleetprof writes", records.size());
    }
    records.push_back({record->session.id(), std::move(bytes)});
  }
  FP_RETURN_IF_ERROR(log.Append(records));
  JsonWriter json;
  json.Object([&] { json.Key("accepted").Int(records.size()); });
  return HttpReply{200, kJsonType, json.Take()};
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

void AddRecordRoutes(Router& router, const QueryService& queries, LogWriter* log) {
  if (log != nullptr)
    router.Add({"POST", "/api/v1/records", {}, std::bind_front(AppendRecords, std::ref(*log)), Lane::kQuick});
  router.Add(
      {"GET", "/api/v1/rejected", {"limit", "after", "wait"}, std::bind_front(ListRejected, std::cref(queries))});
  router.Add({"GET",
              fmt::format("{}{{partition}}/{{offset}}", kRejectedPath),
              {},
              std::bind_front(GetRejected, std::cref(queries))});
}

}  // namespace fleetprof
