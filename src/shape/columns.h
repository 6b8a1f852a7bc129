#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "decode/column_notes.h"
#include "iceberg/table_metadata.h"
#include "shape/history.h"

namespace calve::shape {

// The columns that Calve adds: the first two to every table, and the rest where they are needed.
constexpr std::string_view kafka_column = "_kafka";
constexpr std::string_view ingested_at_column = "_ingested_at";
constexpr std::string_view key_column = "_kafka_key";
constexpr std::string_view schema_id_column = "_schema_id";
constexpr std::string_view schema_name_column = "_schema_name";
constexpr std::string_view raw_column = "_raw";
constexpr std::array added_columns{kafka_column,     ingested_at_column, key_column,
                                   schema_id_column, schema_name_column, raw_column};

// Only some keyed tables have these, so elsewhere a record's own field may have such a name. Neither has ids
// yet.
iceberg::Field cdc_field();
iceberg::Field deleted_at_field();
constexpr std::string_view cdc_column = "_cdc";
constexpr std::string_view deleted_at_column = "_deleted_at";

bool is_added_column(const iceberg::Field& field);

enum class Part { value, key };
constexpr std::array both_parts{Part::value, Part::key};

// The columns that one part of the records fills, and the notes on them.
struct Columns {
  // A default one if there is none.
  [[nodiscard]] const decode::ColumnNote& note_at(const decode::ColumnPath& path) const;
  // Whether only versions that have since been superseded fill the column.
  [[nodiscard]] bool is_retired(const decode::ColumnPath& path) const;
  bool operator==(const Columns&) const = default;

  std::vector<iceberg::Field> fields;
  decode::ColumnNotes notes;
  History history;
  std::set<std::string> taken_names;          // No new column may have one.
  std::set<iceberg::FieldId> layout_sources;  // What the table is partitioned, sorted or identified by.
};

// A table's schema without the added columns, and the fields of its `_kafka_key`.
struct Shape {
  Columns& of(Part part) { return part == Part::value ? value : key; }
  [[nodiscard]] const Columns& of(Part part) const { return part == Part::value ? value : key; }
  bool operator==(const Shape&) const = default;

  Columns value;
  Columns key;
  bool takes_own_columns = true;
  std::set<std::string> wanted_columns{};  // Added ones that it needs although nothing else here says so.
};

// "false" on a table that Calve has adopted, and adds only those of its own columns to that a setting needs.
constexpr std::string_view own_columns_property = "calve.own-columns";

Result<Shape> shape_of(const iceberg::TableMetadata& table);
// The properties that hold the notes, as they must become. They change in the same commit as the schema.
iceberg::Properties notes_properties(const Shape& shape, const iceberg::Properties& present);

// The full names of the columns that hold what did not fit elsewhere.
std::vector<std::string> drift_columns(const Columns& columns);

decode::ColumnPath child_path(decode::ColumnPath parent, std::string name);
std::string full_name(const decode::ColumnPath& path);

}  // namespace calve::shape
