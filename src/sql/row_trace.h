// Whether a query treats each row of one of its inputs on its own, so that it can run over any part of them.
#pragma once

#include "sql/syntax.h"

namespace calve::sql {

// The input's last column, which the query hands on as its own last, and which * leaves out.
constexpr std::string_view origin_column = "calve: row";

using IsInput = std::function<bool(const Tree& relation)>;

// Makes the query do so. If rows would depend on one another it is `invalid`, and the message goes on from
// "it", as in "has LIMIT". An aggregate without GROUP BY shows only when the result fails to bind.
Result<> trace_rows(Tree& query, const IsInput& is_input);

// The same up to its outermost FROM. What the query then does with the rows is for the caller to judge.
Result<> trace_rows_into(Tree& query, const IsInput& is_input);

}  // namespace calve::sql
