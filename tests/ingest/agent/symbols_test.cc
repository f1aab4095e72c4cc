#include <elf.h>
#include <sys/stat.h>

#include <random>

#include "base/files.h"
#include "ingest/agent/profile/sampled_processes.h"
#include "ingest/agent/profile/symbol_cache.h"
#include "ingest/symbols/demangle.h"
#include "tests/support/fixtures.h"

namespace fleetprof::agent {
namespace {

class SymbolFiles : public testing::Test {
 protected:
  RegularFile Holding(std::string_view bytes, uint64_t size = 0) {
    const std::filesystem::path path = scratch_.path() / "file";
    FP_CHECK(ReplaceFile(path, bytes).ok());
    if (size != 0) std::filesystem::resize_file(path, size);
    return RegularFile::Open(path).value();
  }
  FileSymbols ReadElf(std::string_view bytes, uint64_t size = 0, size_t room = 1 << 20) {
    return ReadElfSymbols(Holding(bytes, size), [](const std::string&) { return std::vector<RegularFile>(); }, room);
  }
  static std::string_view NameAt(const FileSymbols& symbols, uint64_t address) {
    return symbols.table.Find(address).value_or(SymbolTable::Function{}).name;
  }

  ScratchDirectory scratch_;
  const std::string program_ =
      Unwrap(ReadFile(std::filesystem::read_symlink("/proc/self/exe").parent_path() / "standins/spin"));
};

TEST_F(SymbolFiles, ACutOrScrambledProgramGivesFewerNamesAndNoCrash) {
  const size_t whole = ReadElf(program_).table.bytes();
  ASSERT_GT(whole, 0);
  for (size_t size = 0; size < program_.size(); size += 997)
    EXPECT_LE(ReadElf(program_.substr(0, size)).table.bytes(), whole);
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string scrambled = program_;
    // The headers and tables lie at the two ends.
    for (int i = 0; i < 40; ++i) {
      const size_t at = random() % 4096;
      scrambled[i % 8 == 0 ? at : scrambled.size() - 1 - at] = static_cast<char>(random());
    }
    EXPECT_LE(ReadElf(scrambled).table.bytes(), 1 << 20);
  }
}

TEST_F(SymbolFiles, HugeTablesInASparseFileAreNotRead) {
  constexpr uint64_t kHuge = uint64_t{1} << 36;
  std::string bytes = program_;
  auto& header = *reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  const std::span sections(reinterpret_cast<Elf64_Shdr*>(bytes.data() + header.e_shoff), header.e_shnum);
  for (Elf64_Shdr& section : sections) section.sh_size = kHuge / 2;
  const FileSymbols symbols = ReadElf(bytes, kHuge);
  EXPECT_TRUE(symbols.table.empty() && symbols.is_partial);
  EXPECT_EQ(symbols.build_id, ReadElf(program_).build_id);
  header.e_shnum = 0;
  sections[0].sh_size = 1 << 29;
  EXPECT_THAT(ReadElf(bytes, kHuge).segments, IsEmpty());
}

TEST_F(SymbolFiles, FifosAreRefusedAndLinksStayWithinTheRoot) {
  Holding("inside");
  ASSERT_EQ(mkfifo((scratch_.path() / "fifo").c_str(), 0600), 0);
  EXPECT_FALSE(RegularFile::Open(scratch_.path() / "fifo"));
  EXPECT_FALSE(RegularFile::OpenWithin(scratch_.path(), "/fifo"));
  std::filesystem::create_symlink(scratch_.path() / "file", scratch_.path() / "link");
  EXPECT_FALSE(RegularFile::OpenWithin(scratch_.path(), "/link"));
  EXPECT_EQ(RegularFile::OpenWithin(scratch_.path(), "/file").value().Read(0, 100), "inside");
}

TEST_F(SymbolFiles, InAJitMapTheLaterLineWins) {
  const std::string lines = "1010 10 old\n0x1000 0x100 new one\n2000 10 other\nzz 1 bad\n3000 10 half writ";
  const FileSymbols symbols = ReadPerfMap(Holding(lines), 1 << 20);
  EXPECT_THAT(
      (std::array{NameAt(symbols, 0x1014), NameAt(symbols, 0x200f), NameAt(symbols, 0x2010), NameAt(symbols, 0x3000)}),
      ElementsAre("new one", "other", "", ""));
  EXPECT_TRUE(ReadPerfMap(Holding(lines, uint64_t{1} << 36), 1 << 20).is_partial);
}

TEST_F(SymbolFiles, TheCacheKeepsWhatIsInUseAndStaysWithinItsBudget) {
  const RegularFile file = Holding("");
  int reads = 0;
  const auto read = [&](size_t room) {
    ++reads;
    FileSymbols symbols{.is_partial = room < 700};
    if (!symbols.is_partial) symbols.table.Add(1, 1, std::string(600, 'f'));
    return symbols;
  };
  SymbolCache cache(1000);
  EXPECT_FALSE(cache.Load(1, file, 0, read).is_partial);
  EXPECT_TRUE(cache.Load(2, file, kSecond, read).is_partial);
  cache.Load(1, file, 2 * kSecond, read);
  cache.Load(2, file, 2 * kSecond, read);
  EXPECT_EQ(reads, 2);
  EXPECT_FALSE(cache.Load(2, file, kMinute, read).is_partial);
  EXPECT_EQ(cache.Find(1, kMinute), nullptr);
  EXPECT_LE(cache.bytes(), 1000);
  cache.Load(2, Holding("changed"), kMinute, read);
  EXPECT_EQ(reads, 4);
}

TEST(Demangle, SpellsCppAndRustAndLeavesTheRest) {
  EXPECT_EQ(Demangle("_ZNSt6vectorIiSaIiEE9push_backERKi"), "std::vector<int, std::allocator<int> >::push_back");
  EXPECT_EQ(Demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(Demangle("main"), "main");
  EXPECT_EQ(Demangle("_Znonsense"), "_Znonsense");
}

TEST(Demangle, GivesUpOnANameThatDoublesWithEachArgument) {
  // f<P<int, int>, P<P<int, int>, P<int, int>>, ...>
  const auto doubled = [](int times) {
    std::string symbol = "_Z1fI1PIiiE";
    for (const char digit : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ").substr(0, times))
      symbol += fmt::format("S0_IS{0}_S{0}_E", digit);
    return symbol + "Evv";
  };
  EXPECT_EQ(Demangle(doubled(1)), "f<P<int, int>, P<P<int, int>, P<int, int> > >");
  EXPECT_EQ(Demangle(doubled(35)), doubled(35));
}

TEST(SampledProcess, AMappingReplacesOnlyWhatItCovers) {
  SampledProcess process;
  process.Map({.start = 100, .end = 400, .inode = 1}, "/old (deleted)");
  process.Map({.start = 200, .end = 300, .inode = 2}, "/new");
  Rows paths;
  for (const uint64_t address : {99, 100, 199, 200, 299, 300, 399, 400})
    paths.push_back(process.Find(address) != nullptr ? process.Find(address)->path : "");
  EXPECT_THAT(paths, ElementsAre("", "/old", "/old", "/new", "/new", "/old", "/old", ""));
}

}  // namespace
}  // namespace fleetprof::agent
