#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/type_fwd.h>
#include "base/scheduler.h"
#include "ingest/lane.h"

namespace calve::ingest {

// Turns one batch's rows into files, a row group at a time. Each core that a backlog keeps busy
// writes files of its own; a trickle makes one file for each table partition. Changes to keyed rows
// must be applied in order, so they have one lane.
// For the coordinating thread only.
class BatchWriter {
 public:
  // With a `keyed_lane` it is held.
  BatchWriter(Scheduler& scheduler, Environment environment, const Limits& limits,
              std::shared_ptr<Lane> keyed_lane);

  // Writes nothing before this, as the batch before it may not be committed.
  void release();
  void add(std::shared_ptr<const catalog::Table> target, RowGroup::Part part, size_t memory_bytes);
  // Writes the rows that are waiting for a full row group.
  void spill();
  // No more rows will come.
  void close();

  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
  // After close(): once all its files are durable, it gives them to the batch and is true.
  bool hand_over(Batch& batch);

  [[nodiscard]] size_t spillable_bytes() const { return filling_.memory_bytes; }
  // What only a commit frees: the footers and descriptions of files.
  [[nodiscard]] size_t file_bytes() const { return file_bytes_; }
  [[nodiscard]] size_t memory_bytes() const { return row_bytes_ + file_bytes_; }
  [[nodiscard]] bool is_congested() const { return !full_.empty(); }

 private:
  void dispatch();
  void write(std::shared_ptr<Lane> lane, RowGroup group);
  void finish(std::shared_ptr<Lane> lane);

  Environment environment_;
  const Limits& limits_;
  bool is_keyed_;
  bool is_held_;
  RowGroup filling_;
  std::deque<RowGroup> full_;
  std::vector<std::shared_ptr<Lane>> idle_lanes_;
  size_t busy_lanes_ = 0;
  size_t row_bytes_ = 0;
  size_t file_bytes_ = 0;
  bool is_closed_ = false;
  std::vector<std::shared_ptr<Lane>> closed_lanes_;
  std::optional<Error> failure_;
  Jobs jobs_;
};

}  // namespace calve::ingest
