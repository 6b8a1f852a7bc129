#include "decode/source_field.h"

#include <algorithm>
#include <array>

namespace calve::decode {
namespace {

using iceberg::TypeId;
using Use = SourceField::Use;

// The value itself, or what its lists and maps hold.
template <typename Field>
Field& innermost(Field& field) {
  const bool is_container = field.as.type == TypeId::list || field.as.type == TypeId::map;
  return is_container ? innermost(field.children.back()) : field;
}

SourceField as_part(SourceField part, const char* name) {
  // A list of nothing but nulls still has a length to keep.
  if (part.use == Use::nothing) part = SourceField::json();
  part.name = name;
  return part;
}

// A schema may have a field of its own with the name that a remainder would get.
void separate_remainders(SourceField& parent) {
  std::set<std::string> names;
  for (SourceField& field : parent.children) {
    separate_remainders(field);
    if (!field.is_remainder()) names.insert(field.name);
  }
  for (SourceField& field : parent.children) {
    while (field.is_remainder() && !names.insert(field.name).second) field.name += remainder_suffix;
  }
}

}  // namespace

SourceField SourceField::of(TypeId type, Encoding encoding) {
  return {.as = {type, encoding}, .may_have_nanos = encoding == Encoding::epoch_nanos};
}

SourceField SourceField::decimal(int32_t precision, int32_t scale, Encoding encoding) {
  const bool is_held = precision >= 1 && precision <= 38 && scale >= 0 && scale <= precision;
  SourceField field{
      .as = ValueType::of(is_held ? iceberg::decimal_of(precision, scale) : iceberg::Type{TypeId::string},
                          encoding)};
  field.as.written_scale = scale;
  return field;
}

SourceField SourceField::list(SourceField element) {
  SourceField field = of(TypeId::list);
  field.children.push_back(as_part(std::move(element), "element"));
  return field;
}

SourceField SourceField::map(SourceField key, SourceField value) {
  SourceField field = of(TypeId::map);
  field.children.push_back(as_part(std::move(key), "key"));
  field.children.push_back(as_part(std::move(value), "value"));
  return field;
}

void SourceField::add(SourceField field) {
  children.push_back(std::move(field));
  if (!innermost(children.back()).may_have_nanos) return;

  SourceField remainder = children.back();
  SourceField& leaf = innermost(remainder);
  remainder.use = leaf.as.encoding == Encoding::epoch_nanos ? Use::remainder : Use::spare_remainder;
  remainder.doc = fmt::format("Nanoseconds to add to {}, from 1 to 999", remainder.name);
  remainder.name += remainder_suffix;
  remainder.default_json.clear();
  for (std::string& alias : remainder.aliases) alias += remainder_suffix;
  remainder.number = -remainder.number;
  leaf.as = {TypeId::int32, Encoding::nanos_remainder};
  children.push_back(std::move(remainder));
}

void SourceField::close() {
  if (std::ranges::contains(children, Use::value, &SourceField::use)) return;
  children.push_back({.name = "_present",
                      .as = {TypeId::boolean},
                      .use = Use::marker,
                      .doc = "True where the struct is there but its schema has no fields"});
}

SourceField with_connect_meaning(SourceField plain, std::string_view name) {
  struct Meaning {
    std::string_view name;
    bool is_text;
    TypeId type;
    Encoding encoding = Encoding::native;
  };
  static constexpr auto meanings = std::to_array<Meaning>({
      {"org.apache.kafka.connect.data.Date", false, TypeId::date, Encoding::epoch_days},
      {"org.apache.kafka.connect.data.Time", false, TypeId::time, Encoding::epoch_millis},
      {"org.apache.kafka.connect.data.Timestamp", false, TypeId::timestamptz, Encoding::epoch_millis},
      {"io.debezium.time.Date", false, TypeId::date, Encoding::epoch_days},
      {"io.debezium.time.Time", false, TypeId::time, Encoding::epoch_millis},
      {"io.debezium.time.MicroTime", false, TypeId::time, Encoding::epoch_micros},
      {"io.debezium.time.NanoTime", false, TypeId::time, Encoding::epoch_nanos},
      {"io.debezium.time.Timestamp", false, TypeId::timestamp, Encoding::epoch_millis},
      {"io.debezium.time.MicroTimestamp", false, TypeId::timestamp, Encoding::epoch_micros},
      {"io.debezium.time.NanoTimestamp", false, TypeId::timestamp, Encoding::epoch_nanos},
      {"io.debezium.time.ZonedTimestamp", true, TypeId::timestamptz},
      {"io.debezium.data.Uuid", true, TypeId::uuid},
  });
  const auto* meaning = std::ranges::find(meanings, name, &Meaning::name);
  const TypeId written = plain.as.type;
  if (meaning == meanings.end() || plain.as.encoding != Encoding::native ||
      !(meaning->is_text ? written == TypeId::string
                         : written == TypeId::int32 || written == TypeId::int64)) {
    return plain;
  }
  SourceField field = SourceField::of(meaning->type, meaning->encoding);
  field.may_have_nanos |= meaning->is_text && meaning->type == TypeId::timestamptz;
  return field;
}

void join_variable_decimals(SourceField& parent) {
  for (SourceField& field : parent.children) {
    const auto has = [&](size_t index, std::string_view name, TypeId type) {
      return field.children[index].name == name && field.children[index].as == ValueType{type};
    };
    if (field.as.type == TypeId::structure && !field.is_union && field.children.size() == 2 &&
        has(0, "scale", TypeId::int32) && has(1, "value", TypeId::binary)) {
      field.as = {TypeId::string, Encoding::unscaled};
      field.children.clear();
    }
    join_variable_decimals(field);
  }
}

SourceField Room::fit(const Options& options, const std::function<SourceField(Room&)>& describe) {
  for (Room room;; --room.depth_max_) {
    room.leaves_left_ = static_cast<int64_t>(options.columns_max);
    room.bytes_left_ = 4_MiB;
    SourceField field = describe(room);
    if (room.leaves_left_ < 0 && room.depth_max_ > 1) continue;
    separate_remainders(field);
    return field;
  }
}

}  // namespace calve::decode
