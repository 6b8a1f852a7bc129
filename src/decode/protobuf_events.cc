#include "decode/protobuf_events.h"

#include <algorithm>

#include "protobuf/wire.h"

namespace calve::decode {
namespace {

using protobuf::Field;
using protobuf::Item;
using protobuf::Kind;
using protobuf::Wire;

// An envelope has no lists, so few values are ever held.
constexpr size_t items_max = 10'000;

class ProtobufEventReader final : public EventReader {
 public:
  explicit ProtobufEventReader(const protobuf::Message& envelope) : envelope_(envelope) {
    const auto after = std::ranges::find(envelope.fields, "after", &Field::name);
    if (after != envelope.fields.end()) row_ = after->message;
  }

  std::optional<Reject> read(std::string_view payload, ChangeEvent& event) override {
    wire_.begin_record();
    const Wire::Fields parts(wire_, envelope_, Item(payload));
    for (const auto [index, field] : std::views::enumerate(envelope_.fields)) {
      if (!parts.has(index) || field.is_repeated) continue;
      const Item item = parts[index];
      if (field.name == "op") event.op = value_of(field, item).text;
      if (field.message == nullptr) continue;
      if (field.name == "source") read_source(*field.message, item, event);
      if (field.message != row_) continue;
      if (item.next != 0) wire_.reject(Wire::Problem::malformed, "a row comes in several pieces");
      if (field.name == "before") event.before = item.bytes();
      if (field.name == "after") event.after = item.bytes();
    }
    return wire_.ok() ? std::nullopt
                      : std::optional(Reject{0, RejectCode::malformed_protobuf, wire_.reason()});
  }

 private:
  void read_source(const protobuf::Message& source, Item item, ChangeEvent& event) {
    const Wire::Fields facts(wire_, source, item);
    for (const auto [index, field] : std::views::enumerate(source.fields)) {
      const size_t fact =
          facts.has(index) && !field.is_repeated ? ChangeEvent::fact_index(field.name) : event.facts.size();
      if (fact < event.facts.size()) event.facts.at(fact) = value_of(field, facts[index]);
    }
  }

  ChangeEvent::Value value_of(const Field& field, Item item) {
    if (field.message != nullptr && field.message->well_known == protobuf::WellKnown::wrapper) {
      return value_of(field.message->fields[0], Wire::Fields(wire_, *field.message, item)[0]);
    }
    if (field.kind == Kind::string) return {.text = item.bytes()};
    return {.number = field.kind < Kind::string ? std::optional(item.integer(field.kind)) : std::nullopt};
  }

  const protobuf::Message& envelope_;
  const protobuf::Message* row_ = nullptr;
  Wire wire_{items_max, /*skips_unknown_fields=*/true};
};

}  // namespace

std::unique_ptr<EventReader> read_protobuf_events(const protobuf::Message& envelope) {
  return std::make_unique<ProtobufEventReader>(envelope);
}

}  // namespace calve::decode
