#include "catalog/postgres_connection.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include <libpq-fe.h>

#include "base/clock.h"
#include "base/text.h"

namespace calve::catalog {
namespace {

// A server that is frozen, or cut off without a word, must not keep a thread for good.
constexpr Duration answer_patience = 10s;
constexpr Oid text_type = 25;
constexpr std::string_view read_only_state = "25006";

template <typename Object, auto Destroy>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { Destroy(object); })>;
using Answer = Owned<PGresult, PQclear>;

std::string first_line(std::string_view text) { return printable(trim(text.substr(0, text.find('\n')))); }

class PostgresConnection final : public SqlConnection {
 public:
  explicit PostgresConnection(std::string place) : place_(std::move(place)) {}

  Result<> open(const PostgresOptions& options) {
    // The URL overrides what comes before it. An empty value counts as none.
    const std::array<const char*, 6> names{"connect_timeout", "application_name", "dbname", "password",
                                           "client_encoding"};
    const std::array<const char*, 6> values{"4", "calve", options.url.c_str(), options.password.c_str(),
                                            "UTF8"};
    handle_.reset(PQconnectdbParams(names.data(), values.data(), /*expand_dbname=*/1));
    if (PQstatus(handle_.get()) != CONNECTION_OK) {
      const std::string reason = first_line(PQerrorMessage(handle_.get()));
      return fail(
          ErrorKind::unavailable, "cannot connect to PostgreSQL at {}: {}; check {}", place_, reason,
          reason.contains("password") ? "the user in catalog.url, and catalog.password" : "catalog.url");
    }
    PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
    return {};
  }

  [[nodiscard]] int changed_rows() const override { return changed_rows_; }

  Result<> begin(bool creates_tables) override {
    CALVE_TRY(run("BEGIN"));
    // Or a worker that froze here would keep its locks.
    CALVE_TRY(run("SET LOCAL idle_in_transaction_session_timeout = '5s'"));
    // Two that create a table at once would fail, even with IF NOT EXISTS.
    if (creates_tables) CALVE_TRY(run("SELECT pg_advisory_xact_lock(hashtext('calve layout'))"));
    return {};
  }

  Result<std::vector<Row>> list_columns() override {
    return run(
        "SELECT t.relname || '.' || c.attname FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid "
        "WHERE t.relkind = 'r' AND (t.relname LIKE 'iceberg%' OR t.relname LIKE 'calve%') "
        "AND c.attnum > 0 AND pg_table_is_visible(t.oid)");
  }

  [[nodiscard]] bool is_in_transaction() const override {
    return PQtransactionStatus(handle_.get()) != PQTRANS_IDLE;
  }

  // An idle server says something only as it ends the session.
  [[nodiscard]] bool is_alive() const override {
    return !has_given_up_ && PQstatus(handle_.get()) == CONNECTION_OK && !is_readable(0s);
  }

 protected:
  Result<std::vector<Row>> execute(const std::string& sql, Arguments arguments) override {
    const bool commits =
        sql == "COMMIT" || (!is_in_transaction() && !sql.starts_with("SELECT") && sql != "BEGIN");
    const ErrorKind if_unanswered = commits ? ErrorKind::unknown_outcome : ErrorKind::unavailable;
    if (!send(sql, arguments)) return failure(if_unanswered, PQerrorMessage(handle_.get()));
    const Answer answer = receive();
    if (!answer) return failure(if_unanswered, has_given_up_ ? "no answer" : PQerrorMessage(handle_.get()));
    if (PQresultStatus(answer.get()) != PGRES_TUPLES_OK && PQresultStatus(answer.get()) != PGRES_COMMAND_OK) {
      // Anything but a plain error ends the session, which may have committed first.
      const char* severity = PQresultErrorField(answer.get(), PG_DIAG_SEVERITY_NONLOCALIZED);
      const bool is_refusal = severity != nullptr && std::string_view(severity) == "ERROR";
      // After a fail-over this may be a standby, while a new connection would reach the primary.
      const char* state = PQresultErrorField(answer.get(), PG_DIAG_SQLSTATE);
      has_given_up_ = state != nullptr && state == read_only_state;
      return failure(is_refusal ? ErrorKind::unavailable : if_unanswered, PQresultErrorMessage(answer.get()));
    }
    changed_rows_ = parse_number<int>(PQcmdTuples(answer.get())).value_or(0);
    std::vector<Row> rows(PQntuples(answer.get()));
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int column = 0; column < PQnfields(answer.get()); ++column)
        rows[row].emplace_back(PQgetvalue(answer.get(), row, column));
    }
    return rows;
  }

 private:
  bool send(std::string sql, Arguments arguments) {
    std::ranges::replace(sql, '?', '$');
    const std::vector<std::string> texts(arguments.begin(), arguments.end());
    const std::vector<Oid> types(texts.size(), text_type);
    const auto values = texts | std::views::transform(&std::string::c_str) | std::ranges::to<std::vector>();
    return PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()), types.data(),
                             values.data(), nullptr, nullptr, 0) == 1;
  }

  // The statement's last result, once the server is ready again. Null if it never is.
  Answer receive() {
    const Duration deadline = system_clock().uptime() + answer_patience;
    Answer last;
    while (true) {
      while (PQisBusy(handle_.get()) == 1) {
        // What came while this process was frozen is still read.
        has_given_up_ = !is_readable(std::max<Duration>(deadline - system_clock().uptime(), 0s));
        if (has_given_up_ || PQconsumeInput(handle_.get()) == 0) return nullptr;
      }
      Answer next(PQgetResult(handle_.get()));
      if (!next) return last;
      last = std::move(next);
    }
  }

  [[nodiscard]] bool is_readable(Duration patience) const {
    pollfd socket{.fd = PQsocket(handle_.get()), .events = POLLIN};
    return poll(&socket, 1, static_cast<int>(patience / 1ms)) != 0;
  }

  [[nodiscard]] std::unexpected<Error> failure(ErrorKind kind, std::string_view reason) const {
    return fail(kind, "PostgreSQL at {}: {}{}", place_, first_line(reason),
                reason.contains("permission denied")
                    ? "; let the user in catalog.url create and change the catalog's tables"
                    : "");
  }

  std::string place_;
  Owned<PGconn, PQfinish> handle_;
  int changed_rows_ = 0;
  bool has_given_up_ = false;
};

}  // namespace

Result<std::string> describe_postgres(const std::string& url) {
  const Owned<PQconninfoOption, PQconninfoFree> parsed(PQconninfoParse(url.c_str(), nullptr));
  std::map<std::string, std::string> parts{{"host", "localhost"}, {"port", "5432"}};
  for (const PQconninfoOption* option = parsed.get(); option != nullptr && option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr) parts[option->keyword] = option->val;
  }
  // With an unescaped "@" or "/" in the password, part of it would be taken for the host or the database.
  if (!parsed || (parts["host"] + parts["port"] + parts["dbname"]).contains('@')) {
    return fail(
        ErrorKind::invalid,
        "expected an address like postgresql://USER@HOST:5432/DATABASE, with the password under 'password'");
  }
  return fmt::format("{}:{}/{}", parts["host"], parts["port"], parts["dbname"]);
}

Result<std::unique_ptr<SqlConnection>> connect_to_postgres(const PostgresOptions& options) {
  auto connection = std::make_unique<PostgresConnection>(CALVE_TRY(describe_postgres(options.url)));
  CALVE_TRY(connection->open(options));
  return connection;
}

}  // namespace calve::catalog
