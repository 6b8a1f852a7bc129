#pragma once

#include <chrono>
#include <filesystem>

#include "catalog/sql_connection.h"

namespace calve::catalog {

// `busy_timeout` is how long it waits for another process's write.
Result<std::unique_ptr<SqlConnection>> connect_to_sqlite(const std::filesystem::path& database,
                                                         bool create_if_missing,
                                                         std::chrono::milliseconds busy_timeout);

}  // namespace calve::catalog
