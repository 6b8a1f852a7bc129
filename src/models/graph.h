#pragma once

#include <span>
#include <vector>

#include "catalog/catalog.h"
#include "sql/source.h"

namespace calve::models {

// A table that SQL fills, and the tables that the SQL reads.
struct Derivation {
  catalog::TableName table;
  std::vector<catalog::TableName> inputs;
  sql::Source sql;
};

// Their indexes, each after those that it reads. A cycle is `invalid`, with its place.
Result<std::vector<size_t>> order_by_need(std::span<const Derivation> derivations);

}  // namespace calve::models
