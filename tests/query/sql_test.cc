#include <fmt/format.h>
#include <sqlite3.h>

#include <random>

#include "store/catalog/keys.h"
#include "store/schema/core_tables.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

const Table& OwnerTable() {
  static const Table table("owner", "", {Column::Id(), Column::Symbol("name", "")});
  return table;
}

const Table& SpanTable() {
  static const Table table("span", "",
                           {Column::Id(), Column::Time(), Column::Int("owner_id", ""), Column::Text("note", ""),
                            Column::Lookup("owner_name", "owner_id", OwnerTable(), "name", "")});
  return table;
}

// The same rows in shards and in plain SQLite tables.
class SqlTest : public testing::Test {
 protected:
  void SetUp() override {
    schema_.tables.insert(schema_.tables.end(), {&OwnerTable(), &SpanTable()});
    sqlite3_open(":memory:", &plain_);
    Plain(
        "CREATE TABLE owner(id INT, name TEXT); CREATE TABLE span(id INT, ts INT, owner_id INT, note TEXT, owner_name "
        "TEXT);"
        "CREATE TABLE track_sample(track_id INT, ts INT, dur INT, value NUMERIC)");
    pb::PartInfo info;
    *info.mutable_session() = MakeSessionHeader("s");
    writer_ = Unwrap(store_->BeginPart(info));
    for (int id = 0; id < 20; ++id) {
      writer_->table(OwnerTable()).Append(writer_->Intern(fmt::format("N{}", id % 15)));
      Plain(fmt::format("INSERT INTO owner VALUES ({}, 'N{}')", id, id % 15));
    }
    std::mt19937 random(1);
    TrackGroup& group = writer_->NewGroup(TrackGroup::Kind::kChanges);
    const std::array slots = {writer_->DefineTrack(group, {"a"}), writer_->DefineTrack(group, {"b"})};
    for (int id = 0; id < 600; ++id) {
      if (id % 100 == 99) writer_->Flush();
      const int64_t ts = id + static_cast<int64_t>(random() % 30);
      const uint32_t owner = random() % 25;
      writer_->table(SpanTable()).Append(ts, owner == 24 ? kNull : owner, std::to_string(id % 40));
      Plain(
          fmt::format("INSERT INTO span VALUES ({}, {}, nullif({}, 24), '{}', (SELECT name FROM owner WHERE id = {}))",
                      id, ts, owner, id % 40, owner));
      const int track = id % 250 == 0 ? 1 : 0;
      group.BeginFrame(id);
      group.Add(slots[track], owner);
      Plain(
          fmt::format("UPDATE track_sample SET dur = {0} - ts WHERE dur IS NULL AND track_id = {1}; INSERT INTO "
                      "track_sample VALUES ({1}, {0}, NULL, {2})",
                      id, track, owner));
    }
  }
  void TearDown() override { sqlite3_close(plain_); }

  Rows Plain(const std::string& sql) {
    Rows rows;
    const auto collect = [](void* out, int count, char** cells, char** /*names*/) {
      std::string& row = static_cast<Rows*>(out)->emplace_back();
      for (int i = 0; i < count; ++i)
        row += fmt::format("{}{}", i == 0 ? "" : "|", cells[i] != nullptr ? cells[i] : "NULL");
      return 0;
    };
    EXPECT_EQ(sqlite3_exec(plain_, sql.c_str(), collect, &rows, nullptr), SQLITE_OK) << sqlite3_errmsg(plain_);
    return rows;
  }
  absl::StatusOr<pb::SqlResult> Ours(const std::string& sql) {
    return SqlEngine(schema_).Run(*Unwrap(store_->ReadPart(writer_->key())), sql);
  }

  ScratchDirectory directory_;
  Schema schema_ = CoreSchema();
  std::unique_ptr<Store> store_ = Unwrap(Store::Open(directory_.path(), {}));
  std::shared_ptr<PartWriter> writer_;
  sqlite3* plain_ = nullptr;
};

TEST_F(SqlTest, PushdownNeverChangesAnAnswer) {
  std::vector<std::string> queries = {
      "SELECT s.id, o.name FROM span s JOIN owner o ON o.id = s.owner_id",
      "SELECT o.id, s.id FROM owner o LEFT JOIN span s ON s.owner_id = o.id AND s.ts > 300 AND s.id < 550",
      "SELECT o.id, s.id FROM owner o LEFT JOIN span s ON s.owner_name = o.name AND s.note = '7'",
      "SELECT a.id, b.id FROM span a JOIN span b ON a.ts = b.ts",
      "SELECT a.id, b.id FROM span a JOIN span b ON b.note = a.owner_id WHERE a.id < 50",
      "SELECT a.id, (SELECT count(*) FROM span b WHERE b.ts BETWEEN a.ts AND a.ts + 5) FROM span a",
      "SELECT id FROM span WHERE owner_name = 'n3' COLLATE NOCASE",
      "SELECT id FROM span WHERE owner_id IN (1, 2, 3, 4, 5, 6, 7, NULL) OR ts < 10",
      "SELECT s.id, t.* FROM span s JOIN track_sample t ON t.ts = s.ts AND t.track_id = s.owner_id % 2",
      "SELECT * FROM track_sample WHERE track_id = 1 OR ts = 97 OR ts = 98",
  };
  for (const char* column : {"span WHERE id", "span WHERE ts", "span WHERE owner_id", "span WHERE note",
                             "track_sample WHERE ts", "track_sample WHERE track_id"}) {
    for (const char* op : {"=", "<", "<=", ">", ">="}) {
      for (const char* value : {"1", "-1", "199", "250.5", "7.0", "'7'", "'x'", "NULL", "1e30", "9223372036854775807",
                                "-9223372036854775808"}) {
        queries.push_back(fmt::format("SELECT * FROM {} {} {}", column, op, value));
      }
    }
  }
  for (const std::string& query : queries) {
    Rows ours = RowsOf(Unwrap(Ours(query)));
    Rows expected = Plain(query);
    std::ranges::sort(ours);
    std::ranges::sort(expected);
    ASSERT_EQ(ours, expected) << query;
  }
  const std::string ordered = "SELECT id FROM span WHERE owner_id IN (9, 8, 7, 6, 5, 4, 3) ORDER BY id";
  EXPECT_EQ(RowsOf(Unwrap(Ours(ordered))), Plain(ordered));
}

