#pragma once

#include <memory>
#include <vector>

#include "ingest/batch.h"
#include "ingest/late_rejects.h"
#include "ingest/row_layout.h"
#include "upsert/keyed_writer.h"

namespace calve::ingest {

// Decoded records that are written together.
struct RowGroup {
  struct Part {
    std::shared_ptr<arrow::RecordBatch> rows;
    std::shared_ptr<const KeyedRows> keyed;  // Null unless the table has a key index.
  };

  std::shared_ptr<const catalog::Table> target;
  std::vector<Part> parts;
  size_t memory_bytes = 0;
};

// A run of files that one job at a time appends to.
class Lane {
 public:
  virtual ~Lane() = default;
  virtual Result<> write(const RowGroup& group) = 0;
  virtual Result<> close() = 0;
  // After close(): gives the batch what it has made.
  virtual void hand_over(Batch& batch) = 0;
  // What only a commit frees.
  [[nodiscard]] virtual size_t memory_bytes() const = 0;
};

std::shared_ptr<Lane> make_append_lane(Services services);
// It stages the rows, and corrects the batch's outcomes for those that do not become rows. Given `stops`, a
// bad record goes there and fails the batch.
std::shared_ptr<Lane> make_keyed_lane(std::shared_ptr<upsert::KeyedWriter> writer,
                                      std::shared_ptr<LateRejects> stops);

// Moves a record that was counted as a row to where its verdict puts it.
void recount(table::Outcomes& outcomes, upsert::Verdict verdict);
// For a verdict that makes the record a dead letter.
std::optional<decode::Reject> reject_for(upsert::Verdict verdict, size_t record);

}  // namespace calve::ingest
