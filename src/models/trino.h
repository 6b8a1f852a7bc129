#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/inputs.h"
#include "models/trino_types.h"
#include "sql/workspace.h"

// Trino computes the rows and Calve writes them, so that they commit with the snapshots that they come from.
namespace calve::models {

class TrinoStatement;

// A running query, which is cancelled if it is dropped before its end. Not thread-safe.
class TrinoResult {
 public:
  // It reads the inputs at their snapshots. A mistake in the SQL is `invalid`, with its place.
  static Result<std::unique_ptr<TrinoResult>> start(const Options& options, const std::vector<Input>& inputs,
                                                    sql::Workspace& workspace,
                                                    const Environment& environment);
  TrinoResult();
  ~TrinoResult();

  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  // Gives the rows in the workspace, once.
  [[nodiscard]] const std::string& query() const { return query_; }
  // What went wrong on Trino's side while they were read.
  [[nodiscard]] Result<> status() const { return feed_->status(); }

 private:
  Result<std::shared_ptr<arrow::RecordBatch>> next_rows();

  std::unique_ptr<TrinoStatement> statement_;
  TrinoType row_type_;
  std::unique_ptr<sql::Feeds::Feed> feed_;
  std::string query_;
  std::vector<iceberg::Field> fields_;
};

// Has Trino look the SQL over without running it.
Result<> check_on_trino(const Options& options, const Environment& environment);

}  // namespace calve::models