TEST_F(SqlTest, ReadsOnlyTheColumnsAndShardsThatAQueryNeeds) {
  const pb::PartInfo info = Unwrap(store_->FinishPart(*writer_, pb::PartInfo::CLOSED));
  const uint32_t first_shard = Unwrap(store_->ReadPart(PartKey(info)))->table(SpanTable()).shards()[0].id;
  writer_.reset();
  store_.reset();
  WriteBatch batch;
  batch.Delete(keys::Column(1, first_shard, 0));
  ASSERT_OK(Unwrap(Database::Open(directory_.path(), false))->Write(batch));
  store_ = Unwrap(Store::Open(directory_.path(), {}));
  const auto run = [&](const std::string& sql) {
    return SqlEngine(schema_).Run(*Unwrap(store_->ReadPart(PartKey(info))), sql);
  };
  EXPECT_TRUE(absl::IsDataLoss(run("SELECT max(ts) FROM span").status())) << "the first shard has lost its times";
  for (const std::string sql :
       {"SELECT max(note) FROM span", "SELECT count(*) FROM span WHERE ts > 200", "SELECT ts FROM span WHERE id = 400",
        "SELECT sum(s.ts) FROM owner o JOIN span s ON s.id = o.id + 100"}) {
    EXPECT_EQ(RowsOf(Unwrap(run(sql))), Plain(sql)) << sql;
  }
}

TEST_F(SqlTest, OnlyOneQueryIsAllowed) {
  const std::string file = directory_.path() / "other.db";
  for (const std::string& sql : std::vector<std::string>{
           "DELETE FROM span", "CREATE TEMP TABLE t(a)", "DROP TABLE span", "PRAGMA writable_schema = 1", "BEGIN",
           "ATTACH '" + file + "' AS other", "VACUUM INTO '" + file + "'", "UPDATE sqlite_master SET sql = ''",
           "SELECT load_extension('x')", "SELECT fts3_tokenizer('simple')", "SELECT 1; SELECT 2", " -- nothing"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Ours(sql).status())) << sql;
  }
  EXPECT_FALSE(std::filesystem::exists(file));
  EXPECT_THAT(RowsOf(Unwrap(Ours("SELECT name FROM pragma_table_info('owner'); -- a comment"))),
              ElementsAre("id", "name"));
  EXPECT_THAT(MessageOf(Ours("SELECT nope FROM span").status()), HasSubstr("no such column: nope"));
}

TEST_F(SqlTest, RunawayQueriesEndAtTheLimits) {
  const std::string endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";
  const auto run = [&](const std::string& sql, const Watchdog& watchdog, const absl::Status& of_sink) {
    return SqlEngine(schema_).Run(*Unwrap(store_->ReadPart(writer_->key())), endless + sql, {}, watchdog,
                                  [&](const pb::SqlResult&) { return of_sink; });
  };
  EXPECT_TRUE(absl::IsDeadlineExceeded(run("SELECT count(*) FROM n", {.allowed = 20 * kMillisecond}, {})));
  EXPECT_TRUE(absl::IsAborted(run("SELECT i FROM n", {}, absl::AbortedError("enough"))));
  EXPECT_TRUE(absl::IsResourceExhausted(run("SELECT zeroblob(70e6) FROM n", {}, {})));
}

// A quadratic plan would take 10^10 steps, and so run into the time limit.
TEST_F(SqlTest, JoinsOnEqualityAreNotQuadratic) {
  for (int id = 600; id < 100'000; ++id) writer_->table(SpanTable()).Append(id, id, std::string_view("same"));
  for (const std::string on :
       {"b.id = a.owner_id", "b.owner_id = a.id", "b.note = 'same' AND b.owner_id = a.owner_id"}) {
    EXPECT_THAT(RowsOf(Unwrap(Ours("SELECT count(b.ts) FROM span a LEFT JOIN span b ON " + on + " WHERE a.id >= 600"))),
                ElementsAre("99400"));
  }
}

}  // namespace
}  // namespace fleetprof
