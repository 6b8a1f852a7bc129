#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/units.h"
#include "sql/copies.h"
#include "sql/database.h"
#include "sql/feeds.h"
#include "table/version.h"

namespace calve::sql {

class Sandbox;

// A table's rows inside the database, for as long as this lives.
class TableCopy {
 public:
  TableCopy(Connection connection, std::string name, std::shared_ptr<Sandbox> sandbox)
      : sandbox_(std::move(sandbox)), connection_(std::move(connection)), name_(std::move(name)) {}
  TableCopy(const TableCopy&) = delete;
  TableCopy& operator=(const TableCopy&) = delete;
  ~TableCopy();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }

 private:
  friend class Sandbox;
  std::shared_ptr<Sandbox> sandbox_;
  Connection connection_;
  std::string name_;
  std::vector<iceberg::Field> fields_;
};

// The confined database in which a process runs SQL over batches of records. It starts when it is first used,
// and each query runs on its caller's thread. Thread-safe.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  // Only before the first use.
  void limit_memory(size_t bytes) { memory_bytes_max_ = bytes; }

  Result<Connection> connect();
  Feeds& feeds() { return feeds_; }
  // Those who ask for the same columns of the same snapshot share one.
  Result<std::shared_ptr<const TableCopy>> copy(const table::Version& version,
                                                const std::vector<iceberg::Field>& fields);

 private:
  size_t memory_bytes_max_ = 128_MiB;
  Feeds feeds_;
  std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::mutex copying_;
  int64_t copies_made_ = 0;
  std::map<std::string, std::weak_ptr<const TableCopy>> copies_;
};

}  // namespace calve::sql
