#include "sql/statement.h"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "base/text.h"
#include "sql/connection.h"
#include "sql/tokens.h"

namespace calve::sql {
namespace {

using catalog::TableName;
using Name = std::span<const std::string>;
using Tables = std::span<const TableName>;
using Tokens = std::span<const Token>;

bool is_any(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

bool begins_with(Tokens tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::equal(tokens | std::views::take(words.size()), words, &Token::is);
}

std::string_view text_of(Tokens tokens) { return {tokens.front().text.begin(), tokens.back().text.end()}; }

// The tokens from an opening bracket to its partner, or to the end.
size_t bracketed_length(Tokens tokens) {
  size_t length = 1;
  for (int depth = 1; depth > 0 && length < tokens.size(); ++length) {
    depth += static_cast<int>(tokens[length].is("(")) - static_cast<int>(tokens[length].is(")"));
  }
  return length;
}

// The name that the tokens begin with. Its n parts take 2n - 1 tokens.
std::vector<std::string> dotted_name(Tokens tokens) {
  std::vector<std::string> parts;
  for (size_t at = 0; at < tokens.size() && tokens[at].is_name() && (at == 0 || tokens[at - 1].is("."));
       at += 2) {
    parts.push_back(tokens[at].name());
  }
  return parts;
}

// SQL is blind to case, but a catalog is not, so an exact match comes first.
const TableName* find_table(Name name, Tables tables) {
  const TableName wanted{
      name.size() == 1 ? "default" : fmt::to_string(fmt::join(name.first(name.size() - 1), ".")),
      name.back()};
  auto found = std::ranges::find(tables, wanted);
  if (found == tables.end()) {
    found = std::ranges::find_if(tables, [&](const TableName& table) {
      return table.name.size() == wanted.name.size() &&
             fold_case(format_as(table)) == fold_case(format_as(wanted));
    });
  }
  return found == tables.end() ? nullptr : &*found;
}

std::unexpected<Error> no_such_table(Name name, Tables tables) {
  const std::string written = excerpt(fmt::to_string(fmt::join(name, ".")), 200);
  if (tables.empty()) {
    return fail(ErrorKind::invalid, "there is no table {}; the catalog has no tables yet", written);
  }
  // A name without a namespace most likely lacks one, or is misspelt.
  std::vector<std::string> known;
  for (const TableName& table : tables) known.push_back(name.size() == 1 ? table.name : format_as(table));
  const TableName& best = tables[std::ranges::find(known, nearest(written, known)) - known.begin()];
  return fail(ErrorKind::invalid, "there is no table {}; did you mean {}? \"show tables\" lists them all",
              written, printable(spelling_of(best)));
}

// DuckDB would run these against its own empty database, and seem to succeed or blame a view.
Result<> check_is_query(Tokens tokens) {
  const bool may_lead_to_change = is_any(tokens[0], {"with", "explain"});
  for (size_t at = 0; at < tokens.size();
       at += tokens[at].is("(") ? bracketed_length(tokens.subspan(at)) : 1) {
    const Token& token = tokens[at];
    const bool is_verb = at == 0 || is_any(tokens[at - 1], {")", "explain", "analyze", "analyse"});
    if (is_verb &&
        is_any(token, {"alter",    "analyze", "attach",  "begin",      "call",     "checkpoint", "comment",
                       "commit",   "copy",    "create",  "deallocate", "delete",   "detach",     "drop",
                       "execute",  "export",  "force",   "import",     "insert",   "install",    "load",
                       "merge",    "pragma",  "prepare", "reset",      "rollback", "set",        "start",
                       "truncate", "update",  "use",     "vacuum"}) &&
        (at == 0 || !token.is("analyze"))) {
      return fail(ErrorKind::invalid,
                  "'{}' is not allowed: Calve's SQL only reads tables, so give it a query",
                  fold_case(token.text));
    }
    if (!may_lead_to_change || is_any(token, {"select", "from", "values"})) break;
  }
  return {};
}

// "show tables", "show all tables" and "show tables from shop", as a query. Else nothing.
std::optional<std::string> list_tables(Tokens tokens, Tables tables) {
  const bool is_of_one_namespace = tokens.size() > 3 && begins_with(tokens, {"show", "tables", "from"});
  if (!is_of_one_namespace && !(tokens.size() == 2 && begins_with(tokens, {"show", "tables"})) &&
      !(tokens.size() == 3 && begins_with(tokens, {"show", "all", "tables"}))) {
    return std::nullopt;
  }
  const std::string space =
      is_of_one_namespace ? fmt::to_string(fmt::join(dotted_name(tokens.subspan(3)), ".")) : "";
  std::vector<std::string> names;
  for (const TableName& table : tables) {
    if (!is_of_one_namespace || fold_case(table.space) == fold_case(space)) {
      names.push_back(quote_text(format_as(table)));
    }
  }
  return fmt::format("select unnest([{}]::varchar[]) as name order by name", fmt::join(names, ", "));
}

// Copies a statement, with replacements for some of its tokens.
class Rewriter {
 public:
  Rewriter(Tokens tokens, Tables tables)
      : tokens_(tokens), tables_(tables), copied_to_(tokens.front().text.begin()) {}

  Result<Statement> rewrite() && {
    for (size_t at = 0; at < tokens_.size();) {
      const std::vector<std::string> name = dotted_name(tokens_.subspan(at));
      if (name.empty()) {
        ++at;
        continue;
      }
      const bool may_be_table =
          at > 0 && is_any(tokens_[at - 1], {"from", "join", ",", "(", "describe", "summarize"}) &&
          !is_any(tokens_[at], {"from", "select"});
      size_t length = may_be_table ? CALVE_TRY(rewrite_time_travel(tokens_.subspan(at), name)) : 0;
      if (length == 0) {
        length = (2 * name.size()) - 1;
        quote_table_name(tokens_.subspan(at, length), name);
        statement_.names.push_back(name);
      }
      at += length;
    }
    statement_.sql.append(copied_to_, tokens_.back().text.end());
    return std::move(statement_);
  }

 private:
  void replace(Tokens old, std::string_view text) {
    statement_.sql.append(copied_to_, old.front().text.begin()).append(text);
    copied_to_ = old.back().text.end();
  }

  // DuckDB takes no keyword, such as "default", for a namespace, and no namespace of several levels.
  void quote_table_name(Tokens tokens, Name name) {
    for (size_t parts = name.size(); parts >= 2; --parts) {
      if (const TableName* table = find_table(name.first(parts), tables_)) {
        return replace(tokens.first((2 * parts) - 1),
                       quote_name(table->space) + '.' + quote_name(name[parts - 1]));
      }
    }
    if (name.size() > 1 && tokens[0].is("default")) replace(tokens.first(1), quote_name("default"));
  }

  // Gives the number of tokens in "NAME [[AS] ALIAS] AT (UNIT => EXPRESSION)", or zero if it is not that.
  Result<size_t> rewrite_time_travel(Tokens tokens, Name name) {
    Tokens rest = tokens.subspan((2 * name.size()) - 1);
    std::string alias = name.back();
    if (begins_with(rest, {"as"})) rest = rest.subspan(1);
    if (!rest.empty() && rest[0].is_name() && !rest[0].is("at")) {
      alias = rest[0].name();
      rest = rest.subspan(1);
    }
    const bool is_by_time = begins_with(rest, {"at", "(", "timestamp", "=", ">"});
    if (!is_by_time && !begins_with(rest, {"at", "(", "version", "=", ">"})) return 0;
    const Tokens clause = rest.first(1 + bracketed_length(rest.subspan(1)));
    if (clause.size() < 7 || !clause.back().is(")")) return 0;
    const TableName* table = find_table(name, tables_);
    if (table == nullptr) return no_such_table(name, tables_);

    const std::string expression(text_of(clause.subspan(5, clause.size() - 6)));
    const TimeTravel& travel = statement_.time_travels.emplace_back(
        *table, is_by_time, expression, fmt::format("{} at {}", *table, statement_.time_travels.size() + 1));
    const Tokens whole(tokens.begin(), clause.end());
    replace(whole, fmt::format("main.{} as {}", quote_name(travel.view_name), quote_name(alias)));
    return whole.size();
  }

  Tokens tokens_;
  Tables tables_;
  std::string_view::iterator copied_to_;
  Statement statement_;
};

}  // namespace

Result<std::vector<Statement>> read_statements(std::string_view sql, Tables tables) {
  if (sql.contains('\0')) return fail(ErrorKind::invalid, "the SQL holds a NUL character");
  const std::vector<Token> all = tokenize(sql);
  std::vector<Statement> statements;
  for (auto begin = all.begin(); begin != all.end();) {
    const auto end = std::find_if(begin, all.end(), [](const Token& token) { return token.is(";"); });
    const Tokens tokens(begin, end);
    begin = end == all.end() ? end : end + 1;
    if (tokens.empty()) continue;
    CALVE_TRY(check_is_query(tokens));
    const auto listing = list_tables(tokens, tables);
    statements.push_back(listing ? Statement{.sql = *listing}
                                 : CALVE_TRY(Rewriter(tokens, tables).rewrite()));
  }
  if (statements.empty()) return fail(ErrorKind::invalid, "there is no SQL to run; try \"show tables\"");
  return statements;
}

std::vector<TableName> candidates_for(const Statement& statement, std::string_view name, Tables tables) {
  std::vector<TableName> candidates;
  for (const Name written : statement.names) {
    if (fold_case(written.back()) != fold_case(name)) continue;
    // A name on its own may well be a column's, so it comes last.
    if (const TableName* table = find_table(written, tables)) {
      candidates.insert(written.size() == 1 ? candidates.end() : candidates.begin(), *table);
    }
  }
  return candidates;
}

std::unexpected<Error> unknown_table(const Statement& statement, std::string_view name, Tables tables) {
  const std::string bare(name);
  Name fullest(&bare, 1);
  for (const Name written : statement.names) {
    if (written.back() == name && written.size() > fullest.size() && find_table(written, tables) == nullptr) {
      fullest = written;
    }
  }
  return no_such_table(fullest, tables);
}

std::string spelling_of(const TableName& table) {
  std::vector<std::string> parts = split(table.space, '.');
  parts.push_back(table.name);
  for (std::string& part : parts) {
    const std::vector<Token> tokens = tokenize(part);
    if (tokens.size() != 1 || tokens[0].kind != Token::Kind::word || tokens[0].text != part) {
      part = quote_name(part);
    }
  }
  return fmt::to_string(fmt::join(parts, "."));
}

}  // namespace calve::sql
