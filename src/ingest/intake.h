#pragma once

#include <memory>
#include <optional>
#include <span>

#include "ingest/batch.h"
#include "ingest/table_view.h"

namespace calve::ingest {

class TableTask;

// Carries one table's records from the reader to batches that are ready to commit. It holds only what is not
// committed, so to recover from anything, destroy it and read again from the table's progress. For the
// coordinating thread only.
class Intake {
 public:
  struct Records {
    std::shared_ptr<const RecordChunk> chunk;
    size_t begin = 0;
  };

  virtual ~Intake() = default;

  // Takes the table's word for where partitions stand, except those with records under way here. False if one
  // of those has moved, which makes everything here void.
  [[nodiscard]] virtual bool adopt(const TableView& view) = 0;

  // Where reading must go on from.
  [[nodiscard]] virtual table::Position position(const kafka::Partition& partition) const = 0;
  // How far any reading has got. A route goes back for its tables.
  [[nodiscard]] virtual table::Position furthest(const kafka::Partition& partition) const {
    return position(partition);
  }
  [[nodiscard]] virtual bool has_uncommitted(const kafka::Partition& partition) const = 0;
  // The records that follow position(), with none left out.
  virtual void append(const kafka::Partition& partition, std::span<const kafka::Record> records) = 0;
  virtual void skip_to(const kafka::Partition& partition, table::Position end) = 0;

  // Starts what can be started. Call it often: a writer that has made room does not say so.
  virtual void advance() = 0;
  // Records that the table must first be fitted to. Nothing moves past them until adopt().
  [[nodiscard]] virtual std::optional<Records> blocked_records() const = 0;

  // Not while an earlier batch is uncommitted, so batches grow when commits are slow.
  [[nodiscard]] virtual bool can_seal() const = 0;
  // Whether the open batch has waited this long, or is waited for. Only if it can be sealed.
  [[nodiscard]] virtual bool is_due(Duration patience) const = 0;
  // Ends the open batch.
  virtual void seal() = 0;
  // The sealed batch once its files are durable, or null. After an error, destroy this.
  virtual Result<std::shared_ptr<Batch>> take_batch() = 0;
  virtual void on_committed(const Batch& batch) = 0;
  [[nodiscard]] virtual Duration sealed_at() const = 0;

  [[nodiscard]] virtual bool is_empty() const = 0;
  // Why it takes no more records, if one must not be passed. Those before it are still committed.
  [[nodiscard]] virtual const std::optional<Error>& halt() const = 0;

  [[nodiscard]] virtual size_t memory_bytes() const = 0;
  [[nodiscard]] virtual size_t spillable_bytes() const { return 0; }
  virtual void spill() {}
  // What the open batch holds that only its commit frees.
  [[nodiscard]] virtual size_t open_batch_bytes() const = 0;
  // More records now would only queue up.
  [[nodiscard]] virtual bool is_congested() const = 0;

  // The rest is for a route, which hands its records on to other tables.

  [[nodiscard]] virtual std::vector<TableTask*> tables() const { return {}; }
  // Has them commit all that has been appended.
  virtual void hurry_tables() {}
  // One that is in trouble and lacks records, so that the route's own progress must wait.
  [[nodiscard]] virtual const TableTask* laggard() const { return nullptr; }
  // It takes no more records until that table recovers.
  [[nodiscard]] virtual bool is_stuck() const { return false; }
  // Counts the times that advance() has moved a position.
  [[nodiscard]] virtual uint64_t seeks() const { return 0; }
};

}  // namespace calve::ingest
