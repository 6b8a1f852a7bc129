#pragma once

#include <set>
#include <string>

#include "sql/syntax.h"

namespace calve::sql {

// Those of columns and of their fields, in lower case. A name that it only gives is not among them.
std::set<std::string> names_read_by(const Tree& query);

// A field that no record has had yet has no column, and SQL that names it should see null.
struct LenientQuery {
  std::string sql;
  std::set<std::string> absent;  // The names that stand for null in it.
};

// Any other mistake is `invalid`. `known` has the names, in lower case, of all the columns that it could
// mean.
Result<LenientQuery> bind_leniently(Connection& connection, Tree query, const std::set<std::string>& known);

}  // namespace calve::sql
