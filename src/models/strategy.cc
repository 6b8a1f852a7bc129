#include "models/strategy.h"

#include <algorithm>

#include "base/text.h"
#include "sql/row_trace.h"

namespace calve::models {
namespace {

using sql::contains;
using sql::has;
using sql::Tree;

std::unexpected<Error> it(std::string_view does) { return fail(ErrorKind::invalid, "{}", does); }

bool has_class(const Tree& tree, std::string_view name) {
  return contains(tree, [&](const Tree& node) { return has(node, "class", name); });
}

Result<> check_groups_are_independent(const Tree& query) {
  if (!has(query, "type", "SELECT_NODE")) return it("is a set operation");
  if (query.at("group_sets").empty() && !has(query, "aggregate_handling", "FORCE_AGGREGATES"))
    return it("has no GROUP BY");
  if (query.at("group_sets").size() > 1) return it("has several grouping sets");
  for (const Tree& modifier : query.at("modifiers")) {
    if (has(modifier, "type", "DISTINCT_MODIFIER")) return it("has DISTINCT");
    if (!has(modifier, "type", "ORDER_MODIFIER")) return it("has LIMIT");
  }
  if (!query.at("qualify").is_null() || has_class(query.at("select_list"), "WINDOW"))
    return it("has a window function");
  if (has_class(query.at("select_list"), "STAR")) return it("selects *");
  // Keys that a collation makes equal are stored as different text.
  if (has_class(query, "COLLATE")) return it("has COLLATE");
  if (contains(query,
               [](const Tree& node) { return node.contains("sample") && !node.at("sample").is_null(); }))
    return it("takes a sample");
  return {};
}

Result<Sessions> read_sessions(const Tree& query) {
  const Tree& arguments = leftmost_relation(query).at("function").at("children");
  Sessions sessions{.gap = arguments.at(2)};
  std::vector<std::string> names;
  for (size_t index = 1; index < arguments.size(); ++index) {
    const std::vector<std::string> parts = sql::column_of(arguments[index]);
    if (index != 2 && parts.size() != 1) return it("has sessions by something other than plain columns");
    if (index != 2) names.push_back(parts[0]);
  }
  sessions.time = std::exchange(names[0], "window_start");
  sessions.keys.assign(names.begin() + 1, names.end());
  const Tree& selected = query.at("select_list");
  for (const std::string& name : names) {
    const auto item = std::ranges::find_if(
        selected, [&](const Tree& each) { return is_leftmost_column(query, each, name); });
    if (item == selected.end()) return it(fmt::format("has sessions, and does not select {}", name));
    sessions.columns.push_back(std::distance(selected.begin(), item));
  }
  return sessions;
}

}  // namespace

Result<Strategy> choose_strategy(const Model& model, const catalog::TableName& changed) {
  if (model.options.trino) return it("runs on Trino");
  if (!model.volatile_function.empty()) return it("calls " + model.volatile_function);
  CALVE_TRY(check_groups_are_independent(model.query));

  const std::set<std::string> local = sql::local_names(model.query);
  const auto is_input = [&](const Tree& node) {
    const auto table = sql::table_of(node, local);
    return table && sql::is_same_name(*table, changed);
  };
  // Such a name may stand for the table in one place and for a subquery in another.
  if (local.contains(fold_case(changed.name)) && changed.space == "default")
    return it("gives a subquery the name of its input");
  Strategy strategy{.traced = model.query};
  CALVE_TRY(sql::trace_rows_into(strategy.traced, is_input));

  const auto is_session = [&](const Tree& node) {
    return is_input(node) && sql::function_of(node) == "session";
  };
  if (!contains(model.query, is_session)) return strategy;
  if (!is_session(leftmost_relation(model.query)))
    return it("has sessions that are not the first thing after FROM");
  strategy.sessions = CALVE_TRY(read_sessions(model.query));
  return strategy;
}

Result<std::vector<size_t>> find_keys(sql::Connection& connection, const Tree& query) {
  // WHERE takes no aggregate; and whatever else a grouped query selects follows from the group's key.
  std::vector<size_t> keys;
  const Tree& selected = query.at("select_list");
  for (size_t index = 0; index < selected.size(); ++index) {
    Tree trial = query;
    const std::string item = CALVE_TRY(sql::expression_to_sql(connection, selected[index]));
    restrict_to(trial, CALVE_TRY(sql::parse_expression(connection, fmt::format("hash({}) = 0", item))));
    if (connection.prepare(CALVE_TRY(sql::to_sql(connection, trial)))) keys.push_back(index);
  }
  return keys;
}

const Tree& leftmost_relation(const Tree& query) {
  const Tree* relation = &query.at("from_table");
  while (has(*relation, "type", "JOIN")) relation = &relation->at("left");
  return *relation;
}

bool is_leftmost_column(const Tree& query, const Tree& expression, std::string_view name) {
  const Tree& relation = leftmost_relation(query);
  const std::vector<std::string> parts = sql::column_of(expression);
  if (parts.empty() || fold_case(parts.back()) != fold_case(name) ||
      !relation.value("column_name_alias", Tree::array()).empty())
    return false;
  // After USING, a bare name may stand for the other side's column.
  bool keeps_left = true;
  for (const Tree* join = &query.at("from_table"); has(*join, "type", "JOIN"); join = &join->at("left")) {
    keeps_left &= !has(*join, "join_type", "RIGHT") && !has(*join, "join_type", "FULL") &&
                  !has(*join, "join_type", "OUTER");
  }
  return (parts.size() == 1 && keeps_left) ||
         (parts.size() == 2 && fold_case(parts[0]) == fold_case(relation.value("alias", "")));
}

Tree ungrouped(Tree query, std::vector<Tree> expressions) {
  query["select_list"] = std::move(expressions);
  for (const char* list : {"group_expressions", "group_sets", "modifiers"}) query[list] = Tree::array();
  query["aggregate_handling"] = "STANDARD_HANDLING";
  query["having"] = nullptr;
  return query;
}

void restrict_to(Tree& query, Tree condition) {
  Tree& where = query["where_clause"];
  if (where.is_null()) {
    where = std::move(condition);
    return;
  }
  Tree both = Tree::array({std::move(where), std::move(condition)});
  where = {
      {"class", "CONJUNCTION"}, {"type", "CONJUNCTION_AND"}, {"alias", ""}, {"children", std::move(both)}};
}

}  // namespace calve::models
