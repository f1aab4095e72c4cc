// What the unit tests share: scratch directories, a store to query, and an encoder that is not the code under test.
#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "proto/hiprofiler/envelope.pb.h"
#include "query/sql/sql_engine.h"
#include "store/store.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())

// Declares `variable` as the path of a file of the reference data, or skips the test where that is absent.
#define REFERENCE_OR_SKIP(variable, name)                                                                   \
  const std::filesystem::path variable = ReferenceData() / (name); /* NOLINT(bugprone-macro-parentheses) */ \
  if (!std::filesystem::exists(variable)) {                                                                 \
    ASSERT_EQ(std::getenv("FLEETPROF_TEST_REQUIRE_ALL"), nullptr) << (variable) << " is required";          \
    GTEST_SKIP() << "there is no " << (variable);                                                           \
  }

namespace fleetprof {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Rows as text, with cells joined by '|'.
using Rows = std::vector<std::string>;

// The test sessions' wall clock is this far ahead of their boot clock.
inline constexpr int64_t kRealMinusBootSeconds = 1'000'000;

template <typename T>
T Unwrap(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline std::filesystem::path ReferenceData() {
  const char* chosen = std::getenv("FLEETPROF_TEST_DATA");
  return chosen != nullptr ? chosen : FLEETPROF_SOURCE "/../shared/data";
}

class ScratchDirectory {
 public:
  ScratchDirectory();
  ~ScratchDirectory();
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

template <typename Message>
std::string Encode(const std::string& text_format) {
  Message message;
  if (!google::protobuf::TextFormat::ParseFromString(text_format, &message)) throw std::runtime_error(text_format);
  return message.SerializeAsString();
}

// A segment stamped with the wall time of that second since boot.
std::string MakeSegment(const std::string& plugin, const std::string& payload, int64_t boot_seconds = 1);

pb::SessionHeader MakeSessionHeader(const std::string& id, const std::string& device = "phone");
std::vector<std::string> MakeRecords(const pb::SessionHeader& header, const std::vector<std::string>& segments,
                                     size_t payload_bytes = 512 << 10);

Rows RowsOf(const pb::SqlResult& result);
const SqlEngine& SessionEngine();
// Every row of every table and view.
Rows DumpPart(PartReader& part);

// One session, imported into a store of its own.
class ImportedSession {
 public:
  explicit ImportedSession(const std::vector<std::string>& segments)
      : ImportedSession(MakeRecords(MakeSessionHeader("s"), segments), {}) {}
  ImportedSession(const std::vector<std::string>& records, const StoreOptions& options, size_t threads = 2);

  Rows Query(const std::string& sql) { return RowsOf(Unwrap(SessionEngine().Run(*part_, sql))); }
  uint64_t Lost(const std::string& loss) const {
    return part_->info().losses().contains(loss) ? part_->info().losses().at(loss) : 0;
  }
  PartReader& part() { return *part_; }
  Store& store() { return *store_; }

 private:
  ScratchDirectory directory_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<PartReader> part_;
};

}  // namespace fleetprof
