#pragma once

#include <set>

#include "operations/letters.h"
#include "table/committer.h"

// No catalog commits to two tables at once. So retried rows commit with a receipt that names their dead
// letters, and whoever finds a receipt first removes those. docs/formats.md describes it.
namespace calve::operations {

using table::retries_source;

struct Receipt {
  catalog::TableName origin;  // The table, or the route, whose dead letters they were.
  std::set<LetterId> letters;
  table::Outcomes outcomes;
};

// The receipt that the table holds, if any.
Result<std::optional<Receipt>> read_receipt(const iceberg::TableMetadata& table);

// Removes the letters of the table's receipt, and then the receipt. Returns a version that has none.
Result<catalog::Table> settle_receipt(catalog::Table table, maintain::Environment environment);

// Has `commit` leave the receipt, provided that since `settled` no other retry has committed, and no
// offsets have been set.
Result<> add_receipt(const Receipt& receipt, const catalog::Table& settled, table::Commit& commit);

}  // namespace calve::operations
