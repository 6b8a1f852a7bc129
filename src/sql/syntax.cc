#include "sql/syntax.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "sql/tokens.h"
#include "sql/windows.h"

namespace calve::sql {
namespace {

using catalog::TableName;

constexpr size_t sql_bytes_max = 256_KiB;
constexpr std::array table_functions{"unnest", "range", "generate_series", "json_each", "json_tree"};

Result<Tree> serialize(Connection& connection, const std::string& sql) {
  const auto text = CALVE_TRY(connection.evaluate(fmt::format("json_serialize_sql({})", quote_text(sql))));
  Tree parsed = Tree::parse(text.value_or(""), nullptr, /*allow_exceptions=*/false);
  if (!parsed.is_object()) return fail(ErrorKind::invalid, "a number in the SQL is out of range");
  return parsed;
}

// DuckDB takes no keyword for a namespace.
std::string quote_default_namespace(const std::string& sql) {
  std::string quoted;
  const std::vector<Token> tokens = tokenize(sql);
  std::string_view::iterator copied_to = std::string_view(sql).begin();
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (!tokens[at].is("default") || !tokens[at + 1].is(".")) continue;
    quoted.append(copied_to, tokens[at].text.begin()).append(quote_name("default"));
    copied_to = tokens[at].text.end();
  }
  return quoted.append(copied_to, std::string_view(sql).end());
}

Result<> check_reach(const Tree& query) {
  Result<> verdict;
  contains(query, [&](const Tree& node) {
    const std::string function = function_of(node);
    if (has(node, "type", "TABLE_FUNCTION") && !std::ranges::contains(table_functions, function) &&
        !is_window_function(function)) {
      verdict = fail(ErrorKind::invalid, "'{}' is not allowed here: this SQL reads only tables, and {}",
                     excerpt(function), fmt::join(table_functions, ", "));
    } else if (has(node, "type", "SHOW_REF") || function == "json_serialize_plan") {
      verdict = fail(ErrorKind::invalid, "this SQL reads only the rows of tables");
    } else if (has(node, "type", "BASE_TABLE") && !node.value("at_clause", Tree()).is_null()) {
      verdict = fail(ErrorKind::invalid, "AT is not allowed here: this SQL follows the tables as they are");
    } else if (has(node, "class", "PARAMETER")) {
      verdict = fail(ErrorKind::invalid, "this SQL takes no parameters");
    }
    return !verdict;
  });
  return verdict;
}

// Mends what would not come back from to_sql() as it was meant.
Result<> normalize(Connection& connection, Tree& query) {
  const Tree as_double = CALVE_TRY(parse_expression(connection, "cast(0 as double)"));
  walk(query, [&](Tree& node) {
    if (has(node, "type", "BASE_TABLE") && !has(node, "catalog_name", "")) {
      node["schema_name"] = fmt::format("{}.{}", node["catalog_name"].get<std::string>(),
                                        node["schema_name"].get<std::string>());
      node["catalog_name"] = "";
    }
    if (const auto table = has(node, "type", "TABLE_FUNCTION") ? table_of(node, {}) : std::nullopt;
        table && has(node, "alias", ""))
      node["alias"] = table->name;
    if (!has(node, "class", "CONSTANT") || !has(node["value"]["type"], "id", "DOUBLE")) return true;
    // 1e3 would be written as 1000.0, which is a decimal.
    Tree cast = as_double;
    cast["alias"] = std::exchange(node["alias"], "");
    cast["child"] = std::move(node);
    node = std::move(cast);
    return false;
  });
  return {};
}

Result<std::string> deserialize(Connection& connection, const Tree& query) {
  const Tree whole{{"error", false}, {"statements", Tree::array({{{"node", query}}})}};
  return CALVE_TRY(connection.evaluate(fmt::format("json_deserialize_sql({})", quote_text(whole.dump()))))
      .value_or("");
}

}  // namespace

Result<Tree> parse_query(Connection& connection, const Source& source) {
  if (source.text.size() > sql_bytes_max || source.text.contains('\0')) {
    return fail(ErrorKind::invalid, "{}: the SQL is longer than {}, or holds a NUL character", source.place(),
                format_bytes(sql_bytes_max));
  }
  const Source quoted{quote_default_namespace(source.text), source.file, source.line};
  Tree parsed = CALVE_TRY(source.here(serialize(connection, quoted.text)));
  if (parsed.value("error", false) && !has(parsed, "error_type", "not implemented")) {
    return fail(ErrorKind::invalid, "{}: {}",
                quoted.place(parse_number<size_t>(parsed.value("position", "0")).value_or(0)),
                printable(parsed.value("error_message", "")));
  }
  if (parsed["statements"].size() != 1) {
    return fail(ErrorKind::invalid, "{}: give exactly one query, which begins with SELECT, FROM or WITH",
                source.place());
  }
  Tree query = std::move(parsed["statements"][0]["node"]);
  CALVE_TRY(source.here(check_reach(query)));
  CALVE_TRY(source.here(expand_windows(source.text)));
  CALVE_TRY(normalize(connection, query));
  return query;
}

Result<Tree> parse_own(Connection& connection, const std::string& query) {
  Tree parsed = CALVE_TRY(serialize(connection, query));
  if (parsed.value("error", false))
    return fail(ErrorKind::invalid, "{}", printable(parsed.value("error_message", "")));
  return std::move(parsed["statements"][0]["node"]);
}

Result<Tree> parse_expression(Connection& connection, std::string_view expression) {
  return CALVE_TRY(parse_own(connection, fmt::format("select {}", expression)))["select_list"][0];
}

Result<std::string> to_sql(Connection& connection, const Tree& query) {
  return expand_windows(CALVE_TRY(deserialize(connection, query)));
}

