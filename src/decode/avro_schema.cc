#include <algorithm>

#include "avro/canonical.h"
#include "avro/decoder.h"
#include "decode/avro_default.h"
#include "decode/avro_events.h"
#include "decode/avro_mask.h"
#include "decode/avro_plan.h"
#include "decode/writer_schema.h"

namespace calve::decode {
namespace {

using avro::Kind;
using iceberg::TypeId;

std::string short_name(const std::string& name) { return name.substr(name.rfind('.') + 1); }

// A logical type that is unknown, or does not suit what it is on, counts for nothing.
std::optional<SourceField> describe_logical(const avro::Type& type) {
  struct Logical {
    std::string_view name;
    Kind kind;
    TypeId type;
    Encoding encoding = Encoding::native;
  };
  static constexpr auto logicals = std::to_array<Logical>({
      {"uuid", Kind::string, TypeId::uuid},
      {"date", Kind::int32, TypeId::date, Encoding::epoch_days},
      {"time-millis", Kind::int32, TypeId::time, Encoding::epoch_millis},
      {"time-micros", Kind::int64, TypeId::time, Encoding::epoch_micros},
      {"timestamp-millis", Kind::int64, TypeId::timestamptz, Encoding::epoch_millis},
      {"timestamp-micros", Kind::int64, TypeId::timestamptz, Encoding::epoch_micros},
      {"timestamp-nanos", Kind::int64, TypeId::timestamptz, Encoding::epoch_nanos},
      {"local-timestamp-millis", Kind::int64, TypeId::timestamp, Encoding::epoch_millis},
      {"local-timestamp-micros", Kind::int64, TypeId::timestamp, Encoding::epoch_micros},
      {"local-timestamp-nanos", Kind::int64, TypeId::timestamp, Encoding::epoch_nanos},
      {"big-decimal", Kind::bytes, TypeId::string, Encoding::unscaled},
  });
  const std::string& name = type.logical_type;
  const auto* logical = std::ranges::find(logicals, name, &Logical::name);
  if (logical != logicals.end() && logical->kind == type.kind)
    return SourceField::of(logical->type, logical->encoding);

  const bool is_fixed = type.kind == Kind::fixed;
  if (name == "decimal" && (is_fixed || type.kind == Kind::bytes) && type.precision > 0) {
    return SourceField::decimal(type.precision, type.scale, Encoding::unscaled);
  }
  if (name == "uuid" && is_fixed && type.size == 16) return SourceField::of(TypeId::uuid);
  if (name != "duration" || !is_fixed || type.size != 12) return std::nullopt;
  SourceField duration;
  for (const char* part : {"months", "days", "milliseconds"})
    duration.add({.name = part, .as = {TypeId::int64}});
  return duration;
}

class Describer {
 public:
  explicit Describer(Room& room) : room_(room) {}

  SourceField describe(const avro::Type& type, size_t depth) {
    if (type.kind == Kind::union_of) return describe_union(type, depth);
    const bool is_nested = type.kind == Kind::record || type.kind == Kind::array || type.kind == Kind::map;
    if (!is_nested) return room_.count(describe_leaf(type));
    if (!room_.admits(depth) || std::ranges::contains(open_records_, &type))
      return room_.count(SourceField::json());
    if (type.kind == Kind::record) return describe_record(type, depth);
    SourceField element = describe(*type.element, depth + 1);
    return type.kind == Kind::array ? SourceField::list(std::move(element))
                                    : SourceField::map(SourceField::of(TypeId::string), std::move(element));
  }

 private:
  SourceField describe_leaf(const avro::Type& type) {
    constexpr int32_t fixed_size_max = 1024;  // Even a null takes the whole width.
    if (auto logical = describe_logical(type)) return *std::move(logical);
    switch (type.kind) {
      case Kind::null:
        return {.as = {TypeId::boolean}, .use = SourceField::Use::nothing, .is_nullable = true};
      case Kind::boolean: return SourceField::of(TypeId::boolean);
      case Kind::int32: return with_connect_meaning(SourceField::of(TypeId::int32), type.connect_name);
      case Kind::int64: return with_connect_meaning(SourceField::of(TypeId::int64), type.connect_name);
      case Kind::float32: return SourceField::of(TypeId::float32);
      case Kind::float64: return SourceField::of(TypeId::float64);
      case Kind::string: return with_connect_meaning(SourceField::of(TypeId::string), type.connect_name);
      case Kind::enumeration:
        if (!std::ranges::all_of(type.symbols, [&](const std::string& symbol) {
              return room_.affords(sizeof(std::string) + symbol.size());
            })) {
          return SourceField::of(TypeId::string);
        }
        return {.as = {TypeId::string}, .symbols = type.symbols, .takes_any_symbol = type.has_default_symbol};
      default:
        if (type.size == 0 || type.size > fixed_size_max) return SourceField::of(TypeId::binary);
        return {.as = {.type = TypeId::fixed, .length = type.size}};
    }
  }

