#include "models/model.h"

#include <algorithm>
#include <array>

#include "base/encoding.h"
#include "base/text.h"
#include "models/trino_sql.h"
#include "sql/row_sql.h"

namespace calve::models {
namespace {

// These need no brackets, or are macros, so DuckDB's list of functions does not give them away.
constexpr auto clock_words = std::to_array<std::string_view>(
    {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "current_localtime",
     "current_localtimestamp", "now", "today", "ago"});

Result<std::string> find_volatile_function(sql::Connection& connection, const sql::Tree& query) {
  std::set<std::string> called{"''"};
  std::string found;
  sql::contains(query, [&](const sql::Tree& node) {
    const std::string function = sql::function_of(node);
    const std::vector<std::string> column = sql::column_of(node);
    const std::string word = column.size() == 1 ? fold_case(column[0]) : function;
    const bool is_keyword = word.starts_with("current_") || word.starts_with("local");
    if (std::ranges::contains(clock_words, word) && (column.empty() || is_keyword)) found = word;
    if (function == "age" && node.at("children").size() == 1) found = function;
    if (!function.empty() && function != "error") called.insert(sql::quote_text(function));
    return false;
  });
  if (!found.empty()) return found;
  return CALVE_TRY(
             connection.evaluate(fmt::format("select min(function_name) from duckdb_functions() "
                                             "where stability <> 'CONSISTENT' and function_name in ({})",
                                             fmt::join(called, ", "))))
      .value_or("");
}

}  // namespace

Result<Model> Model::parse(sql::Connection& connection, Options options) {
  Model model{std::move(options)};
  const sql::Source& source = model.options.sql;
  if (const auto& trino = model.options.trino) {
    for (const TableMention& mention : CALVE_TRY(source.here(find_tables(source.text, trino->catalog)))) {
      if (!std::ranges::contains(model.inputs, mention.table)) model.inputs.push_back(mention.table);
    }
    const std::set<std::string> words = sql::words_of(source.text);
    for (const std::string_view word : clock_words) {
      if (words.contains(std::string(word))) model.volatile_function = word;
    }
    return model;
  }
  model.query = CALVE_TRY(sql::parse_query(connection, source));
  model.inputs = sql::tables_in(model.query);
  model.volatile_function = CALVE_TRY(find_volatile_function(connection, model.query));
  return model;
}

std::string Model::fingerprint() const {
  const std::string engine = options.trino ? "trino" : "duckdb";
  return fmt::format("{:016x}",
                     stable_hash(options.sql.text, stable_hash(engine + options.time_zone + '\n')));
}

}  // namespace calve::models
