#pragma once

#include <optional>
#include <vector>

#include "catalog/draft_catalog.h"
#include "ingest/fitter.h"
#include "ingest/lane.h"
#include "upsert/keyed_writer.h"

namespace calve::operations {

// A table filled anew from nothing, in its own folder but out of sight, to take the place of all its rows in
// one commit. Not thread-safe.
class Redraft {
 public:
  // `services` must outlive it.
  Redraft(const catalog::Table& table, ingest::TableOptions options, ingest::Services services,
          const upsert::IndexLimits& index_limits);

  // Records of one partition, after all the earlier ones.
  Result<> add(const ingest::RecordChunk& chunk);
  Result<> close();

  [[nodiscard]] const std::map<kafka::Partition, table::Outcomes>& outcomes() const { return outcomes_; }
  [[nodiscard]] const std::string& first_reject() const { return first_reject_; }

  // After close(): what turns this version of the table into the draft, but for its progress.
  [[nodiscard]] Result<table::Commit> plan_swap(const catalog::Table& table) const;

 private:
  Result<> write(const ingest::RecordChunk& chunk, ingest::Fitter::Part part, table::Outcomes& outcomes);
  Result<> add_letter(const ingest::RecordChunk& chunk, const decode::Reject& reject);
  Result<> flush_rows();
  Result<> flush_letters();
  Result<> commit_draft();
  [[nodiscard]] Result<iceberg::TableChange> plan_reshaping(const iceberg::TableMetadata& table) const;

  ingest::TableOptions options_;
  ingest::Services real_;
  catalog::Table start_;
  catalog::DraftCatalog catalog_;
  ingest::Services services_;
  catalog::Table draft_;
  ingest::Fitter fitter_;
  bool is_set_up_ = false;

  std::optional<upsert::KeyedWriter> keyed_writer_;
  std::shared_ptr<ingest::Lane> lane_;
  ingest::RowGroup waiting_;
  ingest::DeadLetters letters_;
  std::vector<table::DeadLetterFile> letter_files_;
  std::map<kafka::Partition, table::Outcomes> outcomes_;
  std::string first_reject_;
};

}  // namespace calve::operations
