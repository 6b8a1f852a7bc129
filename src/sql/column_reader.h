// From DuckDB's columns to those of a table.
#pragma once

#include "decode/column.h"
#include "iceberg/schema.h"
#include "sql/connection.h"

namespace calve::sql {

// Reads the vectors of one type. Immutable.
class ColumnReader {
 public:
  // A type that Iceberg has no exact form for is `invalid`.
  static Result<ColumnReader> make(duckdb_logical_type type);

  // Its fields have no ids.
  [[nodiscard]] const iceberg::Type& type() const { return type_; }

  // Copies the vector's rows [first, first + count) to the column's from `row` on. A value that the type
  // cannot hold is `invalid`.
  Result<> copy(duckdb_vector vector, idx_t first, idx_t count, decode::Column& column, int64_t row) const;

  // Roughly the bytes that it has to copy of the whole vector.
  [[nodiscard]] size_t weigh(duckdb_vector vector, idx_t count) const;

 private:
  Result<> add_child(const DuckType& type, std::string name);
  Result<> copy_fields(duckdb_vector vector, idx_t first, idx_t count, decode::Column& column,
                       int64_t row) const;
  Result<> copy_elements(duckdb_vector elements, duckdb_list_entry range, decode::Column& column,
                         int64_t row) const;

  iceberg::Type type_{};
  duckdb_type id_ = DUCKDB_TYPE_INVALID;
  duckdb_type storage_ = DUCKDB_TYPE_INVALID;
  idx_t array_size_ = 0;
  std::vector<std::string> symbols_;
  std::vector<ColumnReader> children_;
};

}  // namespace calve::sql
