// hilog-plugin and fleetprof.log: the system log of OpenHarmony, and the logs of a Linux host.
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"
#include "proto/profile_names.h"
#include "store/read/fleet_rows.h"

namespace fleetprof {
namespace {

const Table& LogTable() {
  static const Table table("_log", "The rows of `log`.",
                           {Column::Int("seq", ""), Column::Time(), Column::Int("pid", ""), Column::Int("tid", ""),
                            Column::Symbol("level", ""), Column::Symbol("tag", ""), Column::Text("context", ""),
                            Column::Int("clock_offset", "origints - ts, which unlike origints costs no space.")});
  return table;
}

struct LogLine {
  int64_t seq = 0;
  Nanos time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t level = 0;
  std::string_view tag;
  std::string_view text;

  [[gnu::always_inline]] void ReadDetail(Wire wire) {
    int64_t seconds = wire.NextIsInt(1) ? wire.Int() : 0;
    int64_t nanos = wire.NextIsInt(2) ? wire.Int() : 0;
    if (wire.NextIsInt(3)) pid = wire.Uint32();
    if (wire.NextIsInt(4)) tid = wire.Uint32();
    if (wire.NextIsInt(5)) level = wire.Uint32();
    if (wire.NextIsBytes(6)) tag = wire.Bytes();
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: seconds = wire.Int(); break;
        case 2: nanos = wire.Int(); break;
        case 3: pid = wire.Uint32(); break;
        case 4: tid = wire.Uint32(); break;
        case 5: level = wire.Uint32(); break;
        case 6: tag = wire.Bytes(); break;
        default: wire.Skip();
      }
    }
    time = FromTimespec(seconds, nanos);
  }

  // A LogData.Line.
  void ReadFromAgent(Wire wire) {
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: time = wire.Int(); break;
        case 2: pid = wire.Uint32(); break;
        case 3: tid = wire.Uint32(); break;
        case 4: level = wire.Uint32(); break;
        case 5: tag = wire.Bytes(); break;
        case 6: text = wire.Bytes(); break;
        default: wire.Skip();
      }
    }
  }
};

struct HilogMessage : Decoded {
  std::vector<LogLine> lines;
  uint64_t dropped = 0;

  bool is_from_agent() const { return envelope.plugin == kLogPlugin; }

  void ReadFromAgent() {
    for (Wire wire(envelope.payload); wire.Next();) {
      switch (wire.field()) {
        case 1: AddEntry(lines, kMaxListEntries).ReadFromAgent(wire.Message()); break;
        case 2: dropped = wire.Int(); break;
        default: wire.Skip();
      }
    }
  }

  void Read() {
    if (is_from_agent()) return ReadFromAgent();
    lines.reserve(envelope.payload.size() / 80);
    ForEachMessage(envelope.payload, 1, [&](Wire wire) {
      LogLine& line = AddEntry(lines, kMaxListEntries);
      if (wire.NextIsBytes(1)) line.ReadDetail(wire.Message());
      if (wire.NextIsBytes(2)) line.text = wire.Bytes();
      if (wire.NextIsInt(3)) line.seq = wire.Int();
      while (wire.Next()) {
        switch (wire.field()) {
          case 1: line.ReadDetail(wire.Message()); break;
          case 2: line.text = wire.Bytes(); break;
          case 3: line.seq = wire.Int(); break;
          default: wire.Skip();
        }
      }
    });
  }
};

class HilogWriter final : public ApplierOf<HilogMessage> {
 public:
  explicit HilogWriter(Session& session) : session_(session), table_(session.part.table(LogTable())) {}

 private:
  void Write(HilogMessage& message) override {
    session_.stats.Count("hilog", StatType::kReceived, std::ssize(message.lines));
    if (message.is_from_agent()) return WriteFromAgent(message);
    for (const LogLine& line : message.lines) {
      if (const int64_t missing = WrappingSub(line.seq, next_seq_); missing > 0) {
        session_.stats.Count("hilog", StatType::kDataLost);
        session_.stats.Lose(losses::kLogLinesLost, missing);
      }
      next_seq_ = WrappingAdd(line.seq, 1);
      if (!session_.clocks.Admits(line.time)) continue;
      const Nanos ts = session_.clocks.Stamp(Clock::kReal, line.time);
      const Symbol level = Level(line.level);
      table_.Append(line.seq, ts, line.pid, line.tid, level, session_.part.Intern(line.tag), line.text,
                    WrappingSub(line.time, ts));
    }
  }

  void WriteFromAgent(const HilogMessage& message) {
    session_.stats.Lose(losses::kLogLinesDropped, message.dropped);
    const auto known = [](uint32_t id) { return id == 0 ? kNull : Cell{id}; };
    for (const LogLine& line : message.lines) {
      if (!session_.clocks.Admits(line.time)) continue;
      const Nanos ts = session_.clocks.Stamp(Clock::kReal, line.time);
      const Symbol level = line.level == 0 ? Symbol{} : Level(line.level);
      table_.Append(table_.rows() + 1, ts, known(line.pid), known(line.tid), level, session_.part.Intern(line.tag),
                    line.text, WrappingSub(line.time, ts));
    }
  }

  // A line with a level that is no letter is kept, without one.
  Symbol Level(uint32_t letter) {
    if (letter < 'A' || letter > 'Z') {
      session_.stats.Count("hilog", StatType::kInvalidData);
      return {};
    }
    Symbol& symbol = levels_[letter - 'A'];
    if (symbol.is_null()) symbol = session_.part.Intern(std::string(1, static_cast<char>(letter)));
    return symbol;
  }

  Session& session_;
  TableWriter& table_;
  std::array<Symbol, 26> levels_{};
  int64_t next_seq_ = 1;
};

}  // namespace

Plugin HilogPlugin() {
  const auto own = [](const char* column) { return FieldOf(LogTable(), column); };
  static const FleetRows lines{"log_line",
                               LogTable(),
                               {{"level", own("level")},
                                {"tag", own("tag")},
                                {"pid", own("pid")},
                                {"tid", own("tid")},
                                {"message", own("context")}},
                               nullptr,
                               {.kind = "log", .owner = {"level"}, .keys = {"level"}, .name = own("context")}};
  return MakePlugin<HilogWriter>(
      {"hilog-plugin", "/data/local/tmp/libhilogplugin.z.so", kLogPlugin},
      {.tables = {&LogTable()},
       .views = {{"log",
                  "Log lines. level is D, I, W, E or F; context is the text; origints is the device's wall time, ns.",
                  "SELECT seq, ts, pid, tid, level, tag, context, ts + clock_offset AS origints FROM _log"}},
       .fleet_rows = {&lines}});
}

}  // namespace fleetprof
