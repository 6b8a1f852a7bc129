#pragma once

#include <set>
#include <string>
#include <vector>

#include "sql/source.h"
#include "sql/syntax.h"

namespace calve::sql {

// A query of `records` that treats each of them on its own. Immutable.
struct RowSql {
  // Every failure is `invalid`, and begins with its place.
  static Result<RowSql> parse(Connection& connection, Source source);

  // Whatever the case.
  [[nodiscard]] bool mentions(std::string_view name) const;

  Source source;
  Tree query;                              // It hands on origin_column.
  std::vector<catalog::TableName> tables;  // The others that it reads.
  std::set<std::string> words;
  bool may_read_any_column = false;
};

// The names and the texts in quotes, in lower case.
std::set<std::string> words_of(std::string_view sql);

}  // namespace calve::sql
