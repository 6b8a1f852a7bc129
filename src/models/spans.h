#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sql/workspace.h"
#include "table/predicate.h"

namespace calve::models {

// A few ranges that hold all of some values. As a filter, they let a scan pass over files.
struct Spans {
  // Of one column of a query. Nothing unless they are times, dates, whole numbers or text.
  static Result<std::optional<Spans>> of(sql::Workspace& workspace, const std::string& query);

  // For times and dates: each range grown at its ends, and joined to any that it then meets.
  [[nodiscard]] Spans widened(Duration before, Duration after) const;

  // For an expression, or a column, of this type.
  [[nodiscard]] std::string to_sql(std::string_view expression, iceberg::TypeId type) const;
  [[nodiscard]] table::Predicate to_predicate(const iceberg::Field& column) const;

  // In order, with both ends. Times and dates are microseconds.
  std::vector<std::pair<iceberg::Value, iceberg::Value>> ranges;
  bool has_null = false;
};

bool is_time(iceberg::TypeId type);

}  // namespace calve::models
