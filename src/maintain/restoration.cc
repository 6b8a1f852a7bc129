#include "maintain/restoration.h"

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

}  // namespace calve::maintain
