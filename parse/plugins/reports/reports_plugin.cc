// hisysevent-plugin and xpower-plugin, whose reports go to the table `event` by their descriptions.
#include "base/text.h"
#include "parse/described/event_table.h"
#include "parse/described/layout.h"
#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof {
namespace {

struct ReportsMessage : Decoded {
  struct Report {
    // Unset if the envelope has it.
    std::optional<Nanos> time;
    Cell tid = kNull;
    // Empty if it has none but its source.
    std::string_view name;
    // Where its text in `json` ends.
    size_t end = 0;
  };
  std::string_view source;
  std::vector<Report> reports;
  JsonWriter json;

  void Add(const FieldLayout& layout, std::string_view message, Report report) {
    json.NextDocument();
    WriteDescribed(layout, message, json);
    report.end = json.text().size();
    AddEntry(reports, kMaxListEntries, report);
  }

  // A system event is a JSON text, which starts with members that place it.
  static Report PlaceOfSystemEvent(Wire wire) {
    const std::string_view text = ReadNamedNumber(wire, 2, 1).name;
    const auto member = [&](std::string_view key, const char* ends) {
      const size_t at = text.find(key);
      const std::string_view rest = at == std::string_view::npos ? "" : text.substr(at + key.size());
      return rest.substr(0, rest.find_first_of(ends));
    };
    Report report{.tid = ParseInt(member(R"("tid_":)", ",}")).value_or(kNull), .name = member(R"("name_":")", "\"")};
    if (const std::optional<int64_t> ms = ParseInt(member(R"("time_":)", ",}")))
      report.time = WrappingMul(*ms, kMillisecond);
    return report;
  }

  void Read() {
    static const FieldLayout system_event = ParseLayout("context$ id");
    static const FieldLayout power_report = ParseLayout(
#include "parse/plugins/reports/xpower_fields.inc"
    );
    source = envelope.plugin.substr(0, envelope.plugin.find('-'));
    if (source == "xpower") return Add(power_report, envelope.payload, {});
    for (Wire wire(envelope.payload); wire.Next();) {
      if (wire.field() != 1) {
        wire.Skip();
      } else {
        const std::string_view item = wire.Bytes();
        Add(system_event, item, PlaceOfSystemEvent(Wire(item)));
      }
    }
  }
};

class ReportsWriter final : public ApplierOf<ReportsMessage> {
 public:
  explicit ReportsWriter(Session& session) : session_(session) {}

 private:
  void Write(ReportsMessage& message) override {
    if (message.source != "xpower")
      session_.stats.Count("trace_hisys_event", StatType::kReceived, std::ssize(message.reports));
    const Symbol source = session_.part.Intern(message.source);
    size_t start = 0;
    for (const ReportsMessage::Report& report : message.reports) {
      if (report.time && !session_.clocks.Admits(*report.time)) {
        start = report.end;
        continue;
      }
      const Nanos ts =
          report.time ? session_.clocks.Stamp(Clock::kReal, *report.time) : session_.clocks.Stamp(message.envelope);
      session_.part.table(EventTable())
          .Append(ts, source, report.name.empty() ? source : session_.part.Intern(report.name), kNull, report.tid,
                  message.json.text().substr(start, report.end - start), std::nullopt);
      start = report.end;
    }
  }

  Session& session_;
};

}  // namespace

Plugin HisyseventPlugin() { return MakePlugin<ReportsWriter>({"hisysevent-plugin"}, {}); }
Plugin XpowerPlugin() { return MakePlugin<ReportsWriter>({"xpower-plugin"}, {}); }

}  // namespace fleetprof
