#pragma once

#include <arrow/type_fwd.h>

#include "iceberg/schema.h"
#include "sql/connection.h"

// From the scan's columns to DuckDB's.
namespace calve::sql {

DuckType to_duckdb(const iceberg::Type& type);

// For a table function. Other engines allow names that differ only in case, so the later of two gets a
// number.
void add_result_columns(duckdb_bind_info info, std::span<const iceberg::Field> fields);

// Copies all of `array` to the start of a fresh vector of the type to_duckdb(type), which has room for
// it. The array's type is to_arrow(read), where `read` is `type` with perhaps some fields of its structs
// left out. Those become null.
Result<> fill_vector(duckdb_vector vector, const iceberg::Type& type, const iceberg::Type& read,
                     const arrow::Array& array);

void fill_with_nulls(duckdb_vector vector, const iceberg::Type& type, int64_t length);

}  // namespace calve::sql
