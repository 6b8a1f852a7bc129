#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "sql/row_sql.h"
#include "sql/sandbox.h"

namespace calve::sql {

// A RowSql, bound to the columns of its records. Thread-safe.
class RowQuery {
 public:
  struct Output {
    std::shared_ptr<arrow::RecordBatch> rows;
    std::vector<int64_t> origins;             // For each row, the record that gave it. They never fall.
    std::map<int64_t, std::string> failures;  // These records gave none.
    int64_t consumed = 0;                     // Fewer than all, if they give very much.
  };

  // `copies` has each of its tables. The result leaves out the columns named in `unwanted`. A mistake in the
  // SQL is `invalid`, with its place.
  static Result<std::shared_ptr<const RowQuery>> bind(std::shared_ptr<Sandbox> sandbox, const RowSql& sql,
                                                      std::vector<iceberg::Field> input, Copies copies,
                                                      const std::set<std::string>& unwanted = {});
  RowQuery();
  ~RowQuery();

  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  // The names that the records lack, and that stand for null.
  [[nodiscard]] const std::set<std::string>& absent() const { return absent_; }

  // It fails only at the limit of memory.
  [[nodiscard]] Result<Output> run(const arrow::RecordBatch& records) const;

 private:
  class Session;
  [[nodiscard]] Result<std::unique_ptr<Session>> take_session() const;
  Result<> add_passed_columns(const arrow::RecordBatch& records, Output& output) const;

  std::shared_ptr<Sandbox> sandbox_;
  Copies copies_;
  std::vector<iceberg::Field> input_;  // The last is origin_column.
  std::vector<iceberg::Field> fields_;
  std::vector<std::optional<int>> passed_;  // For each field, the input's column if it is that unchanged.
  std::set<std::string> absent_;
  std::string sql_;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Session>> idle_;
};

}  // namespace calve::sql
