#pragma once

#include "operations/raw_log.h"
#include "upsert/options.h"

namespace calve::operations {

struct RebuildSource {
  catalog::TableName table;
  bool allows_gaps = false;
  size_t memory_bytes = 0;  // For sorting its records.
};

// Takes all its records through the table's present options, and puts the result in the place of the table's
// rows and dead letters in one commit. The table then stands in its topics where the source does, and its
// workers go on from there. Until that commit nothing changes. It fails if the source lacks records that the
// table has had, unless `allows_gaps`.
Result<table::Outcomes> rebuild(const ingest::TableOptions& options, const RebuildSource& source,
                                ingest::Services services, const upsert::IndexLimits& index_limits = {});

}  // namespace calve::operations
