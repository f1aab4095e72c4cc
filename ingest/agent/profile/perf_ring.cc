#include "ingest/agent/profile/perf_ring.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <optional>

#include "base/text.h"

namespace fleetprof::agent {
namespace {

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// Takes fields off the front of a record. Past its end they are 0.
struct RecordFields {
  std::string_view rest;

  template <typename Field>
  Field Take() {
    Field field{};
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&field), sizeof(field)));
    return field;
  }
  void Skip(size_t bytes) { rest.remove_prefix(std::min(bytes, rest.size())); }
};

std::unique_ptr<UserState> ReadUserState(RecordFields fields) {
  if (fields.Take<uint64_t>() != PERF_SAMPLE_REGS_ABI_64) return nullptr;
  auto user = std::make_unique<UserState>();
  for (const uint8_t number : UserState::kPerfRegisters) user->registers[number] = fields.Take<uint64_t>();
  // All the room is there, and then how much of it is filled.
  const auto room = fields.Take<uint64_t>();
  const std::string_view stack = fields.rest.substr(0, room);
  fields.Skip(room);
  user->stack = stack.substr(0, fields.Take<uint64_t>());
  return user;
}

void ReadSampleFields(RecordFields fields, bool in_kernel, PerfRecord& record) {
  const auto ip = fields.Take<uint64_t>();
  record.pid = fields.Take<int32_t>();
  record.tid = fields.Take<int32_t>();
  record.ts = fields.Take<Nanos>();
  record.cpu = fields.Take<uint32_t>();
  fields.Skip(sizeof(uint32_t));
  std::vector<uint64_t>* stack = nullptr;
  for (auto count = fields.Take<uint64_t>(); count != 0 && !fields.rest.empty(); --count) {
    if (const auto entry = fields.Take<uint64_t>(); entry < PERF_CONTEXT_MAX) {
      if (stack != nullptr) stack->push_back(entry);
    } else if (entry == PERF_CONTEXT_KERNEL) {
      stack = &record.kernel_stack;
    } else {
      stack = entry == PERF_CONTEXT_USER ? &record.user_stack : nullptr;
    }
  }
  if (record.kernel_stack.empty() && record.user_stack.empty())
    (in_kernel ? record.kernel_stack : record.user_stack).push_back(ip);
  record.user = ReadUserState(fields);
}

void ReadMappingFields(RecordFields fields, PerfRecord& record) {
  record.range.start = fields.Take<uint64_t>();
  record.range.end = record.range.start + fields.Take<uint64_t>();
  record.range.offset = fields.Take<uint64_t>();
  const auto device_major = fields.Take<uint32_t>();
  record.range.device = makedev(device_major, fields.Take<uint32_t>());
  record.range.inode = fields.Take<uint64_t>();
  // The inode's generation, the protection and the flags.
  fields.Skip(16);
  record.name = TakeUntil(fields.rest, '\0');
}

// Nothing for a kind that we have no use for.
std::optional<PerfRecord> ReadRecord(const perf_event_header& header, RecordFields fields) {
  using enum PerfRecord::Kind;
  PerfRecord record;
  if (header.type == PERF_RECORD_SAMPLE) {
    ReadSampleFields(fields, (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL, record);
    return record;
  }
  // The others end with their time and CPU.
  if (fields.rest.size() < 16) return std::nullopt;
  record.ts = RecordFields{fields.rest.substr(fields.rest.size() - 16)}.Take<Nanos>();
  record.pid = fields.Take<int32_t>();
  if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    record.kind = header.type == PERF_RECORD_FORK ? kFork : kExit;
    record.parent_pid = fields.Take<int32_t>();
    record.tid = fields.Take<int32_t>();
    record.parent_tid = fields.Take<int32_t>();
    return record;
  }
  record.tid = fields.Take<int32_t>();
  if (header.type == PERF_RECORD_COMM) {
    record.kind = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? kExec : kRename;
    record.name = TakeUntil(fields.rest, '\0');
    return record;
  }
  if (header.type != PERF_RECORD_MMAP2) return std::nullopt;
  record.kind = kMapping;
  ReadMappingFields(fields, record);
  return record;
}

}  // namespace

std::unique_ptr<PerfRing> PerfRing::Map(int event, size_t bytes) {
  const size_t size = std::bit_ceil(std::max(bytes, PageBytes()));
  void* const memory = mmap(nullptr, PageBytes() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  return std::unique_ptr<PerfRing>(memory == MAP_FAILED ? nullptr : new PerfRing(memory, size));
}

PerfRing::~PerfRing() { munmap(control_, PageBytes() + size_); }

std::string_view PerfRing::View(uint64_t position, size_t size) {
  const std::string_view data(reinterpret_cast<const char*>(control_) + control_->data_offset, size_);
  const std::string_view start = data.substr(position % size_, size);
  return start.size() == size ? start : joined_.assign(start).append(data.substr(0, size - start.size()));
}

void PerfRing::Drain(Nanos until, std::vector<PerfRecord>& records) {
  const uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
  uint64_t tail = control_->data_tail;
  used_ = head - tail;
  while (tail < head) {
    const auto header = RecordFields{View(tail, sizeof(perf_event_header))}.Take<perf_event_header>();
    FP_CHECK(header.size >= sizeof(header));
    RecordFields fields{View(tail + sizeof(header), header.size - sizeof(header))};
    if (header.type == PERF_RECORD_LOST) {
      fields.Skip(sizeof(uint64_t));
      reported_lost_ += fields.Take<uint64_t>();
    } else if (std::optional<PerfRecord> record = ReadRecord(header, fields)) {
      if (record->ts > until) break;
      records.push_back(*std::move(record));
    }
    tail += header.size;
  }
  std::atomic_ref(control_->data_tail).store(tail, std::memory_order_release);
}

}  // namespace fleetprof::agent
