#include "sql/result_rows.h"

#include "base/text.h"
#include "base/units.h"
#include "table/arrow_schema.h"

namespace calve::sql {
namespace {

// Of the 2,048 rows that DuckDB gives at a time. Arrow's offsets have 31 bits.
constexpr size_t chunk_bytes_max = 512_MiB;

std::string context_of(std::string_view column) { return fmt::format("the column '{}'", excerpt(column)); }

}  // namespace

Result<std::vector<iceberg::Field>> describe(const Prepared& query) {
  std::vector<iceberg::Field> fields;
  for (idx_t index = 0; index < duckdb_prepared_statement_column_count(query.get()); ++index) {
    // NOLINTNEXTLINE(*-const-cast): it is a copy, and the caller's to free
    std::string name =
        take_string(const_cast<char*>(duckdb_prepared_statement_column_name(query.get(), index)));
    const DuckType type(duckdb_prepared_statement_column_logical_type(query.get(), index));
    const ColumnReader reader = CALVE_TRY(in_context(context_of(name), ColumnReader::make(type.get())));
    fields.push_back({.name = std::move(name), .type = reader.type()});
  }
  return fields;
}

Result<std::shared_ptr<arrow::RecordBatch>> empty_result(const Prepared& query) {
  const auto schema = table::to_arrow(CALVE_TRY(describe(query)));
  arrow::ArrayDataVector arrays;
  for (const auto& field : schema->fields()) arrays.push_back(decode::Column(*field).finish(0));
  return arrow::RecordBatch::Make(schema, 0, std::move(arrays));
}

Result<ResultRows> ResultRows::start(const Prepared& query) {
  ResultRows rows;
  duckdb_result* result = rows.result_.address();
  if (duckdb_execute_prepared_streaming(query.get(), result) != DuckDBSuccess)
    return duckdb_failure(duckdb_result_error(result));
  for (idx_t index = 0; index < duckdb_column_count(result); ++index) {
    const char* name = duckdb_column_name(result, index);
    const DuckType type(duckdb_column_logical_type(result, index));
    rows.readers_.push_back(CALVE_TRY(in_context(context_of(name), ColumnReader::make(type.get()))));
    rows.fields_.push_back({.name = name, .type = rows.readers_.back().type()});
  }
  return rows;
}

Result<std::shared_ptr<arrow::RecordBatch>> ResultRows::next(size_t bytes_wanted) {
  const auto schema = table::to_arrow(fields_);
  std::vector<decode::Column> columns;
  columns.reserve(fields_.size());
  for (const auto& field : schema->fields()) columns.emplace_back(*field);

  int64_t rows = 0;
  for (size_t bytes = 0; !has_ended_ && bytes < bytes_wanted;) {
    const DuckChunk chunk(duckdb_fetch_chunk(result_.get()));
    if (const char* message = duckdb_result_error(result_.address())) return duckdb_failure(message);
    has_ended_ = chunk.get() == nullptr;
    if (has_ended_) break;
    const idx_t count = duckdb_data_chunk_get_size(chunk.get());
    for (idx_t index = 0; index < readers_.size(); ++index) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk.get(), index);
      bytes += readers_[index].weigh(vector, count);
      if (bytes > bytes_wanted + chunk_bytes_max)
        return fail(ErrorKind::invalid, "{} has values too large to store", context_of(fields_[index].name));
      if (Result<> copied = readers_[index].copy(vector, 0, count, columns[index], rows); !copied)
        CALVE_TRY(in_context(context_of(fields_[index].name), std::move(copied)));
    }
    rows += static_cast<int64_t>(count);
  }

  arrow::ArrayDataVector arrays;
  arrays.reserve(columns.size());
  for (decode::Column& column : columns) arrays.push_back(column.finish(rows));
  return arrow::RecordBatch::Make(schema, rows, std::move(arrays));
}

}  // namespace calve::sql
