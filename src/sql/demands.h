#pragma once

#include <string>

#include "sql/table_sources.h"

namespace calve::sql {

// DuckDB's C API tells a table function which columns it wants, but neither its filters nor the fields
// that it wants inside structs. This learns both from the optimized plan of `sql`, and sets each
// source's demand. A source that the plan reads twice is given what either reading needs, and one that
// is in any doubt is read whole.
//
// The query must then run in the same transaction, so that now() means the same in both.
Result<> learn_demands(Connection& connection, const std::string& sql, std::deque<TableSource>& sources);

}  // namespace calve::sql
