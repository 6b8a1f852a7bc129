#include "iceberg/schema_json.h"

#include <nlohmann/json.hpp>

#include "iceberg/json.h"

namespace calve::iceberg {
namespace {

using json::Elements;
using json::Json;

void append_type(std::string& out, const Type& type);

void append_fields(std::string& out, const std::vector<Field>& fields) {
  out += R"("fields":[)";
  json::append_each(out, fields, [&](const Field& field) {
    out += fmt::format(R"({{"id":{},"name":{},"required":{},"type":)", field.id, json::quote(field.name),
                       field.required);
    append_type(out, field.type);
    if (!field.doc.empty()) out += R"(,"doc":)" + json::quote(field.doc);
    out += field.other_members + "}";
  });
  out += ']';
}

void append_type(std::string& out, const Type& type) {
  if (!type.foreign_name.empty()) {
    out += json::quote(type.foreign_name);
  } else if (type.id == TypeId::structure) {
    out += R"({"type":"struct",)";
    append_fields(out, type.fields);
    out += '}';
  } else if (type.is_nested()) {
    out += type.id == TypeId::list ? R"({"type":"list")" : R"({"type":"map")";
    for (const Field& part : type.fields) {
      out += fmt::format(R"(,"{0}-id":{1},"{0}":)", part.name, part.id);
      append_type(out, part.type);
    }
    out += fmt::format(R"(,"{}-required":{}}})", type.fields.back().name, type.fields.back().required);
  } else if (type.id == TypeId::decimal) {
    // With the space, as Java writes it: some readers expect one.
    out += fmt::format(R"~("decimal({}, {})")~", type.precision, type.scale);
  } else {
    out += json::quote(to_string(type));
  }
}

Result<Type> parse_type(const Json& type);

Result<Field> parse_field(const Json& object) {
  Field field{.id = FieldId{CALVE_TRY(json::get<int32_t>(object, "id"))}};
  field.name = CALVE_TRY(json::get<std::string>(object, "name"));
  field.type = CALVE_TRY(parse_type(*CALVE_TRY(json::require(object, "type"))));
  field.required = CALVE_TRY(json::get<bool>(object, "required"));
  field.doc = CALVE_TRY(json::get_or<std::string>(object, "doc", ""));
  for (const auto& [key, value] : object.items()) {
    if (key == "id" || key == "name" || key == "type" || key == "required" || key == "doc") continue;
    field.other_members += fmt::format(",{}:{}", json::quote(key), value.dump());
  }
  return field;
}

// A list's element, or a map's key or value.
Result<Field> parse_part(const Json& object, const std::string& name) {
  Field part{.id = FieldId{CALVE_TRY(json::get<int32_t>(object, name + "-id"))}};
  part.name = name;
  part.type = CALVE_TRY(parse_type(*CALVE_TRY(json::require(object, name))));
  const auto required = name == "key" ? true : json::get<bool>(object, name + "-required");
  part.required = CALVE_TRY(required);
  return part;
}

Result<Type> parse_type(const Json& type) {
  if (type.is_string()) {
    const auto& name = type.get_ref<const std::string&>();
    const auto begins_it = [&](std::string_view start) { return name.starts_with(start); };
    if (std::ranges::any_of(
            std::array{"timestamp_ns", "timestamptz_ns", "variant", "unknown", "geometry", "geography"},
            begins_it)) {
      return Type{.id = name.starts_with("timestamp") ? TypeId::timestamp : TypeId::binary,
                  .foreign_name = name};
    }
    auto primitive = parse_primitive_type(name);
    if (!primitive) primitive.error().kind = ErrorKind::corrupt;
    return primitive;
  }
  const std::string kind = CALVE_TRY(json::get<std::string>(type, "type"));
  Type nested{.id = TypeId::structure};
  if (kind == "struct") {
    for (const Json& field : CALVE_TRY(json::get<Elements>(type, "fields"))) {
      nested.fields.push_back(CALVE_TRY(parse_field(field)));
    }
  } else if (kind == "list") {
    nested.id = TypeId::list;
    nested.fields.push_back(CALVE_TRY(parse_part(type, "element")));
  } else if (kind == "map") {
    nested.id = TypeId::map;
    nested.fields.push_back(CALVE_TRY(parse_part(type, "key")));
    nested.fields.push_back(CALVE_TRY(parse_part(type, "value")));
  } else {
    return fail(ErrorKind::corrupt, "{} is not a struct, list or map", json::quote(kind));
  }
  return nested;
}

}  // namespace

std::string to_json(const Schema& schema) {
  std::string out = fmt::format(R"({{"type":"struct","schema-id":{},)", schema.id);
  if (!schema.identifier_field_ids.empty()) {
    out += R"("identifier-field-ids":[)";
    json::append_each(out, schema.identifier_field_ids, [&](FieldId id) { out += std::to_string(id.value); });
    out += "],";
  }
  append_fields(out, schema.fields);
  out += '}';
  return out;
}

Result<Schema> parse_schema(std::string_view text) {
  const Json object = CALVE_TRY(json::parse(text));
  Type type = CALVE_TRY(parse_type(object));
  if (type.id != TypeId::structure) return fail(ErrorKind::corrupt, "a schema must be a struct");
  Schema schema{.fields = std::move(type.fields)};
  schema.id = CALVE_TRY(json::get_or(object, "schema-id", 0));
  for (const Json& id : CALVE_TRY(json::get_or<Elements>(object, "identifier-field-ids", {}))) {
    schema.identifier_field_ids.emplace_back(CALVE_TRY(json::as<int32_t>(id, "identifier-field-ids")));
  }
  return schema;
}

std::string to_json(const std::vector<PartitionField>& fields) {
  std::string out = "[";
  json::append_each(out, fields, [&](const PartitionField& field) {
    out +=
        fmt::format(R"({{"name":{},"transform":{},"source-id":{},"field-id":{}}})", json::quote(field.name),
                    json::quote(to_string(field.transform)), field.source_id, field.id);
  });
  return out + "]";
}

std::string to_json(const PartitionSpec& spec) {
  return fmt::format(R"({{"spec-id":{},"fields":{}}})", spec.id, to_json(spec.fields));
}

Result<PartitionSpec> parse_spec(std::string_view text) {
  const Json parsed = CALVE_TRY(json::parse(text));
  PartitionSpec spec;
  if (!parsed.is_array()) spec.id = CALVE_TRY(json::get_or(parsed, "spec-id", 0));
  const Elements fields = CALVE_TRY(parsed.is_array() ? json::as<Elements>(parsed, "fields")
                                                      : json::get<Elements>(parsed, "fields"));
  for (const Json& object : fields) {
    // Version 1 numbered the fields by their position.
    const auto implied_id = first_partition_field_id + static_cast<int32_t>(spec.fields.size());
    PartitionField& field = spec.fields.emplace_back();
    field.source_id = FieldId{CALVE_TRY(json::get<int32_t>(object, "source-id"))};
    field.id = FieldId{CALVE_TRY(json::get_or(object, "field-id", implied_id))};
    field.name = CALVE_TRY(json::get<std::string>(object, "name"));
    field.transform = parse_transform(CALVE_TRY(json::get<std::string>(object, "transform")));
  }
  return spec;
}

}  // namespace calve::iceberg
