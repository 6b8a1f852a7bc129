#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "iceberg/value.h"

// Finding columns in batches, and values in columns. Arrays are in the forms of to_arrow().
namespace calve::table {

using Batches = std::vector<std::shared_ptr<arrow::RecordBatch>>;

inline bool is_floating(const iceberg::Type& type) {
  return type.id == iceberg::TypeId::float32 || type.id == iceberg::TypeId::float64;
}

// The index of a top-level field, then of a child at each level below it.
using ColumnPath = std::vector<int>;

// Nothing if there is no such field, or if it lies in a list or map and so has no one value per row.
std::optional<ColumnPath> find_column(std::span<const iceberg::Field> fields, iceberg::FieldId id);
const iceberg::Field& field_at(std::span<const iceberg::Field> fields, const ColumnPath& path);

// For a path through structs only. The column is null wherever a struct above it is.
Result<std::shared_ptr<arrow::Array>> column_at(const arrow::RecordBatch& batch, const ColumnPath& path);

// For a primitive column.
iceberg::Value value_at(const arrow::Array& array, int64_t row);
// The stored bytes of a value of any primitive type but boolean.
std::string_view bytes_at(const arrow::Array& array, int64_t row);

// `length` times the same value, which fits `type`. A nested type takes only null.
Result<std::shared_ptr<arrow::Array>> repeat(const iceberg::Value& value, const iceberg::Type& type,
                                             int64_t length);

// Its buffers, whole even if it is a slice of them, and what Arrow spends on describing each array.
size_t memory_bytes_of(const arrow::RecordBatch& batch);

// The rows at these indexes, which are within the batch.
Result<std::shared_ptr<arrow::RecordBatch>> take_rows(const arrow::RecordBatch& batch,
                                                      std::span<const int64_t> rows);

// The same, faster for long runs of them; and the batch itself if they are all its rows.
Result<std::shared_ptr<arrow::RecordBatch>> select_rows(std::shared_ptr<arrow::RecordBatch> batch,
                                                        std::span<const int64_t> rows);

// Extends a key for a hash table. Keys are equal if their values are, counting null and NaN as values.
void append_to_key(std::string& key, const iceberg::Value& value);
// The same as for a Value that holds `bytes`.
void append_bytes_to_key(std::string& key, std::string_view bytes);

}  // namespace calve::table
