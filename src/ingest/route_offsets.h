#pragma once

#include "ingest/offset_plan.h"
#include "ingest/route_options.h"

// A route and its tables have offsets of their own, which must move together.
namespace calve::ingest {

// Whether the moves read again what has been read.
bool goes_back(std::span<const OffsetMove> moves);

// Going back takes several commits, and a worker could undo the first before the last.
Result<> check_not_running(Services services, const catalog::TableName& route);

// Skipping forward would also skip what a table has yet to commit.
Result<> check_nothing_owed(std::span<const OffsetMove> moves);

// Adds to the sources of a route's restart how far its decisions still hold.
void keep_decisions(const table::Progress& before, std::span<const OffsetMove> moves,
                    table::Sources& sources);

// Has a route's tables follow its moves, after which it stands at `progress`: back, or into another log.
Result<> move_tables_with(Services services, const catalog::Table& ledger, const table::Progress& progress,
                          std::span<const OffsetMove> moves);

// Records that one table reads again go to no other, so they would be lost or doubled under another rule than
// they first had. `coming` is the rule that the route is configured with, if that is known.
Result<> check_rule_is_unchanged(Services services, const catalog::TableName& route, const Rule* coming,
                                 std::span<const OffsetMove> moves);

// Before one table's move: has its route read from no later than there, for that table alone.
Result<> lower_floor(Services services, const catalog::TableName& route, const catalog::TableName& table,
                     std::span<const OffsetMove> moves);

}  // namespace calve::ingest
