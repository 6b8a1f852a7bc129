#include "ingest/source_columns.h"

#include "base/text.h"
#include "iceberg/schema_json.h"
#include "ingest/added_columns.h"
#include "table/progress.h"
#include "table/stored_record.h"

namespace calve::ingest {
namespace {

using nlohmann::json;

constexpr int source_version = 1;

// As if they were a table's.
Result<shape::Shape> shape_in(const json& stored) {
  const auto schema =
      std::make_shared<iceberg::Schema>(CALVE_TRY(iceberg::parse_schema(stored.at("schema").dump())));
  iceberg::TableMetadata table{.schemas = {schema}, .current_schema_id = schema->id, .specs = {{}}};
  for (const auto& [name, text] : stored.at("notes").items()) table.properties[name] = text;
  return shape::shape_of(table);
}

// With its siblings.
void forget(const std::string& key, shape::Columns& columns) {
  std::erase_if(columns.fields, [&](const iceberg::Field& field) {
    if (fold_case(columns.note_at({field.name}).key.value_or(field.name)) != fold_case(key)) return false;
    std::erase_if(columns.notes,
                  [&](const auto& note) { return !note.first.empty() && note.first[0] == field.name; });
    return true;
  });
}

}  // namespace

Result<shape::Shape> source_shape(const iceberg::TableMetadata& table, const TableOptions& options) {
  std::optional<shape::Shape> shape =
      CALVE_TRY(table::read_record(table.properties, source_columns_property, source_version, shape_in));
  // A table that has only now been given a transform has the records' columns itself.
  if (!shape && CALVE_TRY(table::read_progress(table)).outcomes().rows > 0)
    shape = CALVE_TRY(shape::shape_of(table));
  const bool is_new = !shape;
  if (is_new) shape.emplace();
  shape->value.layout_sources.clear();
  shape->takes_own_columns = true;
  // No rows are stored in these columns, so one that a declaration contradicts is simply made again.
  for (const shape::DeclaredColumn& column : options.shaping.declared) {
    if (!is_new && !shape::declare(shape->value, {column}, /*is_new_table=*/false))
      forget(column.key, shape->value);
  }
  shape->value =
      CALVE_TRY(shape::declare(std::move(shape->value), options.shaping.declared, /*is_new_table=*/true));
  return *std::move(shape);
}

Result<shape::Shape> shape_of_records(const iceberg::TableMetadata& table, const TableOptions& options) {
  return options.refining.transform ? source_shape(table, options) : shape::shape_of(table);
}

iceberg::TableChange plan_source_shape(const iceberg::TableMetadata& table, const TableOptions& options,
                                       const shape::Shape& shape) {
  iceberg::Schema schema{.fields = with_added_columns(shape, {}, options)};
  std::erase_if(schema.fields, [](const iceberg::Field& field) {
    return shape::is_added_column(field) && field.name != shape::key_column;
  });
  // The key's own id would otherwise be a new one each time.
  for (iceberg::Field& field : schema.fields) {
    if (field.name == shape::key_column) field.id = iceberg::field_id_max;
  }
  iceberg::FieldId last_id;
  iceberg::for_each_field(schema.fields,
                          [&](const iceberg::Field& field, const std::string&, const iceberg::Field*) {
                            if (field.id != iceberg::field_id_max) last_id = std::max(last_id, field.id);
                          });
  iceberg::assign_ids(schema.fields, last_id);
  const std::string text = json{{"version", source_version},
                                {"schema", json::parse(to_json(schema))},
                                {"notes", shape::notes_properties(shape, {})}}
                               .dump();
  const auto stored = table.properties.find(source_columns_property);
  if (stored != table.properties.end() && stored->second == text) return {};
  return {{iceberg::AssertTableUuid{table.uuid}, iceberg::AssertCurrentSchemaId{table.current_schema_id}},
          {iceberg::SetProperties{{{std::string(source_columns_property), text}}}}};
}

void restate_source_shape(const iceberg::TableMetadata& table, iceberg::TableChange& change) {
  const auto stored = table.properties.find(source_columns_property);
  const auto is_schema = [](const auto& update) {
    return std::holds_alternative<iceberg::AddSchema>(update);
  };
  if (stored != table.properties.end() && std::ranges::any_of(change.updates, is_schema))
    change.updates.emplace_back(iceberg::SetProperties{{*stored}});
}

}  // namespace calve::ingest
