#include "iceberg/avro_fields.h"

#include <algorithm>

#include <fmt/ranges.h>

namespace calve::iceberg {

bool read_flag(avro::Decoder& in, const avro::Type& type) {
  if (type.kind != avro::Kind::boolean) in.reject("a field that should be a boolean is not");
  return in.read_boolean();
}

int32_t read_int32(avro::Decoder& in, const avro::Type& type) {
  if (type.kind != avro::Kind::int32 && type.kind != avro::Kind::int64)
    in.reject("a field that should be an int is not");
  return in.read_int();
}

int64_t read_int64(avro::Decoder& in, const avro::Type& type) {
  if (type.kind != avro::Kind::int32 && type.kind != avro::Kind::int64)
    in.reject("a field that should be a long is not");
  return in.read_long();
}

std::string_view read_text(avro::Decoder& in, const avro::Type& type) {
  if (type.kind == avro::Kind::fixed) return in.read_fixed(type.size);
  if (type.kind != avro::Kind::string && type.kind != avro::Kind::bytes) {
    in.reject("a field that should hold bytes does not");
  }
  return in.read_bytes();
}

const avro::Type* find_field(const avro::Type& record, int32_t id) {
  const auto field = std::ranges::find(record.fields, std::optional(id), &avro::Field::id);
  if (field == record.fields.end()) return nullptr;
  for (const avro::Type* branch : field->type->branches) {
    if (branch->kind != avro::Kind::null) return branch;
  }
  return field->type;
}

Result<> require_fields(const avro::Type& record, std::initializer_list<int32_t> ids) {
  for (const int32_t id : ids) {
    if (find_field(record, id) == nullptr) return fail(ErrorKind::corrupt, "its schema lacks field {}", id);
  }
  return {};
}

std::string required_field(int32_t id, std::string_view name, std::string_view type_json) {
  return fmt::format(R"({{"name":"{}","type":{},"field-id":{}}})", name, type_json, id);
}

std::string optional_field(int32_t id, std::string_view name, std::string_view type_json) {
  return fmt::format(R"({{"name":"{}","type":["null",{}],"default":null,"field-id":{}}})", name, type_json,
                     id);
}

std::string record_type(std::string_view name, std::initializer_list<std::string> fields) {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fmt::join(fields, ","));
}

std::string list_type(int32_t element_id, std::string_view element_json) {
  return fmt::format(R"({{"type":"array","items":{},"element-id":{}}})", element_json, element_id);
}

void write_optional(avro::Encoder& out, const std::optional<int64_t>& number) {
  if (write_presence(out, number.has_value())) out.write_long(*number);
}

void write_optional(avro::Encoder& out, const std::optional<std::string>& bytes) {
  if (write_presence(out, bytes.has_value())) out.write_bytes(*bytes);
}

}  // namespace calve::iceberg
