#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "ingest/options.h"

namespace re2 {
class RE2;
}

namespace calve::ingest {

// A table's name with places for text from outside, such as "shop.events_{value}". The namespace has none.
class NameTemplate {
 public:
  // Each place must be one of `places`.
  static Result<NameTemplate> parse(std::string_view text, std::span<const std::string> places);

  // Each text is put in lower case, with '.', ':' and blanks as '_'. One with anything else but letters,
  // digits, '_' and '-' is `invalid`, as is a name that Calve keeps for its own use.
  [[nodiscard]] Result<catalog::TableName> fill(const std::map<std::string, std::string>& texts) const;
  // Whether some texts might give the name.
  [[nodiscard]] bool may_give(const catalog::TableName& table) const;
  [[nodiscard]] const std::string& space() const { return space_; }
  [[nodiscard]] std::string text() const { return space_ + "." + name_; }
  auto operator<=>(const NameTemplate&) const = default;

 private:
  std::string space_;
  std::string name_;
};

// Which table a record goes to.
struct Rule {
  enum class By { field, header, record_type };
  By by = By::field;
  std::string name;  // The field's, in full, or the header's.
  NameTemplate table;

  auto operator<=>(const Rule&) const = default;
};

// The table property that names the route that made a table.
constexpr std::string_view route_property = "calve.route";
// Names it too, once the table has left it.
constexpr std::string_view left_route_property = "calve.left-route";

// Topics to tables that are not known beforehand: by a rule for each record, or by the name of each topic.
struct RouteOptions {
  [[nodiscard]] TableOptions options_for(const catalog::TableName& table,
                                         std::vector<std::string> topics) const;
  // Fails with `invalid` if the configuration has another use for the name.
  [[nodiscard]] Result<> check_is_free(const catalog::TableName& table) const;

  catalog::TableName name;
  Rule rule;                                // With a pattern, only its table counts.
  std::shared_ptr<const re2::RE2> pattern;  // Null if the rule decides.
  size_t tables_max = 100;
  TableOptions usual;
  std::map<catalog::TableName, TableOptions> overrides;
  std::set<std::string> taken_names;  // Folded.
};

// Stands for why a route has refused a record, where that could quote what its tables mask.
constexpr const char* withheld_reason = "the reason is not kept, as it may quote a masked field";

[[nodiscard]] inline bool is_masked_route(const TableOptions& options) {
  return options.route && options.route->usual.shaping.mask;
}

// The own table of a route that has a rule.
TableOptions ledger_options(const std::shared_ptr<const RouteOptions>& route);

// For a whole topic's name. The second are the places that it offers a template.
Result<std::pair<std::shared_ptr<const re2::RE2>, std::vector<std::string>>> parse_topic_pattern(
    const std::string& text);
// The table for a topic, or nothing if the route's pattern does not match it.
std::optional<Result<catalog::TableName>> table_for_topic(const RouteOptions& route,
                                                          const std::string& topic);
std::string pattern_of(const RouteOptions& route);

}  // namespace calve::ingest
