#include "maintain/commit.h"

#include "table/own_table.h"
#include "table/rewind.h"

namespace calve::maintain {
namespace {

constexpr int fresh_starts_max = 5;

// Rolling back dead letters or an archive is a user's way to discard them.
bool accepts_any_history(const catalog::Table& table) {
  return table::feeder_of(*table.metadata).has_value();
}

table::Commit for_table(table::Commit commit, const catalog::Table& table) {
  commit.table_uuid = table.metadata->uuid;
  commit.accepts_any_history |= accepts_any_history(table);
  return commit;
}

bool has_own_files(const table::Commit& commit) {
  return (!commit.files.added.empty() && !commit.adds_promised_files) || !commit.dead_letters.empty() ||
         !commit.promised_files.empty();
}

}  // namespace

PatientCommitter::PatientCommitter(const catalog::Table& table, table::Commit commit, Environment environment)
    : store_(table.store), environment_(environment) {
  commit = for_table(std::move(commit), table);
  if (!has_own_files(commit)) spare_ = commit;
  committer_.emplace(environment.catalog, table.name, std::move(commit), environment.clock,
                     environment.random);
}

Result<bool> PatientCommitter::run() {
  for (int starts = 1;; ++starts) {
    const table::Committed committed = CALVE_TRY(committer_->run_patiently());
    if (committed.outcome != table::CommitOutcome::too_late || !spare_)
      return committed.outcome == table::CommitOutcome::applied;
    if (starts == fresh_starts_max)
      return fail(ErrorKind::conflict, "the search for orphans keeps overtaking the commit; try again");
    committer_.emplace(environment_.catalog, committed.table.name, *spare_, environment_.clock,
                       environment_.random);
  }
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
