#pragma once

#include "ingest/offset_plan.h"
#include "table/version.h"

namespace calve::operations {

// A route's dead letter that is retried gets a row, but does not move its table's offsets. Fails if a routed
// table, with the rows of `version` and after these moves, would be given such a record again.
Result<> check_no_retried_row_is_ahead(catalog::Catalog& catalog, const table::Version& version,
                                       std::span<const ingest::OffsetMove> moves);

}  // namespace calve::operations
