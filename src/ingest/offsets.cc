#include "ingest/offsets.h"

#include <algorithm>

#include "ingest/route_offsets.h"
#include "ingest/route_options.h"
#include "ingest/table_setup.h"
#include "table/committer.h"
#include "table/lost_properties.h"
#include "table/rewind.h"

namespace calve::ingest {
namespace {

constexpr int restarts_max = 20;

table::Commit commit_of(const OffsetPlan& plan, const catalog::Table& table, const OffsetTarget& target,
                        catalog::Catalog& catalog) {
  table::Commit commit{.table_uuid = table.metadata->uuid,
                       .restart = table::Restart{plan.progress.sequence, plan.sources},
                       .accepts_any_history = true};
  table::note_undone(plan.progress.sources, commit.restart->sources);
  if (plan.lost) table::note_undone(plan.lost->sources, commit.restart->sources);
  if (target.kind == OffsetTarget::Kind::history) {
    commit.removals_before = plan.history.removals;
    const iceberg::Snapshot* last = table.metadata->find_snapshot(plan.history.snapshot_id);
    const table::Progress& before = plan.lost ? *plan.lost : plan.progress;
    const bool is_undone = before.sequence != 0 && before.snapshot_id != plan.history.snapshot_id;
    if (last != nullptr && (is_undone || goes_back(plan.moves)))
      table::restore_tombstones(commit, *last, catalog);
  }
  if (plan.departure) {
    commit.restart->sources.insert(plan.progress.sources.begin(), plan.progress.sources.end());
    plan.departure->settle_in(commit);
  }
  return commit;
}

// Dead letters outlive a table that is dropped. Its successor may yet read their records, so no retry must
// land them before then.
Result<> hold_back_earlier_letters(catalog::Catalog& catalog, const catalog::TableName& name,
                                   std::span<const OffsetMove> moves, table::Sources& sources) {
  const Result<catalog::Table> letters = catalog.load(dead_letter_table(name));
  if (!letters && letters.error().is_transient()) return std::unexpected(letters.error());
  for (const OffsetMove& move : letters ? moves : moves.first(0)) {
    if (move.to.next < move.bounds.end)
      sources[source_of(move.partition.topic)].partitions[move.partition.index].undone_end = move.bounds.end;
  }
  return {};
}

}  // namespace

Result<std::vector<OffsetMove>> set_offsets(Environment environment, const TableOptions& options,
                                            const OffsetTarget& target, bool dry_run) {
  const auto route = options.is_routed
                         ? catalog::TableName::parse(options.properties.find(route_property)->second)
                         : options.name;
  // Workers that are still committing make this lose races, and each time it looks again.
  for (int attempts = 0; attempts < restarts_max; ++attempts) {
    Result<catalog::Table> table = environment.catalog.load(options.name);
    if (table && !dry_run) table = table::restore_lost_properties(environment.catalog, *std::move(table));
    if (!table && table.error().kind != ErrorKind::not_found) return std::unexpected(table.error());
    const OffsetPlan plan =
        CALVE_TRY(OffsetPlan::make(environment, table ? &*table : nullptr, options, target));
    const std::vector<OffsetMove>& moves = plan.moves;
    const bool is_new = std::ranges::any_of(moves, [](const OffsetMove& move) { return !move.from; });
    if ((options.route || options.is_routed) && (goes_back(moves) || (options.is_routed && is_new))) {
      CALVE_TRY(check_not_running(environment, *route));
    }
    if (options.route && target.kind != OffsetTarget::Kind::current) CALVE_TRY(check_nothing_owed(moves));
    if (dry_run) return moves;
    if (options.is_routed) CALVE_TRY(lower_floor(environment, *route, options.name, moves));

    if (!table) {
      table = CALVE_TRY(
          set_up(environment.catalog, CALVE_TRY(create_table(environment.catalog, options)), options));
    }
    table::Commit commit = commit_of(plan, *table, target, environment.catalog);
    if (plan.progress.sequence == 0 && !plan.lost && !options.route && !options.is_routed)
      CALVE_TRY(hold_back_earlier_letters(environment.catalog, options.name, moves, commit.restart->sources));
    if (options.route) keep_decisions(plan.progress, moves, commit.restart->sources);
    // A cut stops the route until its own commit, so with its tables first it is safe to die in between.
    if (options.route &&
        std::ranges::any_of(moves, [](const OffsetMove& move) { return move.cut.has_value(); }))
      CALVE_TRY(move_tables_with(environment, *table, {.sources = commit.restart->sources}, moves));
    const table::Committed committed =
        CALVE_TRY(table::Committer(environment.catalog, options.name, std::move(commit), environment.clock,
                                   environment.random)
                      .run());
    if (committed.outcome != table::CommitOutcome::applied) continue;
    CALVE_TRY(environment.control.claim(format_as(options.name), table->metadata->uuid));
    if (options.route) {
      CALVE_TRY(move_tables_with(environment, committed.table,
                                 CALVE_TRY(table::read_progress(*committed.table.metadata)), moves));
    }
    return moves;
  }
  return fail(ErrorKind::conflict, "the table's offsets keep moving; stop its workers and try again");
}

}  // namespace calve::ingest
