#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace calve::catalog {

// One connection to a database, with every commit durable. Not thread-safe. Destroying it rolls back a
// transaction that is open.
//
// An outage, a lock that is held too long or a full disk is `unavailable`. A statement that writes, and fails
// in a way that may have left it applied, is `unknown_outcome`.
class SqlConnection {
 public:
  using Row = std::vector<std::string>;  // Null is empty.
  using Arguments = std::initializer_list<std::string_view>;

  virtual ~SqlConnection() = default;

  // Runs one statement, with `arguments` as text for ?1, ?2 and so on.
  Result<std::vector<Row>> run(const std::string& sql, Arguments arguments = {}) {
    return execute(sql, arguments);
  }
  // By the latest INSERT, UPDATE or DELETE.
  [[nodiscard]] virtual int changed_rows() const = 0;

  // Begins a transaction that will write. One that is to create tables excludes every other that is.
  virtual Result<> begin(bool creates_tables) = 0;
  // Of those of Iceberg's and Calve's tables that exist, each as "table.column".
  virtual Result<std::vector<Row>> list_columns() = 0;

  [[nodiscard]] virtual bool is_in_transaction() const = 0;
  // False once it has lost its database.
  [[nodiscard]] virtual bool is_alive() const = 0;

 protected:
  virtual Result<std::vector<Row>> execute(const std::string& sql, Arguments arguments) = 0;
};

using Connect = std::function<Result<std::unique_ptr<SqlConnection>>()>;

}  // namespace calve::catalog
