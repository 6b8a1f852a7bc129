#include "operations/retried_rows.h"

#include "ingest/route_offsets.h"
#include "operations/census.h"

namespace calve::operations {

Result<> check_no_retried_row_is_ahead(catalog::Catalog& catalog, const table::Version& version,
                                       std::span<const ingest::OffsetMove> moves) {
  const iceberg::Properties& properties = version.table.metadata->properties;
  const auto property = properties.find(ingest::route_property);
  if (property == properties.end() || version.snapshot == nullptr) return {};
  const table::Progress own = CALVE_TRY(table::read_last_progress(version.table));
  if (!own.sources.contains(table::retries_source)) return {};
  const Result<catalog::Table> route = catalog.load(CALVE_TRY(catalog::TableName::parse(property->second)));
  // A pattern has no table of its own, and so no letters.
  if (!route) return route.error().kind == ErrorKind::not_found ? Result<>() : std::unexpected(route.error());
  const table::Progress floor = CALVE_TRY(table::read_progress(*route->metadata));

  table::Progress reads_from;
  for (const ingest::OffsetMove& move : moves) {
    const std::string source = ingest::source_of(move.partition.topic);
    if (move.to.next == move.from && move.to.next >= own.at(source, move.partition.index).undone_end)
      continue;
    // Going back lowers the floor. Any other move leaves it where an earlier rollback may have put it.
    const bool keeps_floor = move.from && move.to.next >= *move.from;
    reads_from.sources[source].partitions[move.partition.index].position = {
        std::max(move.to.next, keeps_floor ? floor.position(source, move.partition.index).next : 0)};
  }
  if (reads_from.sources.empty()) return {};
  const OffsetSet ahead = CALVE_TRY(rows_ahead_of(reads_from, version));
  if (ahead.size() == 0) return {};
  return fail(
      ErrorKind::needs_decision,
      "snapshot {} has retried rows that reading again would double, at {}; roll back to an earlier or a "
      "later one, or read nothing again",
      version.snapshot->id, ahead.describe());
}

}  // namespace calve::operations
