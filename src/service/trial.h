#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/options.h"
#include "ingest/record_chunk.h"
#include "service/finding.h"
#include "service/schema_files.h"

namespace calve::service {

// Adds to `notes` what being fed with these options would change of the table before any record comes.
Result<> note_setup(const iceberg::TableMetadata& table, const ingest::TableOptions& options, Notes& notes);

// Takes `records` through a table or a route in memory, and adds to `notes` the columns and the rejects that
// come of it. Where records name their schemas, `candidate` is tried as the next version; elsewhere they are
// read with it. It fails if the table would stop, and writes nothing.
Result<> try_records(const ingest::TableOptions& options, const ingest::RecordChunk& records,
                     const std::optional<SchemaSource>& candidate, ingest::Services services,
                     std::vector<std::string>& notes);

}  // namespace calve::service
