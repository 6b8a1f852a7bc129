#include "maintain/commit.h"

#include "table/own_table.h"
#include "table/rewind.h"

namespace calve::maintain {
namespace {

// Rolling back dead letters or an archive is a user's way to discard them.
bool accepts_any_history(const catalog::Table& table) {
  return table::feeder_of(*table.metadata).has_value();
}

table::Commit for_table(table::Commit commit, const catalog::Table& table) {
  commit.table_uuid = table.metadata->uuid;
  commit.accepts_any_history |= accepts_any_history(table);
  return commit;
}

}  // namespace

PatientCommitter::PatientCommitter(const catalog::Table& table, table::Commit commit, Environment environment)
    : store_(table.store),
      committer_(environment.catalog, table.name, for_table(std::move(commit), table), environment.clock,
                 environment.random) {}

Result<bool> PatientCommitter::run() {
  return CALVE_TRY(committer_.run_patiently()).outcome == table::CommitOutcome::applied;
}

Result<> check_not_rolled_back(const catalog::Table& table) {
  if (accepts_any_history(table)) return {};
  const table::Progress progress = CALVE_TRY(table::read_progress(*table.metadata));
  const Result<> agrees = table::check_history(*table.metadata, progress);
  if (agrees) return {};
  if (table.metadata->properties.contains(table::ledger_property)) {
    return fail(ErrorKind::needs_decision, "{}. Maintenance waits until `calve offsets set {} {}`",
                agrees.error().message, table.name, table::way_on_for_route(progress));
  }
  if (progress.sequence == 0 && CALVE_TRY(table::read_last_progress(table)).follows_a_topic()) {
    return fail(ErrorKind::needs_decision, "{}. Maintenance waits until `calve offsets set {} --to history`",
                agrees.error().message, table.name);
  }
  if (!progress.follows_a_source()) {
    return fail(ErrorKind::needs_decision, "{}. {}", agrees.error().message,
                table::way_on_without_topic(table, progress, ""));
  }
  return fail(ErrorKind::needs_decision,
              "{}. Maintenance waits until `calve offsets set {} --to history` or `--to current`",
              agrees.error().message, table.name);
}

}  // namespace calve::maintain
