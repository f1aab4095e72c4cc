#include "parse/plugins/ftrace/kernel_work.h"

#include "parse/plugins/ftrace/tables.h"

namespace fleetprof::ftrace {
namespace {

constexpr std::array<std::string_view, 11> kSoftirqs = {
    "HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "BLOCK_IOPOLL", "TASKLET", "SCHED", "HRTIMER", "RCU", "UNKNOWN"};

}  // namespace

KernelWork::KernelWork(Session& session, SliceTracker& slices, ArgsTracker& args)
    : part_(session.part),
      slices_(slices),
      args_(args),
      interrupts_(part_.table(IrqTable())),
      dur_slot_(IrqTable().SlotOf("dur")),
      argset_slot_(IrqTable().SlotOf("argsetid")) {}

void KernelWork::AddSymbol(uint64_t address, std::string_view name) {
  constexpr size_t kNodeBytes = 96;
  if (!symbols_.try_emplace(address, name).second) return;
  symbol_bytes_ += kNodeBytes + name.size();
  part_.table(SymbolTable()).Append(name, address);
}

Symbol KernelWork::SoftirqName(uint64_t vector) {
  static_assert(std::tuple_size_v<decltype(softirqs_)> == kSoftirqs.size());
  const size_t index = std::min<uint64_t>(vector, kSoftirqs.size() - 1);
  return part_.InternOnce(softirqs_[index], kSoftirqs[index]);
}

bool KernelWork::WriteInterrupt(Nanos ts, const Event& event, const Arguments& arguments) {
  constexpr std::array<std::string_view, 3> kCategories = {"irq", "softirq", "ipi"};
  // The six kinds are entry and exit of each category in turn.
  const size_t index = static_cast<size_t>(event.kind) - static_cast<size_t>(Kind::kIrqEntry);
  OpenInterrupt& open = open_[event.cpu][index / 2];
  if (index % 2 == 0) {
    const Symbol category = part_.InternOnce(categories_[index / 2], kCategories[index / 2]);
    const Symbol name =
        event.kind == Kind::kSoftirqEntry ? SoftirqName(arguments.numbers[0]) : part_.Intern(arguments.texts[0]);
    return std::exchange(open, {interrupts_.Append(ts, kNull, event.cpu, category, name, kNull), ts}).row == kNull;
  }
  const RowId row = std::exchange(open.row, kNull);
  if (row == kNull) return false;
  interrupts_.Set(row, dur_slot_, WrappingSub(ts, open.ts));
  if (event.kind == Kind::kIpiExit) return true;
  const Cell set = args_.NewSet();
  interrupts_.Set(row, argset_slot_, set);
  const bool is_hard = event.kind == Kind::kIrqExit;
  args_.AddInt(set, is_hard ? part_.InternOnce(irq_key_, "irq") : part_.InternOnce(vector_key_, "vec"),
               is_hard ? arguments.id(0) : arguments.numbers[0]);
  const Symbol result = !is_hard               ? SoftirqName(arguments.numbers[0])
                        : arguments.id(1) == 1 ? part_.InternOnce(handled_, "handled")
                                               : part_.Intern("unhandled");
  args_.AddText(set, part_.InternOnce(result_key_, "irq_ret"), result);
  return true;
}

bool KernelWork::WriteWorkItem(Nanos ts, Kind kind, Itid itid, const Arguments& arguments) {
  if (kind == Kind::kWorkEnd) return slices_.End(itid, ts, SliceTracker::Kind::kWorkqueue);
  const auto address = static_cast<uint64_t>(arguments.numbers[0]);
  const auto above = symbols_.upper_bound(address);
  Symbol name;
  if (!arguments.texts[0].empty()) {
    name = part_.Intern(arguments.texts[0]);
  } else {
    name = above == symbols_.begin() ? part_.Intern(fmt::format("{:#x}", address))
                                     : part_.Intern(std::prev(above)->second);
  }
  slices_.Begin(itid, ts, SliceTracker::Kind::kWorkqueue, part_.Intern("workqueue"), name);
  return true;
}

bool KernelWork::WriteFence(Nanos ts, Kind kind, const Arguments& arguments) {
  if (arguments.texts[1].empty()) return false;
  const Nanos previous = std::exchange(timelines_.try_emplace(arguments.texts[1], ts).first->second, ts);
  const auto [event, driver, timeline] = part_.InternAll(InfoOf(kind).name, arguments.texts[0], arguments.texts[1]);
  part_.table(FenceTable())
      .Append(ts, WrappingSub(ts, previous), event, driver, timeline, arguments.numbers[0], arguments.numbers[1]);
  return true;
}

}  // namespace fleetprof::ftrace
