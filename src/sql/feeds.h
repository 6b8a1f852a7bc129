#pragma once

#include <arrow/record_batch.h>

#include <functional>
#include <map>
#include <mutex>

#include "iceberg/schema.h"
#include "sql/connection.h"

namespace calve::sql {

// Lets SQL read rows that Calve has in hand. Must outlive the database that it is installed in. Thread-safe.
class Feeds {
 public:
  // Gives batches of the feed's fields, and then null. It is told when a reading begins, so that it can begin
  // again if SQL may read it twice. A query calls it from one thread at a time.
  using Supply = std::function<Result<std::shared_ptr<arrow::RecordBatch>>(bool is_first)>;

  class Feed {
   public:
    Feed(Feeds& owner, std::vector<iceberg::Field> fields, Supply supply);
    Feed(const Feed&) = delete;
    Feed& operator=(const Feed&) = delete;
    ~Feed();

    // What to write after FROM.
    [[nodiscard]] std::string relation() const;
    // A failure of the supply, with its kind. DuckDB passes on only its text.
    [[nodiscard]] const Result<>& status() const { return status_; }

   private:
    friend class Feeds;

    Feeds& owner_;
    int64_t id_;
    std::vector<iceberg::Field> fields_;
    Supply supply_;
    Result<> status_;
  };

  Result<> install(Connection& connection);

 private:
  struct Cursor;
  static void bind(duckdb_bind_info info);
  static void start(duckdb_init_info info);
  static void read(duckdb_function_info info, duckdb_data_chunk chunk);

  std::mutex mutex_;
  int64_t last_id_ = 0;
  std::map<int64_t, Feed*> feeds_;
};

}  // namespace calve::sql
