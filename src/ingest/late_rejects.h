#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "decode/reject.h"
#include "ingest/record_chunk.h"

namespace calve::ingest {

// Records that only the key index showed to be bad, when their batch had already passed them. A table that
// must stop at one reads the batch again, and knows it in time. Thread-safe.
class LateRejects {
 public:
  void add(const kafka::Partition& partition, int64_t offset, decode::Reject reject);
  // Adds those among the chunk's records [begin, end) to `rejects`, which stay in order.
  void apply(const RecordChunk& chunk, size_t begin, size_t end, std::vector<decode::Reject>& rejects) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<kafka::Partition, int64_t>, decode::Reject> by_place_;
};

}  // namespace calve::ingest
