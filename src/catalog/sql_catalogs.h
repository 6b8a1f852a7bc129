#pragma once

#include <filesystem>
#include <memory>

#include "catalog/postgres_connection.h"
#include "catalog/sql_directory.h"

// Opens the database of a SQL catalog. Without `create_if_missing` nothing is created, and a database that
// has no catalog is `not_found`.
namespace calve::catalog {

// Several catalogs can share a database, each under its name.
constexpr std::string_view usual_catalog_name = "calve";

struct SqliteOptions {
  std::filesystem::path database;
  // How long to wait for another process's write before giving up with `unavailable`.
  std::chrono::milliseconds busy_timeout = 5s;
};

Result<std::shared_ptr<SqlDirectory>> open_sqlite(const SqliteOptions& options, bool create_if_missing,
                                                  std::string_view catalog_name = usual_catalog_name);
Result<std::shared_ptr<SqlDirectory>> open_postgres(const PostgresOptions& options, bool create_if_missing,
                                                    std::string_view catalog_name = usual_catalog_name);

}  // namespace calve::catalog
