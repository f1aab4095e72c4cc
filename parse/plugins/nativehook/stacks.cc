#include "parse/plugins/nativehook/stacks.h"

#include <xxhash.h>

#include "parse/plugins/nativehook/tables.h"

namespace fleetprof::nativehook {
namespace {

using DefinitionKind = Definition::Kind;

// A constant of the format: beyond it stacks are forgotten, and written again at their next use.
constexpr size_t kMaxInlineChains = 1'000'000;

// The top bits of a stack's entry can mark it as no address: an allocation's size, with which statistics mode tells
// stacks apart, or the id of an ArkTS frame.
constexpr int kTagShift = 40;
constexpr uint64_t kSizeTag = 0xFFFFFF;
constexpr uint64_t kScriptFrameTag = 0xFFFFFE;

bool IsRuntime(std::string_view file) {
  constexpr std::array<std::string_view, 6> kRuntimes = {
      "/system/lib/libc++.so",          "/system/lib64/libc++.so",
      "/system/lib/ld-musl-arm.so.1",   "/system/lib/ld-musl-aarch64.so.1",
      "/system/lib64/libdfmalloc.z.so", "/system/lib64/chipset-sdk-sp/libc++.so"};
  return file.ends_with("libc++_shared.so") || std::ranges::find(kRuntimes, file) != kRuntimes.end();
}

}  // namespace

bool Stacks::Redefines(const Definition& definition) const {
  if (definition.kind == DefinitionKind::kMapping) return symboliser_.Remaps(definition);
  const auto found = meanings_.find({definition.kind, definition.pid, definition.id});
  if (found == meanings_.end()) return false;
  const Meaning& old = found->second;
  const Frame& frame = definition.frame;
  return old.text != (definition.kind == DefinitionKind::kFrame ? frame.symbol : definition.text) ||
         old.numbers != definition.numbers ||
         std::tie(old.frame.ip, old.frame.symbol_id, old.frame.file_id) !=
             std::tie(frame.ip, frame.symbol_id, frame.file_id);
}

void Stacks::Define(const Definition& definition) {
  if (definition.kind == DefinitionKind::kMapping) return symboliser_.AddMapping(definition);
  if (definition.kind == DefinitionKind::kSymbolTable) return symboliser_.AddSymbols(definition);
  const Frame& frame = definition.frame;
  const auto size = [](const Meaning& m) {
    return m.text.size() + m.file.size() + (m.numbers.size() * sizeof(uint64_t));
  };
  const auto [entry, is_new] = meanings_.try_emplace({definition.kind, definition.pid, definition.id});
  Meaning& meaning = entry->second;
  bytes_ += (is_new ? 2 * sizeof(Meaning) : 0) - size(meaning);
  meaning = {std::string(definition.kind == DefinitionKind::kFrame ? frame.symbol : definition.text),
             std::string(frame.file), frame, definition.numbers, definition.numbers_are_addresses};
  meaning.frame.symbol = meaning.frame.file = {};
  bytes_ += size(meaning);
}

const Stacks::Meaning* Stacks::Find(DefinitionKind kind, int32_t pid, uint32_t id) const {
  for (const int32_t owner : {pid, 0}) {
    if (const auto found = meanings_.find({kind, owner, id}); found != meanings_.end()) return &found->second;
  }
  return nullptr;
}

std::string_view Stacks::Text(DefinitionKind kind, int32_t pid, uint32_t id) const {
  const Meaning* meaning = Find(kind, pid, id);
  return meaning == nullptr ? std::string_view() : meaning->text;
}

Callchain Stacks::Of(const Event& event) {
  if (event.frames_field != 0) return OfInlineFrames(event);
  return event.stack_id == 0 ? Callchain{} : OfStackId(event);
}

Callchain Stacks::OfInlineFrames(const Event& event) {
  // The stack pointer is left out: it differs between threads that run the same code.
  scratch_.clear();
  bool has_ids = false;
  ForEachMessage(event.body, event.frames_field, [&](Wire wire) {
    const Frame frame = Frame::Read(wire);
    has_ids |= frame.symbol_id != 0 || frame.file_id != 0;
    const std::array<int64_t, 7> numbers = {frame.ip,
                                            frame.offset,
                                            frame.symbol_offset,
                                            frame.symbol_id,
                                            frame.file_id,
                                            std::ssize(frame.symbol),
                                            std::ssize(frame.file)};
    scratch_.append(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers))
        .append(frame.symbol)
        .append(frame.file);
  });
  if (inline_chains_.size() == kMaxInlineChains) inline_chains_.clear();
  const XXH128_hash_t hash = XXH3_128bits_withSeed(scratch_.data(), scratch_.size(), has_ids ? event.pid : 0);
  const auto [chain, is_new] = inline_chains_.try_emplace({hash.high64, hash.low64});
  if (!is_new) return chain->second;
  std::vector<NamedFrame> frames;
  ForEachMessage(event.body, event.frames_field, [&](Wire wire) {
    const Frame frame = Frame::Read(wire);
    frames.push_back(Name(event.pid, frame, frame.symbol, frame.file));
  });
  return chain->second = WriteChain(frames);
}

