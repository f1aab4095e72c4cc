#include "parse/plugins/ftrace/binder.h"

namespace fleetprof::ftrace {
namespace {

using SliceKind = SliceTracker::Kind;

enum SendArgument : uint8_t { kId, kNode, kToProcess, kToThread, kIsReply, kCode, kFlags };
constexpr uint32_t kOneWayFlag = 1;
// A constant of the format. It is reached only if receipts are not traced.
constexpr size_t kMaxUnderWay = 200'000;

std::string DescribeFlags(uint32_t flags) {
  std::string text = fmt::format("{:#x}", flags);
  for (const auto& [bit, name] :
       {std::pair(kOneWayFlag, "one-way"), {4, "root-object"}, {8, "status-code"}, {0x10, "accepts-fds"}}) {
    if ((flags & bit) != 0) text += fmt::format(" {}", name);
  }
  return text;
}

}  // namespace

bool Binder::Write(Nanos ts, Kind kind, Itid itid, const Arguments& arguments) {
  switch (kind) {
    case Kind::kBinderTransaction: return Send(ts, itid, arguments);
    case Kind::kBinderReceived: return Receive(ts, itid, arguments.id(0));
    case Kind::kBinderBuffer:
      if (const SliceTracker::OpenSlice* call = slices_.Innermost(itid, SliceKind::kBinderCall)) {
        args_.AddInt(call->argset, "data size", arguments.numbers[0]);
        args_.AddInt(call->argset, "offsets size", arguments.numbers[1]);
      }
      return true;
    case Kind::kBinderLock: Begin(ts, itid, SliceKind::kBinderLockWait, "binder lock waiting"); return true;
    case Kind::kBinderLocked:
      if (!slices_.End(itid, ts, SliceKind::kBinderLockWait)) return false;
      Begin(ts, itid, SliceKind::kBinderLockHeld, "binder lock held");
      return true;
    default: return slices_.End(itid, ts, SliceKind::kBinderLockHeld);
  }
}

RowId Binder::Begin(Nanos ts, Itid itid, SliceKind kind, std::string_view name, Cell argset) {
  const auto [category, symbol] = session_.part.InternAll("binder", name);
  return slices_.Begin(itid, ts, kind, category, symbol, argset);
}

bool Binder::Send(Nanos ts, Itid itid, const Arguments& arguments) {
  if (under_way_.size() == kMaxUnderWay) {
    session_.stats.Lose(losses::kSlicesOverLimit, under_way_.size());
    under_way_.clear();
  }
  Transaction& transaction = under_way_[arguments.id(kId)] = {.sender = itid};
  if (arguments.numbers[kIsReply] == 1) {
    transaction.type = Transaction::Type::kReply;
    const SliceTracker::OpenSlice* reply = slices_.Innermost(itid, SliceKind::kBinderReply);
    if (reply == nullptr) return false;
    if (const auto caller = callers_.find(itid);
        caller != callers_.end() && session_.processes.tid_of(caller->second) == arguments.id(kToThread)) {
      AddDestination(reply->argset, caller->second);
      callers_.erase(caller);
    }
    AddSendArgs(reply->argset, itid, arguments);
    return slices_.End(itid, ts, SliceKind::kBinderReply);
  }
  transaction.argset = args_.NewSet();
  AddSendArgs(transaction.argset, itid, arguments);
  if ((arguments.numbers[kFlags] & kOneWayFlag) == 0) {
    transaction.row = Begin(ts, itid, SliceKind::kBinderCall, "binder transaction", transaction.argset);
  } else {
    transaction.type = Transaction::Type::kOneWay;
    const auto [category, name] = session_.part.InternAll("binder", "binder transaction async");
    transaction.row = slices_.Instant(itid, ts, category, name, transaction.argset);
  }
  return true;
}

bool Binder::Receive(Nanos ts, Itid itid, int32_t id) {
  const auto node = under_way_.extract(id);
  if (!node) return false;
  const Transaction& transaction = node.mapped();
  if (transaction.type == Transaction::Type::kReply) return slices_.End(itid, ts, SliceKind::kBinderCall);
  if (transaction.type == Transaction::Type::kOneWay) {
    const auto [category, name] = session_.part.InternAll("binder", "binder async rcv");
    slices_.AddFlow(transaction.row, slices_.Instant(itid, ts, category, name, transaction.argset));
    return true;
  }
  const Cell reply_set = args_.NewSet();
  const RowId reply = Begin(ts, itid, SliceKind::kBinderReply, "binder reply", reply_set);
  slices_.AddFlow(transaction.row, reply);
  callers_[itid] = transaction.sender;
  AddDestination(transaction.argset, itid);
  args_.AddInt(transaction.argset, "destination slice id", reply);
  args_.AddInt(reply_set, "destination slice id", transaction.row);
  return true;
}

void Binder::AddSendArgs(Cell set, Itid sender, const Arguments& arguments) {
  args_.AddInt(set, "transaction id", arguments.id(kId));
  args_.AddInt(set, "destination node", arguments.id(kNode));
  args_.AddInt(set, "destination process", arguments.id(kToProcess));
  args_.AddBool(set, "reply transaction?", arguments.numbers[kIsReply] == 1);
  args_.AddText(set, "flags", DescribeFlags(arguments.id(kFlags)));
  args_.AddText(set, "code", fmt::format("{:#x}", static_cast<uint32_t>(arguments.id(kCode))));
  args_.AddInt(set, "calling tid", session_.processes.tid_of(sender));
}

void Binder::AddDestination(Cell set, Itid destination) {
  args_.AddInt(set, "destination thread", session_.processes.tid_of(destination));
  args_.AddText(set, "destination name", session_.processes.name_of(destination));
}

}  // namespace fleetprof::ftrace
