#include "sql/passed_columns.h"

#include <algorithm>

#include "base/text.h"

namespace calve::sql {
namespace {

// What the query calls `records`, if that is the first thing after its outermost FROM.
std::optional<std::string> alias_of_records(const Tree& query) {
  if (!has(query, "type", "SELECT_NODE")) return std::nullopt;
  const Tree* relation = &query.at("from_table");
  while (has(*relation, "type", "JOIN")) relation = &relation->at("left");
  const auto table =
      has(*relation, "type", "BASE_TABLE") ? table_of(*relation, local_names(query)) : std::nullopt;
  if (!table || !is_same_name(*table, {"default", "records"}) ||
      !relation->value("column_name_alias", Tree::array()).empty())
    return std::nullopt;
  return has(*relation, "alias", "") ? "records" : fold_case(relation->value("alias", ""));
}

// Such as in EXCLUDE, REPLACE or RENAME.
bool mentions(const Tree& tree, const std::string& name) {
  if (tree.is_string()) return fold_case(tree.get_ref<const std::string&>()) == name;
  return tree.is_structured() &&
         std::ranges::any_of(tree, [&](const Tree& part) { return mentions(part, name); });
}

// The column of the records that this item of the select list gives under `name`. Empty if there is none.
std::string source_of(const Tree& item, const std::string& records, const std::string& name) {
  if (has(item, "class", "STAR")) {
    const std::string relation = fold_case(item.value("relation_name", ""));
    const bool is_plain =
        item.at("expr").is_null() && has(item, "alias", "") && (relation.empty() || relation == records);
    return is_plain && !mentions(item, name) ? name : "";
  }
  const std::vector<std::string> parts = column_of(item);
  if (parts.empty() || parts.size() > 2 || (parts.size() == 2 && fold_case(parts[0]) != records)) return "";
  return fold_case(has(item, "alias", "") ? parts.back() : item.value("alias", "")) == name
             ? fold_case(parts.back())
             : "";
}

}  // namespace

std::optional<int> find_passed_column(const Tree& query, std::span<const iceberg::Field> input,
                                      const iceberg::Field& given) {
  const std::optional<std::string> records = alias_of_records(query);
  if (!records) return std::nullopt;
  const std::string name = fold_case(given.name);
  for (const Tree& item : query.at("select_list")) {
    const std::string source = source_of(item, *records, name);
    if (source.empty()) continue;
    const auto found =
        std::ranges::find(input, source, [](const iceberg::Field& field) { return fold_case(field.name); });
    if (found != input.end() && to_string(found->type) == to_string(given.type))
      return static_cast<int>(found - input.begin());
  }
  return std::nullopt;
}

}  // namespace calve::sql
