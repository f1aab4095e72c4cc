#include "ingest/capture/convert/event_sorter.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"

namespace fleetprof {
namespace {

constexpr size_t kRunBufferBytes = size_t{128} << 10;

}  // namespace

void EventSorter::Add(Key key, std::string_view bytes) {
  FP_CHECK(!is_taking_);
  if (!held_.empty() && bytes_.size() + bytes.size() + (held_.size() * sizeof(Header)) > memory_bytes_) Spill();
  // At once, since growing would copy it. Pages that stay unused cost nothing.
  if (bytes_.size() > kRunBufferBytes) bytes_.reserve(std::max(memory_bytes_, bytes_.capacity()));
  held_.push_back({key.first, key.second, static_cast<uint32_t>(bytes_.size()), static_cast<uint32_t>(bytes.size())});
  bytes_ += bytes;
}

void EventSorter::SortHeld() {
  const auto key_of = [](const Header& header) { return Key(header.first, header.second); };
  if (!std::ranges::is_sorted(held_, {}, key_of)) std::ranges::stable_sort(held_, {}, key_of);
}

void EventSorter::Write(std::string& bytes) {
  if (!file_ && status_.ok()) {
    const char* folder = std::getenv("TMPDIR");
    std::string path = fmt::format("{}/fleetprof-XXXXXX", folder != nullptr && *folder != 0 ? folder : "/tmp");
    file_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
    if (!file_ || unlink(path.c_str()) != 0) status_ = ErrnoError("create the temporary file", path);
  }
  if (status_.ok() && !file_.WriteAt(file_bytes_, bytes)) status_ = ErrnoError("write", "a temporary file in TMPDIR");
  file_bytes_ += bytes.size();
  bytes.clear();
}

void EventSorter::Spill() {
  SortHeld();
  const uint64_t start = file_bytes_;
  std::string piece;
  for (const Header& header : held_) {
    piece.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(bytes_, header.offset, header.size);
    if (piece.size() >= kRunBufferBytes) Write(piece);
  }
  Write(piece);
  runs_.push_back({.offset = start, .end = file_bytes_});
  held_.clear();
  bytes_.clear();
}

bool EventSorter::Fill(Run& run, size_t size) {
  if (run.buffer.size() - run.used >= size) return true;
  run.buffer.erase(0, std::exchange(run.used, 0));
  const size_t had = run.buffer.size();
  const size_t wanted = std::min<uint64_t>(std::max(size, kRunBufferBytes), run.end - run.offset);
  run.buffer.resize(had + wanted);
  if (std::cmp_not_equal(pread(file_.get(), run.buffer.data() + had, wanted, static_cast<off_t>(run.offset)), wanted))
    status_.Update(ErrnoError("read", "a temporary file in TMPDIR"));
  run.offset += wanted;
  return status_.ok() && run.buffer.size() >= size;
}

void EventSorter::Advance(size_t index) {
  Run& run = runs_[index];
  Header header;
  if (!Fill(run, sizeof(header))) return;
  std::memcpy(&header, run.buffer.data() + run.used, sizeof(header));
  run.used += sizeof(header);
  if (!Fill(run, header.size)) return;
  run.event = {{header.first, header.second}, {run.buffer.data() + run.used, header.size}};
  run.used += header.size;
  earliest_.emplace_back(run.event.key, index);
  std::ranges::push_heap(earliest_, std::greater());
}

std::optional<EventSorter::Event> EventSorter::NextMerged() {
  if (std::exchange(is_taking_, true)) {
    Advance(next_);
  } else {
    Spill();
    held_.shrink_to_fit();
    bytes_.shrink_to_fit();
    for (size_t index = 0; index < runs_.size(); ++index) Advance(index);
  }
  if (earliest_.empty() || !status_.ok()) return std::nullopt;
  std::ranges::pop_heap(earliest_, std::greater());
  next_ = earliest_.back().second;
  earliest_.pop_back();
  return runs_[next_].event;
}

std::optional<EventSorter::Event> EventSorter::Next() {
  if (runs_.empty()) {
    if (!std::exchange(is_taking_, true)) SortHeld();
    if (next_ < held_.size()) {
      const Header& header = held_[next_++];
      return Event{{header.first, header.second}, {bytes_.data() + header.offset, header.size}};
    }
  } else if (const std::optional<Event> event = NextMerged()) {
    return event;
  }
  held_.clear();
  bytes_.clear();
  runs_.clear();
  earliest_.clear();
  file_ = Descriptor();
  is_taking_ = false;
  next_ = file_bytes_ = 0;
  return std::nullopt;
}

}  // namespace fleetprof
