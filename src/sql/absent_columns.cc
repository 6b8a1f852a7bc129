#include "sql/absent_columns.h"

#include <map>
#include <optional>

#include "base/text.h"
#include "sql/source.h"

namespace calve::sql {
namespace {

using Place = Tree::json_pointer;

// The name that DuckDB says it cannot find. The last two are about the parts of what is itself absent.
std::optional<std::string> missing_name(std::string_view message, bool has_blanks) {
  constexpr auto openings = std::to_array<std::string_view>(
      {"Referenced column \"", "Referenced table \"", "does not have a column named \"",
       "Could not find key \"", "Binder Error: Column \"", "Cannot extract field '",
       "Cannot extract field \""});
  if (message.contains("ambiguous")) return std::nullopt;
  for (const std::string_view opening : std::span(openings).first(openings.size() - (has_blanks ? 0 : 2))) {
    const size_t at = message.find(opening);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = message.substr(at + opening.size());
    return fold_case(rest.substr(0, rest.find(opening.back())));
  }
  return std::nullopt;
}

bool is_extraction(const Tree& node) {
  return has(node, "type", "STRUCT_EXTRACT") || has(node, "type", "ARRAY_EXTRACT") ||
         function_of(node) == "struct_extract";
}

// What an expression's column is called when it has no alias. Empty if that is its whole text.
std::string natural_name(const Tree& node) {
  if (const std::vector<std::string> parts = column_of(node); !parts.empty()) return parts.back();
  if (!is_extraction(node) || node.at("children").empty()) return "";
  const Tree key = node.at("children").back().value("value", Tree());
  return key.contains("value") && key["value"].is_string() ? key["value"].get<std::string>() : "";
}

std::vector<std::string> names_at(const Tree& node) {
  if (has(node, "type", "JOIN")) return node.at("using_columns");
  return is_extraction(node) ? std::vector{natural_name(node)} : column_of(node);
}

bool names(const Tree& node, const std::string& name) {
  return std::ranges::contains(names_at(node), name, fold_case);
}

void find_places(const Tree& node, const Place& place, const std::string& name, std::vector<Place>& found) {
  if (!node.is_structured()) return;
  if (node.is_object() && names(node, name)) found.push_back(place);
  for (const auto& [key, child] : node.items()) find_places(child, place / key, name, found);
}

// Takes the name out of each EXCLUDE and REPLACE.
bool strike_from_stars(Tree& query, const std::string& name) {
  bool has_struck = false;
  walk(query, [&](Tree& node) {
    if (!has(node, "class", "STAR")) return true;
    for (const char* list : {"exclude_list", "replace_list"}) {
      has_struck |=
          0 < std::erase_if(node[list].get_ref<Tree::array_t&>(), [&](const Tree& entry) {
            return fold_case((entry.is_string() ? entry : entry.at("key")).get<std::string>()) == name;
          });
    }
    return true;
  });
  return has_struck;
}

// By place. Where no column has one of these names, DuckDB takes it for a function.
std::map<std::string, std::string> find_hidden(const Tree& query, const std::set<std::string>& known) {
  std::map<std::string, std::string> hidden;
  for (const std::string name :
       {"user", "current_user", "session_user", "current_role", "current_schema", "current_catalog"}) {
    const auto defines_it = [&](const Tree& node) {
      const auto is_it = [&](const Tree& text) {
        return text.is_string() && fold_case(text.get<std::string>()) == name;
      };
      return (is_it(node.value("alias", Tree())) && !names(node, name)) ||
             std::ranges::any_of(node.value("column_name_alias", Tree::array()), is_it);
    };
    std::vector<Place> places;
    if (!known.contains(name) && !contains(query, defines_it)) find_places(query, Place(), name, places);
    for (const Place& place : places) {
      if (column_of(query[place]).size() == 1) hidden.emplace(place.to_string(), name);
    }
  }
  return hidden;
}

class Blanker {
 public:
  Blanker(Connection& connection, Tree query) : connection_(connection), query_(std::move(query)) {}

