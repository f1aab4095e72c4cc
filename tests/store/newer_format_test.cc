#include <rocksdb/db.h>

#include "base/files.h"
#include "ingest/log/embedded/embedded_log.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

// As a later version might leave it after a kill: with a family that is new, and all still in the write-ahead log.
void WriteNewerFormat(const std::filesystem::path& directory) {
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::DB* opened = nullptr;
  ASSERT_TRUE(rocksdb::DB::Open(options, directory, &opened).ok());
  const std::unique_ptr<rocksdb::DB> db(opened);
  rocksdb::ColumnFamilyHandle* family = nullptr;
  ASSERT_TRUE(db->CreateColumnFamily(options, "future", &family).ok());
  ASSERT_TRUE(db->Put({}, family, "key", "value").ok());
  ASSERT_TRUE(db->Put({}, "!format", "99").ok());
  ASSERT_TRUE(db->DestroyColumnFamilyHandle(family).ok());
}

std::map<std::filesystem::path, std::string> FilesIn(const std::filesystem::path& directory) {
  std::map<std::filesystem::path, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) files[entry] = Unwrap(ReadFile(entry));
  return files;
}

TEST(ANewerFormat, IsRefusedAndLeftUntouched) {
  const ScratchDirectory directory;
  WriteNewerFormat(directory.path());
  const auto before = FilesIn(directory.path());
  EXPECT_THAT(MessageOf(Store::Open(directory.path(), {}).status()), HasSubstr("has format 99"));
  EXPECT_THAT(MessageOf(OpenEmbeddedLog(directory.path()).status()), HasSubstr("has format 99"));
  EXPECT_TRUE(FilesIn(directory.path()) == before);
}

}  // namespace
}  // namespace fleetprof
