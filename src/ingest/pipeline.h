#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "base/scheduler.h"

#include "ingest/batch_writer.h"
#include "ingest/flood_gauge.h"
#include "ingest/intake.h"

namespace calve::ingest {

// Turns a table's records into files:
//
//   append -> chunk -> decode (any core, any order) -> accept (in order) -> write -> seal -> Batch
class Pipeline final : public Intake {
 public:
  // `keyed_writer` is null unless the table has a key index.
  Pipeline(const TableOptions& options, const Limits& limits, Scheduler& scheduler, Environment environment,
           std::shared_ptr<upsert::KeyedWriter> keyed_writer, std::shared_ptr<LateRejects> late_rejects);

  [[nodiscard]] bool adopt(const TableView& view) override;
  [[nodiscard]] table::Position position(const kafka::Partition& partition) const override;
  [[nodiscard]] bool has_uncommitted(const kafka::Partition& partition) const override;
  void append(const kafka::Partition& partition, std::span<const kafka::Record> records) override;
  void skip_to(const kafka::Partition& partition, table::Position end) override;
  void advance() override;
  [[nodiscard]] std::optional<Records> blocked_records() const override;

  [[nodiscard]] bool can_seal() const override { return open_since_ && !has_sealed_; }
  [[nodiscard]] bool is_due(Duration patience) const override {
    return environment_.clock.uptime() - *open_since_ >= patience;
  }
  void seal() override;
  Result<std::shared_ptr<Batch>> take_batch() override;
  void on_committed(const Batch& batch) override;
  [[nodiscard]] Duration sealed_at() const override { return sealed_at_; }
  [[nodiscard]] bool is_empty() const override { return !open_since_ && !has_sealed_; }
  [[nodiscard]] const std::optional<Error>& halt() const override { return gauge_.halt(); }

  [[nodiscard]] size_t memory_bytes() const override;
  [[nodiscard]] size_t spillable_bytes() const override;
  void spill() override;
  [[nodiscard]] size_t open_batch_bytes() const override;
  [[nodiscard]] bool is_congested() const override;

 private:
  struct Cursor {
    int64_t committed = 0;
    int64_t accepted = 0;
    table::Position read;
  };
  struct Piece {
    Records records;
    bool ends_batch = false;
    bool is_decoding = false;
    std::shared_ptr<const RowLayout> layout;  // That `decoded` was made with.
    DecodedRows decoded;
    Duration fetched_at{};  // Its first record.
  };
  struct OpenBatch {
    std::shared_ptr<Batch> batch;
    std::unique_ptr<BatchWriter> writer;
  };

  void add(const kafka::Partition& partition, Cursor& cursor, std::span<const kafka::Record> records,
           table::Position next);
  void end_chunk(bool ends_batch);
  void decode(Piece& piece);
  void accept(const Piece& piece);

  void accept_changes(const Piece& piece, size_t end);
  void account(const Piece& piece, size_t end);
  [[nodiscard]] bool is_batch_full() const { return open_batch_bytes() >= limits_.buffer_bytes / 4; }
  void end_batch();
  void cut_batch();
  void abandon_unaccepted();

  const TableOptions& options_;
  const Limits& limits_;
  Scheduler& scheduler_;
  Environment environment_;
  std::shared_ptr<upsert::KeyedWriter> keyed_writer_;
  std::shared_ptr<LateRejects> late_rejects_;  // Null unless the table stops at a bad record.
  std::shared_ptr<const RowLayout> layout_;
  std::map<kafka::Partition, Cursor> cursors_;

  RecordChunk filling_;
  Duration filling_since_{};
  size_t full_chunk_records_ = 0;  // Of the last chunk, if that was full.
  std::deque<Piece> pieces_;       // Jobs point into it; a deque's ends change without moving the rest.
  size_t decoding_ = 0;
  OpenBatch open_;
  OpenBatch sealed_;
  std::optional<Duration> open_since_;  // When the oldest record that is not sealed arrived.
  Duration sealed_at_{};
  bool has_sealed_ = false;  // From seal() to on_committed().

  FloodGauge gauge_;
  Jobs jobs_;
};

}  // namespace calve::ingest
