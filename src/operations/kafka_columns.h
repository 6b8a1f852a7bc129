#pragma once

#include <memory>
#include <vector>

#include "kafka/cluster.h"

namespace arrow {
class Array;
class RecordBatch;
}  // namespace arrow

namespace calve::operations {

// Gives back the records that rows were made from. Not thread-safe.
class KafkaColumns {
 public:
  // The batch has `_kafka`, and must outlive this.
  explicit KafkaColumns(const arrow::RecordBatch& rows);

  [[nodiscard]] kafka::Partition partition(int64_t row) const;
  // Without its value. Its headers last until the next call.
  kafka::Record record(int64_t row);

 private:
  std::shared_ptr<arrow::Array> topics_, partitions_, offsets_, times_, keys_, header_lists_;
  std::vector<kafka::Header> headers_;
};

// With a null data() for null alone.
std::string_view bytes_or_null(const arrow::Array& array, int64_t row);

}  // namespace calve::operations
