#pragma once

#include "sql/database.h"
#include "sql/feeds.h"
#include "sql/printer.h"
#include "sql/result_rows.h"
#include "sql/table_sources.h"
#include "sql/watchdog.h"

namespace calve::sql {

// A confined database for one job over versions of tables. Not thread-safe.
class Workspace {
 public:
  // The time limit is for all that it is asked together.
  static Result<std::unique_ptr<Workspace>> open(const DatabaseOptions& options, Duration time_limit,
                                                 std::stop_token stop = {});

  Connection& connection() { return database_->connection(); }
  Feeds& feeds() { return feeds_; }

  // What to write after FROM for the version's rows, or for those of some of its files.
  std::string relation(table::Version version, std::optional<std::vector<table::FileTask>> tasks = {});
  // From now on SQL that names the table reads this query.
  Result<> define(const catalog::TableName& name, std::string_view query);
  // None of the relations so far will be read again.
  void forget_relations() { sources_.all().clear(); }

  // Computes the query into a temporary table, whose name needs no quotes.
  Result<> keep(std::string_view name, const std::string& query);

  using Visitor = std::function<Result<>(const std::vector<iceberg::Field>&, const arrow::RecordBatch&)>;
  // In batches of some megabytes. The last may be empty.
  Result<> read(const std::string& query, const Visitor& visit);
  // For a small result.
  Result<std::shared_ptr<arrow::RecordBatch>> read_all(const std::string& query);
  // The same, and sooner, for a query that reads only what keep() has made.
  Result<std::shared_ptr<arrow::RecordBatch>> read_kept(const std::string& query);
  Result<> print(const std::string& query, Printer& printer, const std::ostream& out);

  [[nodiscard]] QueryStatistics statistics() const { return sources_.statistics(); }

 private:
  Result<> run(const std::string& query, const std::function<Result<>()>& work);

  TableSources sources_;
  Feeds feeds_;
  std::unique_ptr<Database> database_;  // It calls into those above until it is destroyed.
  std::optional<TimeLimit> time_limit_;
};

}  // namespace calve::sql
