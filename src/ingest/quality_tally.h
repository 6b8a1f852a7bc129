#pragma once

#include "ingest/batch.h"
#include "ingest/options.h"
#include "refine/quality.h"

namespace calve::ingest {

// Has the commit add the batch to the table's counts of quality.
void tally_quality(const Batch& batch, const TableOptions& options, const Clock& clock,
                   table::Commit& commit);

}  // namespace calve::ingest
