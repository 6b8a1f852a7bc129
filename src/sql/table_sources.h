#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "sql/connection.h"
#include "sql/query.h"
#include "table/scan_plan.h"

namespace calve::sql {

// The table function behind every view. Its argument is an index into the sources.
constexpr std::string_view scan_function = "calve_scan";

// DuckDB asks for a table's first column when it needs none, as in count(*). So the function's first
// column is one that costs nothing, which the views hide; the table's own come after it.
constexpr size_t first_table_column = 1;

// What a statement needs of one table. The default is all of it.
struct Demand {
  table::Predicate filter;
  // Inside structs, only these fields are needed, with all that they hold.
  std::optional<std::set<iceberg::FieldId>> fields;
};

struct TableSource {
  table::Version version;
  Demand demand;
  std::optional<table::ScanPlan> plan;  // For that demand; made when the first scan starts.
  bool has_fixed_plan = false;          // It was given, and holds whatever the demand.
};

// Lets DuckDB read tables through Calve's scan. Must outlive the database that it is installed in.
// Only DuckDB's own calls, during a query, may come from several threads.
class TableSources {
 public:
  Result<> install(Connection& connection);

  // Gives a query for all its rows.
  std::string add(TableSource source);
  // Between statements.
  void forget_demands();
  std::deque<TableSource>& all() { return sources_; }

  // The first failure of a scan, with its kind. DuckDB passes on only its text.
  [[nodiscard]] Result<> status() const;
  // Complete once the results of the queries have been destroyed.
  [[nodiscard]] QueryStatistics statistics() const;

 private:
  class Scan;
  struct Cursor;

  static void bind(duckdb_bind_info info);
  static void start_scan(duckdb_init_info info);
  static void start_cursor(duckdb_init_info info);
  static void read(duckdb_function_info info, duckdb_data_chunk chunk);

  Result<> plan(TableSource& source);
  void record(const Error& error);

  std::deque<TableSource> sources_;
  mutable std::mutex mutex_;
  Result<> status_;
  QueryStatistics statistics_;
};

Result<> define_view(Connection& connection, std::string_view schema, std::string_view name,
                     std::string_view query);

}  // namespace calve::sql
