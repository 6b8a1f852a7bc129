#pragma once

#include <duckdb.h>

#include <optional>
#include <string>
#include <utility>

#include "base/result.h"

namespace calve::sql {

// Owns one object of DuckDB's C API.
template <typename Object, void (*Destroy)(Object*)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Object object) : object_(object) {}
  Owned(Owned&& other) noexcept : object_(std::exchange(other.object_, Object{})) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() { Destroy(&object_); }

  [[nodiscard]] Object get() const { return object_; }
  Object* address() { return &object_; }

 private:
  Object object_{};
};

using DuckChunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;
using DuckResult = Owned<duckdb_result, duckdb_destroy_result>;
using DuckType = Owned<duckdb_logical_type, duckdb_destroy_logical_type>;
using DuckValue = Owned<duckdb_value, duckdb_destroy_value>;
using Prepared = Owned<duckdb_prepared_statement, duckdb_destroy_prepare>;

// Takes over a string that DuckDB allocated. Null gives an empty one.
std::string take_string(char* text);

std::string quote_name(std::string_view name);
std::string quote_text(std::string_view text);

constexpr std::string_view time_limit_message = "the query was stopped at its time limit";

// One of DuckDB's messages as an error of Calve's. Running out of memory or time is `unavailable`.
std::unexpected<Error> duckdb_failure(const char* message);

// Not thread-safe.
class Connection {
 public:
  // A table with no namespace is looked for in "default".
  static Result<Connection> open(duckdb_database database);

  [[nodiscard]] duckdb_connection get() const { return connection_.get(); }

  Result<> execute(const std::string& sql);
  // The value of one expression as text, or nothing if it is null.
  Result<std::optional<std::string>> evaluate(std::string_view expression);
  Result<Prepared> prepare(const std::string& sql);

 private:
  Result<DuckResult> query(const std::string& sql);

  Owned<duckdb_connection, duckdb_disconnect> connection_;
};

}  // namespace calve::sql
