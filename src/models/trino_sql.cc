#include "models/trino_sql.h"

#include <algorithm>

#include "base/text.h"
#include "sql/tokens.h"

namespace calve::models {
namespace {

using sql::Token;

bool is_any(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.is(word); });
}

// Those before "AS (", perhaps with a list of columns between.
std::set<std::string> local_names(std::span<const Token> tokens) {
  std::set<std::string> names;
  for (size_t at = 1; at + 1 < tokens.size(); ++at) {
    if (!tokens[at].is("as") || !tokens[at + 1].is("(")) continue;
    size_t name = at - 1;
    if (tokens[name].is(")")) {
      while (name > 1 && !tokens[name].is("(")) --name;
      name -= std::min<size_t>(name, 1);
    }
    if (tokens[name].is_name()) names.insert(fold_case(tokens[name].name()));
  }
  return names;
}

// Takes a dotted name, and leaves `at` on its last part.
std::vector<std::string> take_name(std::span<const Token> tokens, size_t& at) {
  std::vector parts{fold_case(tokens[at].name())};
  for (; at + 2 < tokens.size() && tokens[at + 1].is(".") && tokens[at + 2].is_name(); at += 2)
    parts.push_back(fold_case(tokens[at + 2].name()));
  return parts;
}

}  // namespace

Result<std::vector<TableMention>> find_tables(std::string_view sql, std::string_view catalog) {
  const std::vector<Token> tokens = sql::tokenize(sql);
  if (tokens.empty() || !is_any(tokens[0], {"select", "with", "("}) ||
      std::ranges::any_of(tokens, [](const Token& token) { return token.is(";"); })) {
    return fail(ErrorKind::invalid,
                "give exactly one query, which begins with SELECT or WITH and has no semicolon");
  }

  const std::set<std::string> local = local_names(tokens);
  // For each open bracket. FROM also stands in extract(), trim() and the like, which have no SELECT.
  enum class Clause { none, select, from };
  std::vector clauses{Clause::none};
  std::vector<TableMention> mentions;
  bool expects_table = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    const bool may_be_table = std::exchange(expects_table, false);
    if (is_any(token, {"(", "["})) {
      clauses.push_back(may_be_table ? Clause::from : Clause::none);
      expects_table = may_be_table;
    } else if (is_any(token, {")", "]"})) {
      if (clauses.size() > 1) clauses.pop_back();
    } else if (token.is("select")) {
      clauses.back() = Clause::select;
    } else if (token.is("from") && clauses.back() == Clause::select && !tokens[at - 1].is("distinct")) {
      clauses.back() = Clause::from;
      expects_table = true;
    } else if (is_any(token, {"where", "group", "having", "window", "order", "limit", "values"}) ||
               (may_be_table && token.is("with"))) {
      clauses.back() = Clause::none;
    } else if (is_any(token, {"join", ","})) {
      expects_table = clauses.back() == Clause::from;
    } else if (may_be_table && token.is_name()) {
      std::vector<std::string> parts = take_name(tokens, at);
      if (parts.size() == 3 && parts[0] == fold_case(catalog)) parts.erase(parts.begin());
      if (parts.size() == 1 && !local.contains(parts[0])) parts.insert(parts.begin(), "default");
      if (parts.size() == 2 && (at + 1 == tokens.size() || !tokens[at + 1].is("(")))
        mentions.push_back({{parts[0], parts[1]}, static_cast<size_t>(tokens[at].text.end() - sql.begin())});
    }
  }
  return mentions;
}

}  // namespace calve::models