  SourceField describe_record(const avro::Type& type, size_t depth) {
    SourceField record;
    open_records_.push_back(&type);
    for (const avro::Field& written : type.fields) {
      SourceField field = describe(*written.type, depth + 1);
      field.name = written.name;
      if (const std::string& doc = written.doc.empty() ? written.type->doc : written.doc;
          room_.affords(doc.size()))
        field.doc = doc;
      field.aliases = written.aliases;
      field.may_be_absent = !written.default_json.empty();
      field.default_json = convert_default(written, field, room_);
      record.add(std::move(field));
    }
    open_records_.pop_back();
    if (type.fields.empty()) record = room_.count(std::move(record));
    record.close();
    return record;
  }

  SourceField describe_union(const avro::Type& type, size_t depth) {
    std::vector<const avro::Type*> branches = type.branches;
    const bool is_nullable =
        std::erase_if(branches, [](const auto* branch) { return branch->kind == Kind::null; }) > 0;
    SourceField field = branches.size() == 1                       ? describe(*branches[0], depth)
                        : branches.empty()                         ? room_.count(describe_leaf({}))
                        : room_.admits(std::max<size_t>(depth, 1)) ? describe_choice(branches, depth)
                                                                   : room_.count(SourceField::json());
    field.is_nullable = is_nullable;
    return field;
  }

  SourceField describe_choice(std::span<const avro::Type* const> branches, size_t depth) {
    const auto plain_name = [](const avro::Type* branch) {
      return branch->name.empty() ? std::string(name_of(branch->kind)) : short_name(branch->name);
    };
    std::map<std::string, int> uses;
    for (const avro::Type* branch : branches) ++uses[plain_name(branch)];
    SourceField choice{.is_union = true};
    for (const avro::Type* branch : branches) {
      SourceField member = describe(*branch, depth + 1);
      member.name = uses[plain_name(branch)] > 1 && !branch->name.empty() ? branch->name : plain_name(branch);
      member.doc = branch->doc;
      std::ranges::transform(branch->aliases, std::back_inserter(member.aliases), short_name);
      choice.add(std::move(member));
    }
    return choice;
  }

  Room& room_;
  std::vector<const avro::Type*> open_records_;
};

class AvroSchema final : public WriterSchema {
 public:
  AvroSchema(avro::Schema schema, Framing framing)
      : schema_(std::move(schema)),
        types_(has_several_types() ? schema_.root().branches : std::vector{&schema_.root()}),
        fingerprint_(framing == Framing::bare ? std::optional(avro::fingerprint(schema_.root()))
                                              : std::nullopt) {}

  [[nodiscard]] size_t type_count() const override { return types_.size(); }
  [[nodiscard]] bool has_several_types() const override { return schema_.root().kind == Kind::union_of; }
  [[nodiscard]] std::string type_name(size_t type) const override {
    return types_[type]->name.empty() ? std::string(name_of(types_[type]->kind)) : types_[type]->name;
  }

  std::optional<size_t> select(std::string_view& payload, std::string_view /*selector*/) const override {
    size_t type = 0;
    if (has_several_types()) {
      avro::Decoder in(payload);
      type = in.read_index(types_.size());
      if (!in.ok()) return std::nullopt;
      payload = in.rest();
    }
    return types_[type]->kind == Kind::null && payload.empty() ? null_type : type;
  }

  [[nodiscard]] SourceField describe(size_t type, const Options& options) const override {
    return Room::fit(options, [&](Room& room) { return Describer(room).describe(*types_[type], 0); });
  }

  [[nodiscard]] std::unique_ptr<Plan> compile(size_t type, const Binding& binding,
                                              const Destination& /*destination*/) const override {
    return compile_avro(*types_[type], binding);
  }

  [[nodiscard]] std::optional<RejectCode> mask(size_t type, std::string_view payload, const MaskPlace& place,
                                               Masking& masking, std::string& out) const override {
    if (mask_avro(*types_[type], payload, place, masking, out)) return std::nullopt;
    return RejectCode::malformed_avro;
  }

  [[nodiscard]] std::unique_ptr<EventReader> read_events(size_t type) const override {
    return read_avro_events(*types_[type]);
  }
  [[nodiscard]] std::unique_ptr<Plan> compile_for_events(size_t type, const Binding& binding,
                                                         const Destination& /*destination*/) const override {
    return compile_avro(*avro_row_type(*types_[type]), binding);
  }

  [[nodiscard]] std::optional<uint64_t> single_object_fingerprint() const override { return fingerprint_; }

 private:
  avro::Schema schema_;
  std::vector<const avro::Type*> types_;
  std::optional<uint64_t> fingerprint_;
};

}  // namespace

SchemaResult parse_avro_schema(std::string_view text, std::span<const Document> references, Framing framing) {
  avro::Schema schema = CALVE_TRY(avro::Schema::parse(text, references));
  // Confluent's serializers write such a value with no length before it.
  if (schema.root().kind == Kind::bytes &&
      (framing == Framing::confluent_id || framing == Framing::confluent_guid)) {
    return whole_value_schema(TypeId::binary);
  }
  return std::make_shared<AvroSchema>(std::move(schema), framing);
}

}  // namespace calve::decode
