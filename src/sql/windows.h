// tumble(), hop() and session(), which stand after FROM and give a table's rows with the columns
// window_start and window_end.
#pragma once

#include <span>
#include <string>

#include "base/result.h"

namespace calve::sql {

bool is_window_function(std::string_view lower_case_name);

// The same SQL with a subquery for each of them. Wrong arguments are `invalid`.
Result<std::string> expand_windows(std::string_view sql);

// What session(relation, time, gap, keys...) stands for.
std::string session_query(std::string_view relation, std::string_view time, std::string_view gap,
                          std::span<const std::string> keys);

}  // namespace calve::sql
