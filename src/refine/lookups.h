#pragma once

#include <vector>

#include "base/clock.h"
#include "refine/options.h"
#include "sql/row_query.h"

namespace calve::refine {

// The tables that a table's SQL reads beside its records, each once.
std::vector<catalog::TableName> lookups_of(const Options& options);

// Keeps copies of those where the SQL can read them. Not thread-safe.
class Lookups {
 public:
  // `options` must outlive it. A copy is kept for at least `age_min`.
  Lookups(const Options& options, Duration age_min)
      : options_(options), names_(lookups_of(options)), age_min_(age_min) {}

  // The same copies for as long as the tables have the same rows. One that does not exist is `not_found`.
  Result<sql::Copies> current(catalog::Catalog& catalog, const Clock& clock);

 private:
  [[nodiscard]] bool may_read(const iceberg::Field& column) const;

  const Options& options_;
  std::vector<catalog::TableName> names_;
  Duration age_min_;
  sql::Copies copies_;
  Duration look_after_{};
};

}  // namespace calve::refine
