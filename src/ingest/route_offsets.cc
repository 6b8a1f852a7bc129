#include "ingest/route_offsets.h"

#include <algorithm>

#include "ingest/departure.h"
#include "ingest/ledger.h"
#include "table/rewind.h"

namespace calve::ingest {
namespace {

// Commits the table's sources as `change` leaves them, if that is any different. A route's table that was
// rolled back is left to the command that settles that.
Result<> restart(Services services, const catalog::TableName& name,
                 const std::function<void(table::Sources&)>& change) {
  while (true) {
    const Result<catalog::Table> table = services.catalog.load(name);
    if (!table)
      return table.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(table.error());
    const table::Progress progress = CALVE_TRY(table::read_progress(*table->metadata));
    table::Sources sources = progress.sources;
    change(sources);
    const bool is_route = table->metadata->properties.contains(ledger_property);
    if (sources == progress.sources || (!is_route && !table::check_history(*table->metadata, progress)))
      return {};
    table::Commit commit{.table_uuid = table->metadata->uuid,
                         .restart = table::Restart{progress.sequence, std::move(sources)}};
    const table::Committed committed = CALVE_TRY(in_context(
        format_as(name),
        table::Committer(services.catalog, name, std::move(commit), services.clock, services.random).run()));
    if (committed.outcome == table::CommitOutcome::applied) return {};
  }
}

bool is_back(const OffsetMove& move) { return move.to.next < move.from; }

}  // namespace

bool goes_back(std::span<const OffsetMove> moves) {
  return std::ranges::any_of(moves, [](const OffsetMove& move) { return is_back(move) || move.cut; });
}

Result<> check_not_running(Services services, const catalog::TableName& route) {
  for (const control::Heartbeat& worker : CALVE_TRY(services.control.heartbeats())) {
    if (worker.is_alive(services.clock.now()) &&
        std::ranges::contains(worker.tables, format_as(route), &control::TableReport::name)) {
      return fail(ErrorKind::needs_decision,
                  "the route {} can go back only while no worker runs it; stop process {} on {} first", route,
                  worker.process_id, worker.host);
    }
  }
  return {};
}

Result<> check_nothing_owed(std::span<const OffsetMove> moves) {
  for (const OffsetMove& move : moves) {
    if (!move.from || move.to.next <= move.from || move.furthest <= std::max(*move.from, move.bounds.start))
      continue;
    return fail(ErrorKind::needs_decision,
                "some of its tables still lack records from offset {} of {}; settle any that have stopped, "
                "and run the route until they have them",
                *move.from, move.partition);
  }
  return {};
}

void keep_decisions(const table::Progress& before, std::span<const OffsetMove> moves,
                    table::Sources& sources) {
  for (const OffsetMove& move : moves) {
    const std::string name = decided_source_of(move.partition.topic);
    if (!sources.contains(name) && before.sources.contains(name)) {
      sources[name] = before.sources.at(name);
      // A new log may lack some of the partitions, and get them later.
      for (table::PartitionProgress& partition : sources[name].partitions | std::views::values) {
        if (!move.from) partition = {};
      }
    }
    table::PartitionProgress& decided = sources[name].partitions[move.partition.index];
    const int64_t reached = std::max(decided.position.next, is_back(move) ? *move.from : 0);
    if (!move.from || is_back(move)) decided.position = move.to;
    decided.position.next = std::min(decided.position.next, move.cut.value_or(move.bounds.end));
    if (decided.position.next < reached) decided.undone_end = std::max(decided.undone_end, reached);
  }
}

Result<> move_tables_with(Services services, const catalog::Table& ledger, const table::Progress& progress,
                          std::span<const OffsetMove> moves) {
  const auto follow = [&](table::Sources& sources) {
    const table::Sources before = sources;
    for (auto& [name, source] : sources) {
      const std::optional<std::string> topic = topic_of(name);
      if (!topic || !progress.sources.contains(name)) continue;
      const bool is_same_log = source.identity == progress.sources.at(name).identity;
      // Where the route has read on in a new log, a table that is still in the old one must stop and catch
      // up.
      const auto enters_it = [&](const OffsetMove& move) {
        return move.partition.topic == *topic && !move.from;
      };
      if (!is_same_log && std::ranges::none_of(moves, enters_it)) continue;
      source.identity = progress.sources.at(name).identity;
      for (auto& [index, partition] : source.partitions) {
        const table::Position decided =
            is_same_log ? progress.position(decided_source_of(*topic), index) : table::Position{};
        // One that something else has fed meanwhile may be ahead of a route that has not gone back.
        const bool is_undone =
            !is_same_log || progress.at(decided_source_of(*topic), index).undone_end > decided.next;
        if (is_undone && partition.position.next > decided.next) partition.position = decided;
        if (!is_same_log) partition.undone_end = 0;
      }
    }
    table::note_undone(before, sources);
  };
  for (const catalog::TableName& name : CALVE_TRY(read_ledger(*ledger.metadata)).tables)
    CALVE_TRY(restart(services, name, follow));
  return {};
}

Result<> check_rule_is_unchanged(Services services, const catalog::TableName& route, const Rule* coming,
                                 std::span<const OffsetMove> moves) {
  const Result<catalog::Table> table = services.catalog.load(route);
  if (!table) return table.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(table.error());
  Ledger ledger = CALVE_TRY(read_ledger(*table->metadata));
  if (coming != nullptr) ledger.note_rule(*coming, CALVE_TRY(table::read_progress(*table->metadata)));
  for (const OffsetMove& move : moves) {
    const int64_t since = ledger.latest_rule_since[move.partition];
    if (!is_back(move) || move.to.next >= since) continue;
    return fail(
        ErrorKind::needs_decision,
        "the route {} had another `by` or `table` before offset {} of {}, so records that are read again "
        "could be lost or doubled. Choose a later snapshot, or --skip; or route them all anew, by dropping "
        "its tables and setting the offsets of {}",
        route, since, move.partition, route);
  }
  return {};
}

Result<> lower_floor(Services services, const catalog::TableName& route, const catalog::TableName& table,
                     std::span<const OffsetMove> moves) {
  const Result<catalog::Table> ledger = services.catalog.load(route);
  if (!ledger)
    return ledger.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(ledger.error());
  if (std::ranges::all_of(moves, [](const OffsetMove& move) { return move.from && !is_back(move); }))
    return {};
  const table::Progress progress = CALVE_TRY(table::read_progress(*ledger->metadata));
  if (table::has_lost_progress(*ledger->metadata)) {
    return fail(ErrorKind::needs_decision,
                "its route has lost the table property {}, so it would not read again; first run `calve "
                "offsets set {} {}`",
                table::progress_key, route, table::way_on_for_route(progress));
  }
  for (const catalog::TableName& other : CALVE_TRY(read_ledger(*ledger->metadata)).tables) {
    if (other != table) CALVE_TRY(restart(services, other, std::bind_front(rise_to_floor, progress)));
  }
  return restart(services, route, [&](table::Sources& sources) {
    for (const OffsetMove& move : moves) {
      const auto source = sources.find(source_of(move.partition.topic));
      if (source == sources.end() || (move.from && !is_back(move))) continue;
      table::Position& floor = source->second.partitions[move.partition.index].position;
      if (const int64_t to = std::max(move.to.next, move.bounds.start); to < floor.next) floor.next = to;
    }
  });
}

}  // namespace calve::ingest
