#include "models/binding.h"

#include "sql/result_rows.h"
#include "sql/row_trace.h"

namespace calve::models {

Result<std::unique_ptr<sql::Workspace>> open_workspace(const Options& options,
                                                       const Environment& environment) {
  return sql::Workspace::open({environment.memory_bytes, options.time_zone}, options.time_limit,
                              environment.stop);
}

Result<Binding> Binding::open(const Model& model, const std::vector<Input>& inputs,
                              const Environment& environment) {
  Binding binding(model, inputs);
  const sql::Source& source = model.options.sql;
  binding.workspace_ = CALVE_TRY(open_workspace(model.options, environment));
  const sql::Prepared query =
      CALVE_TRY(source.here(binding.workspace_->connection().prepare(CALVE_TRY(binding.whole()))));
  binding.fields_ = CALVE_TRY(source.here(sql::describe(query)));
  CALVE_TRY(source.here(sql::check_names(model.query, binding.fields_)));
  return binding;
}

std::string Binding::rows_of(const Input& input) const {
  return "from " + workspace_->relation(table::Version::current(input.table));
}

Result<std::string> Binding::whole() {
  for (const Input& input : *inputs_) CALVE_TRY(workspace_->define(input.spelling, rows_of(input)));
  return sql::to_sql(workspace_->connection(), model_->query);
}

Result<std::vector<size_t>> Binding::keys_for(const Input& input) {
  sql::Connection& connection = workspace_->connection();
  const Strategy strategy = CALVE_TRY(choose_strategy(*model_, input.spelling));
  CALVE_TRY(workspace_->define(
      input.spelling,
      fmt::format("select *, 0 as {} {}", sql::quote_name(sql::origin_column), rows_of(input))));
  const bool is_row_by_row =
      connection.prepare(CALVE_TRY(sql::to_sql(connection, strategy.traced))).has_value();
  CALVE_TRY(workspace_->define(input.spelling, rows_of(input)));
  if (!is_row_by_row) return fail(ErrorKind::invalid, "aggregates in a subquery");
  // An unnest() of a struct would put the later columns in other places.
  if (fields_.size() != model_->query.at("select_list").size())
    return fail(ErrorKind::invalid, "selects several columns with one expression");
  if (strategy.sessions) return strategy.sessions->columns;
  std::vector<size_t> keys = CALVE_TRY(find_keys(connection, model_->query));
  if (keys.empty()) return fail(ErrorKind::invalid, "selects nothing that it groups by");
  return keys;
}

Result<Patch> Binding::patch(const Input& input, std::vector<table::FileTask> touched) {
  const std::vector<size_t> keys = CALVE_TRY(keys_for(input));
  const Change change{
      input.spelling, rows_of(input),
      "from " + workspace_->relation(table::Version::current(input.table), std::move(touched))};
  const Strategy strategy = CALVE_TRY(choose_strategy(*model_, input.spelling));
  return strategy.sessions ? patch_sessions(*workspace_, *model_, change, *strategy.sessions)
                           : patch_groups(*workspace_, *model_, change, keys);
}

}  // namespace calve::models
