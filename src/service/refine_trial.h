#pragma once

#include "ingest/record_chunk.h"
#include "service/config.h"
#include "service/finding.h"

namespace calve::service {

// Binds a table's SQL to the columns that there are, and adds to `notes` what it finds. It writes nothing.
Result<> check_sql(const ingest::TableOptions& options, const Config& config, ingest::Services services,
                   Notes& notes);

struct RefinedSample {
  iceberg::TableMetadata table;  // As it would become.
  table::Outcomes outcomes;
  std::vector<decode::Reject> rejects;
  std::map<std::string, int64_t> breaches;  // By expectation.
  std::vector<std::string> warnings;
};

// Takes the records through the table's mask and SQL, in memory.
Result<RefinedSample> refine_sample(const ingest::TableOptions& options, const ingest::RecordChunk& records,
                                    ingest::Services services);

// The table or, if there is none, what it would be made as.
Result<iceberg::TableMetadata> table_for(const ingest::TableOptions& options, catalog::Catalog& catalog);

}  // namespace calve::service
