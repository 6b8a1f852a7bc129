#pragma once

#include "iceberg/data_file.h"
#include "ingest/offsets.h"
#include "operations/sink_history.h"

// Takes tables over from a Kafka Connect Iceberg sink that has been stopped.
//
// The group's offsets alone would leave a gap: they also cover files that the sink had announced and not yet
// committed. So those files and the offsets go into each table in one commit.
namespace calve::operations {

struct Adoption {
  ingest::TableOptions options;
  catalog::Table table;  // With no metadata, if it is the ledger of a route.
  Sink sink;

  // These are planned.
  table::Sources sources;
  std::vector<ingest::OffsetMove> starts;
  std::vector<iceberg::DataFile> files;
  ControlOffsets control_ends;
  Result<> verdict;
};

// Plans for tables that have one sink. A failure concerns them all; what concerns one is its verdict.
Result<> plan_adoptions(std::span<Adoption*> adoptions, ingest::Environment environment);

// Fails with `conflict` if the sink or anyone else has fed the table since it was planned for.
Result<> adopt(const Adoption& adoption, ingest::Services services);

}  // namespace calve::operations
