#pragma once

#include <string>

#include "models/refresh.h"
#include "table/testing/test_table.h"

namespace calve::models::testing {

using table::testing::Rows;

// Models over tables in memory.
struct ModelLake : table::testing::TestLake {
  // Its SQL begins on line 10 of calve.yaml.
  static Result<Model> parse(std::string_view name, std::string sql, std::string time_zone = "UTC");

  [[nodiscard]] Environment environment();
  // In order of their JSON.
  [[nodiscard]] Rows rows(const Model& model) const;
  // What its SQL gives when `calve sql` runs it, in the same form. That is always in UTC.
  [[nodiscard]] Rows from_scratch(const Model& model) const;
};

}  // namespace calve::models::testing
