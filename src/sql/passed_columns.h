#pragma once

#include <optional>
#include <span>

#include "iceberg/schema.h"
#include "sql/syntax.h"

namespace calve::sql {

// The index of the column of `records` that the query surely gives unchanged as `given`, if any. Such a
// column need not be copied into DuckDB and back. No other column of the result may have that name.
std::optional<int> find_passed_column(const Tree& query, std::span<const iceberg::Field> input,
                                      const iceberg::Field& given);

}  // namespace calve::sql
