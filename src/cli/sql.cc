#include <csignal>
#include <iostream>

#include "base/time_text.h"
#include "catalog/reader_catalog.h"
#include "cli/commands.h"
#include "service/warehouse.h"
#include "sql/query.h"

namespace calve::cli {

sql::OutputFormat output_format_named(const std::string& name) {
  using enum sql::OutputFormat;
  return name == "csv" ? csv : name == "jsonl" ? jsonl : table;
}

Result<> sql(const service::Overrides& overrides, const SqlArguments& arguments, Footprint& footprint) {
  // When the output's reader goes away, the query must still remove what it has spilled.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const service::Config config = CALVE_TRY(service::load_config(overrides));
  // The other half is for the program and for the scan that feeds DuckDB.
  sql::QueryOptions options{.memory_bytes_max = config.memory_limit / 2};
  options.format = output_format_named(arguments.format);
  if (!arguments.as_of.empty()) {
    options.as_of = CALVE_TRY(in_context("--as-of", parse_instant(arguments.as_of, system_clock().now())));
  }
  if (!arguments.snapshot.empty()) options.snapshot = arguments.snapshot;

  const auto warehouse = CALVE_TRY(service::Warehouse::open(config, service::Warehouse::IfMissing::fail));
  catalog::ReaderCatalog tables(warehouse.catalog(), [](const catalog::TableName&) { return true; });
  const Result<sql::QueryStatistics> outcome = sql::run_query(tables, arguments.query, options, std::cout);
  footprint.tables = tables.loaded();
  const sql::QueryStatistics read = CALVE_TRY(outcome);
  if (arguments.statistics) {
    fmt::print(stderr, "read {}, skipped {}; {} in all\n", format_count(read.files_read, "file"),
               read.files_skipped, format_bytes(static_cast<size_t>(read.bytes_read)));
  }
  return {};
}

}  // namespace calve::cli
