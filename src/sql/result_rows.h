#pragma once

#include <arrow/record_batch.h>

#include "sql/column_reader.h"

namespace calve::sql {

// The columns that a query will give. They have no ids.
Result<std::vector<iceberg::Field>> describe(const Prepared& query);
// Those columns with no rows.
Result<std::shared_ptr<arrow::RecordBatch>> empty_result(const Prepared& query);

// A query's result as it is computed, in the forms of table::to_arrow().
class ResultRows {
 public:
  static Result<ResultRows> start(const Prepared& query);

  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }

  // Rows until they are `bytes_wanted` or more, or the result has ended. After that, none.
  Result<std::shared_ptr<arrow::RecordBatch>> next(size_t bytes_wanted);
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  DuckResult result_;
  std::vector<ColumnReader> readers_;
  std::vector<iceberg::Field> fields_;
  bool has_ended_ = false;
};

}  // namespace calve::sql
