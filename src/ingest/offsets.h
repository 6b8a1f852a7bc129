#pragma once

#include "ingest/offset_plan.h"

namespace calve::ingest {

// Moves the table to `target` in the topics of `options`, whatever had stopped it, and creates it if
// it does not exist. With `dry_run` it only says what it would do.
Result<std::vector<OffsetMove>> set_offsets(Environment environment, const TableOptions& options,
                                            const OffsetTarget& target, bool dry_run);

}  // namespace calve::ingest
