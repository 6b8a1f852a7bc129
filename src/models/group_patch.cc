#include <algorithm>

#include "base/text.h"
#include "models/patch.h"
#include "sql/result_rows.h"

namespace calve::models {
namespace {

using sql::has;
using sql::Tree;

// A time that a key was rounded from, and how far it can lie before and after the key.
struct Rounding {
  Tree time;
  Duration before{};
  Duration after{};
};

// Scans cannot use a test of date_trunc(time), so each is joined by one of the time itself. These hints only
// ever pass more rows than are needed, and one that does not bind is left out.
class Hints {
 public:
  Hints(sql::Connection& connection, const Model& model) : connection_(connection), model_(model) {}

  [[nodiscard]] Result<Tree> for_key(const Tree& key, Spans spans, const std::vector<Tree>& keys) const {
    Tree subject = key;
    if (std::optional<Rounding> rounding = find_rounding(key)) {
      // A day may be longer than 24 hours, and a time without a zone is as far off as the zone is.
      const Duration slack = model_.options.time_zone == "UTC" ? 0h : 26h;
      const iceberg::TypeId type = CALVE_TRY(type_of(key, keys));
      if (!is_time(type)) return fail(ErrorKind::invalid, "not a time");
      // A bucket of dates that begins within a day is named after that day.
      if (type == iceberg::TypeId::date && rounding->after % 24h != 0s) rounding->after += 24h;
      spans = spans.widened(rounding->before + slack, rounding->after + slack);
      subject = std::move(rounding->time);
      if (!is_time(CALVE_TRY(type_of(subject, keys)))) return fail(ErrorKind::invalid, "not a time");
    }
    const std::string text = CALVE_TRY(sql::expression_to_sql(connection_, subject));
    return sql::parse_expression(connection_, spans.to_sql(text, CALVE_TRY(type_of(subject, keys))));
  }

 private:
  [[nodiscard]] Result<iceberg::TypeId> type_of(Tree expression, std::vector<Tree> keys) const {
    expression["alias"] = "";
    keys.push_back(std::move(expression));
    const std::string query = CALVE_TRY(sql::to_sql(connection_, ungrouped(model_.query, std::move(keys))));
    return CALVE_TRY(sql::describe(CALVE_TRY(connection_.prepare(query)))).back().type.id;
  }

  // No less than the interval can span, since DuckDB counts a month as 30 days.
  [[nodiscard]] std::optional<Duration> longest(const Tree& expression, std::string_view prefix = "") const {
    const auto micros =
        sql::expression_to_sql(connection_, expression).and_then([&](const std::string& text) {
          return connection_.evaluate(
              fmt::format("cast(ceil(epoch(cast({}{} as interval)) * 1e6) as bigint)", prefix, text));
        });
    const auto count = parse_number<int64_t>(micros.value_or("").value_or(""));
    if (count <= 0 || count > Duration(std::chrono::years(1000)).count()) return std::nullopt;
    return Duration(*count < Duration(28 * 24h).count() ? *count : *count + *count / 20);
  }

  [[nodiscard]] std::optional<Rounding> find_window(const Tree& key) const {
    const Tree& relation = leftmost_relation(model_.query);
    const std::string function = sql::function_of(relation);
    const bool is_start = is_leftmost_column(model_.query, key, "window_start");
    if ((function != "tumble" && function != "hop") ||
        (!is_start && !is_leftmost_column(model_.query, key, "window_end")))
      return std::nullopt;
    const Tree& arguments = relation.at("function").at("children");
    // Outside the window, such a name in its time would mean the window's own column.
    const auto is_a_bound = [](const Tree& node) {
      const std::vector<std::string> parts = sql::column_of(node);
      return !parts.empty() && fold_case(parts.back()).starts_with("window_");
    };
    if (sql::contains(arguments[1], is_a_bound)) return std::nullopt;
    return longest(arguments.back()).transform([&](Duration size) {
      return is_start ? Rounding{arguments[1], 0s, size} : Rounding{arguments[1], size, 0s};
    });
  }

  [[nodiscard]] std::optional<Rounding> find_rounding(const Tree& key) const {
    const std::string function = sql::function_of(key);
    if (has(key, "class", "CAST") && has(key.at("cast_type"), "id", "DATE"))
      return Rounding{key.at("child"), 0s, 24h};
    const bool truncates = function == "date_trunc" || function == "datetrunc";
    if ((!truncates && function != "time_bucket") || key.at("children").size() != 2) return find_window(key);
    return longest(key.at("children")[0], truncates ? "'1 ' || " : "").transform([&](Duration size) {
      // Centuries are rounded towards the year 0.
      return Rounding{key.at("children")[1], size > std::chrono::years(2) ? size : 0s, size};
    });
  }

  sql::Connection& connection_;
  const Model& model_;
};

std::string same_keys(const std::vector<std::string>& others) {
  std::vector<std::string> tests;
  tests.reserve(others.size());
  for (const std::string& other : others)
    tests.push_back(fmt::format("{} is not distinct from dirty.k{}", other, tests.size()));
  return fmt::format("semi join calve_dirty as dirty on {}", fmt::join(tests, " and "));
}

}  // namespace

std::string key_names(size_t count) {
  return fmt::format("k{}", fmt::join(std::views::iota(size_t{0}, count), ", k"));
}

Result<Patch> patch_groups(sql::Workspace& workspace, const Model& model, const Change& change,
                           const std::vector<size_t>& keys) {
  sql::Connection& connection = workspace.connection();
  const Tree& selected = model.query.at("select_list");
  std::vector<Tree> items;
  std::vector<std::string> texts;
  std::vector<std::string> in_result;
  std::vector<std::string> in_old;
  for (const size_t key : keys) {
    in_old.push_back(fmt::format("old.k{}", items.size()));
    in_result.push_back(fmt::format("fresh.k{}", key));
    items.push_back(selected[key]);
    texts.push_back(CALVE_TRY(sql::expression_to_sql(connection, selected[key])));
  }

  CALVE_TRY(workspace.define(change.input, change.touched));
  CALVE_TRY(workspace.keep("calve_dirty",
                           fmt::format("select distinct * from ({}) as t({})",
                                       CALVE_TRY(sql::to_sql(connection, ungrouped(model.query, items))),
                                       key_names(keys.size()))));
  CALVE_TRY(workspace.define(change.input, change.whole));

  Patch patch{.columns = keys, .join = same_keys(in_old)};
  Tree query = model.query;
  const Hints hints(connection, model);
  for (size_t index = 0; index < keys.size(); ++index) {
    const auto spans = CALVE_TRY(Spans::of(workspace, fmt::format("select k{} from calve_dirty", index)));
    if (!spans) continue;
    patch.spans.emplace(keys[index], *spans);
    if (Result<Tree> hint = hints.for_key(items[index], *spans, items)) restrict_to(query, *std::move(hint));
  }
  // A hash keeps whole groups, and keeps the keys' names out of a subquery, where they could mean other
  // things.
  restrict_to(query, CALVE_TRY(sql::parse_expression(
                         connection, fmt::format("hash({}) in (select hash({}) from calve_dirty)",
                                                 fmt::join(texts, ", "), key_names(keys.size())))));
  patch.replacement =
      fmt::format("select fresh.* from ({}) as fresh({}) {}", CALVE_TRY(sql::to_sql(connection, query)),
                  key_names(selected.size()), same_keys(in_result));
  return patch;
}

}  // namespace calve::models
