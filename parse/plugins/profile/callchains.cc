#include "parse/plugins/profile/callchains.h"

#include <xxhash.h>

#include "parse/plugins/profile/tables.h"
#include "proto/profile_names.h"

namespace fleetprof::profile {
namespace {

// With more, they are forgotten, and get new rows when they come again. That makes these constants of the format.
constexpr size_t kMaxKnownChains = 400'000;
constexpr size_t kMaxKnownFunctions = 200'000;
constexpr size_t kMaxFileNameBytes = 255;

}  // namespace

Callchains::Callchains(Session& session) : session_(session), part_(session.part) {}

void Callchains::Define(const pb::ProfileData& data) {
  for (const pb::ProfileData::File& file : data.files())
    DefineId(ids_.files, file.id(), ReadFile(file), kMaxProfileIds);
  for (const pb::ProfileData::Frame& frame : data.frames())
    DefineId(ids_.frames, frame.id(), ReadFrame(frame), kMaxProfileIds);
  std::vector<Frame> frames;
  for (const pb::ProfileData::Stack& stack : data.stacks()) {
    frames.clear();
    for (const uint32_t id : stack.frames()) {
      const auto found = ids_.frames.find(id);
      if (found == ids_.frames.end()) session_.stats.Lose(losses::kUndefinedStacks);
      frames.push_back(found == ids_.frames.end() ? UnknownFrame() : found->second);
    }
    if (frames.empty()) frames.push_back(UnknownFrame());
    DefineId(ids_.stacks, stack.id(), WriteChain(frames), kMaxProfileIds);
  }
}

Cell Callchains::Of(uint32_t stack_id) {
  if (const auto found = ids_.stacks.find(stack_id); found != ids_.stacks.end()) return found->second;
  if (stack_id != 0) session_.stats.Lose(losses::kUndefinedStacks);
  return WriteChain(std::array{UnknownFrame()});
}

Callchains::File Callchains::ReadFile(const pb::ProfileData::File& sent) {
  return {.path = part_.Intern(sent.path()),
          .build_id = sent.build_id().empty() ? Symbol{} : part_.Intern(sent.build_id()),
          .name = sent.path().substr(sent.path().rfind('/') + 1, kMaxFileNameBytes)};
}

Callchains::Frame Callchains::ReadFrame(const pb::ProfileData::Frame& sent) {
  Frame frame;
  if (sent.has_ip()) frame.ip = static_cast<Cell>(sent.ip());
  if (sent.has_address()) {
    frame.address = static_cast<Cell>(sent.has_function_address() ? sent.function_address() : sent.address());
    frame.offset = WrappingSub(static_cast<Cell>(sent.address()), frame.address);
  }
  if (!sent.source_file().empty()) frame.source_file = part_.Intern(sent.source_file());
  if (sent.line() > 0) frame.line = sent.line();
  const auto file = ids_.files.find(sent.file());
  const bool has_file = file != ids_.files.end();
  if (!has_file && sent.file() != 0) session_.stats.Lose(losses::kUndefinedStacks);
  if (!sent.function().empty()) {
    frame.name = part_.Intern(sent.function());
  } else if (has_file && sent.has_address()) {
    frame.name = part_.Intern(fmt::format("{}+{:#x}", file->second.name, static_cast<uint64_t>(frame.address)));
  } else {
    frame.name = UnknownFrame().name;
  }
  if (!has_file) return frame;
  frame.path = file->second.path;
  frame.build_id = file->second.build_id;
  if (file_rows_.size() + serials_.size() >= kMaxKnownFunctions) {
    file_rows_.clear();
    serials_.clear();
  }
  frame.file_id = RowsOf(frame.path, frame.build_id).id;
  if (!sent.function().empty()) ListFunction(frame, static_cast<Cell>(sent.function_address()));
  return frame;
}

Callchains::FileRows& Callchains::RowsOf(Symbol path, Symbol build_id) {
  const auto [rows, is_new] = file_rows_.try_emplace(std::pair(path.id, build_id.id));
  if (is_new) {
    rows->second.id = file_count_++;
    rows->second.first_row = part_.table(FilesTable()).Append(rows->second.id, -1, Symbol{}, path);
  }
  return rows->second;
}

void Callchains::ListFunction(Frame& frame, Cell function_address) {
  FileRows& rows = RowsOf(frame.path, frame.build_id);
  const auto [serial, is_new] = serials_.try_emplace({rows.id, frame.name.id, function_address}, rows.symbols);
  frame.symbol_id = serial->second;
  if (!is_new) return;
  TableWriter& table = part_.table(FilesTable());
  if (rows.symbols++ != 0) {
    table.Append(rows.id, frame.symbol_id, frame.name, frame.path);
    return;
  }
  // The row that stood for the file alone becomes that of its first function.
  table.Set(rows.first_row, FilesTable().SlotOf("serial_id"), 0);
  table.Set(rows.first_row, FilesTable().SlotOf("symbol"), frame.name.id);
}

Callchains::Frame Callchains::UnknownFrame() { return {.name = part_.Intern("[unknown]")}; }

Cell Callchains::WriteChain(std::span<const Frame> frames) {
  static_assert(std::has_unique_object_representations_v<Frame>);
  const XXH128_hash_t hash = XXH3_128bits(frames.data(), frames.size_bytes());
  const std::pair key(hash.high64, hash.low64);
  if (const auto known = chains_.find(key); known != chains_.end()) return known->second;
  if (chains_.size() == kMaxKnownChains) chains_.clear();
  chains_[key] = ++chain_count_;
  TableWriter& table = part_.table(CallchainTable());
  for (Cell depth = 0; const Frame& frame : frames) {
    table.Append(chain_count_, depth++, frame.ip, frame.address, frame.offset, frame.file_id, frame.symbol_id,
                 frame.name.id, frame.source_file.id, frame.line, frame.path, frame.build_id);
  }
  return chain_count_;
}

size_t Callchains::memory_bytes() const {
  const auto bytes_of = []<typename Map>(const Map& map) { return map.capacity() * sizeof(typename Map::value_type); };
  return bytes_of(ids_.files) + (ids_.files.size() * kMaxFileNameBytes) + bytes_of(ids_.frames) +
         bytes_of(ids_.stacks) + bytes_of(file_rows_) + bytes_of(serials_) + bytes_of(chains_);
}

}  // namespace fleetprof::profile