  Result<LenientQuery> run(const std::set<std::string>& known) {
    const std::map<std::string, std::string> hidden = blanks_ = find_hidden(query_, known);
    null_ = CALVE_TRY(parse_expression(connection_, "null"));
    no_elements_ = CALVE_TRY(parse_expression(connection_, "[]"));
    never_ = CALVE_TRY(parse_expression(connection_, "false"));
    Result<std::string> sql = bind();
    for (; !sql; sql = bind()) {
      if (sql.error().kind != ErrorKind::invalid || !blank_more(one_line(sql.error().message)))
        return std::unexpected(explained(sql.error()));
    }
    // A name may mean something else in another place, so each blank must prove to be needed.
    for (const auto& [place, name] : std::map(blanks_)) {
      if (hidden.contains(place)) continue;
      blanks_.erase(place);
      if (Result<std::string> without = bind()) {
        sql = std::move(without);
      } else {
        blanks_.emplace(place, name);
      }
    }
    return LenientQuery{*std::move(sql), std::ranges::to<std::set>(blanks_ | std::views::values)};
  }

 private:
  [[nodiscard]] Error explained(Error error) const {
    if (error.kind != ErrorKind::invalid || blanks_.empty() || !error.message.starts_with("Binder Error"))
      return error;
    error.message = fmt::format("{}. There is no {} yet; if one is to come, declare its type under 'columns'",
                                one_line(error.message), blanks_.begin()->second);
    return error;
  }

  bool blank_more(const std::string& message) {
    const size_t count = blanks_.size();
    if (const std::optional<std::string> name = missing_name(message, count > 0)) {
      if (message.contains(" list not found")) return strike_from_stars(query_, *name);
      std::vector<Place> places;
      find_places(query_, Place(), *name, places);
      for (const Place& place : places) blanks_.emplace(place.to_string(), *name);
    }
    if (blanks_.size() > count) return true;
    // A null has no type, so DuckDB may not know which function of that name to call on it.
    for (const auto& [place, name] : std::map(blanks_)) {
      const Place parent = Place(place).parent_pointer().parent_pointer();
      const std::string function = function_of(query_[parent]);
      // An operator gives null for null, whatever the types.
      const bool is_operator =
          !function.empty() && query_[parent].value("is_operator", false) && function != "||";
      if (is_extraction(query_[parent]) || is_operator ||
          (!function.empty() && message.contains(function + "(")))
        blanks_.emplace(parent.to_string(), name);
    }
    return blanks_.size() > count;
  }

  Result<std::string> bind() {
    Tree query = query_;
    // Inner places first, as they go with the outer ones.
    for (const std::string& text : blanks_ | std::views::keys | std::views::reverse) {
      const Place place(text);
      Tree& node = query[place];
      if (has(node, "type", "JOIN")) {
        node["using_columns"] = Tree::array();
        node["condition"] = never_;
        continue;
      }
      const Place list = place.parent_pointer();
      const std::string alias = node.value("alias", "");
      const std::string name =
          alias.empty() && !list.empty() && list.back() == "select_list" ? natural_name(node) : alias;
      node = function_of(query[list.parent_pointer()]) == "unnest" ? no_elements_ : null_;
      node["alias"] = name;
    }
    std::string sql = CALVE_TRY(to_sql(connection_, query));
    CALVE_TRY(connection_.prepare(sql));
    return sql;
  }

  Connection& connection_;
  Tree query_;
  Tree null_;
  Tree no_elements_;
  Tree never_;
  std::map<std::string, std::string> blanks_;  // By place, the name that is missing there.
};

}  // namespace

std::set<std::string> names_read_by(const Tree& query) {
  std::set<std::string> read;
  contains(query, [&](const Tree& node) {
    for (const std::string& name : names_at(node)) read.insert(fold_case(name));
    return false;
  });
  return read;
}

Result<LenientQuery> bind_leniently(Connection& connection, Tree query, const std::set<std::string>& known) {
  return Blanker(connection, std::move(query)).run(known);
}

}  // namespace calve::sql
