#pragma once

#include <memory>
#include <span>

#include <arrow/type_fwd.h>

#include "iceberg/schema.h"
#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "shape/writer_type.h"

// The columns that Calve adds to tables and to their dead letters.
namespace calve::ingest {

// Neither has ids yet.
iceberg::Field kafka_field();
iceberg::Field ingested_at_field();

// The record's columns, and then those that Calve adds to them: as `existing` has them, and any more that
// they need.
std::vector<iceberg::Field> with_added_columns(const shape::Shape& shape,
                                               std::span<const iceberg::Field> existing,
                                               const TableOptions& options);
// Fails with `invalid` if one has the name of an added column, but not its type.
Result<> check_added_columns(std::span<const iceberg::Field> fields);

// Whether `field` is `expected`, but for ids, docs, being required, and later fields of its structs.
bool has_shape_of(const iceberg::Field& field, const iceberg::Field& expected);

// One row for each of `records`, which are rising indexes into the chunk.
std::shared_ptr<arrow::ArrayData> build_kafka_column(const arrow::Field& field, const RecordChunk& chunk,
                                                     std::span<const size_t> records);
std::shared_ptr<arrow::ArrayData> build_ingested_at_column(const arrow::Field& field,
                                                           const RecordChunk& chunk,
                                                           std::span<const size_t> records, Instant now);

// `_schema_id` or `_schema_name`.
std::shared_ptr<arrow::ArrayData> build_schema_column(const arrow::Field& field,
                                                      std::span<const shape::WriterType* const> types);
// All null without a chunk.
std::shared_ptr<arrow::ArrayData> build_raw_column(const arrow::Field& field, const RecordChunk* chunk,
                                                   std::span<const size_t> records);

}  // namespace calve::ingest
