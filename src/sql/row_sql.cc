#include "sql/row_sql.h"

#include "base/text.h"
#include "sql/row_trace.h"
#include "sql/tokens.h"

namespace calve::sql {

std::set<std::string> words_of(std::string_view sql) {
  std::set<std::string> words;
  for (const Token& token : tokenize(sql)) {
    if (token.is_name()) words.insert(fold_case(token.name()));
    if (token.text.starts_with('\'')) words.insert(fold_case(token.text.substr(1, token.text.size() - 2)));
  }
  return words;
}

Result<RowSql> RowSql::parse(Connection& connection, Source source) {
  Tree query = CALVE_TRY(parse_query(connection, source));
  const std::set<std::string> local = local_names(query);
  const auto is_records = [](const catalog::TableName& table) {
    return is_same_name(table, {"default", "records"});
  };
  const auto is_input = [&](const Tree& node) {
    return table_of(node, local).transform(is_records).value_or(false);
  };

  std::vector<catalog::TableName> tables = tables_in(query);
  if (std::erase_if(tables, is_records) == 0) {
    return fail(ErrorKind::invalid, "{}: it must read 'records', as in: select * from records",
                source.place());
  }
  const bool may_read_any_column = reads_unnamed_columns(query);
  const Result<> traced = contains(query, [](const Tree& node) { return function_of(node) == "session"; })
                              ? fail(ErrorKind::invalid, "has sessions")
                              : trace_rows(query, is_input);
  if (!traced) {
    return fail(ErrorKind::invalid,
                "{}: this SQL sees each record on its own, and it {}; use a model for that", source.place(),
                traced.error().message);
  }
  std::set<std::string> words = words_of(source.text);
  return RowSql{std::move(source), std::move(query), std::move(tables), std::move(words),
                may_read_any_column};
}

bool RowSql::mentions(std::string_view name) const { return words.contains(fold_case(name)); }

}  // namespace calve::sql
