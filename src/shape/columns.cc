#include "shape/columns.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "decode/source_field.h"
#include "shape/stored_notes.h"

namespace calve::shape {
namespace {

using decode::ColumnPath;

// These tell Calve's columns from a record's own, so they must never change.
constexpr std::string_view cdc_doc = "The change in the source database that this row came from";
constexpr std::string_view deleted_at_doc = "When the row was deleted at its source; null while it is there";

std::string_view property_for(Part part) {
  return part == Part::value ? "calve.columns" : "calve.key-columns";
}

// Leaves behind the notes of columns that another engine has dropped or renamed.
void take_live_notes(std::span<const iceberg::Field> fields, ColumnPath& path, decode::ColumnNotes& from,
                     decode::ColumnNotes& to) {
  to.insert(from.extract(path));
  for (const iceberg::Field& field : fields) {
    path.push_back(field.name);
    take_live_notes(field.type.fields, path, from, to);
    path.pop_back();
  }
}

std::set<iceberg::FieldId> layout_sources_of(const iceberg::TableMetadata& table) {
  auto sources = std::ranges::to<std::set>(table.schema().identifier_field_ids);
  for (const iceberg::PartitionSpec& spec : table.specs) {
    for (const iceberg::PartitionField& field : spec.fields) sources.insert(field.source_id);
  }
  for (const iceberg::SortField& field : table.sort_order().fields) sources.insert(field.source_id);
  return sources;
}

}  // namespace

iceberg::Field cdc_field() {
  const auto field = [](const char* name, iceberg::TypeId type) {
    return iceberg::Field{.name = name, .type = {type}};
  };
  return {.name = std::string(cdc_column),
          .type = iceberg::struct_of(
              {field("op", iceberg::TypeId::string), field("timestamp", iceberg::TypeId::timestamptz),
               field("log", iceberg::TypeId::string), field("position", iceberg::TypeId::string)}),
          .doc = std::string(cdc_doc)};
}

iceberg::Field deleted_at_field() {
  return {.name = std::string(deleted_at_column),
          .type = {iceberg::TypeId::timestamptz},
          .doc = std::string(deleted_at_doc)};
}

bool is_added_column(const iceberg::Field& field) {
  return std::ranges::contains(added_columns, field.name) ||
         (field.name == cdc_column && field.doc == cdc_doc) ||
         (field.name == deleted_at_column && field.doc == deleted_at_doc);
}

const decode::ColumnNote& Columns::note_at(const ColumnPath& path) const {
  static const decode::ColumnNote none;
  const auto found = notes.find(path);
  return found == notes.end() ? none : found->second;
}

bool Columns::is_retired(const ColumnPath& path) const {
  const decode::ColumnNote& note = note_at(path);
  if (note.versions.empty() ||
      std::ranges::any_of(note.versions, [&](uint32_t version) { return history.is_newest(version); })) {
    return false;
  }
  // The newest version fills a column of nanoseconds only once one of its records has been read.
  const std::string key = note.key.value_or(path.back());
  if (!key.ends_with(decode::remainder_suffix)) return true;
  ColumnPath time = path;
  time.back() = key.substr(0, key.size() - decode::remainder_suffix.size());
  return note_at(time).versions.empty() || is_retired(time);
}

Result<Shape> shape_of(const iceberg::TableMetadata& table) {
  Shape shape{{.taken_names = table.partition_field_names()}};
  shape.takes_own_columns = table.flag_property(own_columns_property, true);
  for (const iceberg::Field& field : table.schema().fields) {
    if (is_added_column(field)) {
      shape.value.taken_names.insert(field.name);
    } else {
      shape.value.fields.push_back(field);
    }
    if (field.name == key_column && field.type.id == iceberg::TypeId::structure)
      shape.key.fields = field.type.fields;
  }
  for (const Part part : both_parts) {
    Columns& columns = shape.of(part);
    columns.layout_sources = layout_sources_of(table);
    const auto property = table.properties.find(property_for(part));
    if (property == table.properties.end()) continue;
    StoredNotes stored =
        CALVE_TRY(in_context("the table property " + property->first, parse_notes(property->second)));
    ColumnPath path;
    take_live_notes(columns.fields, path, stored.notes, columns.notes);
    columns.history = std::move(stored.history);
  }
  return shape;
}

iceberg::Properties notes_properties(const Shape& shape, const iceberg::Properties& present) {
  iceberg::Properties properties;
  for (const Part part : both_parts) {
    const Columns& columns = shape.of(part);
    if (columns.notes.empty() && columns.history.versions.empty() && !present.contains(property_for(part)))
      continue;
    properties.emplace(property_for(part), to_json(columns.notes, columns.history));
  }
  return properties;
}

std::vector<std::string> drift_columns(const Columns& columns) {
  std::vector<std::string> names;
  for (const auto& [path, note] : columns.notes) {
    if (note.role != decode::Role::primary) names.push_back(full_name(path));
  }
  return names;
}

ColumnPath child_path(ColumnPath parent, std::string name) {
  parent.push_back(std::move(name));
  return parent;
}

std::string full_name(const ColumnPath& path) { return fmt::to_string(fmt::join(path, ".")); }

}  // namespace calve::shape
