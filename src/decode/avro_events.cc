#include "decode/avro_events.h"

#include <algorithm>

#include "avro/decoder.h"

namespace calve::decode {
namespace {

using avro::Kind;

class AvroEventReader final : public EventReader {
 public:
  explicit AvroEventReader(const avro::Type& envelope) : envelope_(envelope), row_(avro_row_type(envelope)) {}

  std::optional<Reject> read(std::string_view payload, ChangeEvent& event) override {
    avro::Decoder in(payload);
    for (const avro::Field& field : envelope_.fields) {
      const avro::Type& type = in.resolve(*field.type);
      const std::string_view rest = in.rest();
      if (type.kind == Kind::record && field.name == "source") {
        read_source(in, type, event);
      } else if (type.kind == Kind::string && field.name == "op") {
        event.op = in.read_bytes();
      } else {
        in.skip(type);
      }
      if (&type != row_) continue;
      if (field.name == "before") event.before = rest.substr(0, rest.size() - in.rest().size());
      if (field.name == "after") event.after = rest.substr(0, rest.size() - in.rest().size());
    }
    if (envelope_.kind == Kind::record && !in.rest().empty()) in.reject("bytes follow the end of the value");
    return in.ok() ? std::nullopt : std::optional(Reject{0, RejectCode::malformed_avro, in.problem()});
  }

 private:
  void read_source(avro::Decoder& in, const avro::Type& source, ChangeEvent& event) {
    if (std::exchange(source_, &source) != &source) {
      facts_.clear();
      for (const avro::Field& field : source.fields) facts_.push_back(ChangeEvent::fact_index(field.name));
    }
    for (const auto& [field, fact] : std::views::zip(source.fields, facts_)) {
      const avro::Type& type = in.resolve(*field.type);
      if (fact < event.facts.size() && (type.kind == Kind::int32 || type.kind == Kind::int64)) {
        event.facts.at(fact).number = in.read_long();
      } else if (fact < event.facts.size() && type.kind == Kind::string) {
        event.facts.at(fact).text = in.read_bytes();
      } else {
        in.skip(type);
      }
    }
  }

  const avro::Type& envelope_;
  const avro::Type* row_;
  const avro::Type* source_ = nullptr;
  std::vector<size_t> facts_;  // For each of its fields.
};

}  // namespace

const avro::Type* avro_row_type(const avro::Type& envelope) {
  const auto after = std::ranges::find(envelope.fields, "after", &avro::Field::name);
  if (after == envelope.fields.end()) return nullptr;
  if (after->type->kind == Kind::record) return after->type;
  const auto record = std::ranges::find(after->type->branches, Kind::record, &avro::Type::kind);
  return record == after->type->branches.end() ? nullptr : *record;
}

std::unique_ptr<EventReader> read_avro_events(const avro::Type& envelope) {
  return std::make_unique<AvroEventReader>(envelope);
}

}  // namespace calve::decode
