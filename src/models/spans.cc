#include "models/spans.h"

#include "sql/result_rows.h"
#include "table/columns.h"

namespace calve::models {
namespace {

using iceberg::TypeId;
using iceberg::Value;
using table::Predicate;

constexpr int ranges_max = 16;
constexpr int64_t day_micros = Duration(24h).count();
// About 9,500 years. Beyond it, widening could overflow.
constexpr int64_t micros_max = 300'000'000'000'000'000;

// Times gather where events are recent, with stragglers between, so they are parted at the widest gaps.
std::string numbered_by_gaps(const std::string& values) {
  return fmt::format(
      "select v, sum(cast(opens as int)) over (order by v) as span from ("
      "select v, row_number() over (order by gap desc nulls first, v) <= {} as opens from ("
      "select v, v - lag(v) over (order by v) as gap from ({})))",
      ranges_max, values);
}

std::string literal(const Value& value, TypeId type) {
  if (const auto* text = std::get_if<std::string>(&value)) return sql::quote_text(*text);
  const int64_t number = std::get<int64_t>(value);
  switch (type) {
    case TypeId::timestamptz: return fmt::format("make_timestamptz({}::bigint)", number);
    case TypeId::timestamp: return fmt::format("make_timestamp({}::bigint)", number);
    case TypeId::date: return fmt::format("make_timestamp({}::bigint)::date", number);
    default: return std::to_string(number);
  }
}

}  // namespace

bool is_time(TypeId type) {
  return type == TypeId::timestamp || type == TypeId::timestamptz || type == TypeId::date;
}

Result<std::optional<Spans>> Spans::of(sql::Workspace& workspace, const std::string& query) {
  const TypeId type = CALVE_TRY(sql::describe(CALVE_TRY(workspace.connection().prepare(query))))[0].type.id;
  const bool is_whole = type == TypeId::int32 || type == TypeId::int64;
  if (!is_time(type) && !is_whole && type != TypeId::string) return std::nullopt;

  const std::string rows = fmt::format("({}) as t(k)", query);
  const std::string value = is_time(type) ? "epoch_us(k)" : is_whole ? "k::bigint" : "k::varchar";
  const std::string is_odd = is_time(type)
                                 ? fmt::format("not isfinite(k) or abs(epoch_us(k)) > {}", micros_max)
                             : is_whole ? "false"
                                        : "contains(k::varchar, chr(0)) or typeof(k) <> 'VARCHAR'";
  const auto facts = CALVE_TRY(workspace.read_kept(
      fmt::format("select count(*) filter ({}) > 0, count(k) < count(*) from {}", is_odd, rows)));
  if (table::value_at(*facts->column(0), 0) == Value(true)) return std::nullopt;

  const std::string values = fmt::format("select distinct {} as v from {} where k is not null", value, rows);
  const auto ends = CALVE_TRY(workspace.read_kept(fmt::format(
      "select min(v), max(v) from ({}) group by span order by 1",
      is_time(type)
          ? numbered_by_gaps(values)
          : fmt::format("select v, ntile({}) over (order by v) as span from ({})", ranges_max, values))));
  Spans spans{.has_null = table::value_at(*facts->column(1), 0) == Value(true)};
  for (int64_t row = 0; row < ends->num_rows(); ++row)
    spans.ranges.emplace_back(table::value_at(*ends->column(0), row), table::value_at(*ends->column(1), row));
  return spans;
}

Spans Spans::widened(Duration before, Duration after) const {
  Spans wider{.has_null = has_null};
  for (const auto& [first, last] : ranges) {
    const int64_t from = std::get<int64_t>(first) - std::min(before.count(), 2 * micros_max);
    const int64_t to = std::get<int64_t>(last) + std::min(after.count(), 2 * micros_max);
    if (wider.ranges.empty() || std::get<int64_t>(wider.ranges.back().second) < from) {
      wider.ranges.emplace_back(from, to);
    } else {
      wider.ranges.back().second = to;
    }
  }
  return wider;
}

std::string Spans::to_sql(std::string_view expression, TypeId type) const {
  std::vector<std::string> tests{has_null ? fmt::format("{} is null", expression) : "false"};
  for (const auto& [first, last] : ranges) {
    tests.push_back(first == last ? fmt::format("{} = {}", expression, literal(first, type))
                                  : fmt::format("{} between {} and {}", expression, literal(first, type),
                                                literal(last, type)));
  }
  return fmt::format("({})", fmt::join(tests, " or "));
}

Predicate Spans::to_predicate(const iceberg::Field& column) const {
  std::vector<Predicate> tests;
  if (has_null) tests.push_back(Predicate::test(column.id, Predicate::Op::is_null));
  for (auto [first, last] : ranges) {
    if (column.type.id == TypeId::date) {
      first = std::get<int64_t>(first) / day_micros;
      last = std::get<int64_t>(last) / day_micros;
    }
    if (!iceberg::fits(first, column.type) || !iceberg::fits(last, column.type)) return {};
    tests.push_back(first == last
                        ? Predicate::test(column.id, Predicate::Op::in, {first})
                        : Predicate::all({Predicate::test(column.id, Predicate::Op::at_least, {first}),
                                          Predicate::test(column.id, Predicate::Op::at_most, {last})}));
  }
  return Predicate::any(std::move(tests));
}

}  // namespace calve::models
