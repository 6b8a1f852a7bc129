#pragma once

#include "ingest/fitter.h"
#include "ingest/lane.h"
#include "maintain/options.h"
#include "upsert/keyed_writer.h"

namespace calve::operations {

// Takes records that are not next in their topic through a table's options, into one commit. For one use.
class Landing {
 public:
  // `options` must outlive it.
  Landing(const ingest::TableOptions& options, ingest::Services services,
          const upsert::IndexLimits& index_limits, bool has_foreign_letters);

  // Gives the table the columns that the records need, and writes their files.
  Result<> write(catalog::Table table, const ingest::RecordChunk& records);
  [[nodiscard]] const std::vector<decode::Reject>& rejects() const { return rejects_; }
  [[nodiscard]] const table::Outcomes& outcomes() const { return outcomes_; }  // Of the others.

  // Adds the files to `commit`. False if that is void.
  Result<bool> commit(const catalog::Table& table, table::Commit commit, maintain::Environment environment);

 private:
  using Part = ingest::Fitter::Part;

  Result<std::vector<Part>> decode(catalog::Table& table, const ingest::RecordChunk& records);
  Result<> stage(const catalog::Table& table, std::span<const Part> parts);

  const ingest::TableOptions& options_;
  ingest::Services services_;
  std::optional<upsert::KeyedWriter> keyed_writer_;
  ingest::Batch batch_;
  std::vector<decode::Reject> rejects_;
  table::Outcomes outcomes_;
};

}  // namespace calve::operations
