#include "maintain/restoration.h"

#include "maintain/archive.h"
#include "maintain/commit.h"
#include "table/lost_properties.h"
#include "table/own_table.h"

namespace calve::maintain {

Result<std::optional<Chore>> plan_restoration(const catalog::Table& table, Environment environment) {
  if (!table::has_lost_progress(*table.metadata)) return std::nullopt;
  if (!table::feeder_of(*table.metadata) && CALVE_TRY(table::find_lost_properties(table)).empty())
    return std::nullopt;
  const auto restore = [table, environment] -> Result<std::string> {
    const catalog::Table restored = CALVE_TRY(table::restore_lost_properties(environment.catalog, table));
    // Any commit restores the progress of dead letters or an archive. Other tables wait for a command.
    if (table::feeder_of(*restored.metadata))
      CALVE_TRY(PatientCommitter(restored, {.files = {.is_rewrite = true}}, environment).run());
    return "restored table properties that had been removed";
  };
  return Chore{.description = "restore table properties that have been removed", .finish = restore};
}

Result<std::optional<Chore>> plan_feeder_renaming(const catalog::Table& table, const Options& options,
                                                  Environment environment) {
  const std::optional<catalog::TableName> stored = table::feeder_of(*table.metadata);
  if (!stored || !options.feeder || stored == options.feeder) return std::nullopt;
  const Result<catalog::Table> feeder = environment.catalog.load(*options.feeder);
  if (!feeder && feeder.error().kind == ErrorKind::not_found) return std::nullopt;
  if (!is_archive_of(table, CALVE_TRY(feeder)) && !table::has_letters_of(table, *feeder)) return std::nullopt;
  // A registered copy has the same UUID.
  CALVE_TRY(table::check_is_no_copy(table, environment.catalog));
  CALVE_TRY(in_context(format_as(feeder->name), table::check_is_no_copy(*feeder, environment.catalog)));
  const auto rename = [table, environment, name = format_as(feeder->name)] -> Result<std::string> {
    const iceberg::SetProperties update{{{std::string(table::fed_by_property), name}}};
    CALVE_TRY(
        environment.catalog.commit(table.name, {{iceberg::AssertTableUuid{table.metadata->uuid}}, {update}}));
    return "noted that its table is now called " + name;
  };
  return Chore{.description = "note that its table has been renamed", .finish = rename};
}

}  // namespace calve::maintain
