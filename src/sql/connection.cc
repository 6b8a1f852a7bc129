#include "sql/connection.h"

#include <fmt/ranges.h>

#include <memory>

#include "base/text.h"

namespace calve::sql {
namespace {

std::string quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char character : text) quoted.append(character == mark ? 2 : 1, character);
  return quoted + mark;
}

}  // namespace

std::string take_string(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, duckdb_free);
  return text == nullptr ? "" : text;
}

std::string quote_name(std::string_view name) { return quote(name, '"'); }
std::string quote_text(std::string_view text) { return quote(text, '\''); }

std::unexpected<Error> duckdb_failure(const char* message) {
  const std::string_view text = message == nullptr ? "DuckDB failed without saying why" : message;
  const std::string first_line = printable(text.substr(0, text.find('\n')));
  // The rest is advice about settings that only Calve can change.
  if (text.starts_with("Out of Memory Error"))
    return fail(ErrorKind::unavailable, "{}; raise memory_limit", first_line);
  if (text.starts_with("INTERRUPT Error")) return fail(ErrorKind::unavailable, "{}", time_limit_message);
  if (text.starts_with("IO Error") && text.contains("calve-sql-"))
    return fail(ErrorKind::unavailable, "{}; SQL spills to TMPDIR, so make room there", first_line);
  // Messages span lines to point at the SQL, and may quote values from the tables.
  std::vector<std::string> lines = split(text, '\n');
  for (std::string& line : lines) line = printable(line);
  return fail(ErrorKind::invalid, "{}", fmt::join(lines, "\n"));
}

Result<Connection> Connection::open(duckdb_database database) {
  Connection connection;
  if (duckdb_connect(database, connection.connection_.address()) != DuckDBSuccess)
    return fail(ErrorKind::unavailable, "cannot connect to DuckDB");
  CALVE_TRY(connection.execute(R"(create schema if not exists "default"; use memory."default")"));
  return connection;
}

Result<DuckResult> Connection::query(const std::string& sql) {
  DuckResult result;
  if (duckdb_query(get(), sql.c_str(), result.address()) != DuckDBSuccess)
    return duckdb_failure(duckdb_result_error(result.address()));
  return result;
}

Result<> Connection::execute(const std::string& sql) {
  CALVE_TRY(query(sql));
  return {};
}

Result<std::optional<std::string>> Connection::evaluate(std::string_view expression) {
  // The line break ends a comment, should the expression end in one.
  const DuckResult result = CALVE_TRY(query(fmt::format("select cast(({}\n) as varchar)", expression)));
  const DuckChunk chunk(duckdb_fetch_chunk(result.get()));
  if (chunk.get() == nullptr) return std::nullopt;
  duckdb_vector vector = duckdb_data_chunk_get_vector(chunk.get(), 0);
  if (!duckdb_validity_row_is_valid(duckdb_vector_get_validity(vector), 0)) return std::nullopt;
  auto* text = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector));
  return std::string(duckdb_string_t_data(text), duckdb_string_t_length(*text));
}

Result<Prepared> Connection::prepare(const std::string& sql) {
  Prepared prepared;
  if (duckdb_prepare(get(), sql.c_str(), prepared.address()) != DuckDBSuccess)
    return duckdb_failure(duckdb_prepare_error(prepared.get()));
  return prepared;
}

}  // namespace calve::sql
