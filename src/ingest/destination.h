#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ingest/batch.h"
#include "ingest/continuity.h"
#include "ingest/fitter.h"
#include "ingest/ledger_keeper.h"
#include "ingest/table_view.h"
#include "upsert/keyed_writer.h"

namespace calve::ingest {

// Everything that ingestion does to one table and that waits: on the catalog, the store or Kafka.
// It serves one table UUID, and one call at a time.
class Destination {
 public:
  struct Opened {
    TableView view;
    Instant surveyed_at;
    TopicMap topics;
  };
  struct Outcome {
    table::CommitOutcome outcome;
    TableView view;
    Duration exposure;
    bool has_lost_a_race;
  };
  using Marks = std::vector<std::shared_ptr<const table::Mark>>;

  Destination(std::shared_ptr<const TableOptions> options, const Limits& limits, Environment environment);

  // Null unless the table has a key index. A batch is staged with it before commit(), and the next one only
  // after.
  [[nodiscard]] const std::shared_ptr<upsert::KeyedWriter>& keyed_writer() const { return keyed_writer_; }

  // Creates or adjusts the table, and checks that it can go on from its progress. The start
  // offsets are committed here, before any record is read, so that no later owner picks others.
  Result<Opened> open();

  // Picks up what others have committed, and drains any dead letters that they left.
  Result<TableView> refresh();

  // Learns the schemas of the chunk's records from `begin` on, and commits the columns that they need: or,
  // for a route, the tables.
  Result<TableView> fit(const RecordChunk& chunk, size_t begin);

  // After a transient failure, call it again with the same batch before anything else. The coordinating
  // thread goes on reading the batch meanwhile.
  Result<Outcome> commit(const Batch& batch, const Marks& marks);

 private:
  Result<catalog::Table> load_or_create();
  Result<TableView> view_of(const catalog::Table& table);
  Result<std::vector<shape::Shape>> shapes_of_routed_tables();
  Result<DeadLetters> mask_unroutable(const DeadLetters& letters);
  Result<std::vector<table::DeadLetterFile>> write_letters(const DeadLetters& letters);
  Result<table::Commit> prepare(const Batch& batch, const Marks& marks);

  std::shared_ptr<const TableOptions> options_;
  Environment environment_;
  DeadLetterTable dead_letters_;
  std::string uuid_;
  table::Progress opened_at_;  // For the identities of the logs that records are being read from.
  int64_t migration_ = 0;
  Fitter fitter_;
  std::optional<Fitter> letter_masker_;  // For a route whose tables have a mask.
  std::optional<LedgerKeeper> ledger_;

  std::shared_ptr<upsert::KeyedWriter> keyed_writer_;
  std::move_only_function<Result<table::Committed>()> try_commit_;  // Kept while its commit is in doubt.
};

}  // namespace calve::ingest
