#pragma once

#include "table/committer.h"

// What must go back with a table's rows, when their records are to be read again.
namespace calve::table {

// Notes in `after` how far each source had been read, where it is still the same one.
void note_undone(const Sources& before, Sources& after);

// Has the commit leave a keyed table's tombstones as they were at `target`. It takes over the commit's
// `extras`, and adds to its `precondition`.
void restore_tombstones(Commit& commit, const iceberg::Snapshot& target, catalog::Catalog& catalog);

// What settles a failure of check_history() for a table that has no topic to read again.
std::string way_on_without_topic(const catalog::Table& table, const Progress& progress,
                                 std::string_view flags);

// The same for a route's own table, as arguments of `calve offsets set`.
std::string_view way_on_for_route(const Progress& progress);

}  // namespace calve::table
