#pragma once

#include <nlohmann/json.hpp>

#include "models/options.h"
#include "sql/connection.h"
#include "sql/syntax.h"

namespace calve::models {

// A model whose SQL has been read. Immutable.
struct Model {
  // Every failure is `invalid`, and begins with its place.
  static Result<Model> parse(sql::Connection& connection, Options options);

  // Changes whenever the same inputs could give other rows.
  [[nodiscard]] std::string fingerprint() const;

  Options options;
  sql::Tree query;  // Null if it is Trino's.
  std::vector<catalog::TableName> inputs;
  // A function in it, such as now(), that may give another value with the same inputs. Empty if there is
  // none.
  std::string volatile_function;
};

}  // namespace calve::models
