#include "catalog/sqlite_connection.h"

#include <sqlite3.h>

namespace calve::catalog {
namespace {

class SqliteConnection final : public SqlConnection {
 public:
  explicit SqliteConnection(std::filesystem::path database) : database_(std::move(database)) {}

  Result<> open(bool create_if_missing, std::chrono::milliseconds busy_timeout) {
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create_if_missing ? SQLITE_OPEN_CREATE : 0);
    const int code = sqlite3_open_v2(database_.c_str(), std::out_ptr(handle_), flags, nullptr);
    if (code != SQLITE_OK) return failure(code, false);
    sqlite3_busy_timeout(handle_.get(), static_cast<int>(busy_timeout.count()));
    CALVE_TRY(run("PRAGMA synchronous = FULL"));
    return {};
  }

  [[nodiscard]] int changed_rows() const override { return sqlite3_changes(handle_.get()); }

  Result<> begin(bool /*creates_tables*/) override {
    return run("BEGIN IMMEDIATE").transform([](const auto&) {});
  }

  Result<std::vector<Row>> list_columns() override {
    return run(
        "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND (t.name LIKE 'iceberg%' OR t.name LIKE 'calve%')");
  }

  [[nodiscard]] bool is_in_transaction() const override { return sqlite3_get_autocommit(handle_.get()) == 0; }

  // Once the file is moved or deleted, SQLite would go on committing to a database that nobody else can see.
  [[nodiscard]] bool is_alive() const override {
    int has_moved = 0;
    sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved == 0;
  }

 protected:
  Result<std::vector<Row>> execute(const std::string& sql, Arguments arguments) override {
    sqlite3_stmt* statement = nullptr;
    int code = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> finalizer(statement, sqlite3_finalize);
    int position = 0;
    for (const std::string_view argument : arguments) {
      if (code != SQLITE_OK) break;
      code = sqlite3_bind_text64(statement, ++position, argument.empty() ? "" : argument.data(),
                                 argument.size(), SQLITE_STATIC, SQLITE_UTF8);
    }
    if (code != SQLITE_OK) return failure(code, false);

    std::vector<Row> rows;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      Row& row = rows.emplace_back();
      for (int column = 0; column < sqlite3_column_count(statement); ++column) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        row.emplace_back(text == nullptr ? "" : text);
      }
    }
    // SQLite counts COMMIT as read-only.
    if (code != SQLITE_DONE) return failure(code, sqlite3_stmt_readonly(statement) == 0 || sql == "COMMIT");
    return rows;
  }

 private:
  [[nodiscard]] std::unexpected<Error> failure(int code, bool was_committing) const {
    const std::string what = fmt::format("catalog {}: {}", database_.string(), sqlite3_errmsg(handle_.get()));
    switch (code & 0xFF) {
      case SQLITE_BUSY:
      case SQLITE_LOCKED:
        return fail(ErrorKind::unavailable, "{}; another process, perhaps a suspended one, is writing to it",
                    what);
      case SQLITE_NOTADB:
      case SQLITE_CORRUPT:
        return fail(ErrorKind::corrupt, "{}; check the path, or restore the file from a backup", what);
      // These all stop a transaction before its last page is written.
      case SQLITE_ERROR:
      case SQLITE_CONSTRAINT:
      case SQLITE_CANTOPEN:
      case SQLITE_PERM:
      case SQLITE_READONLY:
      case SQLITE_FULL: return fail(ErrorKind::unavailable, "{}", what);
      // After a failed sync, say, recovery may still find the transaction whole in the log.
      default: return fail(was_committing ? ErrorKind::unknown_outcome : ErrorKind::unavailable, "{}", what);
    }
  }

  std::filesystem::path database_;
  std::unique_ptr<sqlite3, decltype([](sqlite3* handle) { sqlite3_close_v2(handle); })> handle_;
};

}  // namespace

Result<std::unique_ptr<SqlConnection>> connect_to_sqlite(const std::filesystem::path& database,
                                                         bool create_if_missing,
                                                         std::chrono::milliseconds busy_timeout) {
  auto connection = std::make_unique<SqliteConnection>(database);
  CALVE_TRY(connection->open(create_if_missing, busy_timeout));
  return connection;
}

}  // namespace calve::catalog
