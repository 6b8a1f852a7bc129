#pragma once

#include <atomic>

#include "catalog/sql_connection.h"

namespace calve::catalog {

// The tables of a SQL catalog: Iceberg's standard two, and two of Calve's own, which docs/formats.md
// describes. Others may complete the layout at any time, but never take from it. Thread-safe.
class SqlLayout {
 public:
  struct Parts {
    bool has_standard_tables = false;
    bool has_type_column = false;  // Without it the layout is called V0, and holds no views.
    bool has_own_tables = false;
  };

  Result<Parts> parts(SqlConnection& connection);
  // Makes the tables that are missing. Call it outside a transaction.
  Result<> complete(SqlConnection& connection);

 private:
  std::atomic<bool> is_complete_ = false;
};

}  // namespace calve::catalog
