#pragma once

#include <deque>
#include <map>
#include <memory>

#include "ingest/classifier.h"
#include "ingest/flood_gauge.h"
#include "ingest/outlet.h"

namespace calve::ingest {

// Carries a route's records to its tables:
//
//   append -> chunk -> classify (any core, any order) -> offer to the tables (in order)
//
// The tables decode and write at once, but commit a record only after the ledger has committed its decision.
// The router's own batches are those decisions, the dead letters among them, and the floor as the tables let
// it rise.
class Router final : public Intake {
 public:
  Router(const TableOptions& options, const Limits& limits, Scheduler& scheduler, Environment environment);

  [[nodiscard]] bool adopt(const TableView& view) override;
  [[nodiscard]] table::Position position(const kafka::Partition& partition) const override;
  [[nodiscard]] table::Position furthest(const kafka::Partition& partition) const override;
  [[nodiscard]] bool has_uncommitted(const kafka::Partition& partition) const override;
  void append(const kafka::Partition& partition, std::span<const kafka::Record> records) override;
  void skip_to(const kafka::Partition& partition, table::Position end) override;
  void advance() override;
  [[nodiscard]] std::optional<Records> blocked_records() const override;

  [[nodiscard]] bool can_seal() const override;
  [[nodiscard]] bool is_due(Duration patience) const override;
  void seal() override;
  Result<std::shared_ptr<Batch>> take_batch() override { return sealed_; }
  void on_committed(const Batch& batch) override;
  [[nodiscard]] Duration sealed_at() const override { return sealed_at_; }
  [[nodiscard]] bool is_empty() const override;
  [[nodiscard]] const std::optional<Error>& halt() const override { return gauge_.halt(); }

  [[nodiscard]] size_t memory_bytes() const override;
  [[nodiscard]] size_t open_batch_bytes() const override { return open_->dead_letters.memory_bytes(); }
  [[nodiscard]] bool is_congested() const override;

  [[nodiscard]] std::vector<TableTask*> tables() const override;
  void hurry_tables() override;
  [[nodiscard]] const TableTask* laggard() const override;
  [[nodiscard]] bool is_stuck() const override;
  [[nodiscard]] uint64_t seeks() const override { return seeks_; }

 private:
  struct Cursor {
    // As the ledger has committed them.
    int64_t floor = 0;
    int64_t decided = 0;

    table::Position deciding;  // `decided`, with the batches that are not committed.
    table::Position seen;      // Every record before it has been offered once.
    table::Position offered;   // In this pass. It is behind `seen` during a replay.
    table::Position read;
  };
  struct Piece {
    Records records;
    bool hurries_tables = false;
    std::shared_ptr<const Classifier> classifier;  // Null until it is begun.
    std::optional<Classified> classified;
  };

  void add(const kafka::Partition& partition, std::span<const kafka::Record> records, table::Position next);
  void end_chunk();
  void flow();
  void classify(Piece& piece);
  void accept(const Piece& piece);
  void accept_run(const Piece& piece, const kafka::Partition& partition, size_t begin, size_t end,
                  table::Position next);
  void seek();
  void drop_unoffered();
  [[nodiscard]] table::Position floor_of(const kafka::Partition& partition, const Cursor& cursor) const;
  [[nodiscard]] bool may_commit(const Batch& batch) const;
  [[nodiscard]] bool any_outlet(auto predicate) const;

  const TableOptions& options_;
  const Limits& limits_;
  Scheduler& scheduler_;
  Environment environment_;
  std::shared_ptr<const Classifier> classifier_;
  std::map<kafka::Partition, Cursor> cursors_;
  std::map<catalog::TableName, std::unique_ptr<Outlet>> outlets_;

  RecordChunk filling_;
  std::deque<std::shared_ptr<Piece>> pieces_;
  FloodGauge gauge_;
  uint64_t seeks_ = 0;
  bool wants_replay_ = false;

  std::shared_ptr<Batch> open_ = std::make_shared<Batch>();
  Duration open_since_{};
  std::shared_ptr<Batch> sealed_;
  Duration sealed_at_{};
  Jobs jobs_;
};

}  // namespace calve::ingest
