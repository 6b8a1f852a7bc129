#include "maintain/rollback.h"

#include "base/text.h"
#include "base/time_text.h"
#include "maintain/archive.h"
#include "maintain/commit.h"
#include "table/own_table.h"
#include "table/rewind.h"
#include "table/version.h"

namespace calve::maintain {
namespace {

// No snapshot is dated before an earlier one, so one wrong date is handed on until that time comes.
Result<table::Version> find_by_time(const catalog::Table& table, Instant time, Instant now) {
  const std::vector<iceberg::SnapshotLogEntry>& log = table.metadata->snapshot_log;
  if (log.empty() || !is_in_future(log.back().timestamp, now)) return table::Version::as_of(table, time);
  return fail(
      ErrorKind::invalid,
      "its latest snapshots are dated {}, which this machine's clock has not reached, so a time could "
      "undo too much; name a snapshot instead",
      format_instant(log.back().timestamp));
}

Result<const iceberg::Snapshot*> find_target(const catalog::Table& table, const std::string& to,
                                             Instant now) {
  Result<table::Version> version = table::Version::named(table, to);
  if (!version) {
    const Result<Instant> time = parse_instant(to, now);
    version.error().message += ". A time is written like 2026-01-05T09:30:00Z or \"2h ago\"";
    if (time) version = find_by_time(table, *time, now);
  }
  if (CALVE_TRY(version).snapshot == nullptr)
    return fail(ErrorKind::not_found, "{} has no snapshots yet", table.name);
  return version->snapshot;
}

Result<table::Sources> sources_at(const Rollback& rollback) {
  CALVE_TRY(table::check_nothing_picked(*rollback.table.metadata, rollback.target));
  const auto then = CALVE_TRY(table::read_progress_from_history(rollback.table, rollback.target));
  for (const auto& [name, source] : rollback.before.sources) {
    if (then && (source.identity.empty() ||
                 (then->sources.contains(name) && then->sources.at(name).identity == source.identity)))
      continue;
    return fail(ErrorKind::needs_decision,
                "snapshot {} has no offsets in {} as it is now, so there is nowhere to read again from. Roll "
                "back with "
                "--skip, and then choose with `calve offsets set`",
                rollback.target->id, printable(name));
  }
  table::Sources sources = then->sources;
  // Requests and retries that began after the snapshot count for nothing.
  for (const std::string& name : rollback.before.sources | std::views::keys) sources.try_emplace(name);
  // A route tells by this number which of a table's retries it has counted, so it never goes back.
  if (const auto retries = sources.find(table::retries_source); retries != sources.end())
    retries->second.partitions[0].position = rollback.before.position(table::retries_source, 0);
  return sources;
}

// Its files hold values in columns that the table no longer has.
Result<> check_is_migrated(const iceberg::TableMetadata& table, const iceberg::Snapshot* target) {
  if (target == nullptr || target->sequence_number >= table::last_migration(table)) return {};
  return fail(ErrorKind::needs_decision,
              "snapshot {} is from before `calve migrate` or `calve rebuild` changed the columns, or before "
              "an erasure; "
              "choose a later one",
              target->id);
}

// The target may be a snapshot that an earlier rollback undid, and so have rows that the table has yet to
// read.
Result<table::Sources> sources_past(const Rollback& rollback) {
  table::Sources sources = rollback.before.sources;
  const auto then = CALVE_TRY(table::read_progress_from_history(rollback.table, rollback.target));
  if (!then && rollback.before.is_reading_again() &&
      rollback.target->sequence_number < rollback.before.restart_sequence) {
    return fail(
        ErrorKind::needs_decision,
        "snapshot {} has no offsets, and may have rows that the table has yet to read again. Let it catch "
        "up first, or move it on with `calve offsets set`",
        rollback.target->id);
  }
  if (!then) return sources;
  for (const auto& [name, source] : then->sources) {
    table::SourceProgress& present = sources.try_emplace(name, source).first->second;
    if (present.identity != source.identity) continue;
    for (const auto& [index, partition] : source.partitions) {
      if (partition.position.next > present.partitions[index].position.next)
        present.partitions[index] = partition;
    }
  }
  return sources;
}

// Whether main has left it behind. False if that cannot be told, as the snapshots in between have expired.
bool is_undone(const iceberg::TableMetadata& table, const iceberg::Snapshot* snapshot) {
  const iceberg::Snapshot* head = table.current_snapshot();
  if (head == nullptr) return true;
  const std::vector<const iceberg::Snapshot*> line = table.ancestry(head->id);
  return line.back()->sequence_number < snapshot->sequence_number && !std::ranges::contains(line, snapshot);
}

}  // namespace

Result<Rollback> plan_rollback(const catalog::Table& table, const std::string& to,
                               std::optional<UndoneRecords> undone, Instant now) {
  CALVE_TRY(table.metadata->check_writable());
  Rollback rollback{table, CALVE_TRY(find_target(table, to, now)),
                    CALVE_TRY(table::read_or_recover_progress(table))};
  // The property may have been removed, and is then restored.
  if (rollback.before.sequence == 0)
    rollback.before.sources = CALVE_TRY(table::read_last_progress(table)).sources;
  rollback.after = rollback.before.sources;
  CALVE_TRY(check_archived_rows_are_gone(*table.metadata, rollback.target));
  CALVE_TRY(check_is_migrated(*table.metadata, rollback.target));
  // Pushed records, dead letters and archived rows are handed over once, so there is nothing to read again.
  if (!rollback.before.follows_a_source() || table::feeder_of(*table.metadata)) return rollback;
  if (!undone) {
    return fail(ErrorKind::invalid,
                "say what becomes of the records whose rows are undone: --reread to read them again, or "
                "--skip to leave them out");
  }
  rollback.rereads = *undone == UndoneRecords::reread;
  rollback.after = CALVE_TRY(rollback.rereads ? sources_at(rollback) : sources_past(rollback));
  table::note_undone(rollback.before.sources, rollback.after);
  return rollback;
}

Result<> roll_back(const Rollback& rollback, Environment environment) {
  table::Commit commit{.files = {.parent_id = rollback.target->id}, .accepts_any_history = true};
  commit.summary.emplace("calve.rolled-back-to", fmt::to_string(rollback.target->id));
  if (!rollback.after.empty()) commit.restart = table::Restart{rollback.before.sequence, rollback.after};
  // The target may be another engine's, which says nothing of what Calve had read by then.
  const iceberg::Snapshot* last_read = nullptr;
  if (const auto then = table::read_progress_from_history(rollback.table, rollback.target); then && *then) {
    commit.removals_before = (*then)->removals;
    last_read = rollback.table.metadata->find_snapshot((*then)->snapshot_id);
  }
  commit.precondition = [&](const catalog::Table& now) -> Result<bool> {
    CALVE_TRY(check_archived_rows_are_gone(*now.metadata, now.metadata->find_snapshot(rollback.target->id)));
    CALVE_TRY(check_is_migrated(*now.metadata, rollback.target));
    return true;
  };
  // Records that are only skipped keep their tombstones, as the later halves of their changes may yet come.
  if (rollback.after != rollback.before.sources || !rollback.before.follows_a_source() ||
      is_undone(*rollback.table.metadata, rollback.target)) {
    table::restore_tombstones(commit, last_read != nullptr ? *last_read : *rollback.target,
                              environment.catalog);
  }
  if (CALVE_TRY(PatientCommitter(rollback.table, std::move(commit), environment).run())) return {};
  return fail(ErrorKind::conflict, "the table's offsets keep moving; stop its workers and try again");
}

}  // namespace calve::maintain