Result<std::string> expression_to_sql(Connection& connection, const Tree& expression) {
  Tree query = CALVE_TRY(parse_own(connection, "select 1"));
  (query["select_list"][0] = expression)["alias"] = "";
  return fmt::format("({})",
                     CALVE_TRY(deserialize(connection, query)).substr(std::string_view("SELECT ").size()));
}

void walk(Tree& tree, const std::function<bool(Tree&)>& visit) {
  if (!tree.is_structured() || (tree.is_object() && !visit(tree))) return;
  for (Tree& child : tree) walk(child, visit);
}

bool contains(const Tree& tree, const std::function<bool(const Tree&)>& test) {
  if (!tree.is_structured()) return false;
  return (tree.is_object() && test(tree)) ||
         std::ranges::any_of(tree, [&](const Tree& child) { return contains(child, test); });
}

bool has(const Tree& node, const char* key, std::string_view value) {
  const auto found = node.find(key);
  return found != node.end() && found->is_string() && found->get_ref<const std::string&>() == value;
}

std::string function_of(const Tree& node) {
  if (has(node, "type", "TABLE_FUNCTION")) return function_of(node.at("function"));
  return has(node, "class", "FUNCTION") ? fold_case(node.value("function_name", "")) : "";
}

std::vector<std::string> column_of(const Tree& node) {
  if (!has(node, "class", "COLUMN_REF")) return {};
  return node.at("column_names");
}

Tree column_named(std::string_view name) {
  return {
      {"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"alias", ""}, {"column_names", Tree::array({name})}};
}

std::set<std::string> local_names(const Tree& query) {
  std::set<std::string> names;
  contains(query, [&](const Tree& node) {
    if (!node.contains("cte_map")) return false;
    for (const Tree& entry : node.at("cte_map").at("map")) names.insert(fold_case(entry.value("key", "")));
    return false;
  });
  return names;
}

std::optional<TableName> table_of(const Tree& relation, const std::set<std::string>& local) {
  TableName table;
  if (has(relation, "type", "BASE_TABLE")) {
    table = {relation.at("schema_name"), relation.at("table_name")};
  } else if (has(relation, "type", "TABLE_FUNCTION") && is_window_function(function_of(relation))) {
    const std::vector<std::string> parts = column_of(relation.at("function").at("children").at(0));
    if (parts.empty()) return std::nullopt;
    table = {fmt::to_string(fmt::join(parts.begin(), parts.end() - 1, ".")), parts.back()};
  } else {
    return std::nullopt;
  }
  if (!table.space.empty()) return table;
  if (local.contains(fold_case(table.name))) return std::nullopt;
  return TableName{"default", table.name};
}

bool reads_unnamed_columns(const Tree& query) {
  std::set<std::string> relations;
  contains(query, [&](const Tree& node) {
    if (node.contains("type") && node.contains("sample"))
      relations.insert({fold_case(node.value("alias", "")), fold_case(node.value("table_name", ""))});
    return false;
  });
  return contains(query, [&](const Tree& node) {
    const std::vector<std::string> parts = column_of(node);
    return has(node, "class", "STAR") || has(node, "class", "POSITIONAL_REFERENCE") ||
           has(node, "ref_type", "NATURAL") || has(node, "type", "PIVOT") ||
           (table_of(node, {}) && !node.value("column_name_alias", Tree::array()).empty()) ||
           (!parts.empty() && relations.contains(fold_case(parts.back())));
  });
}

bool is_same_name(const TableName& left, const TableName& right) {
  return fold_case(left.name) == fold_case(right.name) && fold_case(left.space) == fold_case(right.space);
}

std::vector<TableName> tables_in(const Tree& query) {
  const std::set<std::string> local = local_names(query);
  std::vector<TableName> tables;
  contains(query, [&](const Tree& node) {
    const std::optional<TableName> table = table_of(node, local);
    if (table &&
        std::ranges::none_of(tables, [&](const TableName& known) { return is_same_name(known, *table); }))
      tables.push_back(*table);
    return false;
  });
  return tables;
}

Result<> check_names(const Tree& query, const std::vector<iceberg::Field>& fields) {
  std::set<std::string> seen;
  for (const iceberg::Field& field : fields) {
    if (!seen.insert(fold_case(field.name)).second)
      return fail(ErrorKind::invalid, "two columns are called '{}'; rename one with AS", excerpt(field.name));
    if (std::ranges::contains(field.type.fields, "", &iceberg::Field::name)) {
      return fail(ErrorKind::invalid, "the fields of '{}' have no names; write it like {{'a': x, 'b': y}}",
                  excerpt(field.name));
    }
    // DuckDB names such a column by the text of its expression.
    const auto gives_it = [&](const Tree& node) {
      return has(node, "alias", field.name) || has(node, "class", "STAR") ||
             std::ranges::contains(column_of(node), fold_case(field.name), fold_case);
    };
    if (field.name.find_first_of("(['") != std::string::npos && !contains(query, gives_it))
      return fail(ErrorKind::invalid, "the column {} has no name; give it one with AS", excerpt(field.name));
  }
  std::vector<iceberg::Field> numbered = fields;
  iceberg::assign_ids(numbered, {});
  return iceberg::check_fields(numbered);
}

Result<catalog::Table> load_named(catalog::Catalog& catalog, const TableName& name) {
  if (!catalog::check_is_plain(name)) {
    return fail(ErrorKind::invalid, "'{}' is not a table, and this SQL reads only tables",
                excerpt(name.name));
  }
  Result<catalog::Table> table = catalog.load(name);
  if (table || table.error().kind != ErrorKind::not_found) return table;
  for (const TableName& listed : CALVE_TRY(catalog.list())) {
    if (is_same_name(listed, name)) return catalog.load(listed);
  }
  return table;
}

}  // namespace calve::sql
