#include "parse/plugins/ftrace/other_events.h"

#include "parse/described/event_table.h"
#include "parse/described/layout.h"
#include "parse/plugins/ftrace/text_body.h"

namespace fleetprof::ftrace {
namespace {

const FieldLayout& EventLayouts() {
  static const FieldLayout layouts = ParseLayout(
#include "parse/plugins/ftrace/event_fields.inc"
  );
  return layouts;
}

void WriteTextFields(TextBody body, JsonWriter& json) {
  json.Object([&] {
    if (!body.bare_words().empty()) json.Key("text").Text(body.bare_words());
    while (const std::optional<TextBody::Pair> pair = body.NextPair()) {
      const std::optional<int64_t> number = ParseNumber(pair->value);
      number ? json.Key(pair->key).Int(*number) : json.Key(pair->key).Text(pair->value);
    }
  });
}

}  // namespace

void OtherEvents::Write(const Event& event, Nanos ts) {
  const Symbol source = part_.Intern("ftrace");
  json_.Clear();
  Symbol name;
  bool described = false;
  if (event.number == 0 && !event.body.empty()) {
    const TextBody body(event.body);
    name = part_.Intern(body.event());
    WriteTextFields(body, json_);
    described = true;
  } else if (const FieldLayout* layout = EventLayouts().Find(event.number)) {
    name = part_.Intern(layout->name);
    described = ReadWire([&] { WriteDescribed(*layout, event.body, json_); }).ok();
  } else {
    name = part_.Intern(fmt::format("unknown_{}", event.number));
  }
  using Bytes = std::optional<std::string_view>;
  part_.table(EventTable())
      .Append(ts, source, name, event.cpu, event.tid, described ? Bytes(json_.text()) : Bytes(),
              described ? Bytes() : Bytes(event.body));
}

}  // namespace fleetprof::ftrace
