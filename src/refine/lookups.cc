#include "refine/lookups.h"

#include <algorithm>

#include "table/expiry.h"

namespace calve::refine {
namespace {

// Copying takes at most this share of the time.
constexpr int rest_per_copy = 10;

std::vector<const sql::RowSql*> queries_of(const Options& options) {
  std::vector<const sql::RowSql*> queries;
  if (options.transform) queries.push_back(options.transform.get());
  for (const Expectation& expectation : options.expectations) queries.push_back(expectation.failing.get());
  return queries;
}

}  // namespace

std::vector<catalog::TableName> lookups_of(const Options& options) {
  std::vector<catalog::TableName> names;
  for (const sql::RowSql* query : queries_of(options)) {
    for (const catalog::TableName& table : query->tables) {
      if (std::ranges::none_of(names, [&](const auto& known) { return sql::is_same_name(known, table); }))
        names.push_back(table);
    }
  }
  return names;
}

bool Lookups::may_read(const iceberg::Field& column) const {
  return std::ranges::any_of(queries_of(options_), [&](const sql::RowSql* query) {
    return query->may_read_any_column || query->mentions(column.name);
  });
}

Result<sql::Copies> Lookups::current(catalog::Catalog& catalog, const Clock& clock) {
  const Duration began = clock.uptime();
  if (copies_.size() == names_.size() && began < look_after_) return copies_;
  for (const catalog::TableName& name : names_) {
    const Result<catalog::Table> table = sql::load_named(catalog, name);
    if (!table && table.error().kind == ErrorKind::not_found)
      return fail(ErrorKind::not_found, "its SQL reads {}, which does not exist", name);
    const table::Version version = table::Version::current(CALVE_TRY(table));
    std::vector<iceberg::Field> fields = version.schema->fields;
    std::erase_if(fields, [&](const iceberg::Field& field) { return !may_read(field); });
    if (fields.empty() && !version.schema->fields.empty()) fields.push_back(version.schema->fields[0]);
    auto copy = options_.sandbox->copy(version, fields);
    if (!copy && copy.error().kind == ErrorKind::not_found && table::has_lost_head(catalog, *table))
      copy.error().kind = ErrorKind::conflict;
    copies_[name] = CALVE_TRY(in_context(fmt::format("copying {} for its SQL", name), std::move(copy)));
  }
  look_after_ = clock.uptime() + std::max(age_min_, (clock.uptime() - began) * rest_per_copy);
  return copies_;
}

}  // namespace calve::refine
