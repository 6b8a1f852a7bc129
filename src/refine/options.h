#pragma once

#include <memory>
#include <string>
#include <vector>

namespace calve::sql {
struct RowSql;
class Sandbox;
}  // namespace calve::sql

namespace calve::refine {

enum class OnFailure { warn, dead_letter, stop };

struct Expectation {
  std::string name;
  std::shared_ptr<const sql::RowSql> failing;  // A query for the rows that do not meet it.
  OnFailure on_failure = OnFailure::warn;
};

// What becomes of a table's rows between decoding and writing.
struct Options {
  [[nodiscard]] bool has_sql() const { return transform || !expectations.empty(); }

  std::shared_ptr<const sql::RowSql> transform;
  std::vector<Expectation> expectations;
  bool watches_quality = false;
  std::shared_ptr<sql::Sandbox> sandbox;  // Where the SQL runs.
};

}  // namespace calve::refine
