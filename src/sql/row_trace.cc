#include "sql/row_trace.h"

#include <algorithm>

#include "base/text.h"

namespace calve::sql {
namespace {

std::unexpected<Error> it(std::string_view does) { return fail(ErrorKind::invalid, "{}", does); }

Result<> check_is_row_by_row(const Tree& select) {
  for (const Tree& modifier : select.at("modifiers")) {
    if (has(modifier, "type", "DISTINCT_MODIFIER")) return it("has DISTINCT");
    if (!has(modifier, "type", "ORDER_MODIFIER")) return it("has LIMIT");
  }
  if (!has(select, "type", "SELECT_NODE")) return {};
  if (!select.at("group_sets").empty() || has(select, "aggregate_handling", "FORCE_AGGREGATES") ||
      !select.at("having").is_null())
    return it("has GROUP BY");
  const auto is_window = [](const Tree& node) { return has(node, "class", "WINDOW"); };
  if (!select.at("qualify").is_null() || contains(select.at("select_list"), is_window))
    return it("has a window function");
  return select.at("sample").is_null() ? Result<>() : it("takes a sample");
}

// Each method gives the alias of what carries the column, or nothing if the input is not beneath it.
class Tracer {
 public:
  using Carrier = Result<std::optional<std::string>>;

  explicit Tracer(const IsInput& is_input) : is_input_(is_input) {}

  Result<> trace(Tree& query, bool includes_outermost) {
    if (!(includes_outermost ? CALVE_TRY(through_query(query)) : CALVE_TRY(into_select(query)).has_value()))
      return it("does not have the input after FROM");
    int readings = 0;
    contains(query, [&](const Tree& node) { return readings += static_cast<int>(is_carrier(node)), false; });
    return readings == traced_ ? Result<>() : it("reads the input again in a subquery");
  }

 private:
  [[nodiscard]] bool is_carrier(const Tree& node) const {
    if (has(node, "type", "TABLE_FUNCTION") && !is_input_(node)) {
      const auto windowed = table_of(node, {});
      return windowed && carrying_.contains(fold_case(windowed->name));
    }
    return is_input_(node) || (has(node, "type", "BASE_TABLE") && has(node, "schema_name", "") &&
                               carrying_.contains(fold_case(node.value("table_name", ""))));
  }

  Result<> through_definitions(Tree& query) {
    for (Tree& entry : query["cte_map"]["map"]) {
      Tree& body = entry["value"]["query"]["node"];
      if (contains(body, [&](const Tree& node) { return is_carrier(node); }) &&
          CALVE_TRY(through_query(body)))
        carrying_.insert(fold_case(entry.value("key", "")));
    }
    return {};
  }

  Carrier into_select(Tree& select) {
    CALVE_TRY(through_definitions(select));
    return through_relation(select["from_table"]);
  }

  Result<bool> through_query(Tree& query) {
    if (!contains(query, [&](const Tree& node) { return is_carrier(node); })) return false;
    CALVE_TRY(check_is_row_by_row(query));
    if (has(query, "type", "SET_OPERATION_NODE")) return through_union(query);
    if (!has(query, "type", "SELECT_NODE")) return it("is recursive");
    const std::optional<std::string> carrier = CALVE_TRY(into_select(query));
    if (!carrier) return false;
    bool reads_whole_rows = false;
    const auto hide_origin = [&](Tree& node) {
      const std::vector<std::string> column = column_of(node);
      reads_whole_rows |= column.size() == 1 && fold_case(column[0]) == fold_case(*carrier);
      const std::string relation = has(node, "class", "STAR") ? node.value("relation_name", "") : "";
      if (has(node, "class", "STAR") && node["expr"].is_null() &&
          (relation.empty() || fold_case(relation) == fold_case(*carrier)))
        node["exclude_list"].push_back(origin_column);
      return !has(node, "class", "SUBQUERY");
    };
    for (const char* clause : {"select_list", "where_clause"}) walk(query[clause], hide_origin);
    if (reads_whole_rows)
      return it(fmt::format("reads '{}' as one value, rather than its columns", *carrier));
    query["select_list"].push_back(column_named(origin_column));
    return true;
  }

  Result<bool> through_union(Tree& query) {
    if (!query.value("setop_type", "").starts_with("UNION") || !query.value("setop_all", false))
      return it("has a set operation other than UNION ALL");
    CALVE_TRY(through_definitions(query));
    std::vector<Tree*> parts;
    for (const char* side : {"left", "right"}) {
      if (query.contains(side) && !query[side].is_null()) parts.push_back(&query[side]);
    }
    if (query.contains("children")) {
      for (Tree& child : query["children"]) parts.push_back(&child);
    }
    for (Tree* part : parts) {
      if (!CALVE_TRY(through_query(*part)))
        return it("has a UNION with rows that do not come from the input");
    }
    return true;
  }

  Carrier through_relation(Tree& relation) {
    if (has(relation, "type", "JOIN")) return through_join(relation);
    const std::string alias = relation.value("alias", "");
    if (has(relation, "type", "SUBQUERY")) {
      if (!CALVE_TRY(through_query(relation["subquery"]["node"]))) return std::nullopt;
    } else if (is_carrier(relation)) {
      if (!is_input_(relation) && function_of(relation) == "session")
        return it("has sessions over a subquery");
      ++traced_;
    } else {
      return std::nullopt;
    }
    if (!relation["sample"].is_null()) return it("takes a sample");
    return alias.empty() ? relation.value("table_name", "") : alias;
  }

  Carrier through_join(Tree& join) {
    const std::optional<std::string> left = CALVE_TRY(through_relation(join["left"]));
    const std::optional<std::string> right = CALVE_TRY(through_relation(join["right"]));
    if (!left && !right) return std::nullopt;
    if (left && right) return it("joins the input to itself");
    const std::string type = join.value("join_type", "");
    const bool keeps_to_the_input =
        left ? type == "INNER" || type == "LEFT" || type == "SEMI" || type == "ANTI"
             : (type == "INNER" || type == "RIGHT") && !has(join, "ref_type", "ASOF");
    if (!keeps_to_the_input || has(join, "ref_type", "POSITIONAL"))
      return it("has a join that gives rows for what the input lacks");
    return left ? left : right;
  }

  const IsInput& is_input_;
  std::set<std::string> carrying_;  // Of the names that WITH gives.
  int traced_ = 0;
};

}  // namespace

Result<> trace_rows(Tree& query, const IsInput& is_input) { return Tracer(is_input).trace(query, true); }

Result<> trace_rows_into(Tree& query, const IsInput& is_input) {
  return Tracer(is_input).trace(query, false);
}

}  // namespace calve::sql
