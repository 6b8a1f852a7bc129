#pragma once

#include <set>
#include <string>
#include <vector>

#include "refine/options.h"
#include "refine/record_rows.h"
#include "refine/strays.h"
#include "sql/row_query.h"

namespace calve::refine {

// A table's expectations, for one version of its columns. Thread-safe.
class Checks {
 public:
  // A mistake in their SQL is `invalid`, with its place.
  static Result<Checks> bind(const Options& options, const std::vector<iceberg::Field>& fields,
                             const decode::ColumnNotes& notes, const sql::Copies& copies);

  // A record fails if any of its rows does, makes the SQL fail, or has a value that the SQL cannot see.
  [[nodiscard]] Result<> apply(RecordRows& rows) const;

  // The names in them that are no column's.
  [[nodiscard]] std::set<std::string> absent() const;

 private:
  std::vector<Expectation> expectations_;
  std::vector<std::shared_ptr<const sql::RowQuery>> queries_;
  std::vector<std::vector<Stray>> strays_;
};

}  // namespace calve::refine
