// Fitting computed columns, which have only names, to those of a table.
#pragma once

#include <arrow/record_batch.h>

#include "iceberg/schema.h"

namespace calve::table {

// `fields` with what `computed` needs: more fields at any depth, and wider types. Names match whatever their
// case. A column that could not hold its new values is `invalid`.
Result<std::vector<iceberg::Field>> widen(std::vector<iceberg::Field> fields,
                                          std::span<const iceberg::Field> computed);

// `computed` with the ids of those of `fields` that are, or can be promoted to, the same.
std::vector<iceberg::Field> inherit_ids(std::vector<iceberg::Field> computed,
                                        std::span<const iceberg::Field> fields);

std::vector<iceberg::Field> without_ids(std::vector<iceberg::Field> fields);
// `computed` without the fields that have no value in `rows`, at any depth.
std::vector<iceberg::Field> fields_with_values(std::span<const iceberg::Field> computed,
                                               const arrow::RecordBatch& rows);

// The rows with the schema to_arrow(fields). What they lack is null, and what `fields` lack is left out.
Result<std::shared_ptr<arrow::RecordBatch>> conform(const arrow::RecordBatch& rows,
                                                    std::span<const iceberg::Field> fields);

}  // namespace calve::table
