#include "base/text.h"
#include "models/patch.h"
#include "sql/result_rows.h"
#include "sql/windows.h"

// An event can join two sessions, and its removal can part one. But the sessions of the present rows together
// with the lost ones each hold whole sessions, both of before and of now. Those with a touched row are the
// regions to compute again.
namespace calve::models {
namespace {

// What joins `side`, with a time and the keys under these names, to the regions.
std::string within_regions(std::string_view side, const std::vector<std::string>& names) {
  std::string join = fmt::format(
      "semi join calve_regions as region on {0}.{1} >= region.window_start and {0}.{1} < region.window_end",
      side, names[0]);
  for (size_t index = 1; index < names.size(); ++index)
    join += fmt::format(" and {}.{} is not distinct from region.k{}", side, names[index], index);
  return join;
}

// Whether no region could go on beyond the times that were read.
Result<bool> are_regions_whole(sql::Connection& connection, const Spans& read, Duration gap) {
  std::vector<std::string> tests{"false"};
  for (const auto& [first, last] : read.ranges) {
    tests.push_back(fmt::format("(epoch_us(window_start) - {} >= {} and epoch_us(window_end) <= {})",
                                gap.count(), std::get<int64_t>(first), std::get<int64_t>(last)));
  }
  return CALVE_TRY(connection.evaluate(fmt::format("select count(*) from calve_regions where not ({})",
                                                   fmt::join(tests, " or ")))) == "0";
}

}  // namespace

Result<Patch> patch_sessions(sql::Workspace& workspace, const Model& model, const Change& change,
                             const Sessions& sessions) {
  sql::Connection& connection = workspace.connection();
  if (connection.prepare(fmt::format("select window_start from ({})", change.whole)))
    return fail(ErrorKind::invalid, "the input has a window_start of its own");
  std::vector<std::string> names{sql::quote_name(sessions.time)};
  std::vector<std::string> keys;
  for (const std::string& key : sessions.keys) {
    keys.push_back(fmt::format("k{}", names.size()));
    names.push_back(sql::quote_name(key));
  }
  const std::string columns = fmt::to_string(fmt::join(names, ", "));
  const std::string interval = CALVE_TRY(sql::expression_to_sql(connection, sessions.gap));
  const auto micros =
      CALVE_TRY(connection.evaluate(fmt::format("(epoch({}::interval) * 1e6)::bigint", interval)));
  const Duration gap(parse_number<int64_t>(micros.value_or("")).value_or(0));

  CALVE_TRY(workspace.keep("calve_touched", fmt::format("select {} from ({}) where {} is not null", columns,
                                                        change.touched, names[0])));
  const std::string times = fmt::format("select {} from calve_touched", names[0]);
  const iceberg::TypeId type = CALVE_TRY(sql::describe(CALVE_TRY(connection.prepare(times))))[0].type.id;
  const std::optional<Spans> touched = CALVE_TRY(Spans::of(workspace, times));
  if (!touched || !is_time(type) || type == iceberg::TypeId::date || gap <= 0s ||
      gap > std::chrono::years(100))
    return fail(ErrorKind::invalid, "the sessions' times are not plain timestamps");

  const std::string has_touched_key = keys.empty()
                                          ? "true"
                                          : fmt::format("hash({0}) in (select hash({0}) from calve_touched)",
                                                        fmt::join(names | std::views::drop(1), ", "));
  Spans read;
  for (Duration reach = 4 * gap;; reach *= 8) {
    read = touched->widened(reach, reach);
    const std::string events = fmt::format(
        "(select {0}, false from ({1}) where {2} and {3} union all select *, true from calve_touched) "
        "as events({4}, is_touched)",
        columns, change.whole, read.to_sql(names[0], type), has_touched_key, key_names(names.size()));
    CALVE_TRY(workspace.keep("calve_regions",
                             fmt::format("select distinct * exclude (k0) from ({}) where is_touched",
                                         sql::session_query(events, "k0", interval, keys))));
    if (CALVE_TRY(are_regions_whole(connection, read, gap))) break;
    if (reach > std::chrono::years(1000)) return fail(ErrorKind::invalid, "a session never ends");
  }

  CALVE_TRY(workspace.define(
      change.input, fmt::format("select events.* from (from ({}) where {}) as events {}", change.whole,
                                read.to_sql(names[0], type), within_regions("events", names))));
  keys.insert(keys.begin(), "k0");
  return Patch{.replacement = CALVE_TRY(sql::to_sql(connection, model.query)),
               .columns = sessions.columns,
               .join = within_regions("old", keys),
               .spans = {{sessions.columns[0], std::move(read)}}};
}

}  // namespace calve::models
