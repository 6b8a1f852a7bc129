#include "catalog/sql_catalogs.h"

#include "catalog/sqlite_connection.h"

namespace calve::catalog {
namespace {

constexpr ptrdiff_t sqlite_connections_max = 32;
// PostgreSQL usually allows a hundred, for all workers together.
constexpr ptrdiff_t postgres_connections_max = 4;

// With a write-ahead log, readers and the writer never wait for each other. When two processes switch
// it on at once, SQLite fails one of them without waiting, so the waiting is done here.
Result<> create_database(const std::filesystem::path& database, std::chrono::milliseconds patience) {
  std::error_code error;
  std::filesystem::create_directories(database.parent_path(), error);
  if (error) {
    return fail(ErrorKind::unavailable, "cannot use the folder {}: {}", database.parent_path().string(),
                error.message());
  }
  const auto connection = CALVE_TRY(connect_to_sqlite(database, /*create_if_missing=*/true, patience));
  const Duration deadline = system_clock().uptime() + patience;
  while (true) {
    auto switched = connection->run("PRAGMA journal_mode = WAL");
    if (switched) return {};
    if (!switched.error().is_transient() || system_clock().uptime() >= deadline)
      return std::unexpected(std::move(switched).error());
    system_clock().sleep(5ms);
  }
}

std::unexpected<Error> no_catalog(const std::string& place) {
  return fail(ErrorKind::not_found, "there is no catalog at {}", place);
}

}  // namespace

Result<std::shared_ptr<SqlDirectory>> open_sqlite(const SqliteOptions& options, bool create_if_missing,
                                                  std::string_view catalog_name) {
  std::error_code error;
  const std::filesystem::path database = std::filesystem::absolute(options.database, error);
  if (error) return fail(ErrorKind::invalid, "'{}' is no path for a catalog", options.database.string());
  if (create_if_missing) CALVE_TRY(create_database(database, options.busy_timeout));
  if (!std::filesystem::exists(database, error) && !error) return no_catalog(database);
  auto directory = std::make_shared<SqlDirectory>(
      std::string(catalog_name),
      [database, patience = options.busy_timeout] { return connect_to_sqlite(database, false, patience); },
      sqlite_connections_max);
  if (!CALVE_TRY(directory->prepare(create_if_missing))) return no_catalog(database);
  return directory;
}

Result<std::shared_ptr<SqlDirectory>> open_postgres(const PostgresOptions& options, bool create_if_missing,
                                                    std::string_view catalog_name) {
  auto directory = std::make_shared<SqlDirectory>(
      std::string(catalog_name), [options] { return connect_to_postgres(options); },
      postgres_connections_max);
  if (!CALVE_TRY(directory->prepare(create_if_missing)))
    return no_catalog(CALVE_TRY(describe_postgres(options.url)));
  return directory;
}

}  // namespace calve::catalog
