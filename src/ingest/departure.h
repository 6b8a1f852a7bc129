#pragma once

#include "ingest/options.h"
#include "table/committer.h"

namespace calve::ingest {

// A table has all its records below its route's floor, though its own offsets may not say so.
void rise_to_floor(const table::Progress& route, table::Sources& sources);

// A table that a route has made, and that the configuration now feeds otherwise. The first commit that sets
// its offsets must settle what it has from the route.
struct Departure {
  // Nothing if the table has not left a route, or that is settled.
  static Result<std::optional<Departure>> of(const catalog::Table& table, const TableOptions& options,
                                             catalog::Catalog& catalog);
  // Likewise, but also for a table that its route still feeds.
  static Result<std::optional<Departure>> if_it_left(const catalog::Table& table, catalog::Catalog& catalog);

  // Adds to the commit's `extras`.
  void settle_in(table::Commit& commit) const;

  catalog::TableName route;
  table::Progress floor;
};

}  // namespace calve::ingest
