#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "refine/options.h"
#include "refine/record_rows.h"
#include "refine/strays.h"
#include "shape/columns.h"
#include "sql/row_query.h"
#include "table/columns.h"
#include "upsert/options.h"
#include "upsert/placeholders.h"

namespace calve::refine {

// A table's transform, for one version of the records' columns and one of the table's. Thread-safe.
//
// Calve's own columns, and those that order and identify a keyed table's rows, go round the SQL. So a delete
// needs no SQL, and always finds its row.
class Transform {
 public:
  struct Setting {
    const Options& options;
    const upsert::Options& keying;
    const std::vector<iceberg::Field>& source;  // With the added columns.
    const decode::ColumnNotes& notes;           // On those.
    const std::vector<iceberg::Field>& target;
    const sql::Copies& copies;
  };

  // A mistake in the SQL is `invalid`, with its place.
  static Result<Transform> bind(const Setting& setting);

  // Turns rows of the source into rows of the target. If the target lacks room for them it gives the columns
  // that they need instead, without ids, and the rows are spent.
  [[nodiscard]] Result<std::optional<std::vector<iceberg::Field>>> apply(RecordRows& rows) const;

  [[nodiscard]] const std::set<std::string>& absent() const { return query_->absent(); }

 private:
  explicit Transform(const Setting& setting);

  [[nodiscard]] Result<> reject_unseen_values(RecordRows& rows) const;
  [[nodiscard]] Result<sql::RowQuery::Output> compute(RecordRows& rows) const;
  [[nodiscard]] std::vector<iceberg::Field> needed_columns(const arrow::RecordBatch& computed) const;
  [[nodiscard]] Result<> assemble(sql::RowQuery::Output output, RecordRows& rows) const;
  [[nodiscard]] bool is_carried(const std::string& name) const;

  std::shared_ptr<const sql::RowSql> sql_;
  std::shared_ptr<const sql::RowQuery> query_;
  upsert::Options keying_;
  upsert::Placeholders placeholders_;
  std::vector<iceberg::Field> target_;
  std::vector<iceberg::Field> carried_;  // Of the source.
  std::vector<int> carried_indexes_;
  std::vector<int> may_lack_values_;
  std::vector<Stray> strays_;
};

}  // namespace calve::refine
