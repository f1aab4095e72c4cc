#pragma once

#include "base/time.h"
#include "proto/cluster.pb.h"
#include "proto/record_view.h"

namespace fleetprof {

// Fills a page for LogReader::ReadPage.
class LogPageBuilder {
 public:
  explicit LogPageBuilder(const pb::LogRange& range) : session_id_(range.session_id()) {}

  // Returns whether there is room for more.
  bool Add(int64_t offset, Nanos receipt_ns, std::string_view data) {
    scanned_bytes_ += data.size() + kMessageOverhead;
    if (session_id_.empty() || ParseRecord(data).value_or(RecordView()).session.id() == session_id_) {
      kept_bytes_ += data.size() + kMessageOverhead;
      pb::LogMessage& message = *page_.add_messages();
      message.set_offset(offset);
      message.set_receipt_ns(receipt_ns);
      message.set_data(data.data(), data.size());
    }
    return kept_bytes_ < kMaxKeptBytes && scanned_bytes_ < 16 * kMaxKeptBytes;
  }

  pb::LogPage Finish(int64_t next, int64_t oldest, int64_t end) {
    page_.set_next(next);
    page_.set_oldest(oldest);
    page_.set_end(end);
    return std::move(page_);
  }

 private:
  static constexpr size_t kMaxKeptBytes = size_t{16} << 20;
  static constexpr size_t kMessageOverhead = 100;

  const std::string session_id_;
  pb::LogPage page_;
  size_t kept_bytes_ = 0;
  size_t scanned_bytes_ = 0;
};

}  // namespace fleetprof
