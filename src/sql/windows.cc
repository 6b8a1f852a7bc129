#include "sql/windows.h"

#include <fmt/ranges.h>

#include <vector>

#include "base/text.h"
#include "sql/tokens.h"

namespace calve::sql {
namespace {

// Takes the tokens from after an opening bracket to its partner off the front.
std::vector<std::string> take_arguments(std::span<const Token>& tokens) {
  std::vector<std::string> arguments(1);
  std::string_view::iterator begin{};
  for (int depth = 1; !tokens.empty(); tokens = tokens.subspan(1)) {
    const Token& token = tokens.front();
    depth +=
        static_cast<int>(token.is("(") || token.is("[")) - static_cast<int>(token.is(")") || token.is("]"));
    if (depth == 0) break;
    if (depth == 1 && token.is(",")) {
      arguments.emplace_back();
      continue;
    }
    if (arguments.back().empty()) begin = token.text.begin();
    arguments.back().assign(begin, token.text.end());
  }
  return arguments;
}

// Windows are spans of absolute time, counted from 1970 in UTC as in Flink and Spark. The arithmetic keeps
// the type of the time, and is much faster than a calendar's.
std::string micros_of(std::string_view interval) {
  return fmt::format(
      "(case when {0} > interval 0 seconds and datepart('year', {0}) = 0 and datepart('month', {0}) = 0 "
      "then cast(epoch({0}) * 1000000 as bigint) "
      "else error('a window needs an interval above zero, in days or less; for months, group by date_trunc') "
      "end)",
      fmt::format("cast(({}) as interval)", interval));
}

// The input may itself have been windowed.
constexpr std::string_view other_columns =
    "columns(lambda name: lower(name) not in ('window_start', 'window_end', 'calve: opens'))";

std::string shifted(std::string_view time, std::string_view micros) {
  return fmt::format("(({}) + to_microseconds({}))", time, micros);
}

// How far the time is past the last multiple of `step`.
std::string phase_of(std::string_view time, std::string_view step) {
  return fmt::format("((epoch_us({0}) % {1} + {1}) % {1})", time, step);
}

std::string with_end(std::string_view rows, std::string_view size) {
  return fmt::format("select *, {} as window_end from ({})", shifted("window_start", size), rows);
}

std::string tumble_query(std::string_view relation, std::string_view time, const std::string& size) {
  return with_end(fmt::format("select {}, {} as window_start from {} where ({}) is not null", other_columns,
                              shifted(time, "-" + phase_of(time, size)), relation, time),
                  size);
}

std::string hop_query(std::string_view relation, std::string_view time, const std::string& slide,
                      const std::string& size) {
  const std::string ages = fmt::format("unnest(range({}, {}, {}))", phase_of(time, slide), size, slide);
  return with_end(fmt::format("select {}, {} as window_start from {}", other_columns,
                              shifted(time, "-" + ages), relation),
                  size);
}

Result<std::string> query_for(const std::string& function, const std::vector<std::string>& arguments) {
  const bool is_complete = !std::ranges::contains(arguments, "");
  if (function == "tumble" && is_complete && arguments.size() == 3)
    return tumble_query(arguments[0], arguments[1], micros_of(arguments[2]));
  if (function == "hop" && is_complete && arguments.size() == 4)
    return hop_query(arguments[0], arguments[1], micros_of(arguments[2]), micros_of(arguments[3]));
  if (function == "session" && is_complete && arguments.size() >= 3)
    return session_query(arguments[0], arguments[1], arguments[2], std::span(arguments).subspan(3));
  return fail(ErrorKind::invalid,
              "'{}' takes (TABLE, TIME_COLUMN, {}), with intervals such as interval 5 minutes", function,
              function == "tumble" ? "SIZE"
              : function == "hop"  ? "SLIDE, SIZE"
                                   : "GAP, KEY...");
}

}  // namespace

bool is_window_function(std::string_view lower_case_name) {
  return lower_case_name == "tumble" || lower_case_name == "hop" || lower_case_name == "session";
}

std::string session_query(std::string_view relation, std::string_view time, std::string_view gap,
                          std::span<const std::string> keys) {
  const std::string by = keys.empty() ? "" : fmt::format("partition by {}", fmt::join(keys, ", "));
  const std::string micros = micros_of(gap);
  const std::string openings = fmt::format(
      R"(select *, {0} as "calve: time", )"
      R"(case when coalesce(epoch_us({0}) - epoch_us(lag({0}) over ({1} order by {0})) >= {2}, true) )"
      R"(then {0} end as "calve: opens" from {3} where ({0}) is not null)",
      time, by, micros, relation);
  const std::string starts = fmt::format(
      R"(select {}, max("calve: opens") over ({} order by "calve: time") as window_start from ({}))",
      other_columns, by, openings);
  const std::string last =
      fmt::format(R"(max("calve: time") over ({} window_start))", keys.empty() ? "partition by" : by + ",");
  return fmt::format(R"(select * exclude ("calve: time"), {} as window_end from ({}))", shifted(last, micros),
                     starts);
}

Result<std::string> expand_windows(std::string_view sql) {
  const std::vector<Token> all = tokenize(sql);
  std::string expanded;
  std::string_view::iterator copied_to = sql.begin();
  for (std::span rest(all); rest.size() > 3;) {
    const bool opens_window = (rest[0].is("from") || rest[0].is("join") || rest[0].is(",")) &&
                              rest[2].is("(") && rest[1].is_name() &&
                              is_window_function(fold_case(rest[1].name()));
    if (!opens_window) {
      rest = rest.subspan(1);
      continue;
    }
    const Token function = rest[1];
    rest = rest.subspan(3);
    const std::string query = CALVE_TRY(query_for(fold_case(function.name()), take_arguments(rest)));
    if (rest.empty()) break;
    expanded.append(copied_to, function.text.begin()).append("(" + query + ")");
    copied_to = rest[0].text.end();
  }
  return expanded.append(copied_to, sql.end());
}

}  // namespace calve::sql
