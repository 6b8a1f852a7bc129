#include "sql/workspace.h"

#include "base/units.h"
#include "sql/demands.h"

namespace calve::sql {

Result<std::unique_ptr<Workspace>> Workspace::open(const DatabaseOptions& options, Duration time_limit,
                                                   std::stop_token stop) {
  auto workspace = std::make_unique<Workspace>();
  workspace->database_ = CALVE_TRY(Database::open(options));
  CALVE_TRY(workspace->sources_.install(workspace->connection()));
  CALVE_TRY(workspace->feeds_.install(workspace->connection()));
  workspace->time_limit_.emplace(workspace->connection(), time_limit, std::move(stop));
  return workspace;
}

std::string Workspace::relation(table::Version version, std::optional<std::vector<table::FileTask>> tasks) {
  TableSource source{.version = std::move(version), .has_fixed_plan = tasks.has_value()};
  if (tasks) source.plan = {*std::move(tasks)};
  return fmt::format("({})", sources_.add(std::move(source)));
}

Result<> Workspace::define(const catalog::TableName& name, std::string_view query) {
  return define_view(connection(), name.space, name.name, query);
}

Result<> Workspace::run(const std::string& query, const std::function<Result<>()>& work) {
  sources_.forget_demands();
  CALVE_TRY(connection().execute("begin"));
  const Result<> outcome = learn_demands(connection(), query, sources_.all()).and_then(work);
  const Result<> ended = connection().execute(outcome ? "commit" : "rollback");
  CALVE_TRY(sources_.status());
  return outcome ? ended : outcome;
}

Result<> Workspace::keep(std::string_view name, const std::string& query) {
  return run(query, [&] {
    return connection().execute(fmt::format("create or replace temp table {} as {}", name, query));
  });
}

Result<> Workspace::read(const std::string& query, const Visitor& visit) {
  return run(query, [&]() -> Result<> {
    const Prepared prepared = CALVE_TRY(connection().prepare(query));
    ResultRows rows = CALVE_TRY(ResultRows::start(prepared));
    while (!rows.has_ended()) CALVE_TRY(visit(rows.fields(), *CALVE_TRY(rows.next(16_MiB))));
    return {};
  });
}

Result<std::shared_ptr<arrow::RecordBatch>> Workspace::read_all(const std::string& query) {
  std::shared_ptr<arrow::RecordBatch> all;
  CALVE_TRY(
      run(query, [&] { return read_kept(query).transform([&](auto rows) { all = std::move(rows); }); }));
  return all;
}

Result<std::shared_ptr<arrow::RecordBatch>> Workspace::read_kept(const std::string& query) {
  const Prepared prepared = CALVE_TRY(connection().prepare(query));
  return CALVE_TRY(ResultRows::start(prepared)).next(1_GiB);
}

Result<> Workspace::print(const std::string& query, Printer& printer, const std::ostream& out) {
  return run(query, [&]() -> Result<> {
    const Prepared prepared = CALVE_TRY(connection().prepare(query));
    DuckResult result;
    if (duckdb_execute_prepared_streaming(prepared.get(), result.address()) != DuckDBSuccess)
      return duckdb_failure(duckdb_result_error(result.address()));
    return print_rows(result, printer, out);
  });
}

}  // namespace calve::sql
