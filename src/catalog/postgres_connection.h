#pragma once

#include "catalog/sql_connection.h"

namespace calve::catalog {

// What neither gives is left to libpq's variables and files.
struct PostgresOptions {
  std::string url;  // "postgresql://user@host:5432/database?sslmode=verify-full"
  std::string password;
};

// "host:5432/database", which is safe to show. A URL that libpq cannot read is `invalid`, and is not quoted.
Result<std::string> describe_postgres(const std::string& url);

Result<std::unique_ptr<SqlConnection>> connect_to_postgres(const PostgresOptions& options);

}  // namespace calve::catalog
