#pragma once

#include "ingest/options.h"
#include "shape/columns.h"

// A table with a transform has the columns that its SQL gives. Those that its records are decoded into grow
// as a table's do, and are kept in this property. docs/formats.md describes it.
namespace calve::ingest {

constexpr std::string_view source_columns_property = "calve.source-columns";

// With the declared columns.
Result<shape::Shape> source_shape(const iceberg::TableMetadata& table, const TableOptions& options);

// That for a table with a transform, and the table's own for any other.
Result<shape::Shape> shape_of_records(const iceberg::TableMetadata& table, const TableOptions& options);

// The change that stores a source's shape. It has no updates if the table has it.
iceberg::TableChange plan_source_shape(const iceberg::TableMetadata& table, const TableOptions& options,
                                       const shape::Shape& shape);
// No commit can require a property to be unchanged, so workers may overwrite each other's source shapes. One
// that has given the table a column must stand: it commits again with that schema, which voids its rivals.
void restate_source_shape(const iceberg::TableMetadata& table, iceberg::TableChange& change);

}  // namespace calve::ingest
