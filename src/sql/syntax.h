// Queries as the trees that DuckDB's json_serialize_sql() writes.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "catalog/catalog.h"
#include "sql/connection.h"
#include "sql/source.h"

namespace calve::sql {

using Tree = nlohmann::json;

// One query. Anything else is `invalid`, with its place; and so is a table function that could reach beyond
// the tables.
Result<Tree> parse_query(Connection& connection, const Source& source);

// For SQL that Calve has written.
Result<Tree> parse_own(Connection& connection, const std::string& query);
Result<Tree> parse_expression(Connection& connection, std::string_view expression);

// With its windows written out.
Result<std::string> to_sql(Connection& connection, const Tree& query);
Result<std::string> expression_to_sql(Connection& connection, const Tree& expression);

// Visits every object, parents first. False from `visit` leaves that one's children out.
void walk(Tree& tree, const std::function<bool(Tree&)>& visit);
bool contains(const Tree& tree, const std::function<bool(const Tree&)>& test);

// Whether it is an object with this text under that key.
bool has(const Tree& node, const char* key, std::string_view value);
// In lower case. Empty unless it is a call, of a table function too.
std::string function_of(const Tree& node);
// The parts of a column's name. None unless it is one.
std::vector<std::string> column_of(const Tree& node);
Tree column_named(std::string_view name);

// The names that WITH gives anywhere in the query, in lower case.
std::set<std::string> local_names(const Tree& query);
// The table that something after FROM reads by itself, through a window or not.
std::optional<catalog::TableName> table_of(const Tree& relation, const std::set<std::string>& local);
// Whether it may read a column without naming it: by *, by position, in a whole row or in a natural join.
bool reads_unnamed_columns(const Tree& query);
// Each once, as spelt first.
std::vector<catalog::TableName> tables_in(const Tree& query);
bool is_same_name(const catalog::TableName& left, const catalog::TableName& right);

// Fails with `invalid` unless the query's columns have names that suit a table.
Result<> check_names(const Tree& query, const std::vector<iceberg::Field>& fields);

// SQL is blind to case, but a catalog is not, so an exact match comes first.
Result<catalog::Table> load_named(catalog::Catalog& catalog, const catalog::TableName& name);

}  // namespace calve::sql
