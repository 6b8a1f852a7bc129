#pragma once

#include <algorithm>
#include <cstdint>

#include "base/units.h"
#include "decode/column_notes.h"

namespace calve::decode {

// Columns are made this deep at most; what lies deeper stays JSON.
constexpr size_t column_depth_max = 16;

enum class SchemaMode {
  inferred,  // A value with no column asks for one.
  declared,  // A value with no column is rejected.
};

struct Options {
  SchemaMode mode = SchemaMode::inferred;
  // Those that a declared schema lacks, or a Protobuf record's own.
  bool drops_unknown_fields = false;
  // Each record is a change to the row with its key, so a null value counts too.
  bool has_keyed_changes = false;
  // A record with a null value is a row of nulls.
  bool keeps_null_values = false;
  // Each value is Debezium's envelope around a row.
  bool has_change_events = false;
  size_t record_bytes_max = 8_MiB;
  size_t columns_max = 2000;  // Leaves.
  // The full names of those that say which row a record changes, and how.
  std::vector<std::string> vital_fields{};

  [[nodiscard]] bool takes_null_values() const { return has_keyed_changes || keeps_null_values; }
  // Absent values take room in Arrow too, so a small record can fill many cells of a wide table.
  [[nodiscard]] int64_t record_cells_max() const {
    return static_cast<int64_t>(std::max(record_bytes_max, 8_MiB) / 4);
  }
  // One object with ever-new keys must not use up the whole table's columns.
  [[nodiscard]] size_t nested_fields_max() const { return std::max<size_t>(columns_max / 4, 1); }
  // Each growth leaves a schema in the metadata, so keys that come one at a time cost the most.
  [[nodiscard]] size_t growths_max() const { return std::max<size_t>(columns_max / 20, 20); }
  // Whether a struct may get no more fields, in a table with this many leaves.
  [[nodiscard]] bool is_full(const ColumnPath& path, size_t fields, size_t growths, size_t leaves) const {
    return leaves >= columns_max || growths >= growths_max() ||
           (!path.empty() && fields >= nested_fields_max());
  }
  // The keys, in lower case, that get columns even when this struct is full.
  [[nodiscard]] std::vector<std::string> vital_keys(const ColumnPath& path, size_t leaves) const;
};

}  // namespace calve::decode
