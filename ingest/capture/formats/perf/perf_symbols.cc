#include "ingest/capture/formats/perf/perf_symbols.h"

#include "base/text.h"

namespace fleetprof {
namespace {

constexpr int32_t kKernelPid = -1;
constexpr std::string_view kKernelFile = "[kernel.kallsyms]";
// Beyond these, frames lack their names.
constexpr size_t kMaxMappings = 1'000'000;
constexpr size_t kMaxMappedFiles = 200'000;
constexpr size_t kMaxLocalSymbolBytes = size_t{96} << 20;
constexpr size_t kBuildIdBytes = 20;

// Older versions pad a short one with zeros.
bool IsSameBuild(std::string_view recorded, std::string_view own) {
  return !own.empty() && recorded.starts_with(own) &&
         recorded.find_first_not_of('0', own.size()) == std::string_view::npos;
}

std::string ByBuildId(std::string_view folder, std::string_view id, std::string_view ending) {
  return fmt::format("{}/.build-id/{}/{}{}", folder, id.substr(0, 2), id.substr(std::min<size_t>(id.size(), 2)),
                     ending);
}

std::vector<RegularFile> FindSystemDebugFiles(const std::string& build_id) {
  std::vector<RegularFile> files;
  if (std::optional<RegularFile> file = RegularFile::Open(ByBuildId("/usr/lib/debug", build_id, ".debug")))
    files.push_back(*std::move(file));
  return files;
}

}  // namespace

PerfSymbols::PerfSymbols(PerfFile& file, bool reads_local_files) : reads_local_files_(reads_local_files) {
  ReadBuildIds(file.TakeFeature(PerfFile::kBuildIds));
  ReadHiperfSymbols(file.TakeFeature(PerfFile::kHiperfSymbols));
}

void PerfSymbols::ReadBuildIds(std::string_view feature) {
  constexpr uint16_t kHasSize = 1U << 15;
  for (PerfFields records(feature); !records.rest().empty() && files_.size() < kMaxMappedFiles;) {
    const auto header = records.Take<perf_event_header>();
    PerfFields fields(records.Bytes(header.size - sizeof(header)));
    fields.Take<int32_t>();
    const std::string_view id = fields.Bytes(kBuildIdBytes);
    const auto size = static_cast<uint8_t>(fields.Take<uint32_t>());
    if (fields.is_whole())
      files_[std::string(fields.PaddedText())].build_id = Hex((header.misc & kHasSize) != 0 ? id.substr(0, size) : id);
  }
}

void PerfSymbols::ReadHiperfSymbols(std::string_view feature) {
  // The kernel's have no size. The next one ends them.
  constexpr uint32_t kUnknownSize = 64 << 10;
  PerfFields fields(feature);
  for (auto files = fields.Take<uint32_t>(); files != 0 && fields.is_whole() && files_.size() < kMaxMappedFiles;
       --files) {
    File& file = files_[std::string(fields.CountedText())];
    fields.Take<uint32_t>();
    const auto [address, offset] = fields.Take<std::array<uint64_t, 2>>();
    file.has_hiperf_symbols = true;
    FileSymbols& symbols = file.symbols.emplace(FileSymbols{.segments = {{offset, UINT64_MAX, address}}});
    file.build_id = fields.CountedText();
    for (auto left = fields.Take<uint32_t>(); left != 0 && fields.is_whole(); --left) {
      const uint64_t start = fields.Word();
      const auto size = fields.Take<uint32_t>();
      symbols.table.Add(start, size == 0 ? kUnknownSize : size, fields.CountedText());
    }
    symbols.table.Finish(SymbolTable::Prefer::kPlainestName);
  }
}

void PerfSymbols::Map(const PerfFile::Record& record) {
  PerfFields fields(record.body);
  const int32_t pid = fields.Take<std::array<int32_t, 2>>()[0];
  const auto [start, size, offset] = fields.Take<std::array<uint64_t, 3>>();
  const std::string_view identity = fields.Words(record.header.type == PERF_RECORD_MMAP2 ? 4 : 0);
  std::string_view path = fields.PaddedText();
  if (path.starts_with(kKernelFile)) path = kKernelFile;
  if (!fields.is_whole() || size == 0 || (files_.size() >= kMaxMappedFiles && !files_.contains(path))) return;
  Files::value_type& file = *files_.try_emplace(std::string(path)).first;
  if (!identity.empty() && (record.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    file.second.build_id = Hex(identity.substr(4, std::min<size_t>(static_cast<uint8_t>(identity[0]), kBuildIdBytes)));
  } else if (!identity.empty()) {
    file.second.inode = LoadNumber<uint64_t>(identity, 8);
  }
  if (mappings_ > kMaxMappings) {
    absl::erase_if(spaces_, [](const auto& each) { return each.first != kKernelPid; });
    mappings_ = 0;
  }
  const bool is_kernel = (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  std::shared_ptr<Space>& space = spaces_[is_kernel ? kKernelPid : pid];
  if (space.use_count() != 1) {
    space = space ? std::make_shared<Space>(*space) : std::make_shared<Space>();
    mappings_ += space->size();
  }
  // It replaces what was there, of which both ends may stay.
  const uint64_t end = start + std::min(size, UINT64_MAX - start);
  if (const Mapping* under = Find(is_kernel ? kKernelPid : pid, end)) space->emplace(end, *under);
  space->erase(space->lower_bound(start), space->lower_bound(end));
  if (const auto after = space->lower_bound(start); after != space->begin())
    std::prev(after)->second.end = std::min(std::prev(after)->second.end, start);
  (*space)[start] = {end, start - offset, offset, &file};
  ++mappings_;
}

const PerfSymbols::Mapping* PerfSymbols::Find(int32_t pid, uint64_t ip) const {
  const auto space = spaces_.find(pid);
  if (space == spaces_.end() || !space->second) return nullptr;
  const auto after = space->second->upper_bound(ip);
  return after != space->second->begin() && ip < std::prev(after)->second.end ? &std::prev(after)->second : nullptr;
}

FileSymbols PerfSymbols::ReadLocal(const Mapping& mapping) {
  const auto& [path, file] = *mapping.file;
  if (!reads_local_files_ || symbol_bytes_ >= kMaxLocalSymbolBytes) return {};
  if (path == kKernelFile) {
    // The kernel lies elsewhere at each boot. Its mapping's offset is where its first function was.
    FileSymbols kernel = ReadKernelSymbols();
    const std::optional<SymbolTable::Function> first = kernel.table.Find(mapping.offset);
    const bool is_same = first && first->start == mapping.offset &&
                         (file.build_id.empty() || IsSameBuild(file.build_id, kernel.build_id));
    return is_same ? std::move(kernel) : FileSymbols();
  }
  const char* home = std::getenv("HOME");
  // perf keeps a copy of each file that had samples.
  const std::string cache = fmt::format("{}/.debug", home != nullptr ? home : "");
  for (const std::string& place :
       {path, ByBuildId(cache, file.build_id, "/elf"), ByBuildId(cache, file.build_id, "/vdso")}) {
    const std::optional<RegularFile> opened = place.starts_with('/') ? RegularFile::Open(place) : std::nullopt;
    if (!opened || (file.build_id.empty() && (file.inode == 0 || opened->status.st_ino != file.inode))) continue;
    FileSymbols symbols = ReadElfSymbols(*opened, FindSystemDebugFiles, kMaxLocalSymbolBytes - symbol_bytes_);
    if (file.build_id.empty() || IsSameBuild(file.build_id, symbols.build_id)) return symbols;
  }
  return {};
}

ProfileFrame PerfSymbols::FrameAt(int32_t pid, uint64_t ip, bool is_in_kernel) {
  // Where the kernel hides its addresses, its mapping has them all.
  const Mapping* mapping = Find(is_in_kernel ? kKernelPid : pid, ip);
  if (mapping == nullptr) return {.ip = ip};
  auto& [path, file] = *mapping->file;
  if (!file.symbols) symbol_bytes_ += file.symbols.emplace(ReadLocal(*mapping)).table.bytes();
  uint64_t address = path == kKernelFile ? ip : file.symbols->AddressOf(ip - mapping->base);
  std::optional<SymbolTable::Function> function = file.symbols->table.Find(address);
  if (file.has_hiperf_symbols) {
    for (const uint64_t other : {ip, ip - mapping->base}) {
      if (!function && file.symbols->table.Find(other)) function = file.symbols->table.Find(address = other);
    }
  }
  ProfileFrame frame{.file = path, .build_id = file.build_id, .ip = ip, .address = address};
  if (function) frame.function = function->name, frame.function_address = function->start;
  return frame;
}

}  // namespace fleetprof