Callchain Stacks::OfStackId(const Event& event) {
  auto* stack = const_cast<Meaning*>(Find(DefinitionKind::kStack, event.pid, event.stack_id));
  if (stack == nullptr) {
    session_.stats.Lose(losses::kUndefinedStacks);
    return {};
  }
  const auto [chain, is_new] = stack->chains.try_emplace(event.pid);
  if (!is_new) return chain->second;
  std::vector<NamedFrame> frames;
  for (const uint64_t number : stack->numbers) {
    if (number >> kTagShift == kSizeTag) continue;
    if (stack->numbers_are_addresses && number >> kTagShift != kScriptFrameTag) {
      frames.push_back(NameAddress(event.pid, number));
    } else if (const Meaning* frame = Find(DefinitionKind::kFrame, event.pid, static_cast<uint32_t>(number))) {
      frames.push_back(Name(event.pid, frame->frame, frame->text, frame->file));
    } else {
      session_.stats.Lose(losses::kUndefinedStacks);
    }
  }
  return chain->second = WriteChain(frames);
}

Stacks::NamedFrame Stacks::Name(int32_t pid, const Frame& frame, std::string_view symbol, std::string_view file) const {
  NamedFrame named{frame,
                   std::string(frame.symbol_id != 0 ? Text(DefinitionKind::kSymbol, pid, frame.symbol_id) : symbol),
                   std::string(frame.file_id != 0 ? Text(DefinitionKind::kFile, pid, frame.file_id) : file)};
  const auto is_set = [](Cell cell) { return cell != kNull && cell != 0; };
  if (is_set(frame.offset) && is_set(frame.symbol_offset) && frame.offset != frame.ip) {
    named.address = fmt::format("{:#x}", static_cast<uint64_t>(WrappingAdd(frame.offset, frame.symbol_offset)));
  } else if (const size_t plus = named.symbol.rfind('+'); plus != std::string::npos) {
    named.address = named.symbol.substr(plus + 1);
  }
  return named;
}

Stacks::NamedFrame Stacks::NameAddress(int32_t pid, uint64_t ip) const {
  NamedFrame named{.frame = {.ip = static_cast<Cell>(ip)}, .symbol = fmt::format("unknown {:#x}", ip)};
  const std::optional<Symboliser::Place> place = symboliser_.Find(pid, ip);
  if (!place) return named;
  named.file = Text(DefinitionKind::kFile, pid, place->file_id);
  named.address = fmt::format("{:#x}", place->address);
  named.symbol = place->function.empty() ? named.file + '+' + named.address : place->function;
  if (place->function.empty()) return named;
  named.frame.offset = static_cast<Cell>(place->function_start);
  named.frame.symbol_offset = static_cast<Cell>(place->address - place->function_start);
  return named;
}

Callchain Stacks::WriteChain(const std::vector<NamedFrame>& frames) {
  if (frames.empty()) return {};
  PartWriter& part = session_.part;
  Callchain chain{.id = ++chains_};
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const NamedFrame& named = frames[frames.size() - 1 - depth];
    const auto [symbol, file] = part.InternAll(named.symbol, named.file);
    part.table(FrameTable())
        .Append(chain.id, depth, named.frame.ip, symbol.id, file.id, named.frame.offset, named.frame.symbol_offset,
                named.address.empty() ? Symbol{} : part.Intern(named.address));
    if (depth == 0 || !IsRuntime(named.file)) chain = {chain.id, file.id, symbol.id};
  }
  return chain;
}

}  // namespace fleetprof::nativehook
